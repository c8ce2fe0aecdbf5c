package flow_test

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"testing"

	"github.com/remit/remit/examples/flows"
	"github.com/remit/remit/internal/lang/codec"
	"github.com/remit/remit/internal/lang/schema"
	"github.com/remit/remit/pkg/flow"
	"github.com/remit/remit/pkg/remitv1"
)

var update = flag.Bool("update", false, "rewrite the schemas in docs")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPublishedSchemaIsCurrent(t *testing.T) {
	for path, current := range map[string][]byte{"../../docs/flowspec.schema.json": flow.Schema(), "../../docs/policy.schema.json": flow.PolicySchema()} {
		if *update {
			if err := os.WriteFile(path, current, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(must(os.ReadFile(path)), current) {
			t.Errorf("%s is stale; run: go test ./pkg/flow -update", path)
		}
	}
}

func TestSchemaAcceptsTheExamples(t *testing.T) {
	editor := must(schema.Compile(flow.Schema()))
	names := must(fs.Glob(flows.FS, "*.yaml"))
	if len(names) < 2 {
		t.Fatalf("examples: %v", names)
	}
	for _, name := range names {
		data, asWritten := must(flows.FS.ReadFile(name)), &remitv1.Json{}
		if _, err := flow.Parse(name, data); err != nil {
			t.Error(err)
		}
		codec.ReadFile(name, data, asWritten)
		if err := editor.Validate(t.Context(), []byte(asWritten.GetText())); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSchemaAgreesWithParse(t *testing.T) {
	editor := must(schema.Compile(flow.Schema()))
	for task, valid := range map[string]bool{
		`{"Id":"a","monitoringMode":"OutcomeOnly","input":{"Any_key":1}}`: true,
		`{"id":"a","depend_on":[]}`:                                       false,
		`{"id":"a","onReject":"never"}`:                                   false,
		`{"id":"a.b"}`:                                                    false,
		`{"id":"a","MaxAttempts":"few"}`:                                  false,
	} {
		spec := []byte(`{"kind":"flow","tasks":[` + task + `]}`)
		_, parseErr := flow.Parse("f", spec)
		if err := editor.Validate(t.Context(), spec); (err == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%s: schema says %v, Parse says %v", task, err, parseErr)
		}
	}
}

func TestPolicySchemaAgreesWithParse(t *testing.T) {
	editor := must(schema.Compile(flow.PolicySchema()))
	for policy, valid := range map[string]bool{
		`{}`:                true,
		`{"kind":"policy"}`: true,
		`{"Kind":"Policy"}`: true,
		`{"kind":"flow"}`:   false,
		`{"Rules":[{"id":1,"tools":["a"],"effect":"Approve","approvers":["owner"],"timeoutSecs":1,"when":true}]}`: true,
		`{"budgets":[{"id":"a.b","tools":["a"],"sum":0.5,"limit":0,"window_secs":1,"mode":"report"}]}`:            true,
		`{"rules":[{"id":"a","tools":["a"],"effect":"allow"}]}`:                                                   false,
		`{"budgets":[{"id":"a","tools":["a"],"limit":-1,"window_secs":1}]}`:                                       false,
		`{"sources":[{"tools":["a"],"labels":["x"],"vouches":"result"}],"clearable":["x"]}`:                       true,
		`{"clearable":["a b"]}`:                       false,
		`{"sources":[{"tools":["a"],"label":["x"]}]}`: false,
	} {
		_, parseErr := flow.ParsePolicy("f", []byte(policy))
		if err := editor.Validate(t.Context(), []byte(policy)); (err == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%s: schema says %v, ParsePolicy says %v", policy, err, parseErr)
		}
	}
}
