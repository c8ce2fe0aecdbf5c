//go:build browser

package console

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/remit/remit/pkg/agent"
	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

func idle(ctx context.Context, _ *agent.Task) (any, error) { <-ctx.Done(); return nil, ctx.Err() }

func (b *tab) back() { eval[bool](b, "(history.back(), true)") }

func (b *tab) onScreen(selector string) {
	b.t.Helper()
	b.until("((box) => box.top >= 0 && box.bottom <= innerHeight)(document.querySelector(%q).getBoundingClientRect())", selector)
}

func TestARedrawAndBackKeepThePlace(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	const spec = "{name: chore, tasks: [{id: work}]}"
	for range 55 {
		s.start(spec, fields{})
	}
	b := open(t, s.SignInLink())
	b.press("Show older runs")
	b.counts("tbody tr", 55)
	id := eval[string](b, `((row) => (row.querySelector("a").focus(), getSelection().selectAllChildren(row.querySelector(".id")), String(getSelection())))(document.querySelector("tbody tr:nth-child(52)"))`)
	s.start(spec, fields{})
	b.counts("tbody tr", 56)
	b.until("String(getSelection()) === %q && document.activeElement.href.endsWith(%[1]q)", id)

	top := eval[float64](b, "scrollY")
	b.do(chromedp.KeyEvent("\r"))
	b.sees("Timeline")
	b.back()
	b.counts("tbody tr", 56)
	b.until("scrollY > 0 && scrollY === %v && document.activeElement.href.endsWith(%q)", top, id)
}

func TestAVerdictReturnsToThePlaceInTheInbox(t *testing.T) {
	t.Parallel()
	_, b := inbox(t, 12)
	b.do(chromedp.EmulateViewport(375, 600))
	top := eval[float64](b, `(document.querySelector("tr:nth-child(7) .row").focus(), scrollY)`)
	b.do(chromedp.KeyEvent("\r"))
	b.press("Approve")
	b.counts("tbody tr", 11)
	b.until("scrollY > 0 && scrollY === %v", top)
}

func TestATypedReasonOutlastsBackAndASession(t *testing.T) {
	t.Parallel()
	s, _, b, _ := review(t, giving(`[`+strings.Repeat("1,", 150)+`1]`))
	kept := func() {
		t.Helper()
		b.until(`reason.value === "Half a thought"`)
		b.counts(".items li", 151)
	}
	b.press("Show more")
	b.write("#reason", "Half a thought")
	b.press("gated")
	b.sees("Timeline")
	b.back()
	kept()

	rotated := must.Get(s.Operator.RotateEntity(t.Context(), &remitv1.RotateEntityRequest{Name: "ada"}))
	b.sees("Your session has ended")
	b.signIn(rotated.Token)
	kept()
}

func TestFiltersLiveInTheAddress(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.hire("scribe", 2, idle)
	s.hire("courier", 2, idle)
	s.start("{name: alpha, tasks: [{id: work}]}", fields{})
	s.start("{name: beta, tasks: [{id: work}]}", fields{})
	b := open(t, s.SignInLink())
	b.counts("tbody tr", 2)
	b.write("[name=flow]", "beta")
	b.click(b.middleOf("Running"), 1)
	b.until(`location.hash.endsWith("?flow=beta&state=running")`)
	b.do(chromedp.Reload())
	b.counts("tbody tr", 1)

	day := func(name string, offset int) {
		b.until(`((field, day) => (day.setDate(day.getDate() + %d), field.value = day.toLocaleDateString("sv"), field.dispatchEvent(new Event("input"))))
			(document.querySelector("[name=%s]"), new Date(window.started ??= document.querySelector("time").dateTime))`, offset, name)
	}
	for _, step := range []struct {
		field        string
		offset, rows int
	}{{"from", 1, 0}, {"from", 0, 1}, {"to", -1, 0}, {"to", 0, 1}} {
		day(step.field, step.offset)
		b.counts("tbody tr", step.rows)
	}

	b.press("Agents")
	b.counts("tbody tr", 2)
	b.write("[name=find]", "SCRI")
	b.counts("tbody tr", 1)
	b.until(`location.hash === "#/agents?find=SCRI"`)
}

func TestAHungGatewayIsNoticed(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	started := s.start("tasks: [{id: work}]", fields{})
	l := newLink(t, s.URL)
	b := open(t, l.URL+"/ui/").signIn(s.Token.Reveal())
	// The page's patience runs ten times as fast.
	eval[bool](b, "((set) => (window.setTimeout = (then, ms) => set(then, ms / 10), true))(setTimeout)")

	l.set("/stream", func(w http.ResponseWriter, r *http.Request, gateway http.Handler) {
		_ = http.NewResponseController(w).Flush()
		hang(w, r, gateway)
	})
	b.press("Inline task")
	b.sees("Running", "The gateway is not answering")
	l.set("", nil)
	b.sees("Posted for bids")

	b.press("Runs")
	b.sees("Running")
	b.counts(".stale", 0)
	l.set("/api/", hang)
	b.sees("The gateway is not answering")
	b.look("stale")
	must.Get(s.Operator.CancelRun(t.Context(), &remitv1.CancelRunRequest{Id: started.RunId}))
	l.set("", nil)
	b.counts("tbody [data-state=cancelled]", 1)
	b.counts(".stale", 0)
}

func TestAPageOpenedInAnOutageRecovers(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	l := newLink(t, s.URL)
	b := open(t, l.URL+"/ui/#/record").signIn(s.Token.Reveal())
	for _, part := range []string{"/api/", "/audit/"} {
		l.set(part, loseRequest)
		b.do(chromedp.Reload())
		b.sees("Trying again")
		l.set("", nil)
		b.sees("Merkle root")
	}
}

func TestOpenedCardsAndErrorsComeIntoView(t *testing.T) {
	t.Parallel()
	s, _, b, token := review(t, giving("{}"))
	b.do(chromedp.EmulateViewport(375, 400))
	b.press("gated")
	b.press("Close")
	b.counts(".revealed", 0)
	b.press("work")
	b.onScreen(".revealed .card header")

	l := newLink(t, s.URL)
	b = open(t, l.URL+"/ui/#/approvals").signIn(token)
	b.do(chromedp.EmulateViewport(375, 400))
	released := make(chan struct{})
	l.set("/verify", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		delayUntil(released)(w, r, http.NotFoundHandler())
	})
	b.press("work")
	b.press("Approve")
	eval[bool](b, "(scrollTo(0, 0), true)")
	close(released)
	b.onScreen(".problem")
}

func TestOnlyWhatTheViewerMayUseIsOffered(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.hire("worker", 1, idle)
	started := s.start("{name: chore, tasks: [{id: work}]}", fields{})
	// She may cancel runs, but only her own.
	watcher := s.Entity("watcher", "human", &remitv1.Scope{Actions: []string{"run", "observe"}, Flows: []string{"*"}})
	b := open(t, s.URL+"/ui/#/runs/"+started.RunId).signIn(watcher.Token)
	b.sees("Running", "Timeline")
	b.counts(".heading button", 0)

	bidder := open(t, s.URL+"/ui/#/agents").signIn(s.Entity("bidder", "human", &remitv1.Scope{Actions: []string{"bid"}}).Token)
	bidder.sees("You may see only yourself")

	operator := open(t, s.SignInLink())
	operator.press("Authority")
	operator.sees("Revoke")
	operator.counts("[aria-label='Revoke the entity of operator']", 0)
}
