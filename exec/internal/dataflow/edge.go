package dataflow

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/transport/link"
)

// spareBatches is how many finished batches an edge keeps for their memory.
const spareBatches = 8

// Throttle bounds what some edges have in flight, beyond their credit. Admits and Weigh are called under an edge's lock.
type Throttle interface {
	// Admits reports whether more may be sent, given about the bytes that all the receiver's senders have in flight.
	Admits(bytes int) bool
	// Weigh is told of each change of the weight in flight.
	Weigh(change int64)
	// Sent follows each batch.
	Sent()
}

// edge is the sending end of one pair of executors, and the only place that knows what is on its way between them.
//
// A batch stays in flight, in order, from its sending until the receiver has finished it: whether it waits
// for a link, crosses the network or sits in the receiver's inbox. Its lock comes before a peer's and an inbox's.
type edge struct {
	worker  *Worker
	from    int
	to      conf.Executor
	senders int
	// steers is true when every route over the edge could go round it.
	steers bool
	// feedback edges close a cycle. They never run out of credit, or the cycle could deadlock.
	feedback bool
	throttle Throttle
	// wake is the sender's.
	wake chan<- struct{}
	cost atomic.Uint64

	mu sync.Mutex
	receiver
	// flight[:sent] have been handed to the receiver.
	flight              []flying
	sent                int
	rows, bytes, window int
	overdraft           overdraft
	// wanted means that the sender has found no credit, and must be woken.
	wanted          bool
	ending, endSent bool
	spare           []*Batch
	total, remote   uint64
}

// receiver is local, or behind a session, or neither: then batches wait.
type receiver struct {
	workerID int
	local    *inbox
	session  *link.Session
	bounds   Bounds
	frame    []byte
}

// flying is a batch or a mark.
type flying struct {
	batch *Batch
	mark  Mark
	kind  MarkKind
	age   int
}

func newEdges(w *Worker, from conf.Executor, wake chan<- struct{}) map[int]*edge {
	edges, l := map[int]*edge{}, w.Layout
	for _, consumer := range l.receivers[from.Component] {
		for _, to := range l.executors[consumer] {
			e := &edge{worker: w, from: from.First, to: to, senders: l.senders[consumer], steers: true, feedback: l.Back(from.Component, consumer), wake: wake}
			if edges[to.First] = e; w.Throttle != nil {
				e.throttle = w.Throttle(from.Component, consumer)
			}
		}
	}
	return edges
}

// send puts a batch in flight, and returns an empty one.
func (e *edge) send(b *Batch) (empty *Batch) {
	e.worker.NoteActivity()
	e.mu.Lock()
	if e.overdraft.limit > 0 && e.full() {
		b.compact()
	}
	e.flight = append(e.flight, flying{batch: b})
	e.count(b, 1)
	e.ending, e.endSent = false, false
	e.hand()
	if last := len(e.spare) - 1; last >= 0 {
		empty, e.spare = e.spare[last], e.spare[:last]
	}
	e.mu.Unlock()
	if e.throttle != nil {
		e.throttle.Sent()
	}
	if empty == nil {
		return &Batch{}
	}
	empty.reset()
	return empty
}

func (e *edge) count(b *Batch, sign int) {
	if b == nil {
		return
	}
	e.rows, e.bytes = e.rows+sign*b.Rows.Len(), e.bytes+sign*b.Bytes
	e.overdraft.weight += int64(sign) * b.Weight()
	if e.throttle != nil {
		e.throttle.Weigh(int64(sign) * b.Weight())
	}
}

func (e *edge) sendMark(kind MarkKind, m Mark) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.flight = append(e.flight, flying{mark: m, kind: kind})
	e.hand()
}

func (e *edge) end() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ending = !e.feedback
	e.hand()
}

// hand gives the receiver all that it has not been given.
func (e *edge) hand() {
	if e.local == nil && e.session == nil {
		return
	}
	for ; e.sent < len(e.flight); e.sent++ {
		e.deliver(e.flight[e.sent])
	}
	if e.ending && !e.endSent {
		e.endSent = true
		e.deliver(flying{})
	}
}

