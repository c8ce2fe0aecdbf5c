package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/base/backoff"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

const (
	// fillStep is how many runs are written between acknowledgements, which keep the server's queue short.
	fillStep = 500
	// stuckAfter ends a wait for the archiver or the trimmer.
	stuckAfter = 5 * time.Minute
)

// ledgerStream is the ledger as NATS has it.
type ledgerStream struct {
	ctx context.Context
	jetstream.JetStream
}

func (g *gateway) ledgerStream() (ledgerStream, error) {
	nc, err := g.dial()
	if err != nil {
		return ledgerStream{}, err
	}
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))
	return ledgerStream{g.ctx, js}, err
}

func (l ledgerStream) state() (jetstream.StreamState, error) {
	stream, err := l.Stream(l.ctx, ledgerstore.Stream)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	return stream.CachedInfo().State, nil
}

// awaitTrim returns once NATS has purged all before a sequence, calling meanwhile until then.
func (l ledgerStream) awaitTrim(first uint64, meanwhile func() error) error {
	for began := time.Now(); time.Since(began) < stuckAfter; {
		if state, err := l.state(); err != nil || state.FirstSeq >= first {
			return err
		}
		if err := meanwhile(); err != nil {
			return err
		}
	}
	return fmt.Errorf("the ledger was not trimmed up to message %d within %v", first, stuckAfter)
}

// write adds the copies from one number up to another, and gives the last one's sequence.
func (l ledgerStream) write(m *model, from, to int) (last uint64, err error) {
	for n := from; n < to; n++ {
		subject := "ledger." + m.run.Namespace + "." + ledger.RunTopic(renamed(m.run.RunId, n))
		for i, data := range m.copy(n) {
			var ack *jetstream.PubAck
			if n < to-1 || i < len(m.commits)-1 {
				err = l.Conn().Publish(subject, data)
			} else if ack, err = l.Publish(l.ctx, subject, data); err == nil {
				last = ack.Sequence
			}
			if err != nil {
				return 0, err
			}
		}
	}
	return last, nil
}

// fillOld writes the runs that are to be trimmed, while the gateway follows, archives and trims them. It waits whenever NATS
// holds a window of runs. So the memory that it notes at the end is that of processes that have lived through the history.
func (p *past) fillOld(l ledgerStream) (err error) {
	var last uint64
	pause := func() error { return backoff.Sleep(p.ctx, 50*time.Millisecond) }
	for n, held := 1, uint64(p.window*len(p.commits)); n < p.old; n += fillStep {
		if last, err = l.write(p.model, n, min(n+fillStep, p.old)); err != nil {
			return err
		}
		if err := l.awaitTrim(last-min(last, held), pause); err != nil {
			return err
		}
		if n+fillStep+p.window >= p.old {
			if err := errors.Join(p.noteMemory(livedMemory, p.services), p.noteMemory(livedNATSMemory, p.nats)); err != nil {
				return err
			}
		}
		if n > 1 && n%50_000 == 1 {
			fmt.Fprintf(os.Stderr, "bench: %s: %d of %d runs are written\n", time.Now().Format(time.TimeOnly), n-1, p.old+p.window)
		}
	}
	return l.awaitTrim(last, pause)
}

// fillWindow writes the runs that stay in NATS, and waits for the gateway to have read and archived them.
func (p *past) fillWindow(l ledgerStream) error {
	runs := p.old + p.window
	for n := p.old; n < runs; n += fillStep {
		if _, err := l.write(p.model, n, min(n+fillStep, runs)); err != nil {
			return err
		}
		if err := p.checkNewest(min(n+fillStep, runs) - 1); err != nil {
			return err
		}
	}
	for written := time.Now(); time.Since(written) < stuckAfter; {
		since := time.Since(written)
		if lag, err := p.archiveLag(); err != nil || lag < since.Seconds() {
			return err
		}
		if err := backoff.Sleep(p.ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return fmt.Errorf("the archive did not catch up within %v", stuckAfter)
}
