package txn

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// Times before and after all others.
const (
	Dawn = math.MinInt64
	End  = math.MaxInt64
)

// IdleAfter is how long a partition that has nothing to read still holds a watermark back, unless its bolt says otherwise.
const (
	IdleAfter               = 5 * time.Second
	NeverIdle time.Duration = math.MaxInt64
)

// A whole input is named as a partition is, by a number that no partition has. Those beyond maxInputs count as one.
const firstInput, maxInputs = 2, 64

// InputName returns that number.
func InputName(input int) uint64 { return uint64(firstInput + min(input, maxInputs-1)) }

func inputBit(input int) uint64 { return 1 << min(input, maxInputs-1) }

// Partition names a part of a component's output within which time runs forward, give or take the lag.
// In transactions a tuple's root holds its partition as the source, and its place there as the sequence.
func Partition(component, name string) uint64 {
	return tuple.Root{Source: xxh3.HashStringSeed(name, xxh3.HashString(component)) | 1<<63}.Unmarked()
}

// Watermark is a bolt's event time. It moves at barriers, when no tuple of the transaction is still on its way,
// so only the partitions of sources can hold it back. Every task of the bolt computes the same.
type Watermark struct {
	lag int64
	// idle is 0 unless the bolt has set it.
	idle time.Duration
	pace
	// awaited has the latest time of each input, if the bolt awaits them.
	awaited []int64
	// passed is the time up to which the partitions have said all. Highest is the latest that any has given.
	passed, highest int64
	// given is highest without what it was raised to at a restore, which is only a bound.
	given      int64
	partitions map[uint64]hearing
	// now adds up the times between barriers, leaving out pauses. Active is when a partition last had anything.
	now, active time.Duration
	last        int64
	// heard means that some tuple has come since the start, and behind that the last barrier had partitions with more to read.
	heard, behind bool
	wait          Wait
}

type hearing struct {
	latest int64
	at     time.Duration
	name   string
}

// Wait is what holds a watermark back, with how far that has come.
type Wait struct {
	For     Reason
	Input   int
	Name    string
	Reached int64
}

// Reason is a kind of Wait. The zero value is nothing.
type Reason int

// A watermark waits for an awaited input, for its slowest partition, for work that lags, for a source that is unread, or for any tuple at all.
const (
	ForInput Reason = iota + 1
	ForPartition
	ForWork
	ForSource
	ForTuple
)

// Wait returns what held it back at the last barrier.
func (w *Watermark) Wait() Wait { return w.wait }

// NewWatermark starts from a committed one, or from Dawn.
func NewWatermark(events conf.EventTime, inputs int, passed int64) *Watermark {
	w := &Watermark{lag: int64(events.Lag), idle: events.Idle, passed: passed, highest: Dawn, given: Dawn, partitions: map[uint64]hearing{}}
	if events.AwaitsInputs {
		w.awaited = slices.Repeat([]int64{Dawn}, min(inputs, maxInputs))
	}
	if passed != Dawn {
		w.highest = passed + w.lag
	}
	return w
}

// mostSaved bounds what each commit stores of partitions. More are saved as one, with the name crowd and the slowest's time.
const mostSaved, crowd = 64, 1

// savedPace is the name under which the delay is saved, or -1 for input that is stale.
const savedPace = firstInput + maxInputs

// Save appends the latest time of all, and that of each partition that is not idle.
func (w *Watermark) Save(buf []byte) []byte {
	buf = binary.AppendVarint(buf, w.given)
	for input, latest := range w.awaited {
		buf = binary.AppendVarint(binary.LittleEndian.AppendUint64(buf, InputName(input)), latest)
	}
	delay := int64(w.delay)
	if w.stale {
		delay = -1
	}
	buf = binary.AppendVarint(binary.LittleEndian.AppendUint64(buf, savedPace), delay)
	slowest := w.given
	for partition, h := range w.partitions {
		if slowest = min(slowest, h.latest); len(w.partitions) <= mostSaved {
			buf = binary.AppendVarint(binary.LittleEndian.AppendUint64(buf, partition), h.latest)
		}
	}
	if len(w.partitions) > mostSaved {
		buf = binary.AppendVarint(binary.LittleEndian.AppendUint64(buf, crowd), slowest)
	}
	return buf
}

// Restore takes in what any task has saved. Its partitions hold the watermark back as if they had just been heard.
func (w *Watermark) Restore(saved string) {
	if saved == "" {
		return
	}
	r := tuple.Reader{Rest: saved}
	given := r.Varint()
	latest := given >= w.given
	w.given = max(w.given, given)
	w.highest = max(w.highest, w.given)
	for r.Rest != "" && r.Err() == nil {
		if name, value := r.Uint64(), r.Varint(); name != savedPace {
			w.hear(name, value)
		} else if latest {
			w.pace = pace{stale: value < 0, delay: time.Duration(max(value, 0))}
		}
	}
}

