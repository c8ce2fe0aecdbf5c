package trimmer_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/authz/grant"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/platform/snapshot"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
	"github.com/remit/remit/internal/testkit/archivetest"
	"github.com/remit/remit/services/monitoring/internal/record"
	"github.com/remit/remit/services/monitoring/internal/trimmer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world has a sound replica, and stands in for the archiver and the snapshots.
type world struct {
	*trimmer.Trimmer
	t      *testing.T
	server *natsd.Server
	stream jetstream.Stream
	dir    string
	// written counts the commits of write.
	written int
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	options := natsd.Options(t.TempDir())
	options.SyncAlways = false
	w := &world{t: t, server: must(natsd.Start(options)), dir: filepath.Join(t.TempDir(), "archive")}
	t.Cleanup(w.server.Stop)
	w.stream = must(must(jetstream.New(w.dial(""))).CreateStream(t.Context(), ledgerstore.Config(1, true)))
	w.Trimmer = w.replica(archive.Over(archive.Folder(w.dir)), "")
	return w
}

// replica has what it publishes to the diverted subject go to the test's own handler.
func (w *world) replica(a *archive.Archive, diverted string) *trimmer.Trimmer {
	log := slog.New(slog.DiscardHandler)
	l, store := must(ledgerstore.Open(w.t.Context(), w.dial(diverted), log)), snapshot.Open(w.t.TempDir(), "monitoring", grant.NewTree(), log)
	tree, feed := must(record.NewTree(store)), w.dial("")
	l.UseHistory(a, store)
	var following sync.WaitGroup
	following.Go(func() { must(0, l.Follow(w.t.Context(), feed, store.Apply)) })
	w.t.Cleanup(func() { following.Wait(); store.Close() })
	must(l.Sync(w.t.Context()))
	return &trimmer.Trimmer{
		Ledger: l, Archive: a, Keep: time.Hour, Prove: tree.BeginsWith, Log: log,
		Covered: func(context.Context) (uint64, error) { return l.Sequence(), nil },
		Dial:    func() (*nats.Conn, error) { return w.dial(diverted), nil },
	}
}

type link struct {
	net.Conn
	server   *natsd.Server
	diverted string
}

func (l link) InProcessConn() (_ net.Conn, err error) {
	l.Conn, err = l.server.InProcessConn()
	return l, err
}

func (l link) Write(p []byte) (int, error) {
	if l.diverted == "" {
		return l.Conn.Write(p)
	}
	_, err := l.Conn.Write(bytes.ReplaceAll(p, []byte("PUB "+l.diverted), []byte("PUB diverted")))
	return len(p), err
}

func (w *world) dial(diverted string) *nats.Conn {
	nc := must(nats.Connect("", nats.InProcessServer(link{server: w.server, diverted: diverted})))
	w.t.Cleanup(nc.Close)
	return nc
}

// strike has a fault stand in for the first diverted write, and passes on the rest.
func (w *world) strike(subject string, fault archivetest.Fault) {
	nc := w.dial("")
	must(nc.Subscribe("diverted", func(msg *nats.Msg) {
		answer := []byte(`{"error": {"code": 503, "err_code": 10008}}`)
		var reply *nats.Msg
		send := func() (err error) {
			reply, err = nc.RequestMsg(&nats.Msg{Subject: subject, Header: msg.Header, Data: msg.Data}, time.Minute)
			return err
		}
		if fault(send) == nil {
			answer = reply.Data
		}
		fault = archivetest.Paused(func() {})
		_ = msg.Respond(answer)
	}))
	must(0, nc.Flush())
}

// write stores a commit of some age, with an attachment, and gives its sequence.
func (w *world) write(age time.Duration) uint64 {
	w.written++
	data := []byte{byte(w.written)}
	digest := sha256.Sum256(data)
	entry := ledger.Entry{Events: []*ledgerv1.Event{{Cause: "step"}}, Attachments: []*ledgerv1.Attachment{{Digest: digest[:], Data: data}}}
	draft := ledger.Draft{Entry: entry, Namespace: "team", Topic: ledger.Topic("flow", string(data)), Time: time.Now().Add(-age)}
	commit := must(w.Ledger.Append(w.t.Context(), draft))
	must(w.Ledger.Sync(w.t.Context()))
	return commit.Sequence
}

const old = 2 * time.Hour

// fill writes three old commits and a new one, and archives them. It gives the last old one's sequence.
func (w *world) fill(change func(*archive.Message)) (due uint64) {
	for range 3 {
		due = w.write(old)
	}
	w.write(0)
	w.copy(change)
	return due
}

// copy brings the archive up to date. change, if set, may spoil the second commit's copy.
func (w *world) copy(change func(*archive.Message)) {
	ctx := w.t.Context()
	first, last := must(w.Archive.End(ctx))+1, must(w.Ledger.Sync(ctx))
	var messages []archive.Message
	for sequence := first; sequence <= last; sequence++ {
		if m := must(w.stream.GetMsg(ctx, sequence)); len(m.Data) > 0 {
			messages = append(messages, archive.Message{Sequence: sequence, Subject: m.Subject, Data: m.Data})
		}
	}
	if change != nil {
		change(&messages[1])
	}
	must(0, w.Archive.Append(ctx, first, last, messages))
}

// wantRound runs one round, which must be blocked by the cause or by none, and leave NATS purged up to a sequence.
func (w *world) wantRound(cause string, purged uint64) {
	w.t.Helper()
	must(w.Ledger.Sync(w.t.Context()))
	_, err := w.Trim(w.t.Context())
	if blocked, _ := errors.AsType[trimmer.Blocked](err); blocked.Cause != cause || (err == nil) != (cause == "") {
		w.t.Errorf("the round was blocked by %q, want %q: %v", blocked.Cause, cause, err)
	}
	if got := must(w.Ledger.Purged(w.t.Context())); got != purged {
		w.t.Errorf("purged up to %d, want %d", got, purged)
	}
}

// wantWhole reads the ledger, which must have each commit once, and so many trims.
func (w *world) wantWhole(trims int) {
	w.t.Helper()
	commits, recorded := 0, 0
	for commit, err := range w.Ledger.Read(w.t.Context(), ledger.AnyNamespace, ledger.AnyTopic, 0) {
		if must(commit, err).Trim() != nil {
			recorded++
		} else if len(commit.Attachments) == 1 {
			commits++
		}
	}
	if commits != w.written || recorded != trims {
		w.t.Errorf("read %d commits and %d trims, want %d and %d", commits, recorded, w.written, trims)
	}
}
