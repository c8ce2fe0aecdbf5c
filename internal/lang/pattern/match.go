package pattern

import (
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// A step is one instruction tried at one place in the text.
const (
	// stepsPerSize is the price of compiling, which is paid whether or not the cache spared it.
	stepsPerSize = 8
	// skippedPerStep is how many bytes a search for a literal passes over in one step.
	skippedPerStep = 16
	stepsAtOnce    = 1 << 14
)

// Spend is told of steps as they are taken. Its error ends the match.
type Spend func(steps int) error

// Matcher serves one check or evaluation, which pays once to compile each pattern. The zero value is ready.
type Matcher struct {
	machines map[string]*machine
	used     Tally
}

// Match reports whether text holds a match, as regexp.MatchString does.
func (m *Matcher) Match(source, text string, spend Spend) (bool, error) {
	found := m.machines[source]
	if found == nil {
		var err error
		if found, err = m.prepare(source, spend); err != nil {
			return false, err
		}
	}
	return found.match(text, spend)
}

func (m *Matcher) prepare(source string, spend Spend) (*machine, error) {
	if len(source) > MostSize {
		return nil, ErrSize
	}
	if err := spend(stepsPerSize * len(source)); err != nil {
		return nil, err
	}
	p, err := Parse(source)
	if err != nil {
		return nil, err
	}
	if err := spend(stepsPerSize * (p.size - len(source))); err != nil {
		return nil, err
	}
	if err := m.used.Add(p); err != nil {
		return nil, err
	}
	program, err := p.program()
	if err != nil {
		return nil, err
	}
	made := &machine{Prog: program, anchored: program.StartCond()&syntax.EmptyBeginText != 0, tried: make([]int, len(program.Inst))}
	if made.prefix, _ = program.Prefix(); strings.ContainsRune(made.prefix, utf8.RuneError) { // which any invalid byte matches
		made.prefix = ""
	}
	if m.machines == nil {
		m.machines = map[string]*machine{}
	}
	m.machines[source] = made
	return made, nil
}

// machine follows every way through a program at once, a character at a time.
type machine struct {
	*syntax.Prog
	anchored bool
	prefix   string
	// tried has, for each instruction, the last round that tried it.
	tried []int
	round int
	// now has the instructions to try at this character, and next those for the one after.
	now, next []uint32
	steps     int
}

func (m *machine) match(text string, spend Spend) (bool, error) {
	m.next, m.steps = m.next[:0], 0
	for before := rune(-1); ; {
		if len(m.next) == 0 && m.prefix != "" {
			at := strings.Index(text, m.prefix)
			if at < 0 {
				return false, spend(m.steps + 1 + len(text)/skippedPerStep)
			}
			text, m.steps = text[at:], m.steps+at/skippedPerStep
		}
		r, width := utf8.DecodeRuneInString(text)
		if width == 0 {
			r = -1
		}
		if m.now, m.next = m.next, m.now[:0]; before < 0 || !m.anchored {
			m.now = append(m.now, uint32(m.Start))
		}
		if matched := m.advance(before, r); matched || width == 0 || m.anchored && len(m.next) == 0 {
			return matched, spend(m.steps)
		}
		if before, text = r, text[width:]; m.steps >= stepsAtOnce {
			if err := spend(m.steps); err != nil {
				return false, err
			}
			m.steps = 0
		}
	}
}

// advance fills next with the ways that take r, and reports whether one has ended before it. -1 is an end of the text.
func (m *machine) advance(before, r rune) bool {
	m.round++
	for i := 0; i < len(m.now); i++ {
		at := m.now[i]
		if m.tried[at] == m.round {
			continue
		}
		m.tried[at] = m.round
		m.steps++
		switch inst := &m.Inst[at]; inst.Op {
		case syntax.InstMatch:
			return true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			m.now = append(m.now, inst.Out, inst.Arg)
		case syntax.InstNop, syntax.InstCapture:
			m.now = append(m.now, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^syntax.EmptyOpContext(before, r) == 0 {
				m.now = append(m.now, inst.Out)
			}
		default:
			if inst.MatchRune(r) {
				m.next = append(m.next, inst.Out)
			}
		}
	}
	return false
}
