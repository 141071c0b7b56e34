package window

import (
	"fmt"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

// AddJoin adds a bolt that pairs the tuples of two streams which have the same key and fall in the same tumbling window.
// When the window closes it emits each pair: start, end, the key, the left's other fields, and the right's. A name that
// both have, or start or end, gets its component's id and _ before it. As in SQL, a key with a null matches nothing.
func AddJoin(t *topology.Topology, id string, parallelism int, spec Spec, left, right Side, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	if spec.Size == 0 || spec.Slide != 0 || spec.Zone != nil || spec.FromMonday || spec.Early != 0 {
		return nil, &conf.Problem{Key: "size", Message: "a join's windows tumble, and their size is a time of up to days"}
	}
	j, err := newJoin(&spec, nearness{size: int64(spec.Size)}, left, right)
	if err != nil {
		return nil, err
	}
	j.earlier = newEarlierJoin()
	return j.declare(t, add(t, id, parallelism, &spec, j, inputs), &spec, j.states()[0], "start", "end"), nil
}

// Interval says which tuples of two streams are near enough to be paired.
type Interval struct {
	Key []string
	// The right's time must be from From to To after the left's. Either may be negative.
	From, To time.Duration
	// Time, Lag and Idle are as in a Spec.
	Time      string
	Lag, Idle time.Duration
}

// AddIntervalJoin is AddJoin with an interval in place of windows, and so with no start and end.
// A left tuple's pairs are emitted once the watermark has passed its interval, so output is in the order of the left's times.
func AddIntervalJoin(t *topology.Topology, id string, parallelism int, in Interval, left, right Side, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	if in.From > in.To || max(-in.From, in.To) > MaxSize/2 {
		return nil, &conf.Problem{Key: "within", Message: "within is [FROM, TO], in that order and within five years, such as [0s, 15m] or [-1m, 1m]"}
	}
	near := nearness{from: int64(in.From), to: int64(in.To)}
	spec := Spec{Size: time.Duration(max(near.due(leftSide, 0), near.due(rightSide, 0))), Time: in.Time, Lag: in.Lag, Idle: in.Idle, By: in.Key}
	if err := spec.check(); err != nil {
		return nil, err
	}
	j, err := newJoin(&spec, near, left, right)
	if err != nil {
		return nil, err
	}
	topology.Meaning(j.rows, "interval", fmt.Sprint(in.From, " to ", in.To))
	return j.declare(t, addTimed(t, id, parallelism, &spec, spec.Size, j, inputs), &spec, j.rows), nil
}

const leftSide, rightSide = 0, 1

// nearness says which times can be paired: those in one window of a size or, if that is 0, those with the right's from one time to another after the left's.
type nearness struct{ size, from, to int64 }

// partners returns the first and last times that a tuple meets on the other side.
func (n nearness) partners(side int, at int64) (first, last int64) {
	switch {
	case n.size > 0:
		return floorTo(at, n.size), floorTo(at, n.size) + n.size - 1
	case side == leftSide:
		return at + n.from, at + n.to
	}
	return at - n.to, at - n.from
}

// due returns when all of a left tuple's partners have come, or all of a right one's have been paired.
func (n nearness) due(side int, at int64) int64 {
	_, last := n.partners(side, at)
	if side == rightSide {
		return n.due(leftSide, last)
	}
	return max(at, last) + 1
}

// lastDue returns the latest time of a side that is due by another.
func (n nearness) lastDue(side int, by int64) int64 {
	if n.size > 0 {
		return floorTo(by, n.size) - 1
	}
	return by - n.due(side, 0)
}

// needed returns when the first result that a tuple bears on is due.
func (n nearness) needed(side int, at int64) int64 {
	if side == rightSide {
		at, _ = n.partners(side, at)
	}
	return n.due(leftSide, at)
}

// width is how far apart the times are under which tuples are archived. Any tuple's partners are under two at most.
func (n nearness) width() int64 { return max(n.size, n.to-n.from+1) }

func (n nearness) archiveTime(side int, at int64) int64 { return ceilTo(n.due(side, at), n.width()) }
