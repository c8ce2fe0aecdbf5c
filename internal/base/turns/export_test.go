package turns

// Fill takes a namespace's turns for good, as an endless line of its other work would.
func (c *Cores) Fill(namespace string) {
	for range c.gate.Each {
		c.gate.Wait(namespace)
	}
}