// deliver sends a batch or a mark or, for neither, the end of input.
func (e *edge) deliver(f flying) {
	if f.batch != nil {
		e.total += uint64(f.batch.Rows.Len())
	}
	switch {
	case e.local != nil:
		e.local.receive(envelope{batch: f.batch, mark: f.mark, from: e.from, edge: e})
		return
	case f.mark != nil:
		e.frame = f.mark.Append(append(appendPair(e.frame[:0], frameMark, e.from, e.to.First), f.kind))
	case f.batch == nil:
		e.frame = appendPair(e.frame[:0], frameEnd, e.from, e.to.First)
	default:
		e.frame = f.batch.appendFrame(appendPair(e.frame[:0], frameBatch, e.from, e.to.First))
		e.remote += uint64(f.batch.Rows.Len())
	}
	if e.session.Data.Send(e.frame, ""); cap(e.frame) > 8*MaxBatchBytes {
		e.frame = nil
	}
}

// room returns how many rows the next batch may have, which is 0 when there is no credit.
func (e *edge) room() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.feedback {
		return MaxBatchTuples
	}
	e.wanted = e.credit() == 0 || e.throttle != nil && !e.throttle.Admits(e.bytes*e.senders)
	if e.wanted {
		return 0
	}
	return e.credit()
}

// finished takes back the credit of the oldest batch or mark. A local receiver names the batch, and a remote
// one its session, so that word from before a reset is ignored.
func (e *edge) finished(b *Batch, session *link.Session, cost Cost) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sent == 0 || session != e.session || session == nil && b != e.flight[0].batch {
		return
	}
	b = e.flight[0].batch
	if e.sent--; e.feedback || e.sent > 64 { // its flight may be too long to shift
		e.flight[0], e.flight = flying{}, e.flight[1:]
	} else {
		e.flight = slices.Delete(e.flight, 0, 1)
	}
	if e.count(b, -1); b != nil {
		e.window = e.bounds.Window(e.window, b.Rows.Len(), cost, e.senders)
		e.cost.Store(uint64(Cost(e.cost.Load()).Toward(cost)))
		if b.FirstRun == 0 && b.Bytes < 4*MaxBatchBytes && len(e.spare) < spareBatches {
			e.spare = append(e.spare, b)
		}
	}
	if e.wanted {
		Signal(e.wake)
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
func (e *edge) moveTo(v *View) (lost bool) {
	var to receiver
	if v != nil {
		to.workerID = v.workerOf[e.to.First]
		if x := v.Executors[e.to.First]; x != nil {
			to.local = x.inbox
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if to.workerID == e.workerID && to.local == e.local && e.window > 0 {
		return false
	}
	dropped := e.sent
	if to.workerID == 0 { // the receiver may be away for long, and a replay may find another
		dropped = len(e.flight)
	}
	to.bounds = BoundsFor(e.steers, to.local == nil, e.senders)
	e.receiver = to
	e.forget(dropped)
	e.hand()
	return dropped > 0
}

// forget drops the oldest batches, and starts afresh with the receiver.
func (e *edge) forget(batches int) {
	for _, f := range e.flight[:batches] {
		e.count(f.batch, -1)
	}
	e.flight, e.sent, e.endSent = slices.Delete(e.flight, 0, batches), 0, false
	e.window = e.bounds.Least
	e.cost.Store(0)
	Signal(e.wake)
}

func (e *edge) inFlight(age bool, visit func(to string, b *Batch, age int)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range e.flight {
		if f := &e.flight[i]; f.batch != nil {
			if visit(e.to.Component, f.batch, f.age); age {
				f.age++
			}
		}
	}
}

func (e *edge) addTo(r *stats.Report) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r.Idle = r.Idle && e.rows == 0
	r.Sent += e.total
	r.SentRemote += e.remote
}
