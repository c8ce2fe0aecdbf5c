package connections_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/remit/remit/internal/platform/config"
	"github.com/remit/remit/internal/platform/mesh"
	"github.com/remit/remit/internal/testkit/oauthtest"
	"github.com/remit/remit/internal/testkit/oidctest"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/services/execution"
	"github.com/remit/remit/tests/internal/must"
	"github.com/remit/remit/tests/internal/program"
	"github.com/remit/remit/tests/internal/rig"
)

func TestOnlyThePersonWhoBeganCanFinishAndOnlyOnce(t *testing.T) {
	t.Parallel()
	w := pinned(t, oauthtest.New(t).URL)
	w.AddReplica(mesh.Execution, execution.Run)
	ada, ben := w.Register("ada", "human", works), w.Register("ben", "human", works)
	for _, other := range []rig.Caller{ada.Derive(calls), w.Register("robot", "agent", calls)} {
		w.refused(other.Do("POST /connections/notes/begin", "{}"), 409, "IN_PERSON_ONLY")
	}
	ada.Do("POST /connections/absent/begin", "{}").Want(404)
	ada.Do("POST /connections/notes/begin", `{"loopback_port": 65536}`).Want(400)

	answer, bens := w.begin(ada, "ada"), w.begin(ben, "ben")
	request := must.Get(http.NewRequestWithContext(t.Context(), http.MethodGet, w.URL+"/ui/callback/notes?server=other&"+answer.Encode(), nil))
	page := must.Get(http.DefaultTransport.RoundTrip(request)) //nolint:bodyclose // it does not see through must
	defer page.Body.Close()
	answer.Set("server", "notes")
	w.equal(page.Header.Get("Location"), "../#/connections?"+answer.Encode())
	w.mustConnect(ada) // the page has completed nothing
	w.refused(finish(ben, answer), 409, "CONNECTION_NOT_BEGUN")
	w.refused(finish(ada.Derive(calls), answer), 409, "IN_PERSON_ONLY")
	bens.Set("code", w.begin(w.Operator, "root").Get("code"))
	w.refused(finish(ben, bens), 400, "CONNECTION_FAILED") // PKCE ties a code to its beginning
	finish(ada, answer).Want(200)
	w.refused(finish(ada, answer), 409, "CONNECTION_NOT_BEGUN")
	w.readsAs(ada, "ada")
	w.mustConnect(ben)

	for _, iss := range []string{"", "https://other.example"} {
		answer := maps.Clone(w.begin(ben, "ben"))
		answer.Set("iss", iss)
		w.refused(finish(ben, answer), 400, "INVALID_ARGUMENT")
	}
}

func TestAReplacedTokenCannotConnect(t *testing.T) {
	t.Parallel()
	w := start(t, oauthtest.New(t).URL)
	old := w.Register("ada", "human", works)
	answer := w.begin(old, "ada")
	renewed := w.Holder(w.Operator.Do("POST /entities/ada/rotate", `{"grace_secs": 600}`))
	w.refused(finish(old, answer), 409, "TOKEN_REPLACED")
	finish(renewed, answer).Want(200)
}

func TestPeopleAndAdminsListAndEnd(t *testing.T) {
	t.Parallel()
	w := pinned(t, oauthtest.New(t).URL)
	ada, ben, lead := w.person("ada"), w.person("ben"), w.Register("lead", "human", admins)
	list := func(who rig.Caller) string {
		return who.Get("/connections?all=true").Get("connections.#.[person,state]").Raw
	}
	w.equal(list(ada), `[["ada","connected"]]`)
	w.equal(list(lead), `[["ada","connected"],["ben","connected"],["lead","missing"],["operator","connected"]]`)
	for _, other := range []rig.Caller{ben, ada.Derive(calls), w.Register("lab/lead", "human", admins)} {
		other.Do("DELETE /connections/notes?person=ada", "").Want(404)
	}
	w.equal(ada.Get("/connections").Get("connections.#.methods").Raw, `[["EndConnection"]]`)
	w.equal(ada.Derive(calls).Get("/connections").Get("connections.0.[state,methods]").Raw, `["connected"]`)
	w.connect(ada, "ada-at-home")
	w.readsAs(ada, "ada-at-home")
	lead.Do("DELETE /connections/notes?person=ada", "").Want(200)
	w.mustConnect(ada)
	w.equal(slices.Sorted(slices.Values(w.recorded("CONNECTION_ENDED", "actor", "account", "cause"))), "[ada:ada:replaced lead:ada:ended]")
}

