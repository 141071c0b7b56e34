package state

import (
	"cmp"
	"iter"
	"unsafe"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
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
	large   *largeMap[K]
}

type entry[K comparable, V any] struct {
	item[V]
	key              K
	changed, removed bool
	// saved is the stamp of the last transaction that saved it.
	saved uint32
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

// owned returns a key that keeps no batch of tuples in memory.
func (m *Maps[K, V]) owned(k K) K {
	if !m.keys.Borrows {
		return k
	}
	owned := k
	encoded, _ := m.keys.Append(nil, &owned) // save reports a key that cannot be encoded
	_ = m.keys.Decode(string(encoded), &owned)
	return owned
}

// find returns an entry, which may have expired, or nil.
func (m *Maps[K, V]) find(r ref[entries[K, V]], k K) *entry[K, V] {
	if r.cell == nil {
		return nil
	}
	e := r.contents.live.find(k)
	if e == nil && r.contents.partial() {
		return m.fetchEntry(r, k)
	}
	return e
}

// Get returns one entry of a key's map.
func (m *Maps[K, V]) Get(key string, k K) (value V, ok bool) {
	r := m.get(key)
	e := m.find(r, m.plain(k))
	if e == nil || m.scope.expired(e.expiry) {
		return value, false
	}
	if m.values.Refers && m.values.copies(m.scope) { // the caller may change it in place, and then set it
		m.log.add(m.scope, entryBefore[K, V]{in: &r.contents, entry: e, was: e.item, deep: m.values.copy(m.scope, &e.value)})
	}
	return e.value, true
}

// Len returns how many entries a key's map has.
func (m *Maps[K, V]) Len(key string) (count int) {
	switch r := m.get(key); {
	case r.cell == nil:
	case m.slot.Expiry > 0:
		for range m.All(key) {
			count++
		}
	case r.contents.partial():
		count = m.countUnloaded(r) + r.contents.live.len()
	default:
		count = r.contents.live.len()
	}
	return count
}

// Edit returns where an entry is, and whether it is new.
func (m *Maps[K, V]) Edit(key string, k K) (value *V, added bool) {
	r := m.edit(key, m.get(key))
	k = m.plain(k)
	c, e := &r.contents, m.find(r, k)
	if e == nil {
		e, added = &entry[K, V]{key: m.owned(k)}, true
		c.live.insert(e)
		m.scope.changed += entrySize[K, V]()
	} else if m.scope.expired(e.expiry) {
		e.value, added = *new(V), true
	}
	before := m.log.next(m.scope)
	*before = entryBefore[K, V]{in: c, entry: e, was: e.item, added: added}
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
	r := m.get(key)
	if e := m.find(r, m.plain(k)); e != nil {
		m.remove(&m.edit(key, r).contents, e)
	}
}

type entryBefore[K comparable, V any] struct {
	in    *entries[K, V]
	entry *entry[K, V]
	was   item[V]
	deep  *deepCopy
	added bool
	// all is set in place of the rest for a partial map that was cleared.
	all *entries[K, V]
}

func (m *Maps[K, V]) stepped() bool { return m.log.stepped(m.scope) }

func (m *Maps[K, V]) undo() bool {
	return m.log.undo(m.scope, func(b *entryBefore[K, V]) bool {
		switch e := b.entry; {
		case b.all != nil:
			*b.in = *b.all
			return true
		case b.added:
			b.in.remove(e, m.scope.Number)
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
	c.remove(e, m.scope.Number)
}

func (c *entries[K, V]) remove(e *entry[K, V], number uint64) {
	if c.large != nil {
		c.large.absent[e.key] = number
	}
	c.live.remove(e)
	c.bytes -= e.size
	c.change(e)
}

// Clear removes all of a key's entries.
func (m *Maps[K, V]) Clear(key string) {
	switch r := m.get(key); {
	case r.cell == nil:
	case r.contents.partial():
		m.clearPartial(&m.edit(key, r).contents)
	case r.contents.live.len() > 0:
		for e := range m.edit(key, r).contents.live.all {
			m.remove(&r.contents, e)
		}
	}
}

// All yields a key's entries, in no order. They may be edited and deleted meanwhile.
func (m *Maps[K, V]) All(key string) iter.Seq2[K, V] {
	r := m.get(key)
	return func(yield func(K, V) bool) {
		each := func(e *entry[K, V]) bool { return m.scope.expired(e.expiry) || yield(e.key, e.value) }
		if r.cell != nil && r.contents.partial() {
			m.allOfPartial(r, each)
		} else if r.cell != nil {
			r.contents.live.all(each)
		}
	}
}

// decode returns nil for an entry that has expired.
func (m *Maps[K, V]) decode(sub, stored []byte) (*entry[K, V], error) {
	expiry, value, live := control.SplitExpiry(stored, m.scope.Now)
	if !live {
		return nil, nil
	}
	e := &entry[K, V]{saved: stamp(m.scope.Settled)}
	return e, cmp.Or(m.keys.Decode(string(sub), &e.key), m.values.load(&e.item, expiry, string(value)))
}

func (m *Maps[K, V]) load(r ref[entries[K, V]], sub, stored []byte) error {
	e, err := m.decode(sub, stored)
	if e == nil {
		return err
	}
	c := &r.contents
	if twin := c.live.find(e.key); twin != nil { // a key whose struct has gained a field has two encodings
		c.live.remove(twin)
		c.bytes -= twin.size
	}
	c.live.insert(e)
	c.bytes += e.size
	m.resize(r)
	return err
}

func (m *Maps[K, V]) save(r ref[entries[K, V]], w *writer) (err error) {
	c := &r.contents
	if c.large != nil {
		m.saveLarge(c.large, w)
	}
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
		if err := m.values.saveItem(&e.item, m.sub, w); err != nil {
			return err
		}
		e.changed, e.saved, c.bytes = false, stamp(m.scope.Number), c.bytes+e.size
	}
	if m.slot.Expiry > 0 {
		m.dropExpired(c, fewEntries+2*len(c.changed))
	}
	if c.changed = reuse(c.changed); c.live.len() == 0 {
		c.live = liveEntries[K, V]{}
	}
	m.resize(r)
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

func entrySize[K comparable, V any]() int { return int(unsafe.Sizeof(entry[K, V]{})) + mapOverhead }

func (m *Maps[K, V]) resize(r ref[entries[K, V]]) {
	c := &r.contents
	count := c.live.len()
	if c.large != nil {
		count += len(c.large.absent)
	}
	m.annotate(r, note{size: noteSize + 2*c.bytes + count*entrySize[K, V]()}, c.live.len() > 0 || c.partial())
}
