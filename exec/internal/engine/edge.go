package engine

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/transport/link"
)

// spareBatches is how many finished batches an edge keeps for their memory.
const spareBatches = 8

// edge is the sending end of one pair of executors, and the only place that knows what is on its way between them.
//
// A batch stays in flight, in order, from its sealing until the receiver has finished it: whether it waits
// for a link, crosses the network or sits in the receiver's inbox. So the edge can count credit, and vouch
// for the trees that are only queued. Its lock comes before a peer's and an inbox's.
type edge struct {
	engine  *Engine
	from    int
	to      conf.Executor
	senders int
	// steers is true when every route over the edge could go round it.
	steers bool
	// back edges close a cycle. They never run out of credit, or the cycle could deadlock.
	back bool
	// closes is the cycle of a back edge. Enters is the cycle that the edge leads into, and gets no credit while that is crowded.
	closes, enters *cycle
	// wake is the sender's.
	wake chan<- struct{}
	cost atomic.Uint64

	mu sync.Mutex
	// The receiver is local, or behind a session, or neither: then batches wait.
	worker  int
	local   *inbox
	session *link.Session
	bounds  route.Bounds
	// flight[:sent] have been handed to the receiver.
	flight        []flying
	sent          int
	tuples, bytes int
	window        int
	// wanted means that the sender has found no credit, and must be woken.
	wanted          bool
	ending, endSent bool
	spare           []*tuple.Batch
	frame           []byte
	total, remote   uint64
}

type flying struct {
	*tuple.Batch
	barrier *txn.Barrier
	sweeps  int
}

// send puts a batch in flight, and returns an empty one.
func (e *edge) send(b *tuple.Batch) *tuple.Batch {
	e.engine.activity.Add(1)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.flight = append(e.flight, flying{Batch: b})
	e.tuples, e.bytes = e.tuples+b.Count, e.bytes+len(b.Data)
	e.ending, e.endSent = false, false
	if e.back {
		e.closes.add(route.Weight(b))
	}
	e.hand()
	if last := len(e.spare) - 1; last >= 0 {
		b, e.spare = e.spare[last], e.spare[:last]
		return b
	}
	return &tuple.Batch{}
}

// sendBarrier needs no credit, since few transactions are ever open.
func (e *edge) sendBarrier(b *txn.Barrier) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.flight = append(e.flight, flying{Batch: &tuple.Batch{}, barrier: b})
	e.hand()
}

// end tells the receiver, after all that is in flight, that input has ended. A later send takes it back.
func (e *edge) end() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ending = !e.back
	e.hand()
}

// hand gives the receiver all that it has not been given.
func (e *edge) hand() {
	if e.local == nil && e.session == nil {
		return
	}
	for ; e.sent < len(e.flight); e.sent++ {
		e.deliver(e.flight[e.sent].Batch, e.flight[e.sent].barrier)
	}
	if e.ending && !e.endSent {
		e.endSent = true
		e.deliver(nil, nil)
	}
}

// deliver sends a batch, or for nil the end of input.
func (e *edge) deliver(b *tuple.Batch, barrier *txn.Barrier) {
	switch {
	case e.local != nil:
		e.local.receive(delivery{batch: b, barrier: barrier, from: e.from, back: e.back, edge: e})
	case barrier != nil:
		e.frame = barrier.Append(appendPair(e.frame[:0], frameBarrier, e.from, e.to.First))
		e.session.Data.Send(e.frame, "")
	case b == nil:
		e.frame = appendPair(e.frame[:0], frameEnd, e.from, e.to.First)
		e.session.Data.Send(e.frame, "")
	default:
		e.frame = b.AppendHeader(appendPair(e.frame[:0], frameBatch, e.from, e.to.First))
		e.session.Data.Send(e.frame, b.Data)
		e.remote += uint64(b.Count)
	}
	if b != nil {
		e.total += uint64(b.Count)
	}
}

// room returns how many tuples the next batch may have, which is 0 when there is no credit.
func (e *edge) room() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.back {
		return route.MaxBatchTuples
	}
	if e.wanted = e.tuples >= e.window || e.bytes >= e.bounds.Bytes || e.enters != nil && !e.enters.admits(e.bytes*e.senders); e.wanted {
		return 0
	}
	return route.BatchSize(e.window)
}

// finished takes back the credit of the oldest batch. A local receiver names the batch, and a remote
// one its session, so that word from before a reset is ignored.
func (e *edge) finished(b *tuple.Batch, session *link.Session, cost route.Cost) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sent == 0 || session != e.session || session == nil && b != e.flight[0].Batch {
		return
	}
	b = e.flight[0].Batch
	if e.sent--; e.back { // its flight may be too long to shift
		e.closes.add(-route.Weight(b))
		e.flight[0], e.flight = flying{}, e.flight[1:]
	} else {
		e.flight = slices.Delete(e.flight, 0, 1)
	}
	e.tuples, e.bytes = e.tuples-b.Count, e.bytes-len(b.Data)
	e.window = e.bounds.Window(e.window, b.Count, cost, e.senders)
	e.cost.Store(uint64(route.Cost(e.cost.Load()).Toward(cost)))
	if b.Data = ""; len(e.spare) < spareBatches {
		e.spare = append(e.spare, b)
	}
	if e.wanted {
		signal(e.wake)
	}
}

// attach gives the edge its worker's session, or takes it away for nil.
func (e *edge) attach(session *link.Session) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.forget(e.sent)
	e.session = session
	e.hand()
}

// moveTo points the edge at its receiver's place in a view, or nowhere for nil, and reports whether batches were lost.
func (e *edge) moveTo(v *view) (lost bool) {
	var worker int
	var local *inbox
	if v != nil {
		worker = v.workerOf[e.to.First]
		if x := v.executors[e.to.First]; x != nil {
			local = x.inbox
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if worker == e.worker && local == e.local && e.window > 0 {
		return false
	}
	dropped := e.sent
	if worker == 0 {
		// The receiver may be away for long, and a replay may find another.
		dropped = len(e.flight)
	}
	e.worker, e.local, e.session = worker, local, nil
	e.bounds = route.BoundsFor(e.steers, local == nil, e.senders)
	e.forget(dropped)
	e.hand()
	return dropped > 0
}

// forget drops the oldest batches, whose trees the caller must fail, and starts afresh with the receiver.
func (e *edge) forget(batches int) {
	for _, b := range e.flight[:batches] {
		if e.tuples, e.bytes = e.tuples-b.Count, e.bytes-len(b.Data); e.back {
			e.closes.add(-route.Weight(b.Batch))
		}
	}
	e.flight, e.sent, e.endSent = slices.Delete(e.flight, 0, batches), 0, false
	e.window = e.bounds.Least
	e.cost.Store(0)
	signal(e.wake)
}

// vouch says that the trees in batches which have waited a whole sweep are still on their way.
func (e *edge) vouch(m *acker.Message) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range e.flight {
		if e.flight[i].sweeps++; e.flight[i].sweeps > 1 {
			vouchFor(m, e.flight[i].Runs)
		}
	}
}

func vouchFor(m *acker.Message, runs []tuple.Run) {
	for _, run := range runs {
		if run.Source != 0 {
			m.Ack(run.Root, 0)
		}
	}
}

func (e *edge) addTo(r *conf.Report) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r.Idle = r.Idle && e.tuples == 0
	r.Sent += e.total
	r.SentRemote += e.remote
}
