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
}

type entries[K comparable, V any] struct {
	live map[K]*entry[K, V]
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
		if e := c.contents.live[m.plain(k)]; e != nil && !m.scope.expired(e.expiry) {
			return e.value, true
		}
	}
	return value, false
}

// Len returns how many entries a key's map has.
func (m *Maps[K, V]) Len(key string) (count int) {
	if c := m.get(key); c != nil && m.slot.Expiry == 0 {
		return len(c.contents.live)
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
	e := c.live[k]
	if e == nil {
		e, added = &entry[K, V]{key: k}, true
		if m.keys.Borrows {
			encoded, _ := m.keys.Append(nil, &k) // save reports a key that cannot be encoded
			_ = m.keys.Decode(string(encoded), &e.key)
		}
		c.insert(e)
		m.scope.changed += int(unsafe.Sizeof(*e)) + mapOverhead
	} else if m.scope.expired(e.expiry) {
		e.value, added = *new(V), true
	}
	e.expiry = 0
	c.change(e)
	return &e.value, added
}

func (c *entries[K, V]) insert(e *entry[K, V]) {
	if c.live == nil {
		c.live = map[K]*entry[K, V]{}
	}
	c.live[e.key] = e
}

func (c *entries[K, V]) change(e *entry[K, V]) {
	if !e.changed {
		e.changed, c.changed = true, append(c.changed, e)
	}
}

// Delete removes an entry.
func (m *Maps[K, V]) Delete(key string, k K) {
	k = m.plain(k)
	if c := m.get(key); c != nil && c.contents.live[k] != nil {
		m.edit(key).contents.remove(c.contents.live[k])
	}
}

func (c *entries[K, V]) remove(e *entry[K, V]) {
	delete(c.live, e.key)
	e.removed, c.bytes = true, c.bytes-e.size
	c.change(e)
}

// Clear removes all of a key's entries.
func (m *Maps[K, V]) Clear(key string) {
	if c := m.get(key); c != nil && len(c.contents.live) > 0 {
		for _, e := range m.edit(key).contents.live {
			c.contents.remove(e)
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
		for k, e := range c.contents.live {
			if !m.scope.expired(e.expiry) && !yield(k, e.value) {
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
	c.insert(e)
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
	m.dropExpired(c, 2*len(c.changed))
	if c.changed = nil; len(c.live) == 0 {
		c.live = nil
	}
	return nil
}

// dropExpired looks at a few entries for each that was written, so that expired ones never fill a busy map.
func (m *Maps[K, V]) dropExpired(c *entries[K, V], looks int) {
	for k, e := range c.live {
		if looks--; looks < 0 || m.slot.Expiry == 0 {
			return
		}
		if m.scope.expired(e.expiry) {
			delete(c.live, k)
			c.bytes -= e.size
		}
	}
}

func (m *Maps[K, V]) size(c *entries[K, V]) int {
	return 2*c.bytes + len(c.live)*(int(unsafe.Sizeof(entry[K, V]{}))+mapOverhead)
}
