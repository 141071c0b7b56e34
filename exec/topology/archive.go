package topology

import (
	"fmt"
	"iter"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/tuple"
)

// Archive has, for each key and time, a SortedMap that is cheap to add to and slow to read. It is for what a late tuple might need again.
// Beyond topology.state.archive.mb the oldest times are forgotten, though never those that the bolt's clock or one of its timers has yet to reach.
// Times are in Unix nanoseconds, and entries of tuple.Timeless stay for good.
type Archive[V any] struct {
	declaration
	codec tuple.Codec[V]
}

// NewArchive declares a state.
func NewArchive[V any](name string) *Archive[V] {
	a := &Archive[V]{}
	a.init(name, conf.ArchiveState, func(s *state.Scope, slot conf.Slot) any { return state.OpenArchive(s, slot) })
	a.codec = codingOf[V](&a.declaration, "value").Codec
	return a
}

func (a *Archive[V]) of(out Keyed) *state.Archive { return a.in(out.keyed()).(*state.Archive) }

// Horizon returns the time up to which entries may have been forgotten. Those must not be read or written.
func (a *Archive[V]) Horizon(out Keyed) int64 { return a.of(out).Horizon() }

// Get returns an entry's value, if there is one.
func (a *Archive[V]) Get(out Keyed, at int64, k SortKey) (value V, ok bool) {
	encoded, ok := a.of(out).Get(at, out.keyed().Key(), string(k))
	if ok {
		value = decodeState(out, &a.declaration, a.codec, encoded)
	}
	return value, ok
}

// Range is SortedMap.Range for one time.
func (a *Archive[V]) Range(out Keyed, at int64, from, to SortKey) iter.Seq2[SortKey, V] {
	return func(yield func(SortKey, V) bool) {
		a.of(out).Range(at, out.keyed().Key(), string(from), string(to), func(k, encoded string) bool {
			return yield(SortKey(k), decodeState(out, &a.declaration, a.codec, encoded))
		})
	}
}

// Add stores an entry that is known to be new. It needs no read, as Set does.
func (a *Archive[V]) Add(out Keyed, at int64, k SortKey, value V) error {
	if out.keyed().Task.Processing {
		return a.put(out, at, k, &value, (*state.Archive).Add)
	}
	return a.put(out, at, k, &value, (*state.Archive).Append)
}

// Set adds or replaces an entry. It fails, and changes nothing, if the value cannot be encoded or is too large.
func (a *Archive[V]) Set(out Keyed, at int64, k SortKey, value V) error {
	return a.put(out, at, k, &value, (*state.Archive).Set)
}

func (a *Archive[V]) put(out Keyed, at int64, k SortKey, value *V, put func(a *state.Archive, at int64, key, sortKey, value string) error) (err error) {
	t := out.keyed()
	if t.Scratch, err = a.codec.Append(append(t.Scratch[:0], k...), value); err == nil {
		both := string(t.Scratch)
		err = put(a.of(out), at, t.Key(), both[:len(k)], both[len(k):])
	}
	if err != nil {
		return fmt.Errorf("state %q: %w", a.Name(), err)
	}
	return nil
}

// Delete removes an entry.
func (a *Archive[V]) Delete(out Keyed, at int64, k SortKey) {
	a.of(out).Delete(at, out.keyed().Key(), string(k))
}

// Forget moves the horizon on, as is right when something of that time could not be stored.
func (a *Archive[V]) Forget(out Keyed, through int64) { a.of(out).Forget(through) }
