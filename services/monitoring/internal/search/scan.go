package search

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/remit/remit/internal/authz/access"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
)

// One request ends its page at the first of these. It always deals with at least one event, span or commit.
const (
	// mostSteps counts commits read and spans looked at.
	mostSteps  = 20_000
	mostBytes  = 64 << 20
	mostTime   = 2 * time.Second
	replyBytes = 2 << 20
)

// Position is an event's place in the ledger. The zero Position is before them all.
type Position int64

// eventBits can count more events than a commit has room for.
const eventBits = 20

func at(sequence uint64, event int) Position { return Position(sequence<<eventBits | uint64(event)) }

func (p Position) sequence() uint64 { return uint64(p) >> eventBits }

// Source reads the record.
type Source struct {
	Read func(ctx context.Context, namespace, topic string, after uint64) iter.Seq2[*ledger.Commit, error]
	// Trimmed, if set, gives the sequence up to which commits are in the archive. There ReadTo is used, which looks no further than it must.
	Trimmed func() uint64
	ReadTo  func(ctx context.Context, namespace, topic string, after, through uint64) iter.Seq2[*ledger.Commit, error]
	Load    func(ctx context.Context, ref *ledgerv1.Payload, inline func(digest []byte) []byte) ([]byte, error)
	// Label gives the searcher the labels of an event that it will be shown.
	Label func(ctx context.Context, namespace string, labels label.Set) error
	// Reader names the searcher.
	Reader *ledgerv1.Actor
}

// These end a scan early, and are not failures.
var (
	errPageEnds   = errors.New("the page ends here")
	errLedgerEnds = errors.New("the subject has no more commits")
)

type scan struct {
	*Index
	Source
	Query
	reply *remitv1.SearchAuditResponse
	// next is the first position that has not been dealt with, and from is where the page began.
	from, next              Position
	steps, bytes, replySize int
	deadline                time.Time
	flows                   map[string]string // by run
	// cursor is set for a stream.
	cursor   func(Position) string
	outcomes map[string]string // by call
}

// Search gives one page, and where the next begins, or 0 after the last.
func (x *Index) Search(ctx context.Context, source Source, q Query, from Position) (*remitv1.SearchAuditResponse, Position, error) {
	s := x.newScan(source, q, from)
	switch err := s.all(ctx); {
	case errors.Is(err, errPageEnds):
		return s.reply, s.next, nil
	case err == nil || errors.Is(err, errLedgerEnds):
		return s.reply, 0, nil
	default:
		return nil, 0, err
	}
}

func (s *scan) spent() bool {
	return s.next > s.from && (s.steps >= mostSteps || s.bytes >= mostBytes || time.Now().After(s.deadline))
}

func (s *scan) all(ctx context.Context) error {
	if s.Run != "" {
		open, _ := s.open()
		return s.commitsTo(ctx, open.Last)
	}
	for span, err := range s.spansFrom(s.next.sequence()) {
		if err != nil {
			return err
		}
		if span.Last < s.next.sequence() {
			continue
		}
		if s.steps++; s.spent() {
			return errPageEnds
		}
		if s.mayMatch(span) {
			if err := s.commitsTo(ctx, span.Last); err != nil {
				return err
			}
		}
		s.next = max(s.next, at(span.Last+1, 0))
	}
	return nil
}

// commitsTo deals with the subject's commits up to a sequence.
func (s *scan) commitsTo(ctx context.Context, last uint64) error {
	namespace, topic := s.subject()
	commits, end := s.Read(ctx, namespace, topic, s.next.sequence()-1), errLedgerEnds
	if s.Run == "" && s.Trimmed != nil && s.next.sequence() <= s.Trimmed() {
		commits, end = s.ReadTo(ctx, namespace, topic, s.next.sequence()-1, last), nil
	}
	for commit, err := range commits {
		if err != nil {
			return err
		}
		if s.next = max(s.next, at(commit.Sequence, 0)); commit.Sequence > last {
			return nil
		}
		if s.spent() {
			return errPageEnds
		}
		s.steps, s.bytes = s.steps+1, s.bytes+commit.Size()
		if err := s.commit(ctx, commit); err != nil {
			return err
		}
		s.next = at(commit.Sequence+1, 0)
	}
	return end
}

func (s *scan) commit(ctx context.Context, commit *ledger.Commit) error {
	if !s.inTime(commit) {
		return nil
	}
	if s.Audits != nil { // first, so that no filter ever sees what the caller may not
		if run, err := s.run(commit); err != nil || run.ID == "" || !s.Audits(run) {
			return err
		}
	}
	for i, event := range commit.Events {
		if at(commit.Sequence, i) < s.next || !s.matches(event) {
			continue
		}
		if s.next = at(commit.Sequence, i); s.spent() {
			return errPageEnds
		}
		if err := s.event(ctx, commit, i); err != nil {
			return err
		}
	}
	return nil
}

// run gives the run that a commit belongs to, or the zero Run.
func (s *scan) run(commit *ledger.Commit) (access.Run, error) {
	id, _ := commit.Run()
	if flow, known := s.flows[id]; known {
		return access.Run{ID: id, Namespace: commit.Namespace, Flow: flow}, nil
	}
	run, err := s.RunOf(commit)
	if err == nil && run.ID != "" {
		s.flows[run.ID] = run.Flow
	}
	return run, err
}
