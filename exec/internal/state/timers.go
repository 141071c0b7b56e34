package state

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

// Timer is a time for one key. Timers are ordered as their stored keys are.
type Timer struct {
	At    int64
	group int
	Key   string
}

func (a Timer) compare(b Timer) int {
	if a.At != b.At {
		return cmp.Compare(a.At, b.At)
	}
	return cmp.Or(cmp.Compare(a.group, b.group), strings.Compare(a.Key, b.Key))
}

// knownTimer is the contents of a cell, whose key is a time and a key. The cell is present if the timer is to fire.
type knownTimer struct {
	group  uint16
	queued bool
	// unstored means that no transaction can have left it stored.
	unstored bool
	// afterEnd means that it has been set only while Ending. Unchecked means that the store may have it from before, which would overrule that.
	afterEnd, unchecked bool
}

// Timers is a task's timers. Memory has all up to a horizon, and beyond that those whose changes have not settled.
type Timers struct {
	scope *Scope
	slot  uint32
	known index[knownTimer]
	// bytes is the size of those, and tidied how many were left when the spent ones last went.
	bytes, tidied int
	queue         timerQueue
	// evictedAt is what had settled at the last eviction.
	evictedAt uint64
	// horizon is the last timer known to be loaded, unless whole says that all are.
	horizon Timer
	whole   bool
	// taken is, for each of the task's shards, how many timers of the last page came from it.
	taken [conf.Shards]int
	dirty []handle
	// fetched counts the next timers whose keys have been read in this transaction.
	fetched int
	// Sets counts the calls of Set since its owner last cleared it.
	Sets int
	// Ending is true while timers fire for the end of input.
	Ending bool
	log    undoLog[handle]
}

// OpenTimers adds timers to a scope.
func OpenTimers(s *Scope, slot conf.Slot) *Timers {
	t := &Timers{scope: s, slot: slot.ID, horizon: Timer{At: math.MinInt64, group: -1}}
	t.queue.keyOf = func(h handle) string { return t.timerAt(t.known.at(h)).Key }
	s.tables = append(s.tables, t)
	t.loadPage()
	return t
}

// Slot returns the id of their slot.
func (t *Timers) Slot() uint32 { return t.slot }

func (t *Timers) loaded(timer Timer) bool { return t.whole || timer.compare(t.horizon) <= 0 }

// Set makes sure that a key has a timer at a time.
func (t *Timers) Set(key string, at int64) {
	t.Sets++
	t.change(Timer{at, tuple.GroupOf(key), key}, true)
}

// Cancel makes sure that it has none.
func (t *Timers) Cancel(key string, at int64) { t.change(Timer{at, tuple.GroupOf(key), key}, false) }

// timerAt returns one whose key lasts until the timers next change.
func (t *Timers) timerAt(r ref[knownTimer]) Timer {
	key := t.known.keyOf(r)
	return Timer{At: int64(binary.BigEndian.Uint64([]byte(key[:timeSize])) ^ 1<<63), group: int(r.contents.group), Key: key[timeSize:]}
}

func (t *Timers) cellKey(timer Timer) string {
	t.scope.key = append(appendTime(t.scope.key[:0], timer.At), timer.Key...)
	return view.String(t.scope.key)
}

func (t *Timers) change(timer Timer, set bool) {
	r := t.known.find(t.cellKey(timer))
	switch {
	case r.cell != nil && isSet(r) && set && r.contents.afterEnd && !t.Ending:
		r.contents.afterEnd, r.contents.unchecked = false, false
		t.mark(r, true)
		return
	case r.cell != nil && isSet(r) == set || r.cell == nil && !set && t.loaded(timer):
		return
	case r.cell == nil:
		r = t.add(timer)
		r.contents.unstored, r.contents.unchecked = t.loaded(timer), set && t.Ending && !t.loaded(timer)
	default:
		r.contents.unchecked = false
	}
	r.contents.afterEnd = t.Ending
	t.mark(r, set)
	t.log.add(t.scope, r.handle)
}

func isSet(r ref[knownTimer]) bool { return r.flags&present != 0 }

func (t *Timers) stepped() bool { return t.log.stepped(t.scope) }

// undo cannot know whether a timer beyond the horizon was set before.
func (t *Timers) undo() bool {
	return t.log.undo(t.scope, func(h *handle) bool {
		r := t.known.at(*h)
		t.mark(r, !isSet(r))
		return t.loaded(t.timerAt(r))
	})
}

func (t *Timers) sizeOf(r ref[knownTimer]) int {
	return t.known.sizeOf(t.known.keyOf(r)) + 2*int(unsafe.Sizeof(queuedTimer{}))
}

