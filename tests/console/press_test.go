//go:build browser

package console

import (
	"context"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/pkg/remitv1"
	"github.com/remit/remit/tests/internal/must"
)

const ignored = "Nothing was done"

type point struct{ X, Y float64 }

func (b *tab) middleOf(label string) point {
	b.t.Helper()
	b.until("%s", control(label))
	return eval[point](b, "((box) => ({X: box.x + box.width / 2, Y: box.y + box.height / 2}))(%s.getBoundingClientRect())", control(label))
}

// click is the nth click in a row. A second tap counts as a first.
func (b *tab) click(at point, nth int) {
	b.t.Helper()
	b.check(b.driver.click(at, nth))
}

func (b *tab) finds(label string, at point) {
	b.t.Helper()
	b.until("document.elementFromPoint(%f, %f) === %s", at.X, at.Y, control(label))
}

// atOnce stops the page's clock, so that the steps take no time however slow the machine is.
func (b *tab) atOnce(steps func()) {
	eval[bool](b, "((now) => (performance.now = () => now, true))(performance.now())")
	steps()
	eval[bool](b, "delete performance.now")
}

// inbox has n artifacts wait for Ada, and signs her in through a link.
func inbox(t *testing.T, n int) (*link, *tab) {
	s := newStage(t)
	ada := s.Entity("ada", "human", &remitv1.Scope{Actions: []string{"verify"}})
	s.hire("worker", n, giving(`{"refund": 80}`))
	for range n {
		s.start(gated, fields{"note": "the refund"})
	}
	l := newLink(t, s.URL)
	b := open(t, l.URL+"/ui/#/approvals").signIn(ada.Token)
	b.counts("tbody tr", n)
	return l, b
}

func (l *link) wants(t *testing.T, n int, suffix string) {
	t.Helper()
	if got := l.requests(suffix); got != n {
		t.Errorf("%d requests went to %s, want %d", got, suffix, n)
	}
}

func TestADoubleClickOnlyOpensAReview(t *testing.T) {
	t.Parallel()
	l, b := inbox(t, 12)
	b.press("work")
	approve := b.middleOf("Approve")
	b.press("Approvals")
	b.counts("tbody tr", 12)
	b.atOnce(func() {
		b.click(approve, 1)
		b.finds("Approve", approve)
		b.click(approve, 1)
		b.sees(ignored)
	})
	// However slow the double click is, and however long a key is held.
	b.reach("Approve")
	b.click(approve, 2)
	must.Get(chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13, AutoRepeat: new(true)}))

	b.reach("Reject")
	b.click(b.middleOf("Reject"), 1)
	b.sees("You rejected work.")
	l.wants(t, 1, "/verify")
}

func TestASecondTapDoesNotPinTheNextTool(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	l := newLink(t, s.URL)
	b := open(t, l.URL+"/ui/#/tools").signIn(s.Token.Reveal())
	b.sees("query_opportunities")
	b.do(chromedp.EmulateViewport(1280, 1600))
	for _, name := range []string{"new_a", "new_b"} {
		s.crm.AddTool(&mcp.Tool{Name: name, InputSchema: fields{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, nil })
	}
	b.counts("[data-steady]", 2)
	pin := b.middleOf("Pin in")
	b.atOnce(func() {
		b.click(pin, 1)
		b.counts(".diff", 1)
		b.finds("Pin in", pin)
		b.click(pin, 1)
		b.sees(ignored)
	})
	l.wants(t, 1, "/pin")
}

func TestOneVerdictOnASlowLink(t *testing.T) {
	t.Parallel()
	l, b := inbox(t, 1)
	released := make(chan struct{})
	l.set("/verify", delayUntil(released))
	b.press("work")
	b.reach("Approve")
	b.click(b.middleOf("Approve"), 1)
	b.click(b.middleOf("Reject"), 1)
	b.counts(".guarded[aria-disabled=true]", 2)
	close(released)
	b.sees("You approved work.", "Nothing waits for you")
	l.wants(t, 1, "/verify")
}

func TestThePageFindsOutWhatALostReplySaid(t *testing.T) {
	t.Parallel()
	l, b := inbox(t, 1)
	b.press("work")
	b.write("#reason", "Too much.")
	l.set("/verify", loseRequest)
	b.press("Reject")
	b.sees("“Reject” has not taken effect")
	b.until(`reason.value === "Too much."`)
	b.look("lost")

	l.set("/verify", loseReply)
	b.press("Approve")
	b.sees("The reply was lost. You approved work.", "Nothing waits for you")
}

func TestAPinNamesItsNamespace(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	must.Get(s.Operator.CreateEntity(t.Context(), &remitv1.CreateEntityRequest{Name: "lead", Kind: "human", Namespace: "lab", Scope: &remitv1.Scope{}}))
	l := newLink(t, s.URL)
	b := open(t, l.URL+"/ui/?namespace=lba#/tools").signIn(s.Token.Reveal())
	b.sees("There is no namespace “lba”")
	b.choose("")
	b.sees("query_opportunities")
	b.until(`[...document.querySelector(".me select").options].map((each) => each.text).join() === "All namespaces,default,lab"`)
	s.redefine("Changed.")
	b.sees("Pin in all namespaces")

	b.choose("default")
	l.set("/pin", loseReply)
	b.press("Pin in default")
	b.sees("The reply was lost. Pinned get_account in default.")
	b.choose("lab")
	b.sees("Pin in lab")
	b.do(chromedp.Reload())
	b.sees("Pin in lab")
	eval[bool](b, "(history.back(), true)")
	b.until(`document.querySelector(".me select").value === "default"`)
	b.counts(".diff", 0)
}

func TestTheRevokeDialogConfirmsOnlyWhatWasRead(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.hire("worker", 1, idle)
	l := newLink(t, s.URL)
	b := open(t, l.URL+"/ui/#/authority").signIn(s.Token.Reveal())
	b.atOnce(func() {
		b.press("Revoke the entity of worker")
		b.sees("Revoke this entity in default?", "Nothing hangs below it")
		b.click(b.middleOf("Revoke"), 1)
		b.sees(ignored)
	})

	// The agent wins a task after the dialog's last look.
	b.reach("Revoke")
	released := make(chan struct{})
	l.set("/grants", delayUntil(released))
	s.await(s.start("tasks: [{id: work}]", fields{}), "ENVELOPE_ISSUED", 1)
	b.do(chromedp.KeyEvent("\r"))
	close(released)
	b.sees("Nothing was revoked", "takes down 1 envelope", "This list has grown")
	b.counts("dialog .guarded[aria-disabled=true]", 1)
	b.look("grown")
	l.wants(t, 0, "/revoke")

	l.set("/revoke", loseReply)
	b.write(".consent input", " ")
	b.press("Revoke 2 grants")
	b.sees("The reply was lost. The entity of worker has ended.")
	b.counts("dialog", 0)
}
