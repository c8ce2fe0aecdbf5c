package runner

// mostDecoded bounds the decoded payloads that runs keep between steps. The run that stepped last keeps its own, however large.
const mostDecoded = 128 << 20

// decoded is what each actor's state keeps of them. The runner's lock guards it.
type decoded struct {
	sizes map[*actor]int
	total int
}

func (d *decoded) keep(a *actor) {
	if d.set(a, a.state.Decoded()); d.total <= mostDecoded {
		return
	}
	for other := range d.sizes {
		if other != a && !other.awake && d.total > mostDecoded {
			other.state.Shed()
			d.set(other, 0)
		}
	}
}

func (d *decoded) set(a *actor, size int) {
	if d.total += size - d.sizes[a]; size == 0 {
		delete(d.sizes, a)
	} else {
		d.sizes[a] = size
	}
}
