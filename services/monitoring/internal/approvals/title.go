package approvals

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/base/hint"
	"github.com/remit/remit/internal/gen/ledgerv1"
	"github.com/remit/remit/internal/lang/label"
	"github.com/remit/remit/internal/store/ledger"
	"github.com/remit/remit/services/monitoring/internal/events"
)

const (
	// subjectBytes bounds a payload that a title is made from.
	subjectBytes = 16 << 10
	// A title has the first few values, each cut short.
	titleValues, valueBytes = 4, 40
)

// Subject is the item or input that a task works on. Inline has its bytes, if they were in a commit.
type Subject struct {
	Ref    *ledgerv1.Payload
	Inline []byte
	Labels label.Set
}

// noteSubject keeps the subject that an event gives its task or, under "", its run.
func (o origin) noteSubject(commit *ledger.Commit, event *ledgerv1.Event) {
	brief := event.GetTaskPosted().GetBrief()
	if brief == nil {
		brief = event.GetTaskExpanded().GetBrief()
	}
	for _, ref := range []*ledgerv1.Payload{event.GetRunStarted().GetInput(), brief.GetItem(), brief.GetInput()} { // the narrowest is last
		if ref.GetSize() > subjectBytes {
			o.subjects[event.Task] = Subject{}
		} else if ref != nil {
			o.subjects[event.Task] = Subject{ref, commit.Inline(ref.Digest), events.Labels(commit, event)}
		}
	}
}

// subjectOf gives a task's own subject, or that of the nearest task above it.
func (o origin) subjectOf(task string) Subject {
	for {
		if subject, found := o.subjects[task]; found || task == "" {
			return subject
		}
		task = task[:max(0, strings.LastIndexAny(task, ".~"))]
	}
}

// Title gives the first values in some JSON, each with its key: "order: A-17, amount: 80".
func Title(json []byte) string {
	var values []string
	for decoder := jsontext.NewDecoder(bytes.NewReader(json)); len(values) < titleValues; {
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		in, read := decoder.StackIndex(decoder.StackDepth())
		if strings.ContainsRune("{}[]n", rune(token.Kind())) || in == '{' && read%2 == 1 { // not a value, or a key
			continue
		}
		value := hint.Clip(token.String(), valueBytes)
		if in == '{' {
			value = hint.Clip(decoder.StackPointer().LastToken(), valueBytes) + ": " + value
		}
		values = append(values, value)
	}
	return strings.Join(values, ", ")
}
