package dataflow

import (
	"context"
	"encoding/binary"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
)

// Operator is the code of one executor, and is called only on its goroutine.
type Operator interface {
	Open()
	// Batch takes the next batch. All that it emits for that must have been flushed when it returns.
	Batch(b *Batch)
	Mark(sender int, m Mark)
	// Idle is called whenever no input waits, and parks unless there is more to do. Ended means that every sender has ended.
	Idle(ended bool)
	// Stall is called while there is no room downstream. It parks until that time at the latest, and reports whether to go on.
	Stall(until time.Duration) bool
	Close()
}

// Executor is one goroutine that runs some tasks of one component, and those fused into them.
// It belongs to that goroutine, except where a comment says otherwise.
type Executor struct {
	// These do not change once it runs, and anyone may read them.
	conf.Executor
	Worker   *Worker
	Operator Operator
	edges    map[int]*edge
	ctx      context.Context
	stop     context.CancelFunc
	done     chan struct{}
	*inbox

	lanes
	// Now is the time when it last looked. Resumed is when it last came back from a park or a yield, and yielded adds up the yields.
	Now, resumed, yielded time.Duration
	timer                 *time.Timer
	meter                 Meter
	frame                 []byte

	// Anyone may read these. BusySince is since when it has run without a break, or 0.
	Stopwatch Stopwatch
	busySince atomic.Int64
	abandoned atomic.Bool
}

func newExecutor(w *Worker, place conf.Executor, in *inbox, edges map[int]*edge) *Executor {
	x := &Executor{Executor: place, Worker: w, inbox: in, edges: edges, done: make(chan struct{}), timer: time.NewTimer(Never),
		lanes: lanes{byExecutor: map[int]*lane{}, tight: true}}
	x.Stopwatch.since = w.Now()
	x.ctx, x.stop = context.WithCancel(w.ctx)
	for to, edge := range edges {
		x.byExecutor[to] = newLane(edge)
	}
	return x
}

func (x *Executor) run() {
	defer close(x.done)
	defer x.timer.Stop()
	defer x.Wake() // a successor may share the inbox
	defer x.Rest()
	x.Look()
	for x.Operator.Open(); !x.Stopping(); {
		switch e, ended := x.inbox.take(); {
		case e.batch != nil:
			x.process(e)
		case e.mark != nil:
			x.release(e)
			x.Operator.Mark(e.from, e.mark)
		default:
			x.Operator.Idle(ended == x.Worker.Layout.upstream[x.Component])
		}
	}
	x.Operator.Close()
}

func (x *Executor) process(e envelope) {
	x.Look()
	began, rows := x.Now-x.yielded, e.batch.Rows.Len()
	x.Operator.Batch(e.batch)
	x.Look()
	// Were yields charged to the rows, busy cores would shrink the batches, and so grow busier.
	took := (x.Now - x.yielded - began) / time.Duration(1+len(x.Worker.Layout.guests[x.Component])/guestsPerTarget)
	if e.batch.Feedback { // charged to the rows that enter, whose windows then allow for all that they breed
		x.meter.Charge(took)
	} else {
		x.meter.Add(rows, took)
	}
	x.release(e)
}

// release gives an envelope's credit back to its sender, unless a successor has taken it over.
func (x *Executor) release(e envelope) {
	x.mu.Lock()
	ours := !x.abandoned.Load()
	if ours {
		x.current = envelope{}
	}
	x.mu.Unlock()
	switch {
	case !ours:
	case e.edge != nil:
		e.edge.finished(e.batch, nil, x.meter.Cost())
	case e.session != nil:
		x.frame = binary.AppendUvarint(appendPair(x.frame[:0], frameCredit, e.from, x.First), uint64(x.meter.Cost()))
		e.session.Control.Send(x.frame, "")
		recycle(e.batch)
	default:
		e.done()
	}
}

// Context ends when the executor is told to stop. Any goroutine may call it, and Stopping.
func (x *Executor) Context() context.Context { return x.ctx }

// Stopping reports whether the executor has been told to stop.
func (x *Executor) Stopping() bool { return x.ctx.Err() != nil }

// Look reads the clock, and shows that the executor is getting on.
func (x *Executor) Look() {
	x.Now = x.Worker.Now()
	x.busySince.Store(int64(x.Now))
}

// Rest says that the time until the next Look is not to be taken for a hang.
func (x *Executor) Rest() { x.busySince.Store(0) }

// BusySince returns since when the executor has run without a Look, or 0 if it rests. Any goroutine may call it.
func (x *Executor) BusySince() time.Duration { return time.Duration(x.busySince.Load()) }

// Abandon says that the executor has hung, so that nobody waits for it. It reports whether that is news. Any goroutine may call it.
func (x *Executor) Abandon() bool { return !x.abandoned.Swap(true) }

// Yield shares the cores with links, reports and timers, unless the executor has only just got one.
func (x *Executor) Yield() {
	if from := x.Worker.Now(); from-x.resumed >= PulsePeriod/2 {
		runtime.Gosched()
		x.Look()
		x.resumed, x.yielded = x.Now, x.yielded+x.Now-from
	}
}

// Park waits for a wake, a time or the order to stop, and reports whether to go on. An executor is idle only while it is parked.
func (x *Executor) Park(until time.Duration, as Occupation) bool {
	x.Rest()
	if as != Working {
		x.Stopwatch.turn(as, x.Worker.Now())
	}
	var alarm <-chan time.Time
	if until != Never {
		x.timer.Reset(until - x.Worker.Now())
		alarm = x.timer.C
	}
	select {
	case <-x.wake:
	case <-alarm:
	case <-x.ctx.Done():
	}
	x.Look()
	if x.resumed = x.Now; as != Working {
		x.Stopwatch.turn(Working, x.Now)
	}
	x.mu.Lock()
	x.status.Idle = false
	x.mu.Unlock()
	return !x.Stopping()
}

// SendMark sends all that has been routed, and then on each edge but those that close a cycle the mark for its component, unless that is nil.
func (x *Executor) SendMark(kind MarkKind, markFor func(component string) Mark) {
	x.SendAll()
	for _, e := range x.edges {
		if m := markFor(e.to.Component); m != nil && !e.feedback {
			e.sendMark(kind, m)
		}
	}
}

// SendEnd passes the end of input on, behind all that has been sent. A later batch takes it back.
func (x *Executor) SendEnd() {
	for _, e := range x.edges {
		e.end()
	}
}

// InFlight visits each batch that the executor has sent and that is not yet finished, with how many times it has been aged before.
// Any goroutine may call it.
func (x *Executor) InFlight(age bool, visit func(to string, b *Batch, age int)) {
	for _, e := range x.edges {
		e.inFlight(age, visit)
	}
}

// AddTo adds the executor's status and traffic to a report. Any goroutine may call it.
func (x *Executor) AddTo(r *stats.Report) {
	x.mu.Lock()
	r.Idle = r.Idle && x.status.Idle && x.empty() && !x.nudged
	r.Ended, r.Active = r.Ended && x.status.Ended, r.Active || x.status.Active
	x.mu.Unlock()
	for _, e := range x.edges {
		e.addTo(r)
	}
}
