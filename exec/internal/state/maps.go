package state

import (
	"iter"
	"unsafe"

	"github.com/gale/gale/conf"
)

// Maps is a state with a map for each key. Each entry is stored, and expires, on its own.
type Maps[K comparable, V any] struct {
	cells[entries[K, V]]
	keys   Coding[K]
	values Coding[V]
	sub    []byte
	timed  bool
	log    undoLog[entryBefore[K, V]]
}

type entries[K comparable, V any] struct {
	live liveEntries[K, V]
	// changed holds, in order, those that were written or removed in the transaction.
	changed []*entry[K, V]
	bytes   int
}

type entry[K comparable, V any] struct {
	item[V]
	key              K
	changed, removed bool
}

// OpenMaps adds a state to a scope.
func OpenMaps[K comparable, V any](s *Scope, slot conf.Slot, keys Coding[K], values Coding[V]) *Maps[K, V] {
	m := &Maps[K, V]{keys: keys, values: values, timed: hasTime[K]()}
	m.open(s, slot, m)
	return m
}

func (m *Maps[K, V]) plain(k K) K {
	if m.timed {
		return InUTC(k)
	}
	return k
}

// Get returns one entry of a key's map.
func (m *Maps[K, V]) Get(key string, k K) (value V, ok bool) {
	if c := m.get(key); c != nil {
		if e := c.contents.live.find(m.plain(k)); e != nil && !m.scope.expired(e.expiry) {
			if m.values.Refers && m.values.copies(m.scope) { // the caller may change it in place, and then set it
				m.log.add(m.scope, entryBefore[K, V]{in: &c.contents, entry: e, was: e.item, deep: m.values.copy(m.scope, &e.value)})
			}
			return e.value, true
		}
	}
	return value, false
}

// Len returns how many entries a key's map has.
func (m *Maps[K, V]) Len(key string) (count int) {
	if c := m.get(key); c != nil && m.slot.Expiry == 0 {
		return c.contents.live.len()
	}
	for range m.All(key) {
		count++
	}
	return count
}

// Edit returns where an entry is, and whether it is new.
func (m *Maps[K, V]) Edit(key string, k K) (value *V, added bool) {
	c := &m.edit(key).contents
	k = m.plain(k)
	e := c.live.find(k)
	if e == nil {
		e, added = &entry[K, V]{key: k}, true
		if m.keys.Borrows {
			encoded, _ := m.keys.Append(nil, &k) // save reports a key that cannot be encoded
			_ = m.keys.Decode(string(encoded), &e.key)
		}
		c.live.insert(e)
		m.scope.changed += int(unsafe.Sizeof(*e)) + mapOverhead
	} else if m.scope.expired(e.expiry) {
		e.value, added = *new(V), true
	}
	before := m.log.next(m.scope)
	before.in, before.entry, before.was, before.added, before.deep = c, e, e.item, added, nil
	if m.values.Refers && !added {
		before.deep = m.values.copy(m.scope, &e.value)
	}
	e.expiry = 0
	c.change(e)
	return &e.value, added
}

func (c *entries[K, V]) change(e *entry[K, V]) {
	if !e.changed {
		e.changed, c.changed = true, append(c.changed, e)
	}
}

// Delete removes an entry.
func (m *Maps[K, V]) Delete(key string, k K) {
	k = m.plain(k)
	if c := m.get(key); c != nil && c.contents.live.find(k) != nil {
		m.remove(&m.edit(key).contents, c.contents.live.find(k))
	}
}

type entryBefore[K comparable, V any] struct {
	in    *entries[K, V]
	entry *entry[K, V]
	was   item[V]
	deep  *deepCopy
	added bool
}

func (m *Maps[K, V]) stepped() bool { return m.log.stepped(m.scope) }

func (m *Maps[K, V]) undo() bool {
	return m.log.undo(m.scope, func(b *entryBefore[K, V]) bool {
		switch e := b.entry; {
		case b.added:
			b.in.remove(e)
		case e.removed:
			e.removed, b.in.bytes = false, b.in.bytes+e.size
			b.in.live.insert(e)
		default:
			e.item = b.was
		}
		return m.values.restore(b.deep, &b.entry.value)
	})
}

func (m *Maps[K, V]) remove(c *entries[K, V], e *entry[K, V]) {
	if !m.scope.expired(e.expiry) {
		m.log.add(m.scope, entryBefore[K, V]{in: c, entry: e})
	}
	c.remove(e)
}

func (c *entries[K, V]) remove(e *entry[K, V]) {
	c.live.remove(e)
	c.bytes -= e.size
	c.change(e)
}

// Clear removes all of a key's entries.
func (m *Maps[K, V]) Clear(key string) {
	if c := m.get(key); c != nil && c.contents.live.len() > 0 {
		for e := range m.edit(key).contents.live.all {
			m.remove(&c.contents, e)
		}
	}
}

// All yields a key's entries, in no order. They may be edited and deleted meanwhile.
func (m *Maps[K, V]) All(key string) iter.Seq2[K, V] {
	c := m.get(key)
	return func(yield func(K, V) bool) {
		if c == nil {
			return
		}
		for e := range c.contents.live.all {
			if !m.scope.expired(e.expiry) && !yield(e.key, e.value) {
				return
			}
		}
	}
}

func (m *Maps[K, V]) load(c *entries[K, V], sub []byte, expiry int64, value string) error {
	e := &entry[K, V]{}
	if err := m.keys.Decode(string(sub), &e.key); err != nil {
		return err
	}
	if twin := c.live.find(e.key); twin != nil { // a key whose struct has gained a field has two encodings
		c.live.remove(twin)
		c.bytes -= twin.size
	}
	c.live.insert(e)
	c.bytes += len(value)
	return m.values.load(&e.item, expiry, value)
}

func (m *Maps[K, V]) save(c *entries[K, V], w *writer) (err error) {
	for _, e := range c.changed {
		if m.sub, err = m.keys.Append(m.sub[:0], &e.key); err != nil {
			return err
		}
		if e.removed {
			if e.size > 0 {
				w.put(m.sub, nil)
			}
			continue
		}
		c.bytes -= e.size
		if err := m.values.save(&e.item, m.sub, w); err != nil {
			return err
		}
		e.changed, c.bytes = false, c.bytes+e.size
	}
	if m.slot.Expiry > 0 {
		m.dropExpired(c, fewEntries+2*len(c.changed))
	}
	if c.changed = reuse(c.changed); c.live.len() == 0 {
		c.live = liveEntries[K, V]{}
	}
	return nil
}

// reuse empties a list, and keeps its memory if that is little.
func reuse[T any](list []T) []T {
	if clear(list); cap(list) > 4 {
		return nil
	}
	return list[:0]
}

// dropExpired looks at a few entries for each that was written, so that expired ones never fill a busy map.
func (m *Maps[K, V]) dropExpired(c *entries[K, V], looks int) {
	for e := range c.live.all {
		if looks--; looks < 0 {
			return
		}
		if m.scope.expired(e.expiry) {
			c.live.remove(e)
			c.bytes -= e.size
		}
	}
}

func (m *Maps[K, V]) size(c *entries[K, V]) int {
	return 2*c.bytes + c.live.len()*(int(unsafe.Sizeof(entry[K, V]{}))+mapOverhead)
}
