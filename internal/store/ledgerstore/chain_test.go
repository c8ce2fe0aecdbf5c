package ledgerstore_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/natsd"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

// store is a stream that a test may damage and purge.
type store struct {
	t      *testing.T
	folder string
	server *natsd.Server
	nc     *nats.Conn
	stream jetstream.Stream
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newStore(t *testing.T) *store {
	s := &store{t: t, folder: t.TempDir()}
	s.start()
	config := ledgerstore.Config(1, true)
	config.DenyDelete = false
	s.stream = must(must(jetstream.New(s.nc)).CreateStream(t.Context(), config))
	return s
}

func (s *store) start() {
	options := natsd.Options(s.folder)
	options.SyncAlways = false
	s.server = must(natsd.Start(options))
	s.t.Cleanup(s.server.Stop)
	s.nc = s.dial()
}

func (s *store) dial() *nats.Conn {
	nc := must(s.server.Dial("test"))
	s.t.Cleanup(nc.Close)
	return nc
}

func (s *store) open() *ledgerstore.Ledger {
	return must(ledgerstore.Open(s.t.Context(), s.dial(), slog.New(slog.DiscardHandler)))
}

// follow gives what Follow ends with.
func (s *store) follow(l *ledgerstore.Ledger, views ...ledger.View) <-chan error {
	ctx, cancel := context.WithCancel(s.t.Context())
	s.t.Cleanup(cancel)
	ended, nc := make(chan error, 1), s.dial()
	go func() { ended <- l.Follow(ctx, nc, views...) }()
	return ended
}

// chain stores three commits, of which the last ends a run if ends is set. change may spoil each.
func (s *store) chain(topic string, ends bool, change func(number uint64, record *ledgerv1.Record)) {
	draft := ledger.Draft{Entry: entry("step"), Namespace: "team", Topic: topic, Time: time.Now()}
	for number := uint64(1); number <= 3; number++ {
		if ends && number == 3 {
			draft.Events[0].Body = &ledgerv1.Event_RunCompleted{RunCompleted: &ledgerv1.RunEnded{}}
		}
		commit := must(draft.Seal("cmt", 1))
		draft.After = commit.Head()
		record := &ledgerv1.Record{Body: commit.Body}
		change(number, record)
		must(s.nc.Request(ledger.Subject("team", topic), must(proto.Marshal(record)), time.Minute))
	}
}

func readError(ctx context.Context, l *ledgerstore.Ledger, namespace, topic string) error {
	for _, err := range l.Read(ctx, namespace, topic, 0) {
		if err != nil {
			return err
		}
	}
	return nil
}

func wantLoss(t *testing.T, err error, naming string) {
	t.Helper()
	if fault.Reason(err) != fault.ReasonDataLoss || !strings.Contains(err.Error(), naming) {
		t.Errorf("got %v, want DATA_LOSS that names %q", err, naming)
	}
}

func TestAChangedCommitIsDataLoss(t *testing.T) {
	for name, change := range map[string]func(*ledgerv1.Record){
		"body": func(r *ledgerv1.Record) { r.Body = []byte(strings.Replace(string(r.Body), "step", "stop", 1)) },
		"attachment": func(r *ledgerv1.Record) {
			r.Attachments = []*ledgerv1.Attachment{{Digest: make([]byte, 32), Data: []byte("other")}}
		},
	} {
		for _, topic := range []string{"policy", ledger.RunTopic("r")} {
			t.Run(name+" in "+topic, func(t *testing.T) {
				s := newStore(t)
				s.chain(topic, false, func(number uint64, r *ledgerv1.Record) {
					if number == 2 {
						change(r)
					}
				})
				l, counted := s.open(), 0
				l.OnDamage(func(string) { counted++ })
				wantLoss(t, readError(t.Context(), l, "team", topic), "message 2")
				wantLoss(t, readError(t.Context(), l, ledger.AnyNamespace, ledger.AnyTopic), "message 2")
				wantLoss(t, <-s.follow(l), "message 2")
				if counted != 3 {
					t.Errorf("counted %d of 3", counted)
				}
			})
		}
	}
}

func TestAMissingCommitIsDataLoss(t *testing.T) {
	for name, c := range map[string]struct {
		topic   string
		ends    bool
		missing uint64
		naming  string
	}{
		"a run's first":      {ledger.RunTopic("r"), true, 1, "before ledger message 2"},
		"a run's second":     {ledger.RunTopic("r"), true, 2, "before ledger message 3"},
		"a run's end":        {ledger.RunTopic("r"), true, 3, "after ledger message 2"},
		"an open run's last": {ledger.RunTopic("r"), false, 3, "message 3"},
		"a policy's last":    {"policy", false, 3, "message 3"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			s.chain(c.topic, c.ends, func(uint64, *ledgerv1.Record) {})
			l := s.open()
			s.follow(l)
			must(l.Sync(t.Context()))
			if err := readError(t.Context(), l, "team", c.topic); err != nil {
				t.Fatal(err)
			}
			must(0, s.stream.DeleteMsg(t.Context(), c.missing))
			wantLoss(t, readError(t.Context(), l, "team", c.topic), c.naming)
			_, err := l.At(t.Context(), c.missing)
			wantLoss(t, err, "is missing or damaged")
		})
	}
}

