package tools

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/internal/store/payload"
	"github.com/remit/remit/services/execution/internal/run"
	"github.com/remit/remit/services/execution/internal/runner"
	"github.com/remit/remit/services/execution/internal/toolcall"
)

const recordWithin = 20 * time.Second

// Runs is the part of runner.Runner that commits to a run.
type Runs interface {
	Do(ctx context.Context, ref runner.Ref, decide func(*run.Tx) error) (sequence uint64, err error)
}

// record commits one of a call's events, even if the caller has gone. An envelope's goes in its
// run, which may refuse the call by the task's conditions and budgets. An API token's goes under its tool.
func (b *Bridge) record(ctx context.Context, c *call, event toolcall.Event) (sequence uint64, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordWithin)
	defer cancel()
	if e := c.grant.Envelope; e != nil {
		return b.runs.Do(ctx, runner.Ref{Namespace: c.namespace, ID: e.RunID}, func(tx *run.Tx) error { return tx.RecordCall(event) })
	}
	var blobs []payload.Blob
	built := event.Build(b.sealInto(&blobs, c.namespace, c.ID, c.began))
	attachments, err := b.deps.Payloads.Save(ctx, blobs...)
	if err != nil {
		return 0, err
	}
	return b.deps.Ledger.Record(ctx, c.namespace, c.topic(), ledger.Entry{Events: []*ledgerv1.Event{built}, Attachments: attachments})
}

// sealInto makes the payloads of a direct call or its hold, and collects them to be saved. Any retention period counts from a given time.
func (b *Bridge) sealInto(blobs *[]payload.Blob, namespace, id string, from time.Time) run.Seal {
	return func(data []byte) *ledgerv1.Payload {
		var blob payload.Blob
		switch period := b.deps.Config.Retention.Payloads(); {
		case len(data) == 0:
			return nil
		case b.deps.Erasures.Requested(id): // while it was under way; what has expired is never stored
			blob = payload.Seal(id, data, timestamppb.Now())
		case period > 0:
			blob = payload.Retain(period, namespace, id, from).Seal(data)
		default:
			blob = payload.Seal(id, data, nil)
		}
		*blobs = append(*blobs, blob)
		return blob.Ref
	}
}

// topic is the same for every name that was never pinned, so that callers cannot make subjects at will.
func (c *call) topic() string {
	if c.entry == nil || c.entry.pin == nil {
		return ledger.Topic(ledger.ToolKind, reservedPrefix+"unknown")
	}
	return ledger.Topic(ledger.ToolKind, c.entry.name)
}

// refuse records a refusal, and gives the caller's error.
func (b *Bridge) refuse(ctx context.Context, c *call, r *refusal) error {
	_, err := b.record(ctx, c, c.Refused(r.cause, r.reason).ByRule(r.rule, false).Under(r.under))
	return cmp.Or(err, r.err)
}
