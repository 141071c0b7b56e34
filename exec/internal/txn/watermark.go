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

func inputName(input int) uint64 { return uint64(firstInput + min(input, maxInputs-1)) }
func inputBit(input int) uint64  { return 1 << min(input, maxInputs-1) }

// Partition names a part of a component's output within which time runs forward, give or take the lag.
// In transactions a tuple's root holds its partition as the source, and its place there as the sequence.
func Partition(component, name string) uint64 {
	return tuple.Root{Source: xxh3.HashStringSeed(name, xxh3.HashString(component)) | 1<<63}.Unmarked()
}

// Watermark is a bolt's event time. It moves at barriers, when no tuple of the transaction is still on its way,
// so only the partitions of sources can hold it back. Every task of the bolt computes the same.
type Watermark struct {
	lag  int64
	idle time.Duration
	// awaited has the latest time of each input, if the bolt awaits them.
	awaited []int64
	// passed is the time up to which the partitions have said all. Highest is the latest that any has given.
	passed, highest int64
	// given is highest without what it was raised to at a restore, which is only a bound.
	given      int64
	partitions map[uint64]heard
	// now adds up the times between barriers, leaving out pauses. Active is when a partition last had anything.
	now, active time.Duration
	last        int64
}

type heard struct {
	latest int64
	at     time.Duration
}

// NewWatermark starts from a committed one, or from Dawn.
func NewWatermark(events conf.EventTime, inputs int, passed int64) *Watermark {
	w := &Watermark{lag: int64(events.Lag), idle: cmp.Or(events.Idle, IdleAfter), passed: passed, highest: Dawn, given: Dawn, partitions: map[uint64]heard{}}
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

// Save appends the latest time of all, and that of each partition that is not idle.
func (w *Watermark) Save(buf []byte) []byte {
	buf = binary.AppendVarint(buf, w.given)
	for input, latest := range w.awaited {
		buf = binary.AppendVarint(binary.LittleEndian.AppendUint64(buf, inputName(input)), latest)
	}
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
	w.given = max(w.given, r.Varint())
	w.highest = max(w.highest, w.given)
	for r.Rest != "" && r.Err() == nil {
		w.hear(r.Uint64(), r.Varint())
	}
}

func (w *Watermark) hear(partition uint64, latest int64) {
	if input := partition - firstInput; input < maxInputs {
		if input < uint64(len(w.awaited)) {
			w.awaited[input] = max(w.awaited[input], latest)
		}
		return
	}
	if known, ok := w.partitions[partition]; ok {
		latest = max(latest, known.latest)
	}
	w.partitions[partition], w.highest, w.given = heard{latest, w.now}, max(w.highest, latest), max(w.given, latest)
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

// Idle reports whether all partitions are, so that event time runs on with the wall clock.
func (w *Watermark) Idle() bool { return w.awaited == nil && w.now-w.active >= w.idle }

// IsStray reports whether a timer is too far ahead to come of any time that has been believed.
func (w *Watermark) IsStray(at int64, reach time.Duration) bool {
	return reach > 0 && w.given != Dawn && at-2*int64(reach) > w.highest
}

// Advance takes a complete barrier, and returns the time up to which timers are due. While all is idle
// that runs on with the wall clock, ahead of what the partitions have passed.
func (w *Watermark) Advance(b *Barrier) (due int64) {
	if w.last != 0 && !b.Has(Unread) {
		w.now += min(max(time.Duration(b.Time-w.last), 0), Patience)
	}
	if w.last = b.Time; len(b.Latest)+len(b.Behind) > 0 || b.Has(Lagging) {
		w.active = w.now
	}
	for partition, latest := range b.Latest {
		w.hear(partition, latest)
	}
	slowest := w.slowest(b.Behind)
	for input, latest := range w.awaited {
		if b.Open&inputBit(input) != 0 {
			slowest = min(slowest, latest)
		}
	}
	if slowest != Dawn && !b.Has(Lagging) {
		w.passed = max(w.passed, slowest-w.lag)
	}
	switch {
	case !b.Has(Unended | Lagging):
		return End
	case w.Idle() && w.highest != Dawn:
		return w.highest - w.lag + int64(w.now-w.active)
	}
	return w.passed
}

// slowest forgets the partitions that are idle, and returns the time that all the rest have reached.
func (w *Watermark) slowest(behind []uint64) int64 {
	slowest := w.highest
	_, unanchored := w.partitions[0] // such tuples could be of any partition, so they speak for the unknown ones
	for _, partition := range behind {
		if _, known := w.partitions[partition]; !known && !unanchored {
			slowest = Dawn
		}
	}
	for partition, h := range w.partitions {
		if _, hasMore := slices.BinarySearch(behind, partition); hasMore || w.now-h.at < w.idle && (partition != crowd || w.now-h.at < IdleAfter) {
			slowest = min(slowest, h.latest)
		} else {
			delete(w.partitions, partition)
		}
	}
	return slowest
}
