package state

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

// Archive is a state for what is written once and seldom read, such as closed windows. It has sorted entries for each time and key.
// They are stored by time first, so that the oldest can go when the archive is over its budget. Memory has only what is unsettled or in use.
type Archive struct {
	// entries has a cell for each time and key.
	entries Sorted
	// Budget is about how many bytes the task's entries may take. Those later than Needed stay in any case.
	Budget int
	Needed int64
	extent
	// sealed is the latest time that an earlier transaction has written.
	sealed int64
	// recorded means that some task has stored its extent, and changed that this task's differs from what it has stored.
	recorded, changed bool
	// added is the bytes of the transaction's new entries.
	added int
	// sweeps has, for each shard, the stored key up to which entries behind the horizon are deleted.
	sweeps [conf.Shards][]byte
	// behind counts the shards in which the last sweep left some.
	behind int
	cell   []byte
	// logs has what Append has taken in each transaction that has not settled, until something reads.
	logs []appendLog
}

const timeSize = 8

func appendTime(buf []byte, at int64) []byte {
	return binary.BigEndian.AppendUint64(buf, uint64(at)^1<<63)
}

// OpenArchive adds a state to a scope.
func OpenArchive(s *Scope, slot conf.Slot) *Archive {
	a := &Archive{entries: Sorted{slot: slot, coverage: coverage{scope: s, partial: true}, timed: true}, Needed: tuple.Timeless - 1, extent: newExtent()}
	s.tables = append(s.tables, a)
	if s.FirstGroup < s.EndGroup {
		prefix := a.timePrefix(math.MinInt64)
		for _, answer := range s.Read([]control.Query{{Spans: control.Entries{}.With(prefix, control.After(prefix))}}) {
			a.recorded = a.restore(answer.Entries, s.FirstGroup, s.EndGroup)
		}
	}
	a.sealed = a.latest
	return a
}

// Archives yields those of the scope.
func (s *Scope) Archives(yield func(*Archive) bool) {
	for _, t := range s.tables {
		if a, ok := t.(*Archive); ok && !yield(a) {
			return
		}
	}
}

// timePrefix begins the stored keys of a time. The tasks' extents are under the lowest, in shard 0.
func (a *Archive) timePrefix(at int64) []byte {
	return appendTime(control.AppendSlot(nil, a.entries.slot.ID), at)
}

// Horizon returns the time up to which entries may have been forgotten.
func (a *Archive) Horizon() int64 { return a.horizon }

// Forget moves the horizon on.
func (a *Archive) Forget(through int64) {
	if through > a.horizon {
		a.horizon, a.changed = through, true
	}
}

// Inherit says up to when the bolt has emitted results. If that was before it had the archive, those are forgotten.
func (a *Archive) Inherit(closed int64) {
	if !a.recorded {
		a.horizon = closed
	}
}

// key returns that of a cell, which it makes. One that is later than all that is stored needs no read.
func (a *Archive) key(at int64, key string) string {
	a.index()
	a.cell = append(appendTime(a.cell[:0], at), key...)
	view := view.String(a.cell) // a new cell copies it
	c := a.entries.find(view)
	if c == nil && at > a.sealed {
		c = a.entries.addEmpty(view)
	} else if c == nil {
		c = a.entries.add(view)
	}
	return c.key
}

// Get returns one entry's value.
func (a *Archive) Get(at int64, key, sortKey string) (value string, ok bool) {
	return a.entries.Get(a.key(at, key), sortKey)
}

// Range is Sorted.Range for one time.
func (a *Archive) Range(at int64, key, from, to string, yield func(sortKey, value string) bool) {
	a.entries.Range(a.key(at, key), from, to, yield)
}

// Add stores an entry that is known to be new, with no read.
func (a *Archive) Add(at int64, key, sortKey, value string) error {
	if err := a.entries.addNew(a.key(at, key), sortKey, value); err != nil {
		return err
	}
	a.countNew(at, len(key)+len(sortKey)+len(value))
	return nil
}

