// Package turns shares something scarce among keys, such as namespaces, so that a key with much waiting cannot hold up one with little.
package turns

import "slices"

// Line gives out its items one key after another, and each key's in order. The zero value is empty. It is not safe for concurrent use.
type Line[T any] struct {
	items map[string][]T
	// keys are those with items, the next to be served first.
	keys []string
	size int
}

// Len counts the items.
func (l *Line[T]) Len() int { return l.size }

// Push adds an item behind the key's others.
func (l *Line[T]) Push(key string, item T) {
	if l.items == nil {
		l.items = map[string][]T{}
	}
	if l.items[key] == nil {
		l.keys = append(l.keys, key)
	}
	l.items[key] = append(l.items[key], item)
	l.size++
}

// Pop takes the next item of a line that is not empty.
func (l *Line[T]) Pop() T { return l.take(0, 0) }

// Remove takes out the first of a key's items that matches, and reports whether there was one.
func (l *Line[T]) Remove(key string, matches func(T) bool) bool {
	i := slices.IndexFunc(l.items[key], matches)
	if i >= 0 {
		l.take(slices.Index(l.keys, key), i)
	}
	return i >= 0
}

// take removes an item, and sends its key to the back.
func (l *Line[T]) take(keyAt, itemAt int) T {
	key := l.keys[keyAt]
	items := l.items[key]
	item := items[itemAt]
	copy(items[1:], items[:itemAt])
	clear(items[:1])
	l.size--
	if l.keys = slices.Delete(l.keys, keyAt, keyAt+1); len(items) > 1 {
		l.items[key], l.keys = items[1:], append(l.keys, key)
	} else {
		delete(l.items, key)
	}
	return item
}
