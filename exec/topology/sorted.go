package topology

import (
	"fmt"
	"iter"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/tuple"
)

// SortKey places an entry in a SortedMap.
type SortKey = tuple.SortKey

// SortedMap has entries in order for each key. They are read a page at a time, so one key's need not fit in memory.
// Values are copied in and out.
type SortedMap[V any] struct {
	declaration
	codec tuple.Codec[V]
}

// NewSortedMap declares a state. Use Meaning to record what its sort keys are made of.
func NewSortedMap[V any](name string) *SortedMap[V] {
	m := &SortedMap[V]{}
	m.init(name, conf.SortedState, func(s *state.Scope, slot conf.Slot) any { return state.OpenSorted(s, slot) })
	m.codec = codingOf[V](&m.declaration, "value").Codec
	return m
}

// Expiring makes each entry go that long after it was last written. Call it before Keeps.
func (m *SortedMap[V]) Expiring(after time.Duration) *SortedMap[V] {
	m.expire(after)
	return m
}

func (m *SortedMap[V]) of(out Keyed) (*state.Sorted, string) {
	t := out.keyed()
	return m.in(t).(*state.Sorted), t.Key()
}

func decodeState[V any](out Keyed, d *declaration, codec tuple.Codec[V], encoded string) (value V) {
	if err := codec.Decode(encoded, &value); err != nil {
		out.keyed().Scope.Damaged(fmt.Errorf("read the state %q: %w", d.Name(), err))
		panic(state.ErrUnread)
	}
	return value
}

// Get returns an entry's value, if there is one.
func (m *SortedMap[V]) Get(out Keyed, k SortKey) (value V, ok bool) {
	sorted, key := m.of(out)
	encoded, ok := sorted.Get(key, string(k))
	if ok {
		value = decodeState(out, &m.declaration, m.codec, encoded)
	}
	return value, ok
}

// Set adds or replaces an entry. It fails, and changes nothing, if the value cannot be encoded or is too large.
func (m *SortedMap[V]) Set(out Keyed, k SortKey, value V) (err error) {
	sorted, key := m.of(out)
	scratch := &out.keyed().Scratch
	if *scratch, err = m.codec.Append(append((*scratch)[:0], k...), &value); err == nil {
		both := string(*scratch)
		err = sorted.Set(key, both[:len(k)], both[len(k):])
	}
	if err != nil {
		return fmt.Errorf("state %q: %w", m.Name(), err)
	}
	return nil
}

// Delete removes an entry.
func (m *SortedMap[V]) Delete(out Keyed, k SortKey) { m.DeleteRange(out, k, k.Next(), 1) }

// Range yields, in order, the entries from one sort key up to but not including another. They may be set and deleted meanwhile.
// For all that begin with k, give k and k.End().
func (m *SortedMap[V]) Range(out Keyed, from, to SortKey) iter.Seq2[SortKey, V] {
	return func(yield func(SortKey, V) bool) {
		sorted, key := m.of(out)
		sorted.Range(key, string(from), string(to), func(k, encoded string) bool {
			return yield(SortKey(k), decodeState(out, &m.declaration, m.codec, encoded))
		})
	}
}

// DeleteRange removes the first entries of a range, up to a number, since each takes memory until it has committed.
// It returns where the rest begin, which is to if none are left.
func (m *SortedMap[V]) DeleteRange(out Keyed, from, to SortKey, most int) (rest SortKey) {
	sorted, key := m.of(out)
	return SortKey(sorted.DeleteRange(key, string(from), string(to), most))
}
