package state

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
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

// timerSize is about the bytes that one takes in memory, apart from its key.
const timerSize = 160

type knownTimer struct {
	Timer
	// dirty is the last transaction that changed it.
	dirty uint64
	// set says whether it is to fire, and queued whether it is in the queue.
	set, queued bool
	// unstored means that no transaction can have stored it.
	unstored bool
	// afterEnd means that it was set while Ending.
	afterEnd bool
}

// Timers is a task's timers. Memory has all up to a horizon, and beyond that those whose changes have not settled.
type Timers struct {
	scope *Scope
	slot  uint32
	known map[Timer]*knownTimer
	queue timerQueue
	// horizon is the last timer known to be loaded, unless whole says that all are.
	horizon Timer
	whole   bool
	dirty   []*knownTimer
	// unset holds, oldest first, those to forget once their change has settled.
	unset []*knownTimer
	// fetched counts the next timers whose keys have been read in this transaction.
	fetched int
	// Sets counts the calls of Set since its owner last cleared it.
	Sets int
	// Ending is true while timers fire for the end of input.
	Ending bool
	log    undoLog[*knownTimer]
}

// OpenTimers adds timers to a scope.
func OpenTimers(s *Scope, slot conf.Slot) *Timers {
	t := &Timers{scope: s, slot: slot.ID, known: map[Timer]*knownTimer{}, horizon: Timer{At: math.MinInt64, group: -1}}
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

func (t *Timers) change(timer Timer, set bool) {
	k := t.known[timer]
	switch {
	case k != nil && k.set == set || k == nil && !set && t.loaded(timer):
		return
	case k == nil:
		timer.Key = strings.Clone(timer.Key)
		k = t.add(timer)
		k.unstored = t.loaded(timer)
	}
	k.afterEnd = t.Ending
	t.mark(k, set)
	t.log.add(t.scope, k)
}

func (t *Timers) stepped() bool { return t.log.stepped(t.scope) }

// undo cannot know whether a timer beyond the horizon was set before.
func (t *Timers) undo() bool {
	return t.log.undo(t.scope, func(k **knownTimer) bool {
		t.mark(*k, !(*k).set)
		return t.loaded((*k).Timer)
	})
}

func (t *Timers) add(timer Timer) *knownTimer {
	k := &knownTimer{Timer: timer}
	t.known[timer] = k
	t.scope.cached += timerSize + len(timer.Key)
	return k
}

func (t *Timers) forget(k *knownTimer) {
	if k.set = false; t.known[k.Timer] == k {
		delete(t.known, k.Timer)
		t.scope.cached -= timerSize + len(k.Key)
	}
}

func (t *Timers) mark(k *knownTimer, set bool) {
	s := t.scope
	if s.Touches++; k.dirty != s.Number {
		k.dirty, t.dirty, s.changed = s.Number, append(t.dirty, k), s.changed+timerSize+len(k.Key)
	}
	if k.set = set; set && !k.queued {
		k.queued = true
		t.queue.push(k)
	}
}

// Peek returns the first timer, if that is due by a time.
func (t *Timers) Peek(due int64) (Timer, bool) {
	for {
		for len(t.queue) > 0 && !t.queue[0].set {
			t.queue.pop().queued = false
		}
		switch {
		case len(t.queue) > 0 && t.loaded(t.queue[0].Timer):
			return t.queue[0].Timer, t.queue[0].At <= due
		case t.whole || t.horizon.At > due:
			return Timer{}, false
		}
		t.loadPage()
	}
}

// Pop removes the timer that Peek has just returned, and reports whether it was set while Ending.
func (t *Timers) Pop() (afterEnd bool) {
	k := t.queue.pop()
	k.queued = false
	t.mark(k, false)
	return k.afterEnd
}

// fetchedAtOnce is how many timers' keys are read together.
const fetchedAtOnce = 1024

// FetchFor follows each Pop. When it has to, it reads the state of that timer's key and of those that are due next.
func (t *Timers) FetchFor(popped Timer, due int64) {
	if t.fetched--; t.fetched >= 0 || !t.scope.Cold() {
		return
	}
	var soon []*knownTimer
	for len(soon) < fetchedAtOnce && len(t.queue) > 0 && t.queue[0].At <= due && t.loaded(t.queue[0].Timer) {
		if k := t.queue.pop(); k.set {
			soon = append(soon, k)
		} else {
			k.queued = false
		}
	}
	keys := []string{popped.Key}
	for _, k := range soon {
		t.queue.push(k)
		keys = append(keys, k.Key)
	}
	t.fetched = len(soon)
	t.scope.Fetch(slices.Values(keys))
}

func (t *Timers) appendKey(buf []byte, timer Timer) []byte {
	buf = binary.BigEndian.AppendUint64(control.AppendSlot(buf, t.slot), uint64(timer.At)^1<<63)
	return append(binary.BigEndian.AppendUint16(buf, uint16(max(timer.group, 0))), timer.Key...)
}

func parseTimer(stored []byte) Timer {
	stored = stored[control.SlotSize:]
	return Timer{At: int64(binary.BigEndian.Uint64(stored) ^ 1<<63), group: int(binary.BigEndian.Uint16(stored[8:])), Key: string(stored[10:])}
}

// loadPage moves the horizon on, to where the first shard's answer was cut.
func (t *Timers) loadPage() {
	s := t.scope
	from := t.appendKey(nil, t.horizon)
	if t.horizon.group >= 0 {
		from = append(from, 0)
	}
	var found []Timer
	t.whole = true
	for _, answer := range s.scan(from, control.After(control.AppendSlot(nil, t.slot)), s.Budget/128) {
		for stored := range answer.Entries.All() {
			found = append(found, parseTimer(stored))
		}
		if answer.Cut && t.loaded(found[len(found)-1]) {
			t.horizon, t.whole = found[len(found)-1], false
		}
	}
	for _, timer := range found {
		if t.loaded(timer) && t.known[timer] == nil && timer.group >= s.FirstGroup && timer.group < s.EndGroup {
			k := t.add(timer)
			k.set, k.queued = true, true
			t.queue.push(k)
		}
	}
}

func (t *Timers) cached() int                 { return len(t.known) * timerSize }
func (t *Timers) count() int                  { return 0 }
func (t *Timers) warm([]uint64)               {}
func (t *Timers) cold() bool                  { return false }
func (t *Timers) fetch(iter.Seq[string]) bool { return true }

func (t *Timers) seal(changes *Changes) error {
	s, never := t.scope, control.AppendExpiry(nil, 0)
	for _, k := range t.dirty {
		switch {
		case k.set:
			s.key, k.unstored = t.appendKey(s.key[:0], k.Timer), false
			changes.Put(k.group, s.key, never)
		case k.unstored:
			t.forget(k)
		default:
			s.key, t.unset = t.appendKey(s.key[:0], k.Timer), append(t.unset, k)
			changes.Put(k.group, s.key, nil)
		}
	}
	clear(t.dirty)
	t.dirty, t.fetched = t.dirty[:0], 0
	for ; len(t.unset) > 0 && (t.unset[0].set || t.unset[0].dirty <= s.Settled); t.unset = t.unset[1:] {
		if !t.unset[0].set {
			t.forget(t.unset[0])
		}
	}
	if len(t.queue) > 2*len(t.known) {
		t.compact()
	}
	return nil
}

// compact takes cancelled timers out of the queue, and leaves it sorted, which is a heap.
func (t *Timers) compact() {
	t.queue = slices.DeleteFunc(t.queue, func(k queuedTimer) bool { k.queued = k.set; return !k.set })
	slices.SortFunc(t.queue, func(a, b queuedTimer) int { return a.compare(&b) })
}

// evict pulls the horizon in, so that the timers take about a quarter of the cache. That takes a sort, so it waits until they have twice what it keeps.
func (t *Timers) evict(downTo int) {
	keep := max(downTo/6/timerSize, 1)
	if len(t.queue) <= 2*keep {
		return
	}
	if t.compact(); len(t.queue) <= keep {
		return
	}
	if last := t.queue[keep-1].Timer; t.loaded(last) {
		t.horizon, t.whole = last, false
	}
	t.queue = slices.DeleteFunc(t.queue, func(k queuedTimer) bool {
		goes := k.dirty <= t.scope.Settled && !t.loaded(k.Timer)
		if goes {
			t.forget(k.knownTimer)
		}
		return goes
	})
}
