package check

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/store/archive"
	"github.com/remit/remit/internal/store/erasure"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/internal/store/payloadstore"
)

// payloads loads each stored payload that a commit names, as a service would.
type payloads struct {
	*reader
	store *payloadstore.Store
	seen  *lru.Cache[string, bool]
	// erasures has read the ledger up to known. It reads ahead only once a payload turns out to be missing.
	erasures *erasure.View
	known    uint64
}

func openPayloads(ctx context.Context, r *reader) (*payloads, error) {
	store, err := payloadstore.Open(ctx, r.js.Conn(), slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	seen, _ := lru.New[string, bool](remembered) // fails only for a size below 1
	p := &payloads{reader: r, store: store, seen: seen, erasures: erasure.NewView()}
	store.WatchLosses(p.erasures.Erased(r.topic, p.catchUp), nil)
	return p, nil
}

func (p *payloads) catchUp(ctx context.Context) (uint64, error) {
	state, err := p.state(ctx)
	if err != nil {
		return 0, err
	}
	for commit, err := range p.all(ctx, p.known, state.LastSeq) {
		if commit != nil {
			p.erasures.Apply(commit)
		} else if _, damage := errors.AsType[Finding](err); !damage {
			return 0, err
		}
	}
	p.known = state.LastSeq
	return p.known, nil
}

// check gives how many were whole. Reading the commit has checked those that ride in it.
func (p *payloads) check(ctx context.Context, commit *ledger.Commit, report func(Finding)) (whole int64, _ error) {
	for i, event := range commit.Events {
		for _, ref := range ledger.OwnPayloads(event) {
			if payload.Inline(ref) {
				continue
			}
			if again, _ := p.seen.ContainsOrAdd(payload.Alone(ref), true); again {
				continue
			}
			switch _, err := p.store.Load(ctx, ref, nil); {
			case err == nil:
				whole++
			case fault.Reason(err) == fault.ReasonDataLoss:
				problem := fmt.Sprintf("payload %s of a %s event is damaged or missing", payload.Digest(ref.Digest), ledger.EventType(event))
				f := Finding{Part: PartPayloads, Problem: problem, Sequence: commit.Sequence, Remedy: restorePayloads}
				if owner := commit.Owner(i); owner != "" {
					f.Remedy += ". To do without it, run `remit erase " + owner + "` once that has ended"
				}
				report(f.hurting(ledger.Subject(commit.Namespace, commit.Topic)))
			case !errors.Is(err, fault.ErrNotFound) && !errors.Is(err, archive.ErrDamaged):
				return whole, err
			}
		}
	}
	return whole, nil
}
