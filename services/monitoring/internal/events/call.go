package events

import (
	"encoding/json"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/pkg/remitv1"
)

// argumentBytes bounds the tool arguments that a run's stream shows.
const argumentBytes = 4 << 10

// AddArguments gives a call's event its arguments, or says why it has none.
func AddArguments(public *remitv1.Event, event *ledgerv1.Event, text func(*ledgerv1.Payload) (string, error)) error {
	ref, isCall := ledger.Arguments(event)
	switch {
	case !isCall:
	case ref.GetSize() == 0:
		public.ArgumentsMissing = "not_recorded"
	case ref.GetSize() > argumentBytes:
		public.ArgumentsMissing = "too_large"
	default:
		switch arguments, err := text(ref); {
		case err != nil:
			return err
		case arguments == "":
			public.ArgumentsMissing = "erased"
		case json.Valid([]byte(arguments)):
			public.Arguments = &remitv1.Json{Text: arguments}
		default: // those of a refused call may be anything
			public.ArgumentsMissing = "not_json"
		}
	}
	return nil
}

// wasRefused reports whether a reader made the call: with this grant or, in a task, with an envelope that it won.
func wasRefused(reader *ledgerv1.Actor, event *ledgerv1.Event) bool {
	return reader.GrantId == event.Actor.GetGrantId() || event.Task != "" && reader.EntityId == event.Actor.GetEntityId()
}
