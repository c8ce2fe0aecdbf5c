package check

import (
	"context"
	"errors"
	"maps"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/ledger"
)

// remembered bounds the ended runs, and the payloads, that are kept in mind.
const remembered = 4096

// chains holds the end of each chain but those of runs that ended long ago. If one of those goes on, it is read again.
type chains struct {
	*reader
	open  map[string]ledger.Head
	ended *lru.Cache[string, ledger.Head]
}

func newChains(r *reader) *chains {
	ended, _ := lru.New[string, ledger.Head](remembered) // fails only for a size below 1
	return &chains{r, map[string]ledger.Head{}, ended}
}

// extend gives a Finding unless the commit follows the one before it in its subject.
func (c *chains) extend(ctx context.Context, commit *ledger.Commit) error {
	subject := ledger.Subject(commit.Namespace, commit.Topic)
	head, open := c.open[subject]
	_, isRun := commit.Run()
	ended := false
	if !open && isRun {
		head, ended = c.ended.Get(subject)
	}
	if !open && !ended && isRun && commit.Number > 1 {
		for earlier, err := range c.topic(ctx, commit.Namespace, commit.Topic, 0) {
			if errors.Is(err, archive.ErrDamaged) { // which is reported where it is
				return nil
			} else if err != nil {
				return err
			}
			if earlier.Sequence >= commit.Sequence {
				break
			}
			head, ended = earlier.Head(), ended || earlier.Ends()
		}
	}
	if ended || isRun && commit.Ends() {
		delete(c.open, subject)
		c.ended.Add(subject, commit.Head())
	} else {
		c.open[subject] = commit.Head()
	}
	if err := commit.Follows(head); err != nil {
		f := Finding{Part: PartLedger, Problem: err.Error(), Sequence: commit.Sequence, Remedy: restoreLedger}
		if head.Sequence < c.trim.GetThrough() {
			f = c.inArchive(err, head.Sequence+1)
		}
		return f.hurting(subject)
	}
	return nil
}

// suspect keeps for cutShort the runs that ended shortly before a message that is lacking.
func (c *chains) suspect() {
	for _, subject := range c.ended.Keys() {
		c.open[subject], _ = c.ended.Peek(subject)
	}
	c.ended.Purge()
}

// cutShort names the subjects that have lost their last commit, which no later one shows. NATS still counts a message that it cannot read.
func (c *chains) cutShort(ctx context.Context, report func(Finding)) error {
	for _, subject := range slices.Sorted(maps.Keys(c.open)) {
		info, err := c.stream.Info(ctx, jetstream.WithSubjectFilter(subject))
		if err != nil {
			return err
		}
		if head := c.open[subject]; info.State.Subjects[subject] > head.Number {
			if later, err := c.page(ctx, subject, head.Sequence); err != nil {
				return err
			} else if len(later) == 0 {
				report(Finding{Part: PartLedger, Problem: "the last commit of a chain cannot be read", Remedy: restoreLedger}.hurting(subject))
			}
		}
	}
	return nil
}