func (w *Watermark) hear(partition uint64, latest int64) {
	if input := partition - firstInput; input < maxInputs {
		if input < uint64(len(w.awaited)) {
			w.awaited[input] = max(w.awaited[input], latest)
		}
		return
	}
	known, ok := w.partitions[partition]
	if ok {
		latest = max(latest, known.latest)
	}
	w.partitions[partition], w.highest, w.given = hearing{latest, w.now, known.name}, max(w.highest, latest), max(w.given, latest)
}

// Closed returns the time up to which all is said, given what Advance returned and how far timers reach beyond their tuples.
// Idle time closes what any task's timers can have, so that no task adds to a window that another has emitted.
func (w *Watermark) Closed(due int64, reach time.Duration) int64 {
	if due == End || w.given == Dawn {
		return w.passed
	}
	return max(w.passed, min(due, w.given+int64(reach)))
}

// Highest returns the latest event time so far.
func (w *Watermark) Highest() int64 { return w.highest }

// patience is how long a partition with nothing to read holds the watermark back.
func (w *Watermark) patience() time.Duration { return cmp.Or(w.idle, IdleAfter+w.allowance()) }

// Idle reports whether all partitions are.
func (w *Watermark) Idle() bool { return w.awaited == nil && w.now-w.active >= w.patience() }

// Timely reports whether event time runs on with the wall clock while all is idle.
func (w *Watermark) Timely() bool { return w.highest != Dawn && (w.idle > 0 || !w.stale) }

// IsStray reports whether a timer is too far ahead to come of any time that has been believed.
func (w *Watermark) IsStray(at int64, reach time.Duration) bool {
	return reach > 0 && w.given != Dawn && at-2*int64(reach) > w.highest
}

// Advance takes a complete barrier, and returns the time up to which timers are due. While all is idle
// that may run on with the wall clock, ahead of what the partitions have passed.
func (w *Watermark) Advance(b *Barrier) (due int64) {
	if w.last != 0 && !b.Has(Unread) {
		w.now += min(max(time.Duration(b.Time-w.last), 0), Patience)
	}
	if w.last = b.Time; len(b.Latest)+len(b.Behind) > 0 || b.Has(Lagging) {
		w.active = w.now
	}
	w.hearAll(b)
	w.wait = w.slowest(b)
	if w.wait.Reached != Dawn && !b.Has(Lagging) {
		w.passed = max(w.passed, w.wait.Reached-w.lag)
	}
	switch {
	case b.Has(Lagging):
		w.wait.For = ForWork
	case !b.Has(Unended):
		w.wait.For = 0
		return End
	case w.Idle() && w.Timely():
		if due = w.highest - w.lag + int64(w.now-w.active); w.idle == 0 {
			due -= int64(w.allowance())
		}
		if b.Has(Unread) {
			w.wait.For = ForSource
		}
		return max(due, w.passed)
	case w.wait.For == 0 && w.stale:
		w.wait.For = ForTuple
	}
	return w.passed
}

func (w *Watermark) hearAll(b *Barrier) {
	before := w.given
	for partition, latest := range b.Latest {
		w.hear(partition, latest)
	}
	for partition, name := range b.Names {
		if h, known := w.partitions[partition]; known {
			h.name = name
			w.partitions[partition] = h
		}
	}
	if len(b.Latest) > 0 && !b.Has(Timely) {
		w.show(b.Spread-time.Duration(w.lag), w.heard && !w.behind, w.now)
		w.heard = true
	}
	if w.behind = len(b.Behind) > 0; w.given > before {
		w.stale = w.given < b.Time-w.lag-int64(keepingUp+w.delay)
	}
	w.stale = w.stale && !b.Has(Timely)
}

// slowest forgets the partitions that are idle, and returns the time that all the rest, and all awaited inputs, have reached.
func (w *Watermark) slowest(b *Barrier) Wait {
	slowest := Wait{Reached: w.highest}
	_, unanchored := w.partitions[0] // such tuples could be of any partition, so they speak for the unknown ones
	for _, partition := range b.Behind {
		if _, known := w.partitions[partition]; !known && !unanchored {
			slowest = Wait{For: ForPartition, Name: b.Names[partition], Reached: Dawn}
		}
	}
	for partition, h := range w.partitions {
		if _, hasMore := slices.BinarySearch(b.Behind, partition); !hasMore && (w.now-h.at >= w.patience() || partition == crowd && w.now-h.at >= IdleAfter) {
			delete(w.partitions, partition)
		} else if h.latest <= slowest.Reached {
			slowest = Wait{For: ForPartition, Name: h.name, Reached: h.latest}
		}
	}
	for input, latest := range w.awaited {
		if b.Open&inputBit(input) != 0 && (latest < slowest.Reached || latest == slowest.Reached && slowest.For == 0) {
			slowest = Wait{For: ForInput, Input: input, Reached: latest}
		}
	}
	return slowest
}
