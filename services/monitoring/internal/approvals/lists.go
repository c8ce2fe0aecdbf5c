package approvals

import (
	"slices"
	"strings"
)

// Anyone stands for all of a namespace's validators.
const Anyone = ""

// lists has a namespace's open stages in the order of their keys, under Anyone and under each validator that they name.
type lists map[string][]*Stage

func search(list []*Stage, key string) (int, bool) {
	return slices.BinarySearchFunc(list, key, func(s *Stage, key string) int { return strings.Compare(s.key, key) })
}

func (s *Stage) listedUnder() []string {
	return append([]string{Anyone}, s.Pending.Gate.GetValidators()...)
}

func (b *Board) list(stage *Stage) {
	if b.lists[stage.Namespace] == nil {
		b.lists[stage.Namespace] = lists{}
	}
	l := b.lists[stage.Namespace]
	for _, name := range stage.listedUnder() {
		if i, found := search(l[name], stage.key); !found {
			l[name] = slices.Insert(l[name], i, stage)
		}
	}
}

// close forgets a task's stage, if it has one.
func (b *Board) close(run, task string) {
	stage := b.stages[run][task]
	if stage == nil {
		return
	}
	delete(b.stages[run], task)
	l := b.lists[stage.Namespace]
	for _, name := range stage.listedUnder() {
		if i, found := search(l[name], stage.key); found {
			l[name] = slices.Delete(l[name], i, i+1)
		}
		if len(l[name]) == 0 {
			delete(l, name)
		}
	}
	if len(l) == 0 {
		delete(b.lists, stage.Namespace)
	}
}

// After gives, in no order, stages among which are the first n after a key that are wanted.
// It looks only at those that name one of a namespace's validators.
func (b *Board) After(key string, n int, validators func(namespace string) []string, wanted func(*Stage) bool) (found []Stage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := map[*Stage]bool{}
	for namespace, l := range b.lists {
		for _, name := range validators(namespace) {
			from, _ := search(l[name], key+"\x00")
			for left, rest := n, l[name][from:]; left > 0 && len(rest) > 0; rest = rest[1:] {
				if stage := rest[0]; taken[stage] {
					left--
				} else if wanted(stage) {
					left, taken[stage], found = left-1, true, append(found, *stage)
				}
			}
		}
	}
	return found
}
