//go:build unix

package manual_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/testkit/webhooktest"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/rig"
)

func TestTheChatRecipe(t *testing.T) {
	t.Parallel()
	chat, dir := webhooktest.New(t), t.TempDir()
	url, file := filepath.Join(dir, "slack.url"), filepath.Join(dir, "remit.yaml")
	must.Get(0, os.WriteFile(url, []byte(chat.URL+"\n"), 0o600))
	must.Get(0, os.WriteFile(file, []byte(strings.Replace(fences(t, "webhooks.md", "yaml")[1], "slack.url", url, 1)), 0o600))
	recipe := must.Get(config.Load(file, func(string) (string, bool) { return "", false }))
	r := rig.Start(t, func(r *rig.Rig) { r.Config.Webhooks, r.Config.PublicURL = recipe.Webhooks, recipe.PublicURL })

	admin := r.Register("sales/lead", "human", `{"actions": ["admin", "verify"], "tools": [{"name": "*"}], "flows": ["*"]}`)
	r.Operator.Do("POST /policy", `{"namespace": "sales", "policy": {"rules": [{"id": "big", "tools": ["echo"], "effect": "approve", "approvers": ["lead"]}]}}`).Want(http.StatusOK)
	r.Register("sales/sam", "human", `{"actions": ["call"], "tools": [{"name": "echo"}]}`).
		Do("POST /tools/echo/call", `{"arguments": {"card": "4111"}, "wait_secs": 0}`)

	message, id := chat.Next().Body, admin.Get("/approvals/calls").Get("calls.0.id").Str
	shows(t, gjson.Get(message, "blocks.0.text.text").Str,
		"A tool call waits for approval\nNamespace: sales\nTool: echo\nActor: sam\nRules: big\nTo decide: remit approve "+id)
	shows(t, gjson.Get(message, "blocks.1.text.text").Str, "<https://remit.example/ui/?namespace=sales#/approvals/"+id+"|")
	if strings.Contains(message, "card") {
		t.Errorf("the message has the arguments: %s", message)
	}
}