// No chain shows these, and the archive would store the gap as a barrier.
func TestAReadOfTheWholeLedgerMissesNoMessage(t *testing.T) {
	for missing, naming := range map[uint64]string{1: "message 1 is", 3: "message 3 is", 7: "after ledger message 6"} {
		s := newStore(t)
		s.chain(ledger.RunTopic("r"), true, func(uint64, *ledgerv1.Record) {})
		must(s.nc.Request("ledger.barrier", nil, time.Minute))
		s.chain("policy", false, func(uint64, *ledgerv1.Record) {})
		l := s.open()
		s.follow(l)
		must(l.Sync(t.Context()))
		must(0, readError(t.Context(), l, ledger.AnyNamespace, ledger.AnyTopic))
		must(0, s.stream.DeleteMsg(t.Context(), missing))
		wantLoss(t, readError(t.Context(), l, ledger.AnyNamespace, ledger.AnyTopic), naming)
		for _, err := range l.ReadTo(t.Context(), ledger.AnyNamespace, ledger.AnyTopic, 0, missing-1) {
			must(0, err)
		}
	}
}

func TestAnotherLedgerIsNotTakenForDamage(t *testing.T) {
	s := newStore(t)
	s.chain("policy", false, func(uint64, *ledgerv1.Record) {})
	l := s.open()
	seen := must(ledger.Draft{Entry: entry("other"), Namespace: "team", Topic: "policy", Time: time.Now()}.Seal("cmt_other", 1))
	seen.Sequence = 1
	l.SkipTo(seen)
	if err := <-s.follow(l); !strings.Contains(err.Error(), "came back without ledger message 1") {
		t.Error(err)
	}
}

func TestADamagedRecordIsNotLeftOutOfAWideRead(t *testing.T) {
	for _, topic := range []string{ledger.AnyTopic, "run.*"} {
		s := newStore(t)
		for _, run := range []string{"first", "second", "third"} {
			s.chain(ledger.RunTopic(run), true, func(uint64, *ledgerv1.Record) {})
		}
		s.server.Stop()
		block := must(filepath.Glob(filepath.Join(s.folder, "jetstream", "*", "streams", ledgerstore.Stream, "msgs", "1.blk")))[0]
		data := must(os.ReadFile(block))
		data[bytes.Index(data, []byte("run.second"))+len("run.second")+5]++
		must(0, os.WriteFile(block, data, 0o600))
		s.start()
		wantLoss(t, readError(t.Context(), s.open(), "team", topic), "ledger message")
	}
}
