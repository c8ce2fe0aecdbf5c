package mesh

import "context"

// Tick answers a handler's waiting pull, as if it had waited its longest.
func Tick(ctx context.Context) {
	o := ctx.Value(outboxKey{}).(*Outbox)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush()
}

var ErrLost = errLost

// Listening counts the subjects of its own that a connection answers on.
func (c *Conn) Listening() (n int) {
	for range c.direct.Range {
		n++
	}
	return n
}
