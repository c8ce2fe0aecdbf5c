package ledger

import (
	"bufio"
	"encoding/json"
	"os"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/pkg/remitv1"
)

func stamp(t *testing.T, events ...*ledgerv1.Event) uint32 {
	t.Helper()
	commit, err := Draft{Entry: Entry{Events: events}, Namespace: "team", Topic: AuthorityTopic}.Seal("cmt_1", 1)
	if err != nil {
		t.Fatal(err)
	}
	return commit.Version
}

func TestWhatFormat1StoredIsStillStamped1(t *testing.T) {
	record, err := os.Open("../../app/backup/testdata/v1/record.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer record.Close()
	commits := 0
	for lines := bufio.NewScanner(record); lines.Scan(); {
		var line struct{ Body []byte }
		if err := json.Unmarshal(lines.Bytes(), &line); err != nil {
			t.Fatal(err)
		}
		if commit, err := ParseBody(line.Body); err == nil {
			if commits++; stamp(t, commit.Events...) != 1 {
				t.Errorf("an older replica would stop at %v", commit)
			}
		}
	}
	if commits != 76 {
		t.Errorf("read %d commits", commits)
	}
}

func TestAnythingNewIsStamped2(t *testing.T) {
	derived := func(rule *remitv1.ToolRule) *ledgerv1.Event {
		granted := &remitv1.Scope{Tools: []*remitv1.ToolRule{{Name: "first"}, rule, {Name: "last"}}}
		return &ledgerv1.Event{Body: &ledgerv1.Event_TokenDerived{TokenDerived: &ledgerv1.TokenDerived{Scope: granted}}}
	}
	old := derived(&remitv1.ToolRule{Name: "a"})
	if got := stamp(t, old, &ledgerv1.Event{Body: &ledgerv1.Event_ScopeChanged{ScopeChanged: &ledgerv1.ScopeChanged{}}}, old); got != 2 {
		t.Errorf("a new event, with no field set, is stamped %d", got)
	}

	// As if `where` had been added to a message that lies deep in an old event.
	const rule protoreflect.FullName = "remit.v1.ToolRule"
	defer func(all []span) { format1[rule] = all; outlines.Clear() }(format1[rule])
	format1[rule] = []span{{1, 1}}
	outlines.Clear()
	if unset, set := stamp(t, old), stamp(t, derived(&remitv1.ToolRule{Name: "a", Where: "true"})); unset != 1 || set != 2 {
		t.Errorf("a new field is stamped %d when it is not set, and %d when it is", unset, set)
	}
}
