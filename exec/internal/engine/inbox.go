package engine

import (
	"encoding/binary"
	"sync"

	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/transport/link"
)

// delivery is a batch, or the end of one sender's input if batch is nil.
type delivery struct {
	batch *tuple.Batch
	from  int
	back  bool
	// The credit goes back to a local edge, or over a session. With neither, the batch is the resender's.
	edge    *edge
	session *link.Session
}

// inbox queues deliveries in order of arrival. Its senders' credit bounds it, so a sender never waits here.
// Tuples that come round a cycle go first, which holds back new ones while the cycle is busy.
type inbox struct{ forward, cycled queue }

func (in *inbox) empty() bool { return in.forward.count+in.cycled.count == 0 }

type queue struct {
	ring        []delivery
	head, count int
}

func (q *queue) push(d delivery) {
	if q.count == len(q.ring) {
		grown := make([]delivery, max(2*len(q.ring), 8))
		copy(grown[copy(grown, q.ring[q.head:]):], q.ring[:q.head])
		q.ring, q.head = grown, 0
	}
	q.ring[(q.head+q.count)%len(q.ring)] = d
	q.count++
}

func (q *queue) pop() (d delivery) {
	d, q.ring[q.head] = q.ring[q.head], d
	q.head, q.count = (q.head+1)%len(q.ring), q.count-1
	return d
}

// receive may be called from any goroutine.
func (x *executor) receive(d delivery) {
	x.engine.activity.Add(1)
	x.mu.Lock()
	if d.back {
		x.cycled.push(d)
	} else {
		x.forward.push(d)
	}
	x.mu.Unlock()
	signal(x.wake)
}

// take returns the next delivery, if there is one.
func (x *executor) take() (d delivery, ok bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case x.cycled.count > 0:
		d = x.cycled.pop()
	case x.forward.count > 0:
		d = x.forward.pop()
	default:
		return d, false
	}
	x.runIndex.Store(0)
	x.current, x.published.idle = d.batch, false
	return d, true
}

// received holds batches for frames to be parsed into.
var received = sync.Pool{New: func() any { return new(tuple.Batch) }}

// release gives a finished batch's credit back to its sender.
func (x *executor) release(d delivery, cost route.Cost) {
	x.mu.Lock()
	x.current = nil
	x.mu.Unlock()
	if d.edge != nil {
		d.edge.finished(d.batch, nil, cost)
		return
	}
	if d.session == nil {
		x.engine.resender.processed(d.batch)
		return
	}
	x.frame = binary.AppendUvarint(appendPair(x.frame[:0], frameCredit, d.from, x.First), uint64(cost))
	d.session.Control.Send(x.frame, "")
	d.batch.Data = ""
	received.Put(d.batch)
}
