package window

import (
	"maps"
	"math"
	"slices"

	"github.com/gale/gale/exec/topology"
)

// piecesInMemory is how many panes or steps of sessions one key keeps in memory, beyond those of a sliding window.
const piecesInMemory = 16 << 10

// spillingMap is a map for each key that need not fit in memory. Entries are edited in place in recent, since an aggregate
// is too large to copy for each tuple. When that is full they all move to spilled. No entry is in both.
type spillingMap[K comparable, V any] struct {
	recent  *topology.Map[K, V]
	spilled *topology.SortedMap[spilledEntry[K, V]]
	most    int
	sortKey func(K) topology.SortKey
}

type spilledEntry[K comparable, V any] struct {
	Key   K
	Value V
}

func newSpillingMap[K comparable, V any](name string, most int, sortKey func(K) topology.SortKey) *spillingMap[K, V] {
	return &spillingMap[K, V]{topology.NewMap[K, V](name), topology.NewSortedMap[spilledEntry[K, V]]("more " + name), most, sortKey}
}

func timeKey(nanos int64) topology.SortKey { return topology.SortKey("").WithInts(nanos) }

func (m *spillingMap[K, V]) Get(out topology.Keyed, k K) (V, bool) {
	if value, ok := m.recent.Get(out, k); ok {
		return value, true
	}
	e, ok := m.spilled.Get(out, m.sortKey(k))
	return e.Value, ok
}

func (m *spillingMap[K, V]) Edit(out topology.Keyed, k K) (value *V, added bool) {
	if value, added = m.recent.Edit(out, k); !added {
		return value, false
	}
	if m.recent.Len(out) > m.most {
		m.recent.Delete(out, k)
		m.spill(out)
		value, _ = m.recent.Edit(out, k)
	}
	at := m.sortKey(k)
	e, ok := m.spilled.Get(out, at)
	if *value = e.Value; ok {
		m.spilled.Delete(out, at)
	}
	return value, !ok
}

func (m *spillingMap[K, V]) Delete(out topology.Keyed, k K) { m.Take(out, k) }

// Take removes an entry, and returns its value.
func (m *spillingMap[K, V]) Take(out topology.Keyed, k K) V {
	if value, ok := m.recent.Get(out, k); ok {
		m.recent.Delete(out, k)
		return value
	}
	at := m.sortKey(k)
	e, _ := m.spilled.Get(out, at)
	m.spilled.Delete(out, at)
	return e.Value
}

// TakeFirst removes as many entries as memory holds, and returns their values in order.
func (m *spillingMap[K, V]) TakeFirst(out topology.Keyed) (values []V, more bool) {
	end := topology.SortKey("").End()
	for range m.spilled.Range(out, "", end) {
		more = true
		break
	}
	if !more {
		all := map[topology.SortKey]V{}
		for k, value := range m.recent.All(out) {
			all[m.sortKey(k)] = value
		}
		for _, at := range slices.Sorted(maps.Keys(all)) {
			values = append(values, all[at])
		}
		m.recent.Clear(out)
		return values, false
	}
	m.spill(out)
	for at, e := range m.spilled.Range(out, "", end) {
		if len(values) == m.most {
			break
		}
		values = append(values, e.Value)
		m.spilled.Delete(out, at)
	}
	return values, true
}

// recall moves the entries from one key up to another into recent.
func (m *spillingMap[K, V]) recall(out topology.Keyed, first, end K) {
	from, to := m.sortKey(first), m.sortKey(end)
	for _, e := range m.spilled.Range(out, from, to) {
		m.recent.Set(out, e.Key, e.Value)
	}
	m.spilled.DeleteRange(out, from, to, math.MaxInt)
}

// spill leaves behind a value that cannot be stored, which the transaction then reports.
func (m *spillingMap[K, V]) spill(out topology.Keyed) {
	for k, value := range m.recent.All(out) {
		if m.spilled.Set(out, m.sortKey(k), spilledEntry[K, V]{k, value}) == nil {
			m.recent.Delete(out, k)
		}
	}
}
