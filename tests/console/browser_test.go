//go:build browser

package console

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/remit/remit/tests/internal/must"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of each view")

// patience only bounds a test that has failed.
const patience = 45 * time.Second

// browser is the one Chromium that the tests share.
var browser context.Context

func TestMain(m *testing.M) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("allow-pre-commit-input", true), // or keys are dropped until a new page has been painted
		chromedp.IgnoreCertErrors, chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	defer release()
	browser, _ = chromedp.NewContext(allocator)
	if err := chromedp.Do(browser); err != nil {
		panic(fmt.Sprint("start Chromium: ", err))
	}
	m.Run()
}

// tab has its own cookies and storage. Any uncaught exception or unexpected breach of the policy fails its test.
type tab struct {
	t      *testing.T
	driver driver
	ctx    context.Context // only in Chromium
}

// driver is what a tab needs of either browser.
type driver interface {
	evaluate(expression string) (json.RawMessage, error)
	keys(text string) error
	click(at point, nth int) error
}

type chromium struct{ ctx context.Context }

func inTime[T any](ctx context.Context, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (c chromium) evaluate(expression string) (json.RawMessage, error) {
	return inTime(c.ctx, chromedp.Evaluate[[]byte](expression, chromedp.EvalAwaitPromise))
}

func (c chromium) keys(text string) error {
	_, err := inTime(c.ctx, chromedp.KeyEvent(text))
	return err
}

func (c chromium) click(at point, nth int) error {
	_, err := inTime(c.ctx, chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(nth)))
	return err
}

func open(t *testing.T, url string, expected ...string) *tab {
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithNewBrowserContext(), chromedp.WithListener(func(event any) {
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			t.Errorf("the page threw: %s", must.Get(json.Marshal(event.ExceptionDetails)))
		case *log.EventEntryAdded:
			if event.Entry.Source == "security" && !slices.ContainsFunc(expected, func(part string) bool { return strings.Contains(event.Entry.Text, part) }) {
				t.Errorf("the page broke its policy: %s", event.Entry.Text)
			}
		}
	}))
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	b := &tab{t, chromium{ctx}, ctx}
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return b
}

func (b *tab) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := inTime(b.ctx, action)
	b.check(err)
	return value
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	for _, action := range actions {
		run(b, action)
	}
}

func eval[T any](b *tab, script string, args ...any) (value T) {
	b.t.Helper()
	text, err := b.driver.evaluate(fmt.Sprintf(script, args...))
	b.check(err)
	b.check(json.Unmarshal(text, &value))
	return value
}

// until waits for a condition. It asks from outside, so that it outlasts a navigation.
func (b *tab) until(script string, args ...any) {
	b.t.Helper()
	condition := fmt.Sprintf(script, args...)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		if met, _ := b.driver.evaluate("Promise.resolve(" + condition + ").then(Boolean)"); string(met) == "true" {
			return
		}
	}
	b.t.Fatalf("never true: %s\n%s says:\n%.3000s", condition, eval[string](b, "location.href"), b.text("body"))
}

func (b *tab) text(selector string) string {
	return eval[string](b, "document.querySelector(%q).innerText", selector)
}

func (b *tab) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until("document.body.innerText.includes(%s)", must.Get(json.Marshal(text)))
	}
}

func (b *tab) counts(selector string, n int) {
	b.t.Helper()
	b.until("document.querySelectorAll(%q).length === %d", selector, n)
}

// control is a script that gives the control whose name begins with label.
func control(label string) string {
	return fmt.Sprintf(`[...(document.querySelector("dialog") ?? document).querySelectorAll("a, button, summary")]
		.find((each) => (each.ariaLabel || each.innerText || each.title).startsWith(%q))`, label)
}

// reach focuses a control, and waits until it would take a press.
func (b *tab) reach(label string) {
	b.t.Helper()
	b.until(`(async (control) => {
		control.focus();
		if (control.matches(".guarded")) await new Promise((watched) => setTimeout(watched, 150));
		return document.activeElement === control && control.matches(":not(.guarded), [data-steady]");
	})(%s)`, control(label))
}

// press works a control by keyboard.
func (b *tab) press(label string) {
	b.t.Helper()
	b.reach(label)
	b.check(b.driver.keys("\r"))
}

// choose picks a namespace.
func (b *tab) choose(name string) {
	b.t.Helper()
	b.until(`((list) => (list.value = %q, list.selectedIndex >= 0 && list.dispatchEvent(new Event("change"))))(document.querySelector(".me select"))`, name)
}

func (b *tab) write(selector, text string) {
	b.t.Helper()
	b.until("((field) => field && (field.focus(), field === document.activeElement))(document.querySelector(%q))", selector)
	b.check(b.driver.keys(text))
}

func (b *tab) signIn(token string) *tab {
	b.t.Helper()
	b.until("((field) => field && (field.value = %q))(document.querySelector('#token'))", token)
	b.write("#token", "\r")
	b.sees("Sign out")
	return b
}

// look checks that the page fits a phone and a desk, and takes its pictures if they are wanted.
func (b *tab) look(name string) {
	b.t.Helper()
	for _, form := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 375}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		b.do(chromedp.EmulateViewport(form.width, 800))
		if over := eval[int](b, "document.documentElement.scrollWidth - innerWidth"); over > 0 {
			b.t.Errorf("%s is %d pixels too wide in %s", name, over, form.name)
		}
		if *screenshots != "" {
			must.Get(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: form.scheme}},
			}))
			file := filepath.Join(*screenshots, strings.Join([]string{name, form.name, "png"}, "."))
			if err := os.WriteFile(file, run(b, chromedp.CaptureScreenshot()), 0o644); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
