package state

import (
	"maps"
	"slices"

	"github.com/gale/gale/exec/control"
)

// largeMap is what a map has once memory may lack some of its entries.
type largeMap[K comparable] struct {
	// absent has keys that the map is known to lack, each with the transaction that removed it. It has all that were removed after since.
	// An entry in memory counts for more.
	absent map[K]uint64
	since  uint64
	// unloaded is how many entries only the store has, or uncounted.
	unloaded int
	// cleared means that the transaction under way deletes all that is stored.
	cleared bool
	// loaded is about the size of what has been read since the last shedding.
	loaded int
}

const uncounted = -1

func newLargeMap[K comparable](since uint64, unloaded int) *largeMap[K] {
	return &largeMap[K]{absent: map[K]uint64{}, since: since, unloaded: unloaded}
}

// partial reports whether the store may have entries that memory lacks.
func (c *entries[K, V]) partial() bool { return c.large != nil && c.large.unloaded != 0 }

// knows reports whether memory has the last word on an entry.
func (c *entries[K, V]) knows(k K) bool {
	_, absent := c.large.absent[k]
	return absent || c.live.find(k) != nil
}

func (m *Maps[K, V]) openLarge(r ref[entries[K, V]], _ string) {
	r.contents = entries[K, V]{large: newLargeMap[K](0, uncounted)}
	m.resize(r)
}

// fetchEntry reads an entry of a partial map. It returns nil if there is none.
func (m *Maps[K, V]) fetchEntry(r ref[entries[K, V]], k K) *entry[K, V] {
	c, s := &r.contents, m.scope
	if c.knows(k) {
		return nil
	}
	if c.large.loaded > s.Budget/4 && s.cached > s.Budget { // one call may go through more than memory holds
		m.shed(r)
	}
	prefix, _, group := m.prefixOf(nil, m.byKey.keyOf(r))
	stored, err := m.keys.Append(prefix, &k)
	if err != nil {
		return nil // save reports a key that cannot be encoded
	}
	before := m.bytes
	if _, value, _, found := s.readSpan(group, stored, nil, 0).Entries.First(); found {
		m.check(m.load(r, stored[len(prefix):], value))
	}
	e := c.live.find(k)
	if e == nil {
		c.large.absent[m.owned(k)] = 0
		m.resize(r)
	} else if c.large.unloaded != uncounted {
		c.large.unloaded--
	}
	c.large.loaded += m.bytes - before
	return e
}

// stored yields the entries that the store has, which it reads in pages.
func (m *Maps[K, V]) stored(r ref[entries[K, V]], yield func(*entry[K, V]) bool) {
	prefix, end, group := m.prefixOf(nil, m.byKey.keyOf(r))
	for from, more := prefix, true; more; {
		answer := m.scope.readSpan(group, from, end, min(rangeRead, m.scope.readLimit()))
		for key, value := range answer.Entries.All() {
			e, err := m.decode(key[len(prefix):], value)
			if m.check(err); e != nil && !yield(e) {
				return
			}
		}
		from, more = append(slices.Clip(lastKey(answer.Entries)), 0), answer.Cut
	}
}

// countUnloaded goes through the store the first time.
func (m *Maps[K, V]) countUnloaded(r ref[entries[K, V]]) int {
	c := &r.contents
	if c.large.unloaded == uncounted {
		count := 0
		m.stored(r, func(e *entry[K, V]) bool {
			if !c.knows(e.key) {
				count++
			}
			return true
		})
		c.large.unloaded = count
	}
	return c.large.unloaded
}

// allOfPartial yields what memory has at first, and then the rest. Each entry is as the map has it when its turn comes.
func (m *Maps[K, V]) allOfPartial(r ref[entries[K, V]], yield func(*entry[K, V]) bool) {
	c, large := &r.contents, r.contents.large
	first := make(map[K]bool, c.live.len())
	for e := range c.live.all {
		first[e.key] = true
	}
	for k := range first {
		if e := m.find(r, k); e != nil && !yield(e) {
			return
		}
	}
	m.stored(r, func(e *entry[K, V]) bool {
		if c.large != large { // it has been cleared
			return false
		} else if first[e.key] {
			return true
		} else if c.knows(e.key) {
			e = c.live.find(e.key)
		}
		return e == nil || yield(e)
	})
}

// shed can forget entries only once all the removals that absent lacks have settled.
func (m *Maps[K, V]) shed(r ref[entries[K, V]]) {
	c, s := &r.contents, m.scope
	if c.large == nil {
		c.large = newLargeMap[K](s.Number, 0)
	}
	large := c.large
	if large.since > s.Settled {
		return
	}
	var kept liveEntries[K, V]
	for e := range c.live.all {
		if e.changed || s.unsettledAt(e.saved) {
			kept.insert(e)
			continue
		}
		if c.bytes -= e.size; large.unloaded != uncounted {
			large.unloaded++
		}
		delete(large.absent, e.key)
	}
	maps.DeleteFunc(large.absent, func(_ K, removedBy uint64) bool { return removedBy <= s.Settled })
	c.live, large.absent, large.loaded = kept, maps.Collect(maps.All(large.absent)), 0
	m.resize(r)
}

// clearPartial empties a map with no read.
func (m *Maps[K, V]) clearPartial(c *entries[K, V]) {
	m.log.add(m.scope, entryBefore[K, V]{in: c, all: new(*c)})
	*c = entries[K, V]{large: newLargeMap[K](m.scope.Number, 0)}
	c.large.cleared = true
}

// saveLarge comes before the saving of a map's entries.
func (m *Maps[K, V]) saveLarge(large *largeMap[K], w *writer) {
	if large.cleared {
		w.changes.DeleteRange(w.group, w.cell, control.After(w.cell))
		large.cleared = false
	}
}
