//go:build browser

package console

import (
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/remit/remit/tests/internal/must"
)

func (b *tab) tap(at point) {
	must.Get(chromedp.Call(b.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: at.X, Y: at.Y}}}))
	must.Get(chromedp.Call(b.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}}))
}

func TestADoubleTapDoesNotConfirmARevocation(t *testing.T) {
	t.Parallel()
	const row = "Revoke the entity of worker"
	s := newStage(t)
	s.hire("worker", 1, idle)
	l := newLink(t, s.URL)
	b := open(t, l.URL+"/ui/#/authority").signIn(s.Token.Reveal())
	b.do(chromedp.EmulateViewport(375, 700, chromedp.EmulateMobile, chromedp.EmulateTouch))

	// The row's button is moved to where the dialog's will be, as it is for some row of any long list.
	b.press(row)
	b.sees("Nothing hangs below it")
	confirm := b.middleOf("Revoke")
	b.press("Keep it")
	from := b.middleOf(row)
	eval[string](b, `%s.style.translate = "%fpx %fpx"`, control(row), confirm.X-from.X, confirm.Y-from.Y)
	b.finds(row, confirm)

	b.atOnce(func() {
		b.tap(confirm)
		b.sees("Nothing hangs below it")
		b.finds("Revoke", confirm)
		eval[bool](b, `(%s.addEventListener("click", (event) => (window.landed = event.pointerType)), true)`, control("Revoke"))
		b.tap(confirm)
		b.until(`window.landed === "touch"`)
	})
	b.reach("Revoke")
	l.wants(t, 0, "/revoke")
	b.tap(confirm)
	b.sees("Revoked the entity of worker.")
}

func TestATapOnANoticeDoesNotReachTheButtonBelowIt(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.holdRefunds("default", "operator")
	s.calls(s.assistant("default"), "refund", bigRefund, "approv")
	l := newLink(t, s.URL)
	b := open(t, l.URL+"/ui/#/approvals").signIn(s.Token.Reveal())
	b.do(chromedp.EmulateViewport(375, 700, chromedp.EmulateMobile, chromedp.EmulateTouch))
	b.press("refund")
	b.reach("Approve")
	approve := b.middleOf("Approve")

	// The notice is moved over the button, as scrolling would, and stays until it is tapped.
	eval[string](b, `document.querySelector(".toast").style.cssText = "inset: %fpx 0 auto; width: auto"`, approve.Y-20)
	eval[bool](b, `(document.adoptedStyleSheets = [new CSSStyleSheet()])[0].insertRule(".toast p { animation: none }") === 0`)
	eval[bool](b, `dispatchEvent(new CustomEvent("announce", {detail: "You approved something else."}))`)
	b.until(`!%s.hasAttribute("data-steady")`, control("Approve"))
	b.tap(approve)
	b.until(`!document.querySelector(".toast p")`)
	b.reach("Approve")
	l.wants(t, 0, "/decide")
}
