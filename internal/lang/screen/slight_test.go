package screen_test

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/gen/meshv1"
	"github.com/remit/remit/internal/lang/screen"
	"github.com/remit/remit/pkg/remitv1"
)

func TestOnlyWorkThatIsSureToBeSmallIsSlight(t *testing.T) {
	with := func(schema string, bytes int) *meshv1.ScreenRequest {
		return &meshv1.ScreenRequest{Task: &remitv1.TaskSpec{OutputSchema: &remitv1.Json{Text: schema}}, Output: &meshv1.Content{Data: make([]byte, bytes)}}
	}
	const plain = `{"type":"object","required":["text"]}`
	if !screen.Slight(with(plain, 2000)) || !screen.Slight(with("", 16000)) {
		t.Error("a plain schema, or none, is not slight")
	}
	checked, ruled := with("", 1), with("", 1)
	checked.Task.Checks = []string{"true"}
	ruled.Verification = &remitv1.Verification{Rules: []*remitv1.VerificationRule{{When: "true"}}}
	for name, request := range map[string]*meshv1.ScreenRequest{
		"a check": checked, "a rule": ruled, "a stored output": with(plain, 0), "a large output": with(plain, 16000),
		"a large schema": with(plain+strings.Repeat(" ", 1000), 1), "a reference": with(`{"$ref":"#"}`, 1),
		"a pattern": with(`{"pattern":"a"}`, 1), "an escaped pattern": with(`{"p\u0061ttern":"a"}`, 1),
	} {
		if screen.Slight(request) {
			t.Errorf("%s is slight", name)
		}
	}
}
