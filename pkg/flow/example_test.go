package flow_test

import (
	"fmt"
	"log"

	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
)

func ExampleParse() {
	_, err := flow.Parse("report.yaml", []byte(`name: report
tasks:
  - id: extract
    timeout: 60
  - id: write
    depends_on: [extrcat]
`))
	fmt.Println(err)
	// Output:
	// report.yaml:4:5: tasks[0].timeout: unknown field (did you mean "timeout_secs"?)
	// report.yaml:6:18: tasks[1].depends_on[0]: there is no task "extrcat" beside this one (did you mean "extract"?)
}

func ExampleText() {
	spec, err := flow.Parse("refund.yaml", []byte(`name: refund
tasks:
  - id: pay
    tools:
      - name: refund
        where: args.customer == ${{ input.customer }}
        max_calls: 1
    verification_policy: human
    validators: [manager]
`))
	if err != nil {
		log.Fatal(err)
	}
	plan, err := flow.Plan(spec)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(flow.Text(plan))
	// Output:
	// refund: 1 task
	//
	// pay (agent)
	//   agent     any that may bid
	//   tools     refund (1 call) where args.customer == ${{ input.customer }}
	//   limits    3 attempts of 3600 s
	//   verified  human (manager)
	//
	// To store or run it, a token must hold
	//   tools         refund
	//   capabilities  none
}

func ExampleMermaid() {
	plan, err := flow.Plan(&remitv1.FlowSpec{Tasks: []*remitv1.TaskSpec{
		{Id: "draft", Assign: "writer"},
		{Id: "finish", DependsOn: []string{"draft"}, ExecutionModel: "pipeline", Tasks: []*remitv1.TaskSpec{
			{Id: "edit", Assign: "editor"},
		}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(flow.Mermaid(plan))
	// Output:
	// flowchart TD
	//   t0["draft (agent)<br>agent: writer"]
	//   subgraph t1["finish (pipeline)"]
	//     t2["finish.edit (agent)<br>agent: editor"]
	//   end
	//   t0 --> t1
}
