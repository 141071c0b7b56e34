package dataflow

import (
	"sync"

	"github.com/gale/gale/transport/link"
)

// envelope holds a batch or a mark or, with neither, the end of one sender's input.
type envelope struct {
	batch *Batch
	mark  Mark
	from  int
	// The credit goes back to a local edge, or over a session. A batch that was injected has done in their place.
	edge    *edge
	session *link.Session
	done    func()
}

// Status is what an executor says of itself.
type Status struct {
	// Idle means that it has nothing in hand, Ended that the end of input has passed it, and Active that it is a source that may emit.
	Idle, Ended, Active bool
}

// inbox queues envelopes in order of arrival. Its senders' credit bounds it, so a sender never waits here.
// Rows that come round a cycle go first, which holds back new ones while the cycle is busy.
type inbox struct {
	worker *Worker
	wake   chan struct{}

	mu                sync.Mutex
	forward, feedback queue
	// ends holds the senders whose end of input has been taken, with no batch since.
	ends map[int]bool
	// What the blocked senders send is parked.
	blocked map[int]bool
	parked  queue
	current envelope
	status  Status
	nudged  bool
}

func newInbox(w *Worker) *inbox {
	return &inbox{worker: w, wake: make(chan struct{}, 1), ends: map[int]bool{}, blocked: map[int]bool{}}
}

func (in *inbox) empty() bool { return in.forward.count+in.feedback.count == 0 }

// receive may be called from any goroutine.
func (in *inbox) receive(e envelope) {
	if e.mark == nil {
		in.worker.NoteActivity()
	}
	in.mu.Lock()
	if e.batch != nil && e.batch.Feedback {
		in.feedback.push(e)
	} else {
		in.forward.push(e)
	}
	in.mu.Unlock()
	Signal(in.wake)
}

// Inject gives the executor a batch that comes over no edge. Done is called on its goroutine once it has been processed.
func (in *inbox) Inject(b *Batch, done func()) { in.receive(envelope{batch: b, done: done}) }

// Wake ends the executor's park, or its next. Any goroutine may call it.
func (in *inbox) Wake() { Signal(in.wake) }

// Nudge is Wake for work that waits outside the inbox. The executor is not idle until it has called Nudged.
func (in *inbox) Nudge() {
	in.worker.NoteActivity()
	in.mu.Lock()
	in.nudged = true
	in.mu.Unlock()
	in.Wake()
}

// Nudged reports whether Nudge has been called since the last time.
func (in *inbox) Nudged() (nudged bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	nudged, in.nudged, in.status.Idle = in.nudged, false, in.status.Idle && !in.nudged
	return nudged
}

// HasWork reports whether there is input or a nudge.
func (in *inbox) HasWork() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return !in.empty() || in.nudged
}

// Block holds back all that a sender sends from now on, and returns how many are blocked.
func (in *inbox) Block(sender int) int {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.blocked[sender] = true
	return len(in.blocked)
}

// Unblock lets every sender in again.
func (in *inbox) Unblock() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.forward.count > 0 {
		in.parked.push(in.forward.pop())
	}
	clear(in.blocked)
	in.forward, in.parked = in.parked, in.forward
}

// take returns the next batch or mark, if one waits, and how many senders have ended.
func (in *inbox) take() (e envelope, ended int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for e.batch == nil && e.mark == nil {
		switch {
		case in.empty():
			return envelope{}, len(in.ends)
		case in.feedback.count > 0:
			e = in.feedback.pop()
		default:
			e = in.forward.pop()
		}
		switch {
		case len(in.blocked) > 0 && in.blocked[e.from]:
			in.parked.push(e)
			e = envelope{}
		case e.batch == nil && e.mark == nil:
			in.ends[e.from] = true
		case len(in.ends) > 0 && e.batch != nil && !e.batch.Feedback:
			delete(in.ends, e.from) // a source that had ended has started again
		}
	}
	in.current, in.status.Idle = e, in.status.Idle && e.mark != nil
	return e, 0
}

// Publish sets the executor's status.
func (in *inbox) Publish(s Status) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if s.Ended != in.status.Ended || s.Active != in.status.Active {
		in.worker.NoteChange()
	}
	in.status = s
}

type queue struct {
	ring        []envelope
	head, count int
}

func (q *queue) push(e envelope) {
	q.grow()
	q.ring[(q.head+q.count)%len(q.ring)] = e
	q.count++
}

func (q *queue) pushFront(e envelope) {
	q.grow()
	q.head = (q.head + len(q.ring) - 1) % len(q.ring)
	q.ring[q.head] = e
	q.count++
}

func (q *queue) grow() {
	if q.count == len(q.ring) {
		grown := make([]envelope, max(2*len(q.ring), 8))
		copy(grown[copy(grown, q.ring[q.head:]):], q.ring[:q.head])
		q.ring, q.head = grown, 0
	}
}

func (q *queue) pop() (e envelope) {
	e, q.ring[q.head] = q.ring[q.head], e
	q.head, q.count = (q.head+1)%len(q.ring), q.count-1
	return e
}