func TestBlockingOrDeletingAPersonEndsTheirsAndNewGroupsDoNot(t *testing.T) {
	t.Parallel()
	people := oidctest.New(t)
	w := pinned(t, oauthtest.New(t).URL, func(r *rig.Rig) {
		scope := &remitv1.Scope{Actions: []string{"call"}, Tools: []*remitv1.ToolRule{{Name: "*"}}}
		r.Config.OIDC = people.Config(config.OIDCGroup{Name: "staff", Scope: scope}, config.OIDCGroup{Name: "sales", Scope: scope})
	})
	w.connect(w.As(people.Token(oidctest.Person("ada", "staff"))), "ada")
	ada := w.As(people.Token(oidctest.Person("ada", "sales")))
	w.readsAs(ada, "ada")
	w.Operator.Do("POST /block", `{"name": "ada@example.com", "all_namespaces": true}`).Want(200)
	w.Operator.Do("POST /unblock", `{"name": "ada@example.com", "all_namespaces": true}`).Want(200)
	w.mustConnect(ada)

	w.person("ben")
	w.Operator.Do("DELETE /entities/ben", "").Want(200)
	w.mustConnect(w.Register("ben", "human", works))
	w.Until("both are revoked at the provider", func() bool { return w.control("").Revocations == 2 })
	w.equal(slices.Sorted(slices.Values(w.recorded("CONNECTION_ENDED", "account", "cause"))), "[ada@example.com:blocked ben:revoked]")
}

func TestACallWithNoConnectionIsNotHeldAndAModelIsAdvised(t *testing.T) {
	t.Parallel()
	w := pinned(t, oauthtest.New(t).URL)
	w.Operator.Do("POST /policy", `{"policy": {"rules": [{"id": "ask", "tools": ["*"], "effect": "approve", "approvers": ["owner"]}]}}`).Want(200)
	ada := w.Register("ada", "human", works)
	w.mustConnect(ada.Derive(calls))
	w.equal(len(w.recorded("CALL_HELD")), 0)
	w.equal(w.recorded("TOOL_REFUSED", "cause"), "[connection_required]")

	signed := oauth2.NewClient(t.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: ada.Token}))
	transport := &mcp.StreamableClientTransport{Endpoint: w.URL + "/mcp", HTTPClient: signed, DisableStandaloneSSE: true}
	session := must.Get(mcp.NewClient(&mcp.Implementation{Name: "assistant"}, nil).Connect(t.Context(), transport, nil))
	defer session.Close()
	overMCP := func(tool string) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]string{"server": "notes"}})
		return fmt.Sprint(string(must.Get(json.Marshal(result))), err)
	}
	for tool, want := range map[string]string{"my_notes": "You cannot connect it", "remit_begin_connection": "unknown tool", "remit_finish_connection": "unknown tool"} {
		if got := overMCP(tool); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", tool, got)
		}
	}
}

func TestTheCLIConnects(t *testing.T) {
	t.Parallel()
	w := pinned(t, oauthtest.New(t).URL, func(r *rig.Rig) {
		r.Config.PublicURL = ""
		r.Config.MCPServers["other"] = config.MCPServer{URL: oauthtest.New(t).URL, OAuth: &config.OAuth{Grant: config.AuthorizationCode}}
	})
	ada, binary := w.Register("ada", "human", works), program.Build(t, "github.com/remit/remit/cmd/remit")
	remit := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), binary, args...)
		cmd.Env = append(os.Environ(), "REMIT_URL="+w.URL, "REMIT_TOKEN="+ada.Token, "REMIT_CONTEXTS="+filepath.Join(t.TempDir(), "contexts.json"))
		return cmd
	}
	// connect has the provider of the page that via gives answer the command.
	connect := func(server string, via func(page string) string) (said string, _ error) {
		cmd := remit("connect", server, "--no-browser")
		lines := bufio.NewScanner(must.Get(cmd.StderrPipe()))
		must.Get(0, cmd.Start())
		for lines.Scan() {
			said += lines.Text()
			if page := strings.TrimSpace(lines.Text()); strings.HasPrefix(page, "http://") {
				back := oauthtest.SignIn(t, via(page), "ada")
				w.equal(strings.Contains(w.Fetch(back.String()).Body, "close this page"), true)
			}
		}
		return said, cmd.Wait()
	}
	said, err := connect("other", func(page string) string { // its provider sends the person on to that of notes, with its own state
		notes := must.Get(url.Parse(ada.Do("POST /connections/notes/begin", "{}").Want(200).Get("url").Str))
		query := notes.Query()
		query.Set("state", must.Get(url.Parse(page)).Query().Get("state"))
		notes.RawQuery = query.Encode()
		return notes.String()
	})
	if err == nil || !strings.Contains(said, "another server's provider") {
		t.Errorf("an answer from another server's provider gave %v: %s", err, said)
	}
	must.Get(connect("notes", func(page string) string { return page }))
	w.readsAs(ada, "ada")
	w.equal(strings.Contains(string(must.Get(remit("connections").Output())), "connected"), true)
	w.equal(string(must.Get(remit("disconnect", "notes").Output())), "Disconnected ada from notes.\n")
	w.mustConnect(ada)
}
