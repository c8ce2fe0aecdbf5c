package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/fault"
	"github.com/remit/remit/internal/base/limit"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/pkg/remitv1"
)

func read(t *testing.T, yaml string) *remitv1.FlowSpec {
	t.Helper()
	spec := &remitv1.FlowSpec{}
	if file := codec.ReadFile("flow.yaml", []byte(yaml), spec); file.Problems != nil {
		t.Fatalf("%s: %v", yaml, file.Problems)
	}
	return spec
}

func compile(t *testing.T, yaml string) *Plan {
	t.Helper()
	p, err := Compile(read(t, yaml))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// wantProblem wants exactly one problem, which starts with want; or none, if want is empty.
func wantProblem(t *testing.T, about string, err error, want string) {
	t.Helper()
	if want == "" && err == nil {
		return
	}
	if want == "" || len(fault.ViolationsOf(err)) != 1 || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("%s:\n got %v\nwant %s", about, err, want)
	}
}

const wide = `
agents: [{name: runner, hosted: Tool, capabilities: [crm.*]}, {name: ann}, {name: bob}]
tasks:
  - {id: fetch, executionModel: Tool, tool: query, required_capabilities: [crm.read]}
  - id: each
    execution_model: pipeline
    depends_on: [fetch]
    for_each: inputs.fetch.rows
    tools: [{name: get_*}]
    tasks:
      - id: look
        when: item.open && size(inputs.fetch) > 0
        monitoring_mode: OutcomeOnly
        tools:
          - {name: get_a, where: "args.id == ${{ item.id }}", max_calls: 0}
          - {name: get_b, where: "args.id == ${{ input.id }}"}
        verification_policy: HUMAN
        validators: ["group:finance"]
        quorum: 2
      - {id: think, execution_model: analysis, depends_on: [look], required_capabilities: [think]}
  - id: last
    depends_on: [fetch]
    assign: bob
    verification_stages: [{policy: agent, validators: [ann], tools: [{name: run_tests}]}]
`

func TestCompile(t *testing.T) {
	spec := read(t, wide)
	p, err := Compile(spec)
	if err != nil || !proto.Equal(spec, read(t, wide)) {
		t.Fatalf("failed, or changed its argument: %v", err)
	}
	if again, err := Compile(p.Spec); err != nil || !proto.Equal(again.Spec, p.Spec) {
		t.Errorf("the normalised spec compiles differently: %v", err)
	}
	fetch, look, think := p.Task("fetch"), p.Task("each").Child("look"), p.Task("each").Child("think")
	stage := look.Spec.GetVerificationStages()[0]
	model, _ := p.NeedsModel()
	for want, got := range map[string][]any{
		"[first 30 automatic]":           {p.Spec.GetRouting().GetStrategy(), p.Spec.GetRouting().GetBidWindowSecs(), p.Spec.GetVerification().GetDefaultPolicy()},
		"[tool 3 3600 retry 0]":          {fetch.Spec.GetExecutionModel(), fetch.Spec.GetMaxAttempts(), fetch.Spec.GetTimeoutSecs(), fetch.Spec.GetOnReject(), len(fetch.Spec.GetVerificationStages())},
		"[runner [each last] query]":     {fetch.Hosted, fetch.Dependents, fetch.Tools[0].GetName()},
		"[[ann bob] [bob] outcome_only]": {look.Eligible, p.Task("last").Eligible, look.Spec.GetMonitoringMode()},
		"[args.id == bound[1] input.id]": {look.Tools[1].GetWhere(), look.Bindings[1]},
		"[true human 2]":                 {look.Tools[0].MaxCalls != nil, stage.GetPolicy(), stage.GetQuorum()},
		"[analyst each.think]":           {think.Hosted, model},
		"[[crm.* think] [each.look]]":    {p.Requires().GetCapabilities(), p.Describe().GetTasks()[3].GetDependsOn()},
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v; want %s", got, want)
		}
	}
}

