package rig

import (
	"context"
	"net"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/metrics"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/tests/internal/must"
)

// Replica is one more process of a service, whose NATS connections pass through the test's hands.
type Replica struct {
	Metrics *metrics.Set
	// Ready is what its /readyz would say.
	Ready func() error
	// Drain tells it to stop, and does not wait.
	Drain func()

	rig    *Rig
	ledger *ledgerstore.Ledger
	feed   sync.RWMutex
	// answerer, once set, is the subject to which its questions about the head are diverted.
	answerer atomic.Pointer[string]
}

// AddReplica returns once it serves.
func (r *Rig) AddReplica(name string, run func(context.Context, *service.Deps) error) *Replica {
	r.t.Helper()
	ctx, stop := context.WithCancel(context.Background())
	replica := &Replica{Metrics: metrics.New(), Drain: stop, rig: r}
	serving, done, dialled := make(chan struct{}), make(chan error, 1), 0
	process := service.Host{
		Config: r.Config, Log: r.log(), Metrics: replica.Metrics,
		OnStart: func(ready func() error) { replica.Ready = ready },
		OnReady: func(map[string]string) { close(serving) },
		Dial: func(string) (*nats.Conn, error) {
			dialled++ // a process follows the ledger on its second connection
			return r.dial(nats.SetCustomDialer(&link{replica: replica, follows: dialled == 2}))
		},
	}
	go func() {
		done <- service.Run(ctx, process, service.Service{Name: name, Run: func(ctx context.Context, deps *service.Deps) error {
			replica.ledger = deps.Ledger
			return run(ctx, deps)
		}})
	}()
	select {
	case <-serving:
		r.t.Cleanup(func() { stop(); must.Get(0, <-done) })
	case err := <-done:
		r.t.Fatalf("start another %s: %v", name, err)
	}
	return replica
}

// dial reaches the embedded server as a service would.
func (r *Rig) dial(options ...nats.Option) (*nats.Conn, error) {
	dial, release, err := host.Attach(r.ctx, r.Config, r.log())
	if err != nil {
		return nil, err
	}
	defer release()
	nc, err := dial("rig")
	if err != nil {
		return nil, err
	}
	defer nc.Close()
	return nats.Connect(nc.Opts.Servers[0], options...)
}

// HoldFeed keeps new commits from the replica until release, which may be called more than once.
func (p *Replica) HoldFeed() (release func()) {
	p.feed.Lock()
	return sync.OnceFunc(p.feed.Unlock)
}

// CatchUp returns once the replica has every commit.
func (p *Replica) CatchUp() {
	must.Get(0, p.ledger.Await(p.rig.ctx, must.Get(p.ledger.Last(p.rig.ctx))))
}

// headQuestion is how a barrier asks for the ledger's head.
var headQuestion = regexp.MustCompile(`PUB \$JS\.API\.DIRECT\.GET\.` + ledgerstore.Stream + ` (\S+ \d+\r\n\{"last_by_subj":">"\})`)

// RemoveBarrier answers each of the replica's questions about the ledger's head with its own position, so it never waits.
func (p *Replica) RemoveBarrier() {
	nc := must.Get(p.rig.dial())
	p.rig.t.Cleanup(nc.Close)
	subject := nats.NewInbox()
	must.Get(nc.Subscribe(subject, func(question *nats.Msg) {
		_ = question.RespondMsg(&nats.Msg{Header: nats.Header{jetstream.SequenceHeader: {strconv.FormatUint(p.ledger.Sequence(), 10)}}})
	}))
	must.Get(0, nc.Flush())
	p.answerer.Store(&subject)
}

type link struct {
	net.Conn
	replica *Replica
	follows bool
}

func (l link) Dial(network, address string) (_ net.Conn, err error) {
	if l.Conn, err = net.Dial(network, address); err != nil {
		return nil, err // the client closes any connection that it is given
	}
	return l, nil
}

func (l link) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if l.follows {
		l.replica.feed.RLock()
		defer l.replica.feed.RUnlock()
	}
	return n, err
}

func (l link) Write(p []byte) (int, error) {
	answerer := l.replica.answerer.Load()
	if answerer == nil {
		return l.Conn.Write(p)
	}
	_, err := l.Conn.Write(headQuestion.ReplaceAll(p, []byte("PUB "+*answerer+" $1")))
	return len(p), err
}
