// Package ledgerstore is the one JetStream stream that holds every fact.
//
//   - A commit is appended only if its subject still ends where its author
//     thought. That check is the only fence between replicas.
//   - Each commit carries the hash of the one before it in its subject.
//   - A process follows the stream once, and every view in it sees every commit, in order.
//   - A trim moves old commits out of NATS. Readers and views still see one ledger, and a gap that no trim covers is a loss.
//   - After Sync, the views hold all that any replica had committed before it was called.
package ledgerstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/ledger"
)

// Stream is the JetStream stream's name.
const Stream = "REMIT_LEDGER"

var errUnavailable = fault.Unavailable("the ledger is unavailable; try again")

// Ledger is one process's access to the stream.
type Ledger struct {
	writer, reader jetstream.JetStream
	stream         jetstream.Stream
	log            *slog.Logger
	clustered      bool
	epoch          atomic.Uint32
	appended       func(*ledger.Commit)
	onDamage       func(store string)
	hide           func(*ledger.Commit) *ledger.Commit

	archive       *archive.Archive
	keeper        Keeper
	warnOfArchive rate.Sometimes
	// sought has when each topic was last looked up in the archive.
	sought *lru.Cache[string, time.Time]
	// trimmed is the last trim that the views have seen. NATS is known to have purged up to purged.
	trimmed atomic.Pointer[ledger.Commit]
	purged  atomic.Uint64

	progress progress
	barrier  barrier
	group    group
	guarding sync.Map // by authority subject; see publishAlone
	fencing  *semaphore.Weighted
	// batches has a channel for each that awaits its answer, by id. acknowledged is where the latest one ended.
	batches      sync.Map
	acknowledged atomic.Uint64
	// latest is the last commit that the views have seen.
	latest atomic.Pointer[ledger.Commit]
	// lost ends when the stream turns out to lack what the views have seen.
	lost context.Context
	lose context.CancelCauseFunc

	mu      sync.Mutex
	heads   map[string]ledger.Head // by subject, but for runs that have ended
	running map[string]string      // the other runs' namespaces, by topic
	queues  map[string][]*write
}

// Config describes the stream. Only a purgeable one can be trimmed, and NATS cannot make a stream purgeable later.
func Config(replicas int, purgeable bool) jetstream.StreamConfig {
	// Message TTLs, schedules and delete markers would each undo DenyPurge or DenyDelete.
	return jetstream.StreamConfig{
		Name: Stream, Subjects: []string{"ledger.>"}, Storage: jetstream.FileStorage, Replicas: replicas,
		Discard: jetstream.DiscardNew, DenyDelete: true, DenyPurge: !purgeable, AllowDirect: true, AllowAtomicPublish: true,
	}
}

// Open finds the stream. Views are empty, and writes wait, until Follow runs.
func Open(ctx context.Context, nc *nats.Conn, log *slog.Logger) (*Ledger, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, ErrMissing
	}
	if err != nil {
		return nil, fmt.Errorf("open the ledger: %w", err)
	}
	l := &Ledger{
		writer: js, reader: js, stream: stream, log: log, clustered: stream.CachedInfo().Config.Replicas > 1,
		heads: map[string]ledger.Head{}, queues: map[string][]*write{}, appended: func(*ledger.Commit) {},
		running: map[string]string{}, onDamage: func(string) {}, hide: func(c *ledger.Commit) *ledger.Commit { return c },
	}
	l.lost, l.lose = context.WithCancelCause(context.Background())
	l.progress.waiting = map[uint64]chan struct{}{}
	l.warnOfArchive.Interval = time.Minute
	l.sought, _ = lru.New[string, time.Time](1024) // fails only for a size below 1
	l.fencing = semaphore.NewWeighted(mostFenced)
	l.group.crowded = goroutinesWait
	l.epoch.Store(1)
	return l, nil
}

// Purgeable reports whether the stream was made so that it can be trimmed.
func (l *Ledger) Purgeable() bool { return !l.stream.CachedInfo().Config.DenyPurge }

// OnAppend has each commit that this process stores shown to hook. It comes before any write.
func (l *Ledger) OnAppend(hook func(*ledger.Commit)) { l.appended = hook }

// Last gives the stream's last sequence. Unlike Sync it never writes, so in a cluster it suits probes and must not guard authority.
func (l *Ledger) Last(ctx context.Context) (uint64, error) {
	stream, err := l.reader.Stream(ctx, Stream)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// Epoch counts the ledger's lives. It goes up when a restore accepts the loss of data.
func (l *Ledger) Epoch() uint32 { return l.epoch.Load() }
