package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"math"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/ledgerstore"
)

// layouts are the ways in which the services that follow the ledger are put in processes.
var layouts = [][]string{{"all"}, {mesh.Authority, mesh.Bidding, mesh.Execution, mesh.Verification, mesh.Monitoring}}

// Covered gives the sequence that every service's newest shared snapshot has reached, or 0 if one has none. A start
// compares the commit there with its snapshot's, so it needs the archive if that commit has been trimmed too.
//
// It cannot check other services' signatures. A false claim makes their start read the archive, and loses nothing.
func Covered(ctx context.Context, nc *nats.Conn) (covered uint64, _ error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return 0, err
	}
	stream, err := js.Stream(ctx, Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	commits, err := js.Stream(ctx, ledgerstore.Stream)
	if err != nil {
		return 0, err
	}
	var newest uint64 // the layout in use is the one that wrote last
	for _, processes := range layouts {
		least, revision := uint64(math.MaxUint64), uint64(0)
		for _, process := range processes {
			all, err := readSlots(ctx, stream, process)
			if err != nil {
				return 0, err
			}
			var reached uint64
			for _, s := range all {
				if revision = max(revision, s.revision); s.Sequence > reached && endsIn(ctx, commits, s.head) {
					reached = s.Sequence
				}
			}
			least = min(least, reached)
		}
		if revision > newest {
			covered, newest = least, revision
		}
	}
	return covered, ctx.Err()
}

// endsIn is false for a snapshot of another ledger, or of commits that a restore has undone.
func endsIn(ctx context.Context, commits jetstream.Stream, h head) bool {
	if h.Sequence < commits.CachedInfo().State.FirstSeq {
		return true // it lets nothing more be trimmed
	}
	msg, err := commits.GetMsg(ctx, h.Sequence)
	if err != nil {
		return false
	}
	commit, _ := ledger.Decode(msg.Subject, h.Sequence, "", msg.Data)
	return commit != nil && bytes.Equal(h.Last, digestOf(commit.Body))
}

func digestOf(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}