func (a *Archive) countNew(at int64, size int) {
	const overhead = control.SlotSize + timeSize + 8
	a.extent.count(at, overhead+size, a.Budget)
	a.added, a.changed = a.added+overhead+size, true
}

// Set adds or replaces an entry.
func (a *Archive) Set(at int64, key, sortKey, value string) error {
	was, exists := a.Get(at, key, sortKey)
	if !exists {
		return a.Add(at, key, sortKey, value)
	}
	a.extent.count(at, len(value)-len(was), a.Budget)
	return a.entries.Set(a.key(at, key), sortKey, value)
}

// Delete removes an entry.
func (a *Archive) Delete(at int64, key, sortKey string) {
	a.entries.DeleteRange(a.key(at, key), sortKey, sortKey+"\x00", 1)
}

func (a *Archive) cold() bool                  { return false }
func (a *Archive) fetch(iter.Seq[string]) bool { return true }
func (a *Archive) count() int                  { return 0 }
func (a *Archive) warm([]uint64)               {}
func (a *Archive) cached() int                 { return a.entries.bytes }
func (a *Archive) stepped() bool               { return a.entries.stepped() }
func (a *Archive) undo() bool                  { return a.entries.undo() }
func (a *Archive) evict(downTo int)            { a.entries.evict(downTo) }

func (a *Archive) seal(changes *Changes) error {
	s := a.entries.scope
	if err := a.entries.seal(changes); err != nil {
		return err
	}
	a.sealLogs(changes)
	if a.added > 0 {
		a.Forget(a.shrink(a.Budget, a.Needed))
		a.sweep(changes)
	}
	if a.changed || !a.recorded && s.changed > 0 {
		key := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(a.timePrefix(math.MinInt64), uint32(s.FirstGroup)), uint32(s.EndGroup))
		changes.Put(0, key, a.append(control.AppendExpiry(nil, 0)))
		a.recorded = true
	}
	a.sealed, a.added, a.changed = a.latest, 0, false
	a.entries.moves++
	a.entries.byKey.removeIf(func(r ref[sortedCell]) bool { return a.entries.release(&r.contents, math.MinInt) })
	return nil
}

// sweep deletes some of what is behind the horizon. It goes faster than entries are added, so it catches up.
func (a *Archive) sweep(changes *Changes) {
	s := a.entries.scope
	if a.horizon == math.MinInt64 {
		return
	}
	var queries []control.Query
	end := a.timePrefix(a.horizon + 1)
	for shard := s.FirstGroup / control.GroupsPerShard; shard*control.GroupsPerShard < s.EndGroup; shard++ {
		if a.sweeps[shard] == nil {
			a.sweeps[shard] = a.timePrefix(math.MinInt64 + 1)
		}
		if bytes.Compare(a.sweeps[shard], end) < 0 {
			queries = append(queries, control.Query{Shard: shard, Spans: control.Entries{}.With(a.sweeps[shard], end)})
		}
	}
	if len(queries) == 0 {
		return
	}
	// A task that has only part of a shard reads the others' entries too.
	sharers := max(control.GroupsPerShard/(s.EndGroup-s.FirstGroup), 1)
	// The shards that were behind last time share the work, since a hot key's entries are all in one.
	behind := a.behind
	a.behind = 0
	for i := range queries {
		queries[i].Limit = 4<<10 + 2*a.added*sharers/max(behind, 1)
	}
	for i, answer := range s.Read(queries) {
		next := end
		if answer.Cut {
			a.behind++
		}
		for stored := range answer.Entries.All() {
			if group := int(binary.BigEndian.Uint16(stored[control.SlotSize+timeSize:])); group >= s.FirstGroup && group < s.EndGroup {
				changes.Put(group, stored, nil)
			}
			if answer.Cut {
				next = stored
			}
		}
		a.sweeps[queries[i].Shard] = bytes.Clone(next)
	}
}
