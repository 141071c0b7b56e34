package state

import "slices"

// fewEntries is how many are found faster by going through them than by hashing. Most keys' maps have no more.
const fewEntries = 16

// liveEntries is one key's map: a list while it is short, and from then on a Go map.
type liveEntries[K comparable, V any] struct {
	few  []keyed[K, V]
	many map[K]*entry[K, V]
}

type keyed[K comparable, V any] struct {
	key   K
	entry *entry[K, V]
}

func (l *liveEntries[K, V]) len() int { return len(l.few) + len(l.many) }

func (l *liveEntries[K, V]) find(k K) *entry[K, V] {
	if l.many != nil {
		return l.many[k]
	}
	for i := len(l.few) - 1; i >= 0; i-- {
		if l.few[i].key == k {
			return l.few[i].entry
		}
	}
	return nil
}

// insert takes an entry whose key it does not have.
func (l *liveEntries[K, V]) insert(e *entry[K, V]) {
	if l.many == nil && len(l.few) < fewEntries {
		l.few = append(l.few, keyed[K, V]{e.key, e})
		return
	}
	if l.many == nil {
		l.many = make(map[K]*entry[K, V], 2*fewEntries)
		for _, f := range l.few {
			l.many[f.key] = f.entry
		}
		l.few = nil
	}
	l.many[e.key] = e
}

func (l *liveEntries[K, V]) remove(e *entry[K, V]) {
	e.removed = true
	delete(l.many, e.key)
	l.few = slices.DeleteFunc(l.few, func(f keyed[K, V]) bool { return f.entry == e })
}

// all yields the entries, which may be inserted and removed meanwhile, as those of a Go map may.
func (l *liveEntries[K, V]) all(yield func(*entry[K, V]) bool) {
	if l.many != nil {
		for _, e := range l.many {
			if !yield(e) {
				return
			}
		}
		return
	}
	var before [fewEntries]*entry[K, V]
	for i, f := range l.few {
		if !f.entry.removed { // which none is, but it has them all fetched from memory at once
			before[i] = f.entry
		}
	}
	for _, e := range before[:len(l.few)] {
		if !e.removed && !yield(e) {
			return
		}
	}
}