func TestTaskProblems(t *testing.T) {
	for task, want := range map[string]string{
		`{}`:                                       `id: is required`,
		`{id: a.b}`:                                `id: must be 1 to 64`,
		`{id: first}`:                              `id: "first" is already the id of tasks[0]`,
		`{id: a, depends_on: [frist]}`:             `depends_on[0]: there is no task "frist" beside this one - hint: did you mean "first"?`,
		`{id: a, depends_on: [first, first]}`:      `depends_on[1]: "first" is listed twice`,
		`{id: a, depends_on: [a]}`:                 `depends_on[0]: the tasks wait for each other in a cycle: a -> a`,
		`{id: a, execution_model: tol, tool: x}`:   `execution_model: unknown keyword "tol" - hint: did you mean "tool"?`,
		`{id: a, execution_model: tool}`:           `tool: is required`,
		`{id: a, execution_model: tool, tool: x*}`: `tool: must be an exact name`,
		`{id: a, execution_model: tool, tool: "${{ input.t }}"}`:  `tool: is never templated`,
		`{id: a, execution_model: tool, tool: x, arguments: [1]}`: `arguments: must be an object`,
		`{id: a, execution_model: tool, tool: x, assign: ann}`:    `assign: "ann" is not a hosted tool agent`,
		`{id: a, tool: x}`:                   `tool: is only for a tool task`,
		`{id: a, tasks: [{id: b}]}`:          `tasks: is only for a pipeline`,
		`{id: a, execution_model: pipeline}`: `tasks: needs at least one task`,
		`{id: a, execution_model: pipeline, tools: [{name: x}], tasks: [{id: b, tools: [{name: x*}]}]}`: `tasks[0].tools[0].name: "x*" is not among the tools of "a"`,
		`{id: a, max_parallel: 2}`:                                            `max_parallel: is only for a task with for_each`,
		`{id: a, max_depth: 17}`:                                              `max_depth: is above the limit of 16`,
		`{id: a, timeout_secs: -1}`:                                           `timeout_secs: must be from 0`,
		`{id: a, when: "1 + 1"}`:                                              `when: "1 + 1" gives int`,
		`{id: a, for_each: item}`:                                             `for_each: unknown variable "item"`,
		`{id: a, input: {k: [1, "${{ inputt }}"]}}`:                           `input.k[1]: unknown variable "inputt"`,
		`{id: a, context_prompt: "${{ inputs.first }}"}`:                      `context_prompt: reads the output of "first"`,
		`{id: a, checks: [input.ok]}`:                                         `checks[0]: unknown variable "input"`,
		`{id: a, output_schema: {type: 1}}`:                                   `output_schema: invalid JSON Schema`,
		`{id: a, validators: [ann]}`:                                          `verification_policy: is required`,
		`{id: a, verification_policy: human}`:                                 `validators: the human policy needs`,
		`{id: a, verification_policy: model, validators: [ann]}`:              `validators: the model policy asks no validators`,
		`{id: a, verification_policy: agent, validators: [ann], quorum: 2}`:   `quorum: is 2`,
		`{id: a, verification_policy: agent, validators: [b, b], quorum: 2}`:  `validators[1]: "b" is listed twice`,
		`{id: a, verification_stages: [{}]}`:                                  `verification_stages[0].policy: is required`,
		`{id: a, quorum: 1, verification_stages: [{policy: model}]}`:          `verification_stages: cannot be given with`,
		`{id: a, verification_stages: [{policy: model, tools: [{name: x}]}]}`: `verification_stages[0].tools: is only for an agent stage`,
		`{id: a, verification_stages: [{policy: agent, validators: [b], tools: [{name: x, where: "${{ true }}"}]}]}`: `verification_stages[0].tools[0].where: a validator's`,
	} {
		_, err := Compile(read(t, "tasks: [{id: first}, "+task+"]"))
		wantProblem(t, task, err, "tasks[1]."+want)
	}
}

