//go:build linux && chaos

package chaos_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/remit/remit/internal/app/host"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/pkg/client"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/process"
)

var (
	leastRuns   = flag.Int64("runs", 0, "go on until this many runs have ended")
	leastFaults = flag.Int("faults", 9, "go on until there have been this many faults; each nine hold one of every kind")
)

// deployment is two replicas of each service on a cluster, with a balancer before the edges.
type deployment struct {
	t        *testing.T
	nats     *cluster
	config   string
	replicas []*replica
	load     *load
	choose   *rand.Rand
	// firstWrite and firstRun are how long each took after each loss of the leader.
	firstWrite, firstRun []time.Duration
}

type replica struct {
	*process.Process
	service, name string
	http          target
}

func TestAClusterKeepsItsPromisesThroughFaults(t *testing.T) {
	began := time.Now()
	d := deploy(t)
	d.load.progress(10)
	held := must.Get(d.load.operator.GetCheckpoint(t.Context(), &remitv1.GetCheckpointRequest{}))

	var round []harm
	faults := 0
	for ; (faults < *leastFaults || d.load.ended.Load() < *leastRuns) && !t.Failed(); faults++ {
		if deadline, set := t.Deadline(); set && time.Until(deadline) < 2*process.Patience {
			t.Error("-timeout is near, so the faults end early, and what there is is checked")
			break
		}
		if len(round) == 0 {
			round = d.round()
		}
		at := time.Since(began)
		t.Logf("%4.0fs, %d runs: %s", at.Seconds(), d.load.ended.Load(), round[0]())
		round = round[1:]
		d.load.progress(max(5, *leastRuns/int64(2**leastFaults)))
		d.checkAlive()
	}
	d.load.finish()
	d.checkAlive()
	d.load.check(held)
	t.Logf("seed %d: %d faults in %.0f s", *seed, faults, time.Since(began).Seconds())
	slices.Sort(d.firstWrite)
	slices.Sort(d.firstRun)
	t.Logf("after kill -9 of the leader, a write was acknowledged in %v (the target is 10s), and a run had ended in %v", d.firstWrite, d.firstRun)
}

func deploy(t *testing.T) *deployment {
	d, operator, tools := deployIdle(t)
	d.load = startLoad(t, operator, tools, 16)
	return d
}

// deployIdle gives a deployment with no load, its operator and its tool server.
func deployIdle(t *testing.T) (*deployment, *client.Client, *upstream) {
	tools, data := newUpstream(t, briefly), t.TempDir()
	d := &deployment{t: t, nats: startCluster(t), choose: rand.New(rand.NewPCG(*seed, 0))}
	settings := tools.settings()
	settings["nats"] = object{"url": d.nats.urls(), "replicas": 3}
	settings["retention"] = object{"ledger_secs": 1, "archive": "file://" + t.TempDir()} // so every fault meets trims
	d.config = process.Config(t, data, settings)
	if code := process.Remit(t, "init", "init", "--config", d.config).Wait(); code != 0 {
		t.Fatalf("remit init ended with code %d", code)
	}
	var edges []*target
	for _, service := range host.Names() {
		for i := range 2 {
			r := &replica{service: service, name: fmt.Sprint(service, i)}
			if d.replicas = append(d.replicas, r); service == mesh.Edge {
				edges = append(edges, &r.http)
			}
		}
	}
	d.start(d.replicas...)
	operator, _ := process.Operator(t, data, "http://"+newProxy(t, edges...).address)
	return d, operator, tools
}

func (d *deployment) start(replicas ...*replica) {
	for _, r := range replicas {
		r.Process = process.Remit(d.t, r.name, "serve", r.service, "--config", d.config)
	}
	for _, r := range replicas {
		if address, ok := r.Ready()["http"]; ok {
			r.http.Store(&address)
		}
	}
}

// checkAlive shows that the services survived the faults, as nothing here restarts one that gives up.
func (d *deployment) checkAlive() {
	for _, r := range d.replicas {
		select {
		case <-r.Exited():
			d.t.Fatalf("%s ended by itself, with code %d", r.name, r.Wait())
		default:
		}
	}
}

// A harm does one fault, undoes it, and says what it did.
type harm func() string

// round has one fault of each kind.
func (d *deployment) round() []harm {
	faults := []harm{d.killLeader, d.pause, d.cutOff}
	for pair := range slices.Chunk(d.replicas, 2) {
		faults = append(faults, func() string { return d.kill(pair[d.choose.IntN(2)]) })
	}
	d.choose.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

func (d *deployment) kill(r *replica) string {
	r.http.Store(nil)
	r.Kill()
	began := time.Now()
	d.start(r)
	return fmt.Sprintf("kill -9 of %s, which was back in %v", r.name, since(began))
}

// killLeader brings the node back only once the other two have done work without it.
func (d *deployment) killLeader() string {
	leader := d.nats.leader()
	leader.kill()
	began := time.Now()
	if _, _, err := d.load.derive(); err != nil {
		d.t.Fatal(err)
	}
	d.firstWrite = append(d.firstWrite, since(began))
	d.load.progress(1)
	d.firstRun = append(d.firstRun, since(began))
	d.nats.start(leader)
	return fmt.Sprintf("kill -9 of the leader, %s, for %v", leader.name, since(began))
}

// pause outlasts a trim, and perhaps a heartbeat's window and a takeover, so that the replica wakes with stale plans.
func (d *deployment) pause() string {
	among := d.replicas
	if d.choose.IntN(2) == 0 { // those that decide and act have the most to get wrong
		among = slices.DeleteFunc(slices.Clone(among), func(r *replica) bool { return r.service != mesh.Execution })
	}
	r, length := among[d.choose.IntN(len(among))], d.between(3*time.Second, 9*time.Second)
	r.Signal(syscall.SIGSTOP)
	began, seen := time.Now(), d.nats.state().LastSeq
	await(d.t, "a trim past all that "+r.name+" has seen", func() bool { return d.nats.state().FirstSeq > seen+1 })
	time.Sleep(length - time.Since(began))
	r.Signal(syscall.SIGCONT)
	return fmt.Sprintf("%s paused across a trim, for %v", r.name, since(began))
}

// cutOff takes the leader half of the time, and may last long enough for another to be elected.
func (d *deployment) cutOff() string {
	n, role := d.nats.leader(), "the leader"
	if d.choose.IntN(2) == 0 {
		n, role = d.nats.nodes[(slices.Index(d.nats.nodes, n)+1)%len(d.nats.nodes)], "a follower"
	}
	heal, length := n.cutOff(), d.between(6*time.Second, 14*time.Second)
	time.Sleep(length)
	heal()
	return fmt.Sprintf("%s, %s, cut off for %v", role, n.name, length)
}

func (d *deployment) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.choose.Int64N(int64(most-least)))).Round(100 * time.Millisecond)
}

func since(began time.Time) time.Duration { return time.Since(began).Round(100 * time.Millisecond) }