func (t *Timers) grow(bytes int) { t.bytes, t.scope.cached = t.bytes+bytes, t.scope.cached+bytes }

func (t *Timers) add(timer Timer) ref[knownTimer] {
	r := t.known.add(t.cellKey(timer))
	r.flags, r.contents.group = stamp(t.scope.Settled), uint16(timer.group)
	t.grow(t.sizeOf(r))
	return r
}

func (t *Timers) mark(r ref[knownTimer], set bool) {
	s := t.scope
	if s.Touches++; r.flags&changed == 0 {
		r.flags, t.dirty, s.changed = r.flags|changed, append(t.dirty, r.handle), s.changed+t.sizeOf(r)
	}
	t.enqueue(r, set)
}

func (t *Timers) enqueue(r ref[knownTimer], set bool) {
	if r.setPresent(set); set && !r.contents.queued {
		r.contents.queued = true
		t.queue.push(queuedTimer{t.timerAt(r).At, uint32(r.contents.group), r.handle})
	}
}

// first returns the first in the queue that is set, if that is loaded.
func (t *Timers) first() (r ref[knownTimer], timer Timer, ok bool) {
	for len(t.queue.heap) > 0 {
		if r = t.known.at(t.queue.heap[0].handle); isSet(r) {
			timer = t.timerAt(r)
			return r, timer, t.loaded(timer)
		}
		t.queue.pop()
		r.contents.queued = false
	}
	return r, timer, false
}

// Peek returns the first timer, if that is due by a time.
func (t *Timers) Peek(due int64) (Timer, bool) {
	for {
		switch _, timer, ok := t.first(); {
		case ok:
			timer.Key = strings.Clone(timer.Key)
			return timer, timer.At <= due
		case t.whole || t.horizon.At > due:
			return Timer{}, false
		}
		t.loadPage()
	}
}

// Pop removes the timer that Peek has just returned, and reports whether it has been set only while Ending.
func (t *Timers) Pop() (afterEnd bool) {
	r := t.known.at(t.queue.pop().handle)
	r.contents.queued = false
	t.mark(r, false)
	return r.contents.afterEnd
}

// fetchedAtOnce returns how many timers' keys are read together. A small cache ends a transaction's timers early, and would lose the rest again.
func (t *Timers) fetchedAtOnce() int { return min(max(t.scope.Budget>>12, 16), 1024) }

// FetchFor follows each Pop. When it has to, it reads the state of that timer's key and of those that are due next.
func (t *Timers) FetchFor(popped Timer, due int64) {
	if t.fetched--; t.fetched >= 0 || !t.scope.Cold() {
		return
	}
	var soon []queuedTimer
	keys := []string{popped.Key}
	for _, timer, ok := t.first(); ok && timer.At <= due && len(soon) < t.fetchedAtOnce(); _, timer, ok = t.first() {
		soon, keys = append(soon, t.queue.pop()), append(keys, strings.Clone(timer.Key))
	}
	for _, timer := range soon {
		t.queue.push(timer)
	}
	t.fetched = len(soon)
	t.scope.Fetch(slices.Values(keys))
}

func (t *Timers) appendKey(buf []byte, timer Timer) []byte {
	buf = binary.BigEndian.AppendUint64(control.AppendSlot(buf, t.slot), uint64(timer.At)^1<<63)
	return append(binary.BigEndian.AppendUint16(buf, uint16(max(timer.group, 0))), timer.Key...)
}

// parseTimer returns one whose key is part of what is stored.
func parseTimer(stored []byte) Timer {
	stored = stored[control.SlotSize:]
	return Timer{At: int64(binary.BigEndian.Uint64(stored) ^ 1<<63), group: int(binary.BigEndian.Uint16(stored[8:])), Key: view.String(stored[10:])}
}

func (t *Timers) setHorizon(last Timer) {
	if t.loaded(last) {
		t.horizon, t.whole = Timer{last.At, last.group, strings.Clone(last.Key)}, false
	}
}

