package txn

import (
	"time"

	"github.com/gale/gale/exec/tuple"
)

// LeastLeap is how far ahead of its neighbours a time must be, at least, to be doubted.
const LeastLeap = 30 * time.Minute

// Clock follows the event times that one task sends to one input of a bolt. It sees every key, where a task of that bolt sees some.
//
// A time that leaps far ahead may come of a wrong clock. It counts for the watermark only once the next tuple bears it out,
// or none has come for a while. A leap from the past into the future never does.
type Clock struct {
	lag, leap  int64
	input      int
	partitions map[uint64]*progress
	recent     *progress
	// highest is the latest that has been stamped, of any partition.
	highest int64
	// earliest is that of the transaction under way, and wall is when the last one ended.
	earliest, wall int64
}

// NewClock takes the bolt's lag, and how far its timers reach beyond their tuples, and the time.
func NewClock(input int, lag, reach time.Duration, wall int64) *Clock {
	return &Clock{input: input, lag: int64(lag), leap: int64(max(LeastLeap, 2*(lag+reach))), partitions: map[uint64]*progress{}, highest: Dawn, earliest: End, wall: wall}
}

type progress struct {
	partition uint64
	// latest is the highest time so far that is believed. Doubted, unless it is at Dawn, is a later one.
	latest, doubted reading
	// silent counts the transactions since it last had a tuple, and heardAt is when that one ended.
	silent  int
	heardAt int64
}

// reading is a time, with its place in its partition.
type reading struct {
	at    int64
	place uint64
}

var noReading = reading{at: Dawn}

// Observe returns the watermark of a tuple's own partition, if the tuple is behind that, and otherwise Dawn.
// Only tuples that came before it in the partition count, so its lateness does not depend on the speed of any task.
func (c *Clock) Observe(origin tuple.Root, at int64) (watermark int64) {
	p := c.recent
	if p == nil || p.partition != origin.Source {
		if p = c.partitions[origin.Source]; p == nil {
			p = &progress{partition: origin.Source, latest: noReading, doubted: noReading}
			c.partitions[origin.Source] = p
		}
		c.recent = p
	}
	if p.silent, c.earliest = 0, min(c.earliest, at); p.doubted.at != Dawn {
		if !c.leaps(at, p.doubted.at) && !c.leavesThePast(p) {
			p.latest = p.doubted
		}
		p.doubted = noReading
	}
	switch {
	case p.latest.at == Dawn || c.leaps(p.latest.at, at):
		p.doubted = reading{at, origin.Sequence}
	case at > p.latest.at:
		p.latest = reading{at, origin.Sequence}
	case at < p.latest.at-c.lag && origin.Sequence > p.latest.place:
		return p.latest.at - c.lag
	}
	return Dawn
}

func (c *Clock) leaps(from, to int64) bool { return to > from && uint64(to-from) > uint64(c.leap) }

// leavesThePast reports whether a doubted time is in the future, where none so far has been.
func (c *Clock) leavesThePast(p *progress) bool {
	neighbour := max(p.latest.at, c.highest)
	return neighbour != Dawn && !c.leaps(c.wall, neighbour) && c.leaps(c.wall, p.doubted.at)
}

// believes judges a doubted time after which nothing has come.
func (c *Clock) believes(p *progress, b *Barrier) bool {
	neighbour := max(p.latest.at, c.highest)
	switch {
	case neighbour == Dawn || !c.leaps(neighbour, p.doubted.at) || c.leaps(b.Time, neighbour): // in the last case the wall clock says nothing
		return true
	case c.leaps(b.Time, p.doubted.at):
		return false
	}
	return !b.Has(Unended) || b.Time-p.heardAt >= int64(IdleAfter)
}

// Stamp adds to a barrier the partitions that have moved in its transaction, and how far the input has come.
func (c *Clock) Stamp(b *Barrier) {
	const forgetAfter = 10_000
	c.recent, c.wall = nil, b.Time
	if b.Has(Unended | Lagging) {
		b.Open |= inputBit(c.input)
	}
	for partition, p := range c.partitions {
		if p.silent++; p.silent == 1 {
			p.heardAt, c.highest = b.Time, max(c.highest, p.latest.at)
		} else if p.silent > forgetAfter {
			delete(c.partitions, partition)
		}
	}
	for partition, p := range c.partitions {
		believed := p.doubted.at != Dawn && c.believes(p, b)
		if believed {
			p.latest, p.doubted = p.doubted, noReading
		}
		if (believed || p.silent == 1) && p.latest.at != Dawn {
			c.highest = max(c.highest, p.latest.at)
			b.Saw(partition, p.latest.at)
			b.Saw(InputName(c.input), p.latest.at)
		}
	}
	if c.earliest < c.highest {
		b.Spread = max(b.Spread, time.Duration(c.highest-c.earliest))
	}
	c.earliest = End
}
