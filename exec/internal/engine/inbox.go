package engine

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/transport/link"
)

// delivery is a batch, or the end of one sender's input if batch is nil.
type delivery struct {
	batch *tuple.Batch
	// barrier, if set, is all that the delivery means. Its batch is empty.
	barrier *txn.Barrier
	from    int
	back    bool
	// skip counts tuples at the start of the batch that a hung executor had.
	skip int
	// The credit goes back to a local edge, or over a session. With neither, the batch is the resender's.
	edge    *edge
	session *link.Session
}

// inbox queues deliveries in order of arrival. Its senders' credit bounds it, so a sender never waits here.
// Tuples that come round a cycle go first, which holds back new ones while the cycle is busy.
type inbox struct {
	engine *Engine
	wake   chan struct{}
	// mu guards what follows, and what the executor shows to others.
	mu              sync.Mutex
	forward, cycled queue
	// ends holds the senders whose end of input has been taken, with no batch since.
	ends map[int]bool
	// aligned holds the senders whose barrier has come, and arrived what those say together.
	// What they send next is parked until the barrier has crossed.
	aligned map[int]bool
	arrived txn.Barrier
	parked  queue
	// mail holds letters for the executor's tasks. HasMail may be read without mu.
	mail    []letter
	hasMail atomic.Bool
}

func newInbox(e *Engine) *inbox {
	return &inbox{engine: e, wake: make(chan struct{}, 1), ends: map[int]bool{}, aligned: map[int]bool{}}
}

func (in *inbox) empty() bool { return in.forward.count+in.cycled.count == 0 }

type queue struct {
	ring        []delivery
	head, count int
}

func (q *queue) push(d delivery) {
	q.grow()
	q.ring[(q.head+q.count)%len(q.ring)] = d
	q.count++
}

func (q *queue) pushFront(d delivery) {
	q.grow()
	q.head = (q.head + len(q.ring) - 1) % len(q.ring)
	q.ring[q.head] = d
	q.count++
}

func (q *queue) grow() {
	if q.count == len(q.ring) {
		grown := make([]delivery, max(2*len(q.ring), 8))
		copy(grown[copy(grown, q.ring[q.head:]):], q.ring[:q.head])
		q.ring, q.head = grown, 0
	}
}

func (q *queue) pop() (d delivery) {
	d, q.ring[q.head] = q.ring[q.head], d
	q.head, q.count = (q.head+1)%len(q.ring), q.count-1
	return d
}

// receive may be called from any goroutine.
func (in *inbox) receive(d delivery) {
	if d.barrier == nil {
		in.engine.activity.Add(1)
	}
	in.mu.Lock()
	if d.back {
		in.cycled.push(d)
	} else {
		in.forward.push(d)
	}
	in.mu.Unlock()
	signal(in.wake)
}

// take returns the next batch or, if none waits, whether input has ended.
func (x *executor) take() (d delivery, ended bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for d.batch == nil {
		switch {
		case x.empty() || x.stopping():
			return delivery{}, len(x.ends) == x.engine.layout.upstream[x.component.ID]
		case x.cycled.count > 0:
			d = x.cycled.pop()
		default:
			d = x.forward.pop()
		}
		if len(x.aligned) > 0 && x.aligned[d.from] {
			x.parked.push(d)
			d = delivery{}
		} else if d.batch == nil {
			x.ends[d.from] = true
		} else if !d.back && len(x.ends) > 0 {
			delete(x.ends, d.from) // a spout that had ended has started again
		}
	}
	x.runIndex.Store(0)
	x.current, x.published.idle = d, x.published.idle && d.barrier != nil
	return d, false
}

// arrive takes one sender's barrier.
func (x *executor) arrive(d delivery) {
	b := d.barrier
	if x.release(d, x.meter.Cost()); b.Attempt != x.attempt.id {
		return // a spout that outlives rollbacks sent it too late
	}
	x.mu.Lock()
	x.aligned[d.from] = true
	x.mu.Unlock()
	if x.arrived.Merge(b); len(x.aligned) == x.senders {
		x.cross(new(x.arrived))
	}
}

// realign lets the next transaction's input in.
func (x *executor) realign() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for x.forward.count > 0 {
		x.parked.push(x.forward.pop())
	}
	clear(x.aligned)
	x.forward, x.parked, x.arrived = x.parked, x.forward, txn.Barrier{}
}

// received holds batches for frames to be parsed into.
var received = sync.Pool{New: func() any { return new(tuple.Batch) }}

// release gives a finished batch's credit back to its sender.
func (x *executor) release(d delivery, cost route.Cost) {
	x.mu.Lock()
	inherited := x.current.batch == nil
	x.current = delivery{}
	x.mu.Unlock()
	if inherited {
		return
	}
	if d.edge != nil {
		d.edge.finished(d.batch, nil, cost)
		return
	}
	if d.session == nil {
		x.engine.resender.processed(d.batch, &x.transacting)
		return
	}
	x.frame = binary.AppendUvarint(appendPair(x.frame[:0], frameCredit, d.from, x.First), uint64(cost))
	d.session.Control.Send(x.frame, "")
	d.batch.Data = ""
	received.Put(d.batch)
}
