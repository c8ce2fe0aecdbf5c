package plan

import (
	"slices"
	"strings"
	"testing"
)

// allBut holds everything but one name.
type allBut string

func (a allBut) HoldsTool(name string) bool       { return name != string(a) }
func (a allBut) HoldsCapability(name string) bool { return name != string(a) }

func TestAuthorize(t *testing.T) {
	p := compile(t, wide)
	for lacks, want := range map[allBut]string{
		"":          ``,
		"query":     `tasks[0]: task "fetch" needs the tool "query"`,
		"crm.*":     `tasks[0]: task "fetch" needs the capability "crm.*"`,
		"get_*":     `tasks[1]: task "each" needs the tool "get_*"`,
		"think":     `tasks[1].tasks[1]: task "each.think" needs the capability "think"`,
		"run_tests": `tasks[2]: task "last" needs the tool "run_tests"`,
	} {
		wantProblem(t, string(lacks), p.Authorize(lacks), want)
	}
}

func TestDelegated(t *testing.T) {
	p := compile(t, `
agents: [{name: ann}, {name: bob}]
tasks: [{id: lead, assign: ann, max_depth: 2, tools: [{name: get_*}]}, {id: alone, verification_policy: human, validators: [cleo]}]`)
	for task, want := range map[string]string{
		`{id: a, tools: [{name: get_a*}], max_depth: 1, assign: bob}`: ``,
		`{id: a, execution_model: tool, tool: get_a}`:                 ``,
		`{}`:                            `task.id: is required`,
		`{id: a, tools: [{name: "*"}]}`: `task.tools[0].name: "*" is not among`,
		`{id: a, execution_model: tool, tool: put}`:                                                `task.tool: "put" is not among`,
		`{id: a, max_depth: 2}`:                                                                    `task.max_depth: must be at most 1`,
		`{id: a, assign: eve}`:                                                                     `task.assign: "eve" is not among`,
		`{id: a, max_attempts: 101}`:                                                               `task.max_attempts: must be at most 100`,
		`{id: a, verification_policy: human, validators: [cleo]}`:                                  ``,
		`{id: a, verification_policy: agent, validators: [eve]}`:                                   `task.validators: "eve" is not among`,
		`{id: a, when: "true"}`:                                                                    `task.when: is not for`,
		`{id: a, depends_on: [lead]}`:                                                              `task.depends_on: is not for`,
		`{id: a, execution_model: analysis}`:                                                       `task.execution_model: the flow declares no`,
		`{id: a, execution_model: decompose}`:                                                      `task.execution_model: decompose is only`,
		`{id: a, verification_policy: model}`:                                                      `task.verification_policy: the flow uses no model`,
		`{id: a, execution_model: tool, tool: get_a, required_capabilities: [root]}`:               `task.required_capabilities: no hosted agent of the flow has "root"`,
		`{id: a, verification_stages: [{policy: agent, validators: [bob], tools: [{name: put}]}]}`: `task.verification_stages[0].tools[0].name: "put" is not among`,
	} {
		_, err := p.Delegated("team", p.Task("lead"), read(t, "tasks: ["+task+"]").GetTasks()[0])
		wantProblem(t, task, err, want)
	}
	plain := read(t, "tasks: [{id: a}]").GetTasks()[0]
	if sub, err := p.Delegated("team", p.Task("lead"), plain); err != nil || !slices.Equal(sub.Eligible, []string{"ann", "bob"}) {
		t.Errorf("got %v, %v", sub, err)
	}
	_, err := p.Delegated("team", p.Task("alone"), plain)
	wantProblem(t, "no depth", err, `task: "alone" may not be sub-delegated`)
}

func TestDecomposed(t *testing.T) {
	p := compile(t, `
verification: {default_policy: human, validators: [ann]}
tasks: [{id: plan, execution_model: decompose, tools: [{name: get}]}]`)
	for tasks, want := range map[string]string{
		`{id: a, execution_model: analysis, tools: [{name: get}]}, {id: b, depends_on: [a]}`: ``,
		``:                                    `tasks: needs at least one`,
		`{id: a, depends_on: [plan]}`:         `tasks[0].depends_on[0]: there is no task`,
		`{id: a, execution_model: decompose}`: `tasks[0].execution_model: decompose is only`,
		`{id: a, max_depth: 1}`:               `tasks[0].max_depth: must be at most 0`,
		`{id: a, verification_policy: automatic}`:                                    `tasks[0].verification_policy: cannot replace`,
		`{id: a, execution_model: pipeline, tasks: [{id: b, tools: [{name: put}]}]}`: `tasks[0].tasks[0].tools[0].name: "put" is not among`,
		strings.Repeat(`{id: a},`, MostProposed+1):                                   `there are more tasks than the limit of 100`,
	} {
		_, err := p.Decomposed("team", p.Task("plan"), read(t, "tasks: ["+tasks+"]").GetTasks())
		wantProblem(t, tasks, err, want)
	}
}

func TestAProposedTaskHasNoLongerThanItsParent(t *testing.T) {
	p := compile(t, `tasks: [{id: plan, execution_model: decompose, timeout_secs: 60}]`)
	tasks, err := p.Decomposed("team", p.Task("plan"), read(t, `tasks: [{id: a}, {id: b, timeout_secs: 1000000}, {id: c, timeout_secs: 5}]`).GetTasks())
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []float64{60, 60, 5} {
		if got := tasks[i].Spec.GetTimeoutSecs(); got != want {
			t.Errorf("task %d has %v s, want %v", i, got, want)
		}
	}
}

// What would fail in the middle of a run is refused while it can still be mended.
func TestATaskCannotReadWhatItsParentKeepsBack(t *testing.T) {
	const reader, refusal = `{id: r, input: "${{ inputs.a }}"}`, `input: reads the output of "a"`
	for fields, want := range map[string]string{`max_depth: 0`: ``, `input: {}`: `tasks[0].` + refusal, `for_each: "[1]"`: `tasks[0].` + refusal} {
		p := compile(t, `tasks: [{id: a}, {id: plan, depends_on: [a], execution_model: decompose, `+fields+`}]`)
		_, err := p.Decomposed("team", p.Task("plan"), read(t, `tasks: [`+reader+`]`).GetTasks())
		wantProblem(t, fields, err, want)
	}
	_, err := Compile(read(t, `tasks: [{id: a}, {id: p, depends_on: [a], execution_model: pipeline, input: {}, tasks: [`+reader+`]}]`))
	wantProblem(t, "a pipeline", err, `tasks[1].tasks[0].`+refusal)
}
