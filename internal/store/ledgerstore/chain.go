package ledgerstore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/store/ledger"
)

// OnDamage has hook told of each read that finds damage, with the store's name. It comes before any read.
func (l *Ledger) OnDamage(hook func(store string)) { l.onDamage = hook }

// damaged logs and counts damage, and gives it as a caller may see it.
func (l *Ledger) damaged(ctx context.Context, store string, cause error) error {
	if errors.Is(cause, ledger.ErrNewerFormat) {
		return cause
	}
	l.log.ErrorContext(ctx, "stored data is damaged", "store", store, "error", cause)
	l.onDamage(store)
	return fault.DataLoss("%v. `remit audit check` shows what is damaged, and how to recover", cause)
}

// extend checks a followed commit against the views' end of its chain. An ended run's is checked when it is read.
func (l *Ledger) extend(commit *ledger.Commit) error {
	head, _ := l.headOf(commit.Namespace, commit.Topic)
	if _, isRun := commit.Run(); isRun && head.Number == 0 {
		return nil
	}
	return commit.Follows(head)
}

// headOf gives the views' end of a chain, and its namespace. It is zero for a run that has ended, and for most wildcards.
func (l *Ledger) headOf(namespace, topic string) (ledger.Head, string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if in := l.running[topic]; namespace == ledger.AnyNamespace && in != "" {
		namespace = in
	}
	return l.heads[ledger.Subject(namespace, topic)], namespace
}

func (l *Ledger) noteHead(commit *ledger.Commit) {
	subject := ledger.Subject(commit.Namespace, commit.Topic)
	l.mu.Lock()
	defer l.mu.Unlock()
	_, known := l.heads[subject]
	switch _, isRun := commit.Run(); {
	case !isRun:
		l.heads[subject] = commit.Head()
	case commit.Ends():
		delete(l.heads, subject)
		delete(l.running, commit.Topic)
	case known || commit.Number == 1:
		l.heads[subject], l.running[commit.Topic] = commit.Head(), commit.Namespace
	}
}

// chains checks the commits of one read.
type chains struct {
	// whole is set if the read begins where the ledger does, and oneTopic if its topic has no wildcard.
	whole, oneTopic bool
	// seen is how far the views had got before the read, and head is their end of its chain.
	seen uint64
	head ledger.Head

	heads map[[2]string]ledger.Head
	last  *ledger.Commit
	// reached is the last sequence read.
	reached uint64
	ended   bool
}

func (l *Ledger) newChains(s selection, after uint64) *chains {
	c := &chains{whole: after == 0, oneTopic: !strings.ContainsAny(s.topic, "*>"), reached: after, heads: map[[2]string]ledger.Head{}}
	c.seen = l.Sequence() // first, so that the head is no older
	c.head, _ = l.headOf(s.namespace, s.topic)
	return c
}

func (c *chains) add(commit *ledger.Commit) error {
	at := [2]string{commit.Namespace, commit.Topic}
	_, isRun := commit.Run()
	head, known := c.heads[at]
	if known || c.whole && (c.oneTopic || !isRun) {
		if err := commit.Follows(head); err != nil {
			return err
		}
	}
	ends := commit.Ends()
	if c.last, c.reached, c.ended = commit, commit.Sequence, c.ended || ends; !c.oneTopic && isRun && (ends || !known && commit.Number > 1) {
		delete(c.heads, at) // so that a scan's memory does not grow with the runs
	} else {
		c.heads[at] = commit.Head()
	}
	return nil
}

// end finds a missing tail, which no hash shows. NATS answers for a damaged last message as if there were none.
func (c *chains) end() error {
	if c.reached < c.head.Sequence {
		return errMissing(c.head.Sequence)
	}
	if !c.whole || !c.oneTopic || c.last == nil || c.ended || c.head.Number > 0 || c.reached > c.seen {
		return nil
	}
	if _, isRun := c.last.Run(); isRun {
		return errTail(c.reached) // the views saw this run end
	}
	return nil
}

func errMissing(sequence uint64) error {
	return fmt.Errorf("ledger message %d is missing or damaged", sequence)
}

func errTail(after uint64) error {
	return fmt.Errorf("the commit after ledger message %d is missing or damaged", after)
}
