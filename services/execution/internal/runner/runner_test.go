package runner

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/service"
	"github.com/remit/remit/internal/store/ledger"
)

func TestEndedRunsLeaveMemory(t *testing.T) {
	for name, c := range map[string]struct {
		expires       *timestamppb.Timestamp
		attached      int
		states, known int
	}{
		"many":          {states: keptEnded, known: keptEnded},
		"large":         {attached: keptBytes / 3, states: 2, known: 2},
		"yet to expire": {expires: timestamppb.Now(), states: keptEnded, known: 2 * keptEnded},
	} {
		commit, err := ledger.Draft{Namespace: "default", Topic: ledger.RunTopic("run_a"), Entry: ledger.Entry{Events: []*ledgerv1.Event{
			{Body: &ledgerv1.Event_RunStarted{RunStarted: &ledgerv1.RunStarted{Tasks: []string{"a"}, ExpiresAt: c.expires}}},
			{Body: &ledgerv1.Event_RunCancelled{RunCancelled: &ledgerv1.RunEnded{}}},
		}}}.Seal("commit", 1)
		if err != nil {
			t.Fatal(err)
		}
		commit.Attachments = []*ledgerv1.Attachment{{Data: make([]byte, c.attached)}}
		r, states := New(&service.Deps{Config: config.Default()}, nil, nil), 0
		for i := range 2 * keptEnded {
			a := r.actor(fmt.Sprint("run_", i))
			a.apply(commit)
			r.release(a)
		}
		for _, a := range r.actors {
			if a.state.Exists() {
				states++
			}
		}
		if states != c.states || len(r.actors) != c.known {
			t.Errorf("%s: it holds %d runs and knows of %d, want %d and %d", name, states, len(r.actors), c.states, c.known)
		}
	}
}
