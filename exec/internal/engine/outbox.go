package engine

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
)

// outbox is all that an executor has yet to send: tuples in lanes, and acks.
//
// An emit adds to its lanes without waiting, and a lane that it fills makes the outbox tight. The next
// emit then seals full lanes and waits for credit first. So an emit is never half sent, and a sender
// overdraws by less than one batch.
type outbox struct {
	// anchors are the roots of what is emitted now. Epoch changes whenever they do.
	anchors []tuple.Root
	epoch   uint64
	// xor holds edge ids that are due to every one of anchors.
	xor   uint64
	tight bool

	acks  acker.Message
	lanes map[int]*lane
	// filling holds the lanes with tuples; spent, those with no room.
	filling, spent []*lane
	spreads        []*spread
	// opening holds spouts with trees that the acker has not been told of.
	opening []*Task
	seen    *view
	post    postScratch
}

// lane gathers one batch for one edge.
type lane struct {
	data  []byte
	last  *target
	epoch uint64
	seed  uint64
	// The last of runs has run tuples so far, those before it have count, and the batch may take room more.
	run, room, count int
	runs             []tuple.Run
	batch            *tuple.Batch
	edge             *edge

	isSpent bool
	// committed means that the lane ran out on a route that cannot go round it.
	committed bool
	closedAt  time.Duration
	_         [56]byte // whole cache lines, so that no other executor's lane shares one
}

// target is one task at the end of a route.
type target struct {
	lane  *lane
	route tuple.Route
	// steered is true for a route that can go round the lane.
	steered bool
	// clock is set if the task has event time.
	clock *senderClock
}

func newLane(e *edge) *lane {
	return &lane{edge: e, batch: &tuple.Batch{}, seed: rand.Uint64(), room: 1}
}

// add puts a tuple in a target's lane, and returns its edge id.
func (o *outbox) add(t *target, encoded []byte) (id uint64) {
	l := t.lane
	if !o.continuesRun(t) {
		o.beginRun(t)
	}
	l.data = append(binary.AppendUvarint(l.data, uint64(len(encoded))), encoded...)
	if l.grow() {
		o.spend(l, !t.steered)
	}
	return tuple.Edge(l.seed)
}

func (o *outbox) continuesRun(t *target) bool { return t.lane.last == t && t.lane.epoch == o.epoch }

// grow accounts for the tuple that was just appended, and reports whether the lane is now full.
func (l *lane) grow() (full bool) {
	l.run, l.room, l.seed = l.run+1, l.room-1, tuple.NextSeed(l.seed)
	return l.room <= 0 || len(l.data) >= route.MaxBatchBytes
}

func (o *outbox) beginRun(t *target) {
	l := t.lane
	if l.last == nil {
		o.filling = append(o.filling, l)
		l.batch.Seed, l.runs, l.count, l.run = l.seed, l.batch.Runs[:0], 0, 0
	} else {
		l.endRun()
	}
	if l.epoch = o.epoch; l.last != t {
		l.last = t
	}
	if len(o.anchors) == 0 {
		l.runs = append(l.runs, tuple.Run{Route: t.route})
	}
	for _, root := range o.anchors {
		l.runs = append(l.runs, tuple.Run{Root: root, Route: t.route})
	}
	if len(o.anchors) > 1 && len(l.runs) > route.MaxBatchTuples {
		l.room = 0 // roots take memory too
	}
}

func (l *lane) endRun() {
	l.runs[len(l.runs)-1].Count = uint16(l.run)
	l.count, l.run = l.count+l.run, 0
}

func (o *outbox) spend(l *lane, committed bool) {
	l.room, l.committed, o.tight = 0, l.committed || committed, true
	if !l.isSpent {
		l.isSpent, l.closedAt = true, 0
		o.spent = append(o.spent, l)
	}
}

// anchor sets the roots of later emits.
func (o *outbox) anchor(roots []tuple.Root) {
	o.bank()
	o.anchors = roots
	o.epoch++
}

// bank moves xor into acks. It precedes any other ack of the same trees, since a tuple's children
// must be reported no later than the tuple.
func (o *outbox) bank() {
	if o.xor != 0 {
		for _, root := range o.anchors {
			o.acks.Ack(root, o.xor)
		}
		o.xor = 0
	}
}

// seal sends a lane's batch.
func (x *executor) seal(l *lane) {
	x.openTrees()
	b := l.batch
	l.endRun()
	b.Data, b.Runs, b.Count = string(l.data), l.runs, l.count
	if l.data = l.data[:0]; cap(l.data) > 4*route.MaxBatchBytes {
		l.data = nil
	}
	committed := !l.last.steered
	if l.last, l.batch = nil, l.edge.send(b); l.edge.back {
		l.edge.closes.enforceLimit()
	}
	if !l.isSpent {
		if l.room = l.edge.room(); l.room == 0 {
			x.spend(l, committed)
		}
	}
}

// flush sends every tuple and ack that the outbox holds.
func (x *executor) flush() {
	for _, l := range x.filling {
		x.seal(l)
	}
	x.filling = x.filling[:0]
	x.openTrees()
	x.bank()
	x.engine.post(&x.acks, &x.post)
	x.tight = x.tight || len(x.spent) > 0 || x.seen != x.engine.view.Load()
}

// congested seals full lanes and renews their room. It reports whether the executor must wait before
// it emits again and, if so, until when at the latest.
func (x *executor) congested() (wait bool, until time.Duration) {
	if v := x.engine.view.Load(); v != x.seen {
		x.seen = v
		for _, s := range x.spreads {
			s.choosePool(v)
		}
	}
	sealed := false
	x.spent = slices.DeleteFunc(x.spent, func(l *lane) bool {
		if l.last != nil {
			x.seal(l)
			sealed = true
		}
		if l.room = l.edge.room(); l.room > 0 {
			l.isSpent, l.committed = false, false
		}
		wait = wait || l.committed
		return l.room > 0
	})
	if sealed {
		x.filling = slices.DeleteFunc(x.filling, func(l *lane) bool { return l.last == nil })
	}
	if until = never; !wait && len(x.spent) > 0 {
		now := x.engine.now()
		for _, s := range x.spreads {
			if at := s.blockedUntil(now); at > now {
				wait, until = true, min(until, at)
			}
		}
	}
	x.tight = wait
	return wait, until
}

// relieve returns once the executor may emit again, or is stopping.
func (x *executor) relieve() {
	for {
		wait, until := x.congested()
		if !wait {
			return
		}
		if !x.holdBack(until) {
			x.discard()
			return
		}
	}
}

// discard empties the lanes of a stopping executor, whose task may go on emitting for a while.
// The trees of those tuples stay open, so they are replayed.
func (x *executor) discard() {
	for _, l := range x.filling {
		l.last, l.data = nil, l.data[:0]
	}
	x.filling = x.filling[:0]
}
