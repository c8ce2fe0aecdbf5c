//go:build browser

package console

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/tidwall/gjson"

	"github.com/remit/remit/tests/internal/must"
)

type object = map[string]any

// firefox drives one Firefox by WebDriver BiDi.
type firefox struct {
	t       *testing.T
	socket  *websocket.Conn
	context string
	sent    int64
}

// openInFirefox gives a tab that has only the helpers built on its driver. Any uncaught exception fails its test.
func openInFirefox(t *testing.T, url string) *tab {
	socket, _, err := websocket.Dial(t.Context(), startFirefox(t)+"/session", nil) //nolint:bodyclose // Dial closes it
	if err != nil {
		t.Fatal(err)
	}
	f := &firefox{t: t, socket: socket}
	socket.SetReadLimit(-1)
	t.Cleanup(func() {
		_, _ = f.call("browser.close", object{})
		_ = socket.CloseNow()
	})
	f.do("session.new", object{"capabilities": object{"alwaysMatch": object{"acceptInsecureCerts": true}}})
	f.context = f.do("browsingContext.create", object{"type": "tab"}).Get("context").Str
	f.do("session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{f.context}})
	f.do("browsingContext.setViewport", object{"context": f.context, "viewport": object{"width": 1280, "height": 800}})
	f.do("browsingContext.navigate", object{"context": f.context, "url": url, "wait": "complete"})
	return &tab{t: t, driver: f}
}

// startFirefox gives the address of a new Firefox that reaches nothing but loopback.
func startFirefox(t *testing.T) string {
	nowhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Logf("Firefox asked for %s, and was refused", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(nowhere.Close)
	profile := t.TempDir()
	settings := fmt.Appendf(must.Get(os.ReadFile("testdata/firefox.prefs")), `user_pref("network.proxy.http_port", %d);
user_pref("network.proxy.ssl_port", %[1]d);`, nowhere.Listener.Addr().(*net.TCPAddr).Port)
	if err := os.WriteFile(filepath.Join(profile, "user.js"), settings, 0o600); err != nil {
		t.Fatal(err)
	}

	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, "firefox", "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	cmd.Env = append(os.Environ(), "HOME="+profile, "MOZ_CRASHREPORTER_DISABLE=1", "MOZ_REMOTE_SETTINGS_DEVTOOLS=1")
	output := must.Get(cmd.StderrPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		kill()
		_, _ = io.Copy(io.Discard, output) // ends once its children have gone too, and write no more to the profile
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if address, found := strings.CutPrefix(lines.Text(), "WebDriver BiDi listening on "); found {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return address
		}
		t.Log(lines.Text())
	}
	t.Fatal("Firefox ended before it listened")
	return ""
}

func (f *firefox) call(method string, params object) (gjson.Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	f.sent++
	err := wsjson.Write(ctx, f.socket, object{"id": f.sent, "method": method, "params": params})
	for err == nil {
		var text []byte
		_, text, err = f.socket.Read(ctx)
		switch message := gjson.ParseBytes(text); {
		case message.Get("params.type").Str == "javascript" && message.Get("params.level").Str == "error":
			f.t.Errorf("the page threw: %s", message.Get("params"))
		case message.Get("id").Int() != f.sent:
		case message.Get("type").Str == "error" || message.Get("result.type").Str == "exception":
			err = fmt.Errorf("%s", text)
		default:
			return message.Get("result"), nil
		}
	}
	return gjson.Result{}, fmt.Errorf("%s: %w", method, err)
}

func (f *firefox) do(method string, params object) gjson.Result {
	f.t.Helper()
	result, err := f.call(method, params)
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f *firefox) evaluate(expression string) (json.RawMessage, error) {
	result, err := f.call("script.evaluate", object{
		"expression": "Promise.resolve(" + expression + ").then(JSON.stringify)", "awaitPromise": true, "target": object{"context": f.context},
	})
	return json.RawMessage(result.Get("result.value").Str), err
}

func (f *firefox) perform(device string, actions []object) error {
	_, err := f.call("input.performActions", object{"context": f.context, "actions": []object{{"type": device, "id": device, "actions": actions}}})
	return err
}

func (f *firefox) keys(text string) error {
	var actions []object
	for _, key := range strings.ReplaceAll(text, "\r", "\ue006") { // WebDriver's Enter
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	return f.perform("key", actions)
}

// click leaves the count to Firefox, which goes by the time since the last click.
func (f *firefox) click(at point, nth int) error {
	actions := []object{{"type": "pointerMove", "x": int(at.X), "y": int(at.Y)}, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}}
	if nth > 1 {
		actions = actions[1:]
	}
	return f.perform("pointer", actions)
}
