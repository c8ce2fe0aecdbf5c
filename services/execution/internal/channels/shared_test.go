package channels

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/base/turns"
	"github.com/remit/remit/internal/platform/mesh"
)

func TestReadersShareALargeMessageAndCountIt(t *testing.T) {
	w := newWorld(t)
	w.Config.Limits.RepliesMiB = 1
	c := w.start()
	large := `"` + strings.Repeat("x", 300<<10) + `"`
	w.must(w.publish(w.owner, large, 0))
	first, second := w.read(w.owner, ""), w.read(w.owner, "")
	id := w.expect(first, large).MessageId
	w.expect(second, large)

	message, leave := c.share(id)
	_, _ = message.get(func() (mesh.Item, error) {
		t.Error("the readers do not hold one copy between them")
		return nil, nil
	})
	leave()
	if c.deps.Server.Replies.Take(turns.Holder{Namespace: "other"}, 500<<10) {
		t.Fatal("the readers' copies are not counted")
	}
	third := w.read(w.owner, "") // past the share, until another reader moves on
	first.Close()
	w.expect(third, large)
}
