package window

import (
	"math"
	"slices"

	"github.com/gale/gale/exec/topology"
)

// piecesInMemory is how many panes or steps of sessions one key keeps in memory, beyond those of a sliding window.
const piecesInMemory = 16 << 10

// spillingMap is a map for each key that need not fit in memory. Entries are edited in place in recent, since an aggregate
// is too large to copy for each tuple. When that is full they all move to spilled. No entry is in both.
type spillingMap[V any] struct {
	recent  *topology.Map[int64, V]
	spilled *topology.SortedMap[spilledEntry[V]]
	most    int
}

type spilledEntry[V any] struct {
	Key   int64
	Value V
}

func newSpillingMap[V any](name string, most int) *spillingMap[V] {
	return &spillingMap[V]{topology.NewMap[int64, V](name), topology.NewSortedMap[spilledEntry[V]]("more " + name), most}
}

func (m *spillingMap[V]) Get(out topology.Keyed, k int64) (V, bool) {
	if value, ok := m.recent.Get(out, k); ok {
		return value, true
	}
	e, ok := m.spilled.Get(out, intsKey(k))
	return e.Value, ok
}

func (m *spillingMap[V]) Edit(out topology.Keyed, k int64) (value *V, added bool) {
	if value, added = m.recent.Edit(out, k); !added {
		return value, false
	}
	if m.recent.Len(out) > m.most {
		m.recent.Delete(out, k)
		m.spill(out)
		value, _ = m.recent.Edit(out, k)
	}
	at := intsKey(k)
	e, ok := m.spilled.Get(out, at)
	if *value = e.Value; ok {
		m.spilled.Delete(out, at)
	}
	return value, !ok
}

func (m *spillingMap[V]) Delete(out topology.Keyed, k int64) {
	if _, ok := m.recent.Get(out, k); ok {
		m.recent.Delete(out, k)
	} else {
		m.spilled.Delete(out, intsKey(k))
	}
}

// Keys returns them all, in order.
func (m *spillingMap[V]) Keys(out topology.Keyed) (keys []int64) {
	for k := range m.recent.All(out) {
		keys = append(keys, k)
	}
	for _, e := range m.spilled.Range(out, "", topology.SortKey("").End()) {
		keys = append(keys, e.Key)
	}
	slices.Sort(keys)
	return keys
}

// recall moves the entries from one key up to another into recent.
func (m *spillingMap[V]) recall(out topology.Keyed, first, end int64) {
	from, to := intsKey(first), intsKey(end)
	for _, e := range m.spilled.Range(out, from, to) {
		m.recent.Set(out, e.Key, e.Value)
	}
	m.spilled.DeleteRange(out, from, to, math.MaxInt)
}

// spill leaves behind a value that cannot be stored, which the transaction then reports.
func (m *spillingMap[V]) spill(out topology.Keyed) {
	for k, value := range m.recent.All(out) {
		if m.spilled.Set(out, intsKey(k), spilledEntry[V]{k, value}) == nil {
			m.recent.Delete(out, k)
		}
	}
}
