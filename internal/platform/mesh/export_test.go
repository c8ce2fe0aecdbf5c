package mesh

var ErrLost = errLost

// Listening counts the subjects of its own that a connection answers on.
func (c *Conn) Listening() (n int) {
	for range c.direct.Range {
		n++
	}
	return n
}
