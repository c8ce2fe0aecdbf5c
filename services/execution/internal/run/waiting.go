package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/lang/plan"
)

// mostNamed keeps the words short for a task that waits on many.
const mostNamed = 5

// waitingFor says what an unfinished task needs next. It names only what the flow and the run's events do.
func (r *Reader) waitingFor(t *Task) string {
	node, err := r.node(t)
	switch {
	case err != nil || r.Finished(t):
		return ""
	case t.Status == Pending:
		return r.beforePosting(t, node)
	case t.Status == Bidding:
		return wantedBid(node)
	case t.Status == Assigned && t.expansion != nil:
		return fmt.Sprintf("%d of its %d tasks", t.unfinished, len(t.children))
	case t.hold.parked:
		return t.wantedApproval()
	case t.Status == Assigned && node.Spec.Tool != "":
		return "the tool " + node.Spec.Tool
	case t.Status == Assigned:
		return "a result from " + t.agent.GetName()
	case t.OpenStage == nil:
		return "its schema and checks"
	}
	return r.wantedVerdict(t)
}

// wantedVerdict leaves out the validators who have given theirs, or may not.
func (r *Reader) wantedVerdict(t *Task) string {
	stage := t.OpenStage.Gate
	left := slices.DeleteFunc(slices.Clone(stage.Validators), func(name string) bool {
		validator := r.Entity(name)
		return validator != nil && !t.passedBy.Wants(t.OpenStage, validator)
	})
	switch wanted := int(stage.Quorum) - len(t.passedBy); {
	case stage.Policy == plan.PolicyModel:
		return "the model's verdict"
	case len(left) == 0:
		return "a verdict that none of its validators may give"
	case wanted > 1:
		return fmt.Sprintf("%d verdicts from %s", wanted, some(left, "or"))
	case len(t.passedBy) > 0:
		return "one more verdict from " + some(left, "or")
	}
	return "a verdict from " + some(left, "or")
}

func (r *Reader) beforePosting(t *Task, node *plan.Task) string {
	if slices.ContainsFunc(r.due.crowds, func(c *crowd) bool { return c.has[t] }) {
		return "room under the gateway's limits"
	}
	if t.Attempt > 0 {
		return "its next attempt"
	}
	var unfinished []string
	if t.origin != instance {
		unfinished = slices.DeleteFunc(slices.Clone(node.Spec.DependsOn), func(id string) bool { return r.sibling(t, id).finished() })
	}
	if len(unfinished) == 0 {
		return "its turn to start"
	}
	return "the output of " + some(unfinished, "and")
}

func wantedBid(node *plan.Task) string {
	from := "any agent"
	if len(node.Eligible) > 0 {
		from = some(node.Eligible, "or")
	}
	if needs := node.Spec.RequiredCapabilities; len(needs) > 0 {
		from += " with " + some(needs, "and")
	}
	return "a bid from " + from
}

// some lists the first few names: "a, b or c".
func some(names []string, conjunction string) string {
	if len(names) > mostNamed {
		names = append(names[:mostNamed-1:mostNamed-1], fmt.Sprintf("%d others", len(names)-mostNamed+1))
	}
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}
