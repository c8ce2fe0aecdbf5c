package plan

import (
	"testing"

	"github.com/remit/remit/pkg/remitv1"
)

func TestARuleThatCanMatchNothingIsRefusedUnlessItIsStored(t *testing.T) {
	rules := func(names ...string) (all []*remitv1.ToolRule) {
		for _, name := range names {
			all = append(all, &remitv1.ToolRule{Name: name})
		}
		return all
	}
	const refusal = "a name cannot exclude anything"
	stage := &remitv1.VerificationStage{Policy: PolicyAgent, Validators: []string{"v"}, Tools: rules("!x")}
	for field, task := range map[string]*remitv1.TaskSpec{
		"tools[1].name":                        {Id: "a", Tools: rules("*", "!delete_*")},
		"verification_stages[0].tools[0].name": {Id: "a", VerificationStages: []*remitv1.VerificationStage{stage}},
		"required_capabilities[0]":             {Id: "a", RequiredCapabilities: []string{"!junior"}},
	} {
		_, err := Compile(Single(task))
		wantProblem(t, "written", err, "tasks[0]."+field+": "+refusal)
		_, err = Reopen(t.Context(), Single(task))
		wantProblem(t, "stored", err, "")
	}

	p, err := Compile(Single(&remitv1.TaskSpec{MaxDepth: 1, Tools: rules("*", "Search the web")}))
	if err != nil {
		t.Fatal(err)
	}
	added := &remitv1.TaskSpec{Id: "b", Tools: rules("!delete_*")}
	_, err = p.Delegated("team", p.Tasks[0], added)
	wantProblem(t, "delegated", err, "task.tools[0].name: "+refusal)
	_, err = p.Decomposed("team", p.Tasks[0], []*remitv1.TaskSpec{added})
	wantProblem(t, "proposed", err, "tasks[0].tools[0].name: "+refusal)
	_, err = p.ReopenAdded("team", p.Tasks[0], added, false)
	wantProblem(t, "delegated and recorded", err, "")
	_, err = p.ReopenAdded("team", p.Tasks[0], &remitv1.TaskSpec{Tasks: []*remitv1.TaskSpec{added}}, true)
	wantProblem(t, "proposed and recorded", err, "")
}
