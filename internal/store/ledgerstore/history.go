package ledgerstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/ledger"
)

// Commits come in ledger order, and end at their first error.
type Commits = iter.Seq2[*ledger.Commit, error]

// Keeper holds the commits that live state needs, so that none of it depends on the archive.
type Keeper interface {
	// Kept reports whether it gives all that a subject has after a sequence, as far as the views have got.
	Kept(subject string, after uint64) (commits []*ledger.Commit, whole bool, err error)
	// KeptAt gives nil for a commit that is not kept.
	KeptAt(sequence uint64) (*ledger.Commit, error)
}

// errNoArchive is for operators. Callers get fault.ErrArchiveAway.
var errNoArchive = errors.New("the ledger has been trimmed, and retention.archive does not say where its archive is")

// UseHistory says where trimmed commits are. Either may be nil. It comes before any read or write.
func (l *Ledger) UseHistory(a *archive.Archive, keeper Keeper) { l.archive, l.keeper = a, keeper }

// history gives a selection's commits after a sequence, as far as a trim covers them.
func (l *Ledger) history(ctx context.Context, trim *ledger.Commit, s selection, after uint64) Commits {
	return func(yield func(*ledger.Commit, error) bool) {
		end := min(through(trim), s.through)
		if kept, whole := l.kept(s, after, end); whole {
			for _, commit := range kept {
				if commit.Sequence > end || !yield(commit, nil) {
					return
				}
			}
			return
		}
		if l.archive == nil {
			yield(nil, l.archiveFailed(ctx, errNoArchive))
			return
		}
		messages := l.archive.Messages(ctx, after, end)
		if s.single() {
			messages = l.archive.Subject(ctx, trim.Trim(), s.subject(), after)
			l.sought.Add(s.topic, time.Now())
		}
		for m, err := range messages {
			if err == nil && (m.Sequence > end || !ledger.Matches(s.subject(), m.Subject)) {
				continue
			}
			if commit, err := l.unpack(ctx, m, err); !yield(commit, err) || err != nil {
				return
			}
		}
	}
}

// SeekRun looks for a run in the archive, as a read of an unknown run does, unless one has since a time. It gives only the archive's failure.
func (l *Ledger) SeekRun(ctx context.Context, id string, since time.Time) error {
	trim, topic := l.Trimmed(), ledger.RunTopic(id)
	if sought, _ := l.sought.Get(topic); trim == nil || !sought.Before(since) {
		return nil
	}
	if l.archive == nil {
		return l.archiveFailed(ctx, errNoArchive)
	}
	for _, err := range l.archive.Subject(ctx, trim.Trim(), ledger.Subject(ledger.AnyNamespace, topic), 0) {
		if err != nil {
			return l.archiveFailed(ctx, err)
		}
	}
	return nil
}

// kept reports whether the views know all that a selection has from after to end.
func (l *Ledger) kept(s selection, after, end uint64) (_ []*ledger.Commit, whole bool) {
	if !s.single() || l.Sequence() < end {
		return nil, false
	}
	head, namespace := l.headOf(s.namespace, s.topic)
	if head.Sequence <= after && (head.Number > 0 || !ledger.IsRun(s.topic)) {
		return nil, true
	}
	if l.keeper == nil {
		return nil, false
	}
	commits, whole, err := l.keeper.Kept(ledger.Subject(namespace, s.topic), after)
	return commits, whole && err == nil
}

func (l *Ledger) historyAt(ctx context.Context, sequence uint64) (*ledger.Commit, error) {
	if l.keeper != nil {
		if commit, err := l.keeper.KeptAt(sequence); commit != nil && err == nil {
			return commit, nil
		}
	}
	if l.archive == nil {
		return nil, l.archiveFailed(ctx, errNoArchive)
	}
	m, err := l.archive.At(ctx, sequence)
	if errors.Is(err, archive.ErrNoCommit) {
		return nil, nil
	}
	return l.unpack(ctx, m, err)
}

// unpack takes the result of a read from the archive.
func (l *Ledger) unpack(ctx context.Context, m archive.Message, err error) (*ledger.Commit, error) {
	if err != nil {
		return nil, l.archiveFailed(ctx, err)
	}
	commit, err := ledger.Decode(m.Subject, m.Sequence, m.Traceparent, m.Data)
	if commit == nil {
		return nil, l.damaged(ctx, "archive", cmp.Or(err, fmt.Errorf("ledger message %d is empty in the archive", m.Sequence)))
	}
	return commit, nil
}

func (l *Ledger) archiveFailed(ctx context.Context, err error) error {
	if errors.Is(err, archive.ErrDamaged) {
		return l.damaged(ctx, "archive", err)
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		l.warnOfArchive.Do(func() { l.log.WarnContext(ctx, "cannot read trimmed commits from the archive", "error", err) })
	}
	return fault.ErrArchiveAway
}

// bridge shows the views the messages up to end, which NATS no longer has. Unless a trim covers them, they are lost.
// If the archive stays away it gives up, since a new start can take a shared snapshot.
func (l *Ledger) bridge(ctx context.Context, end uint64, views []ledger.View) error {
	var trim *ledger.Commit
	if err := backoff.Persist(ctx, func(err error) bool { return err != nil }, func() (err error) {
		trim, err = l.newestTrim(ctx)
		return err
	}); err != nil {
		return err
	}
	if through(trim) < end {
		return l.damaged(ctx, "ledger", fmt.Errorf("the ledger lacks messages %d to %d. %s", max(l.Sequence(), through(trim))+1, end, Remedy))
	}
	if l.archive == nil {
		return errNoArchive
	}
	for moved := time.Now(); ; {
		from := l.Sequence()
		err := l.showAll(ctx, l.history(ctx, trim, selection{ledger.AnyNamespace, ledger.AnyTopic, end}, from), views)
		if err == nil {
			l.progress.skipTo(end)
		}
		if l.Sequence() > from {
			moved = time.Now()
		}
		if !errors.Is(err, fault.ErrArchiveAway) {
			return err
		}
		if time.Since(moved) > appendFor || backoff.Sleep(ctx, stallAfter) != nil {
			return fmt.Errorf("ledger messages %d to %d have been trimmed, and the archive cannot be read", l.Sequence()+1, end)
		}
	}
}

func (l *Ledger) showAll(ctx context.Context, commits Commits, views []ledger.View) error {
	for commit, err := range commits {
		if err != nil {
			return err
		}
		if err := l.extend(commit); err != nil {
			return l.damaged(ctx, "archive", err)
		}
		l.Recall(commit, views...)
		l.progress.skipTo(commit.Sequence)
	}
	return nil
}
