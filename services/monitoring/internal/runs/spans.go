package runs

import (
	"hash/fnv"
	"slices"

	"github.com/remit/remit/internal/base/page"
)

const (
	// A span of level 0 has leafRuns runs, and one of each level above has fanOut spans of the level below.
	levels, leafRuns, fanOut = 3, 128, 16
	filterBytes              = 512
	spanBytes                = 2*8 + 2*filterBytes
)

func runsIn(level int) int64 {
	runs := int64(leafRuns)
	for range level {
		runs *= fanOut
	}
	return runs
}

// A span sums up consecutive runs, so that a list can pass over them. It is in memory until it is full and its last run has ended.
type span struct {
	// Earliest and Latest are starts, in Unix nanoseconds. Writers' clocks put them in no certain order.
	Earliest, Latest int64
	// Owners is apart, since there may be so many that it says nothing.
	Kinds, Owners bloom
	Running       int
}

type spanID struct {
	Level int
	Index int64
}

type bloom [filterBytes]byte

func bitsOf(parts ...string) (bits [4]uint16) {
	h := fnv.New64a()
	for _, part := range parts {
		_, _ = h.Write(append([]byte(part), 0)) // never fails
	}
	sum := h.Sum64()
	sum = (sum ^ sum>>32) * 0x9E3779B97F4A7C15 // FNV alone mixes its last bytes poorly
	for i := range bits {
		bits[i] = uint16(sum>>(52-12*i)) % (8 * filterBytes)
	}
	return bits
}

func (b *bloom) add(bits [4]uint16) {
	for _, bit := range bits {
		b[bit/8] |= 1 << (bit % 8)
	}
}

func (b *bloom) mayHave(bits [4]uint16) bool {
	return !slices.ContainsFunc(bits[:], func(bit uint16) bool { return b[bit/8]&(1<<(bit%8)) == 0 })
}

// Filter says which runs a list wants. An empty field allows any.
type Filter struct {
	Namespace, Flow, State string
	// Owner is the id of a grant.
	Owner  string
	Period page.Period
}

func (s *span) mayHave(f Filter) bool {
	if f.State == running {
		if f.State = ""; s.Running == 0 {
			return false
		}
	}
	return s.Kinds.mayHave(bitsOf(f.Namespace, f.Flow, f.State)) && (f.Owner == "" || s.Owners.mayHave(bitsOf(f.Owner))) &&
		f.Period.Overlaps(at(s.Earliest), at(s.Latest))
}

// addKind notes a run under each filter that would want it.
func (s *span) addKind(namespace, flow, state string) {
	for _, namespace := range [...]string{namespace, ""} {
		s.Kinds.add(bitsOf(namespace, flow, state))
		s.Kinds.add(bitsOf(namespace, "", state))
	}
}

func (x *Index) noteStart(position int64, run Run) {
	for level, file := range x.spans {
		id := spanID{level, position / runsIn(level)}
		s := x.saved.Open[id]
		if position%runsIn(level) == 0 {
			s.Earliest = run.started
			file.Append(make([]byte, spanBytes))
		}
		s.Earliest, s.Latest, s.Running = min(s.Earliest, run.started), max(s.Latest, run.started), s.Running+1
		s.addKind(run.Namespace, run.Flow, "")
		for _, owner := range run.Owners {
			s.Owners.add(bitsOf(owner))
		}
		x.saved.Open[id] = s
	}
}

func (x *Index) noteEnd(run live, namespace, state string) {
	for level, file := range x.spans {
		id := spanID{level, run.Position / runsIn(level)}
		s := x.saved.Open[id]
		s.addKind(namespace, run.Flow, state)
		if s.Running--; s.Running > 0 || x.count() < (id.Index+1)*runsIn(level) {
			x.saved.Open[id] = s
			continue
		}
		file.Patch(slices.Concat(pack(s.Earliest, s.Latest), s.Kinds[:], s.Owners[:]), id.Index*spanBytes)
		delete(x.saved.Open, id)
	}
}

func (x *Index) span(id spanID) (span, error) {
	x.mu.Lock()
	s, open := x.saved.Open[id]
	x.mu.Unlock()
	if open {
		return s, nil
	}
	row := make([]byte, spanBytes)
	_, err := x.spans[id.Level].ReadAt(row, id.Index*spanBytes)
	s.Earliest, s.Latest = number(row, 0), number(row, 8)
	s.Kinds, s.Owners = bloom(row[16:]), bloom(row[16+filterBytes:])
	return s, err
}

// skip gives the position after the last run before end that the filter may want, or 0.
func (x *Index) skip(end int64, f Filter) (int64, error) {
	var entered [levels]int64 // the last span of each level that may have one, plus 1
	for level := levels - 1; level >= 0 && end > 0; level-- {
		id := spanID{level, (end - 1) / runsIn(level)}
		if entered[level] == id.Index+1 {
			continue
		}
		switch s, err := x.span(id); {
		case err != nil:
			return 0, err
		case s.mayHave(f):
			entered[level] = id.Index + 1
		default:
			end, level = id.Index*runsIn(level), levels
		}
	}
	return end, nil
}