// loadPage moves the horizon on, to where the first shard's answer was cut.
// It asks most of the shards that gave most last time, since the timers of one time are in one shard after another.
func (t *Timers) loadPage() {
	s := t.scope
	from := t.appendKey(nil, t.horizon)
	if t.horizon.group >= 0 {
		from = append(from, 0)
	}
	queries, all := s.ownQueries(from, control.After(control.AppendSlot(nil, t.slot))), 0
	for i := range queries {
		all += t.taken[i] + 1
	}
	for i := range queries {
		queries[i].Limit = s.readLimit() / 8 * (t.taken[i] + 1) / all
		queries[i].Limit += s.readLimit()/64/len(queries) + 1
	}
	if t.whole, t.taken = true, [conf.Shards]int{}; len(queries) == 0 {
		return
	}
	answers := s.Read(queries)
	for _, answer := range answers {
		if answer.Cut {
			t.setHorizon(parseTimer(lastKey(answer.Entries)))
		}
	}
	for i, answer := range answers {
		for stored, value := range answer.Entries.All() {
			timer := parseTimer(stored)
			if !t.loaded(timer) {
				break
			}
			if t.taken[i]++; timer.group < s.FirstGroup || timer.group >= s.EndGroup {
				continue
			}
			r := t.known.find(t.cellKey(timer))
			if r.cell == nil {
				r = t.add(timer)
				r.contents.unchecked = true
				t.enqueue(r, true)
			}
			r.contents.check(value)
		}
	}
}

// The stored values of timers. Each begins with an expiry of never.
var (
	setBeforeEnd = control.AppendExpiry(nil, 0)
	setAfterEnd  = append(control.AppendExpiry(nil, 0), 1)
)

// check takes what is stored for the timer.
func (k *knownTimer) check(stored []byte) {
	if k.unchecked {
		k.afterEnd, k.unchecked = len(stored) == len(setAfterEnd), false
	}
}

// checkAll reads, in one call, the timers that are about to be stored with no such check.
func (t *Timers) checkAll() {
	var spans [conf.Shards]control.Entries
	for _, h := range t.dirty {
		if r := t.known.at(h); r.contents.unchecked && isSet(r) {
			shard := &spans[r.contents.group/control.GroupsPerShard]
			t.scope.key = t.appendKey(t.scope.key[:0], t.timerAt(r))
			*shard = shard.With(t.scope.key, nil)
		}
	}
	var queries []control.Query
	for shard, wanted := range spans {
		if len(wanted) > 0 {
			queries = append(queries, control.Query{Shard: shard, Spans: wanted})
		}
	}
	if len(queries) == 0 {
		return
	}
	for _, answer := range t.scope.Read(queries) {
		for stored, value := range answer.Entries.All() {
			t.known.find(t.cellKey(parseTimer(stored))).contents.check(value)
		}
	}
}

func (t *Timers) cached() int                 { return t.bytes }
func (t *Timers) count() int                  { return 0 }
func (t *Timers) warm([]uint64)               {}
func (t *Timers) cold() bool                  { return false }
func (t *Timers) fetch(iter.Seq[string]) bool { return true }

func (t *Timers) seal(changes *Changes) error {
	s := t.scope
	t.checkAll()
	for _, h := range t.dirty {
		r := t.known.at(h)
		if r.flags &^= changed; !isSet(r) && r.contents.unstored {
			continue
		}
		s.key = t.appendKey(s.key[:0], t.timerAt(r))
		r.flags, r.contents.unstored, r.contents.unchecked = r.flags&present|stamp(s.Number), !isSet(r), false
		switch {
		case !isSet(r):
			changes.Put(int(r.contents.group), s.key, nil)
		case r.contents.afterEnd:
			changes.Put(int(r.contents.group), s.key, setAfterEnd)
		default:
			changes.Put(int(r.contents.group), s.key, setBeforeEnd)
		}
	}
	if t.dirty, t.fetched = t.dirty[:0], 0; t.known.count > 2*t.tidied+fewCells {
		t.tidy()
	}
	return nil
}

// tidy forgets the settled timers that have fired, were cancelled, or are beyond the horizon.
func (t *Timers) tidy() {
	goes := func(r ref[knownTimer]) bool {
		return r.flags&changed == 0 && !t.scope.unsettledAt(r.flags) && (!isSet(r) || !t.loaded(t.timerAt(r)))
	}
	t.queue.keep(func(timer queuedTimer) bool { return !goes(t.known.at(timer.handle)) })
	t.known.removeIf(func(r ref[knownTimer]) bool {
		if goes(r) {
			t.grow(-t.sizeOf(r))
			return true
		}
		return false
	})
	t.tidied = t.known.count
}

// evict pulls the horizon in, so that the timers take about a quarter of the cache. That takes a pass, so it waits until they have twice what it keeps.
func (t *Timers) evict(downTo int) {
	if t.bytes <= downTo/3 || t.known.count <= t.tidied+t.tidied/4 && t.scope.Settled == t.evictedAt {
		return
	}
	if keep := t.known.count * (downTo / 6) / t.bytes; keep < len(t.queue.heap) {
		t.setHorizon(t.timerAt(t.known.at(t.queue.about(keep).handle)))
	}
	t.evictedAt = t.scope.Settled
	t.tidy()
}
