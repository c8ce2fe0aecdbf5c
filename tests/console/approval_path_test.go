//go:build browser

package console

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/remit/remit/internal/testkit/webhooktest"
)

func TestTheApprovalPathInChromium(t *testing.T) {
	t.Parallel()
	approvalPath(t, func(t *testing.T, url string) *tab { return open(t, url) })
}

func TestTheApprovalPathInFirefox(t *testing.T) {
	t.Parallel()
	approvalPath(t, openInFirefox)
}

// approvalPath has Ada follow links while she is signed out, and decide with the pointer.
func approvalPath(t *testing.T, open func(*testing.T, string) *tab) {
	const rows, refund = 12, `{"customer":"Marzipan Airships","amount":250}`
	receiver := webhooktest.New(t)
	s := withSingleSignOn(t, hourSecs, receiver.Hook("CALL_HELD"))
	s.hire("worker", rows, giving(`{"refund": 9007199254740993}`))
	started := s.start(forMaintainers, fields{})
	for range rows - 1 {
		s.start(forMaintainers, fields{})
	}
	pending := s.await(started, "VERIFICATION_PENDING", 1)

	b := open(t, s.URL+"/ui/#/approvals/"+pending.TaskId).signOn("ada")
	b.sees("9007199254740993", pending.Digest)
	approve := b.middleOf("Approve")
	b.clickOn("Approve")
	if got := s.await(started, "VERIFICATION_PASSED", 1); got.Actor != "ada@example.com" || got.Digest != pending.Digest {
		t.Errorf("the approval is %v", got)
	}
	b.counts("tbody tr", rows-1)

	// A double click on a row, whose second half lands on Approve.
	b.atOnce(func() {
		b.click(approve, 1)
		b.finds("Approve", approve)
		eval[bool](b, `(%s.addEventListener("click", (event) => (window.landed = event.isTrusted)), true)`, control("Approve"))
		b.click(approve, 2)
		b.until("window.landed")
	})
	b.write("#reason", "Too much.")
	b.clickOn("Reject")
	b.sees("You rejected work.")

	assistant := s.assistant("default")
	s.holdRefunds("default", "group:maintainers")
	s.calls(assistant, "refund", refund, "approv")
	link := gjson.Get(receiver.Next().Body, "data.link").Str
	b.clickOn("Sign out")
	b.sees("Sign in to Remit")
	eval[bool](b, "(window.left = true, location.assign(%q), true)", link)
	b.until("!window.left")
	b.clickOn("Sign in with single sign-on")
	b.clickOn("Continue") // the provider remembers her
	b.sees("Held call to refund", `"amount": 250`)
	b.clickOn("Approve")
	b.sees("You approved the call to refund.")
	s.calls(assistant, "refund", refund, "")
}
