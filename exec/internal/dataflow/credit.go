package dataflow

import (
	"math"
	"time"
)

// QueueTarget is how much work may wait ahead of an executor. Windows follow from it, so a slow bolt has
// a short queue and a fast one gets large batches, and the number of tuples in flight needs no setting.
const QueueTarget = 50 * time.Millisecond

// guestsPerTarget is how many fused bolts share one QueueTarget. Each costs something for a batch of any size, so with
// only one for a chain of hundreds, small batches would seem slow and grow smaller still.
const guestsPerTarget = 32

// Grace is how long a shuffle waits for a full task that is as fast as the others, to keep shares even.
// Credit returns a quarter of a window at a time, and later on shared cores, so it outlasts that.
const Grace = QueueTarget

// Bounds are the limits of one pair of executors.
type Bounds struct {
	// Least and Most bound the window, in tuples.
	Least, Most int
	// Bytes bounds the data in flight, whatever the window.
	Bytes int
}

// Limits on one batch. It leaves as soon as it reaches either.
const (
	MaxBatchTuples = 2048
	MaxBatchBytes  = 30 << 10
)

// BoundsFor returns the bounds for one of an executor's senders. A sender that can steer round a slow task
// leaves little with it; one that cannot gets room to pass a brief stall. A remote pair must fill the
// network's round trip too. Many senders share the memory that a few would have.
func BoundsFor(steers, remote bool, senders int) Bounds {
	b := Bounds{Least: 32, Most: 8 << 10, Bytes: 256 << 10}
	if steers {
		b.Least = 2
	}
	if remote {
		b.Most, b.Bytes = 128<<10, 4<<20
	}
	share := min(max(senders/2, 1), 16)
	b.Most, b.Bytes = b.Most/share, b.Bytes/share
	return b
}

// Window returns a sender's next window, given the receiver's cost. It at most doubles with each
// window's worth of tuples finished, so a few quick tuples do not fill a slow task's queue.
func (b Bounds) Window(current, finished int, cost Cost, senders int) int {
	affordable := int(uint64(QueueTarget) * costScale / max(uint64(cost), 1) / uint64(senders))
	return max(min(affordable, current+finished, b.Most), b.Least)
}

// BatchSize returns how many tuples make a full batch. Several fit a window, so both ends stay busy.
func BatchSize(window int) int { return min(max(window/4, 1), MaxBatchTuples) }

// Cost is an executor's time for one tuple, in sixteenths of a nanosecond. Zero is unknown.
type Cost uint64

const costScale = 16

// Lags reports whether a task is so much slower than the best that a shuffle should not wait for it.
func (c Cost) Lags(best Cost) bool { return best > 0 && c > 2*best }

// Toward moves a task's usual cost a little toward its latest. It steps by ratio, so the few batches
// during which a task had no core do not make it seem slow.
func (c Cost) Toward(latest Cost) Cost {
	if c == 0 || latest == 0 {
		return max(c, latest)
	}
	return Cost(math.Round(float64(c) * math.Pow(float64(latest)/float64(c), 1.0/64)))
}

// Meter estimates a Cost from recent batches.
type Meter struct {
	time, tuples float64
	// The times for a tuple in the last two batches.
	last, before float64
	// ceiling, unless it is 0, is the highest cost that it gives.
	ceiling Cost
}

// Add takes one batch into account. A slow one is believed only if it has company or was very long: otherwise it most
// likely had no core. Believing it would shrink the batches, and small batches make busy cores busier.
func (m *Meter) Add(tuples int, took time.Duration) {
	const kept = 0.875
	each := float64(took) / float64(max(tuples, 1))
	believed := each
	if m.tuples > 0 && took < 2*QueueTarget {
		believed = min(each, max(m.last, m.before))
	}
	m.last, m.before = each, m.last
	m.time = m.time*kept + believed*float64(tuples)
	m.tuples = m.tuples*kept + float64(tuples)
}

// Charge adds work that the tuples so far have bred.
func (m *Meter) Charge(took time.Duration) { m.time += float64(took) }

// Cost returns the estimate.
func (m *Meter) Cost() Cost {
	if m.tuples == 0 {
		return 0
	}
	cost := Cost(m.time*costScale/m.tuples) + 1
	if m.ceiling > 0 {
		return min(cost, m.ceiling)
	}
	return cost
}
