package run_test

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/services/execution/internal/run"
)

func TestARejectedTaskWaitsForAPlace(t *testing.T) {
	s := newSolo(t, `{routing: {max_parallel: 1}, tasks: [{id: a}, {id: b}]}`, `{}`)
	s.submit("a", `1`, nil)
	s.want("b", run.Bidding)
	s.do(func(tx *run.Tx) error { return tx.Screened("a", 1, &meshv1.Judgement{Reason: "try again"}) })
	s.want("a", run.Pending)

	s.submit("b", `2`, passed())
	s.award("a")
	reader := s.Read(s.world)
	if shown := must(reader.ShowEnvelope(s.Envelope(s.envelopes["a"]))).GetAssignment(); shown.Attempt != 2 || shown.Feedback != "try again" {
		t.Errorf("the retry is shown %v", shown)
	}
}

func TestAFullCommitLeavesNoPlaceEmpty(t *testing.T) {
	s := newSolo(t, `{routing: {max_parallel: 3}, tasks: [{id: a}, {id: b}, {id: c}, {id: each, for_each: "[1, 2, 3]", input: "${{ [input, item] }}"}]}`,
		`[`+large("a")+strings.Repeat(","+large("a"), 15)+`]`)
	first := []string{"a", "b", "c"}
	for _, name := range first {
		s.award(name)
	}
	s.do(func(tx *run.Tx) error {
		for _, name := range first {
			must(0, tx.Submit(s.envelopes[name], blob(`1`), nil, nil))
		}
		return nil
	})
	s.want("each.2", run.Bidding)
}