func TestFlowProblems(t *testing.T) {
	for flow, want := range map[string]string{
		`name: a b`:                                                 `name: must be`,
		`routing: {weights: {cost: -1}}`:                            `routing.weights.cost: must be`,
		`agents: [{name: a}, {name: a}]`:                            `agents[1].name: "a" is listed twice`,
		`agents: [{name: a, capabilities: [x]}]`:                    `agents[0].capabilities: is only for a hosted agent`,
		`agents: [{name: a, hosted: model}]`:                        `agents[0].hosted: unknown keyword`,
		`agents: [{name: a, hosted: tool}]`:                         `tasks[0]: no agent can take this task`,
		`agents: [{name: a, hosted: analysis}]`:                     `tasks[0].required_capabilities: no hosted analysis agent can take this task: "a" lacks "write"`,
		`verification: {default_policy: human}`:                     `verification.validators: the human policy needs`,
		`verification: {rules: [{policy: model}]}`:                  `verification.rules[0].when: the expression is empty`,
		`agents: [{name: a, hosted: analysis, capabilities: [w*]}]`: ``,
	} {
		_, err := Compile(read(t, flow+"\ntasks: [{id: t, required_capabilities: [write]}]"))
		wantProblem(t, flow, err, want)
	}
	_, err := Compile(read(t, `tasks: [{id: a, depends_on: [c]}, {id: b, depends_on: [a]}, {id: c, depends_on: [b]}]`))
	wantProblem(t, "a cycle", err, "tasks[1].depends_on[0]: the tasks wait for each other in a cycle: b -> a -> c -> b")
}

func chain(n int) *remitv1.FlowSpec {
	spec := &remitv1.FlowSpec{Tasks: []*remitv1.TaskSpec{{Id: "0"}}}
	for i := 1; i < n; i++ {
		spec.Tasks = append(spec.Tasks, &remitv1.TaskSpec{Id: fmt.Sprint(i), DependsOn: []string{fmt.Sprint(i - 1)}})
	}
	return spec
}

func TestLimits(t *testing.T) {
	if _, err := Compile(chain(limit.Tasks)); err != nil {
		t.Error(err)
	}
	deep := &remitv1.TaskSpec{Id: "a"}
	for range limit.Depth {
		deep = &remitv1.TaskSpec{Id: "a", ExecutionModel: ModelPipeline, Tasks: []*remitv1.TaskSpec{deep}}
	}
	ruled := chain(limit.Tasks)
	ruled.Verification = &remitv1.Verification{Rules: []*remitv1.VerificationRule{{When: "true" + strings.Repeat(" ", 10_000), Policy: PolicyModel}}}
	for want, spec := range map[string]*remitv1.FlowSpec{
		"32 MiB": ruled,
		"5000":   chain(limit.Tasks + 1),
		"16":     Single(deep),
		"4 MiB":  Single(&remitv1.TaskSpec{ContextPrompt: strings.Repeat("a", limit.SpecBytes)}),
		"256":    Single(&remitv1.TaskSpec{Checks: slices.Repeat([]string{"true"}, mostEntries+1)}),
	} {
		if _, err := Compile(spec); fault.Reason(err) != fault.ReasonTooLarge || !strings.HasSuffix(err.Error(), "limit of "+want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestSingle(t *testing.T) {
	for id, want := range map[string]string{"": "task task", "greet": "greet greet", "_x": "task _x"} {
		p, err := Compile(Single(&remitv1.TaskSpec{Id: id}))
		if err != nil || p.Spec.GetName()+" "+p.Tasks[0].Spec.GetId() != want {
			t.Errorf("%q: %v, %v", id, p, err)
		}
	}
}

func TestCheckInput(t *testing.T) {
	p := compile(t, "input_schema: {required: [region]}\ntasks: [{id: a}]")
	_, err := p.Input(t.Context(), []byte(`{"region":1}`))
	wantProblem(t, "valid", err, "")
	_, err = p.Input(t.Context(), nil)
	wantProblem(t, "absent", err, "input: does not match the flow's input_schema: missing property 'region'")
}

func BenchmarkCompile(b *testing.B) {
	for _, n := range []int{limit.Tasks / 10, limit.Tasks} {
		spec := chain(n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if _, err := Compile(spec); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
