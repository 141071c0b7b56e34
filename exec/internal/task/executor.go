package task

import (
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/trees"
	"github.com/gale/gale/exec/stats"
)

// Executor is the tasks of one of the kernel's executors. It belongs to that one's goroutine, except where a comment says otherwise.
type Executor struct {
	*dataflow.Executor
	// These do not change once it runs. Tasks has its own, and then those that are fused, each after its producer.
	Shared   *Worker
	Delivery Delivery
	// Buffer is nil if batches go straight to the tasks.
	Buffer  Buffer
	Tasks   []*Task
	runners []*Runner
	fused   map[int]*Task

	// Acks gathers until the next flush.
	Acks trees.Outbox
	// Stalled is all the time that it has spent waiting on others, and nested all that fused tasks have taken.
	Stalled, nested time.Duration
	// Worked says that a task has been called for something that came from outside. Its delivery may clear it.
	Worked bool
	// Undisturbed keeps ticks and all else that is attended to from coming between the rows of a batch.
	Undisturbed bool
	nextSweep   time.Duration
	rejects     rejectBuffer
	// sending guards the output of spouts, which a timer may flush.
	sending sync.Mutex

	// mu guards the tasks' reports, and the batches under way.
	mu       sync.Mutex
	underWay []*Runner
}

// Of returns the tasks of one of the kernel's executors.
func Of(x *dataflow.Executor) *Executor {
	return x.Operator.(interface{ executor() *Executor }).executor()
}

func (x *Executor) executor() *Executor { return x }

// NewExecutor gives one of the kernel's executors its operator. Deliver is called last, and returns its Delivery.
func NewExecutor(w *Worker, flow *dataflow.Executor, deliver func(*Executor) Delivery) *Executor {
	x, layout := &Executor{Executor: flow, Shared: w, fused: map[int]*Task{}}, w.Flow.Layout
	runnerOf := map[string]*Runner{}
	for _, id := range append([]string{flow.Component}, layout.Guests(flow.Component)...) {
		runnerOf[id] = newRunner(x, layout.Component(id))
		x.runners, x.Tasks = append(x.runners, runnerOf[id]), append(x.Tasks, runnerOf[id].Tasks...)
	}
	for _, t := range x.Tasks[flow.Count:] {
		x.fused[t.ID] = t
	}
	for _, t := range x.Tasks {
		for _, declared := range t.Component.Streams {
			t.Streams = append(t.Streams, newStream(t, declared, func(task int) func(*dataflow.Batch) { return runnerOf[layout.ComponentOf(task)].process }))
		}
	}
	if x.IsSpout() {
		flow.Operator = &spouts{Executor: x}
	} else {
		flow.Operator = &bolts{Executor: x}
	}
	for _, t := range x.Tasks {
		for _, f := range w.Features {
			f.Attach(t)
		}
	}
	x.Delivery = deliver(x)
	return x
}

// IsSpout reports whether its tasks are spouts.
func (x *Executor) IsSpout() bool { return x.Tasks[0].Component.Kind == conf.Spout }

// Own returns the tasks that are not fused.
func (x *Executor) Own() []*Task { return x.runners[0].Tasks }

// Task returns one of its tasks, fused or not.
func (x *Executor) Task(id int) *Task {
	if x.Has(id) {
		return x.Tasks[id-x.First]
	}
	return x.fused[id]
}

// InBatch reports whether a batch is under way.
func (x *Executor) InBatch() bool { return len(x.underWay) > 0 }

// Emitted counts what all its tasks have emitted.
func (x *Executor) Emitted() (emitted uint64) {
	x.lockSpouts()
	defer x.unlockSpouts()
	for _, r := range x.runners {
		emitted += r.Out.Emitted()
	}
	return emitted
}

func (x *Executor) lockSpouts() {
	if x.IsSpout() {
		x.sending.Lock()
	}
}

func (x *Executor) unlockSpouts() {
	if x.IsSpout() {
		x.sending.Unlock()
	}
}

// WithOutput makes a call during which no row is routed.
func (x *Executor) WithOutput(call func()) {
	x.lockSpouts()
	defer x.unlockSpouts()
	call()
}

// Flush sends every tuple and ack that has gathered, but for those of a call that is under way.
func (x *Executor) Flush() {
	x.lockSpouts()
	defer x.unlockSpouts()
	first := 0 // a flush may come down to any later runner, which must then be able to take it
	for i, r := range x.runners {
		if r.busy() || i > 0 && slices.ContainsFunc(r.Tasks, func(t *Task) bool { return !t.Opened() }) {
			first = i + 1
		}
	}
	for _, r := range x.runners[first:] {
		r.flush()
	}
	x.post()
}

// post sends what has been routed, and the acks for that.
func (x *Executor) post() {
	x.SendAll()
	x.Shared.Acker.Post(&x.Acks)
}

// SendMarks flushes, and then sends each component downstream its mark.
func (x *Executor) SendMarks(kind dataflow.MarkKind, markFor func(component string) dataflow.Mark) {
	x.Flush()
	x.lockSpouts()
	defer x.unlockSpouts()
	x.SendMark(kind, markFor)
}

// Stall is for the kernel, which calls it with the output of spouts locked.
func (x *Executor) Stall(until time.Duration) bool { return x.stall(until, dataflow.HeldBack) }

// stall parks in the midst of work, for room or for the outside world. It calls no component's code.
// The time is nobody's fault here, so it does not count against held inputs.
func (x *Executor) stall(until time.Duration, as dataflow.Occupation) bool {
	if x.Stopping() {
		return false
	}
	if x.Look(); x.Holding() {
		x.sweep(false)
		until = min(until, x.nextSweep)
	}
	x.post()
	x.unlockSpouts()
	defer x.lockSpouts()
	x.PublishCounts()
	for _, t := range x.Tasks {
		for _, part := range t.parts.stallers {
			defer part.Stalling()()
		}
	}
	from := x.Now
	running := x.Park(until, as)
	x.Stalled += x.Now - from
	return running
}

// Wait flushes and stalls until a wake or a time, and reports whether to go on.
func (x *Executor) Wait(until time.Duration, as dataflow.Occupation) bool {
	x.Flush()
	x.lockSpouts()
	defer x.unlockSpouts()
	return x.stall(until, as)
}

// Pause waits for a whole back-off, and reports whether to go on.
func (x *Executor) Pause(d time.Duration) bool {
	for until := x.Worker.Now() + d; x.Worker.Now() < until; {
		if !x.Wait(until, dataflow.Working) {
			return false
		}
	}
	return !x.Stopping()
}

// PublishCounts shows the tasks' counts to reports.
func (x *Executor) PublishCounts() {
	for _, t := range x.Tasks {
		t.publishCounts()
	}
}

// AddTo adds the tasks to a report. Any goroutine may call it.
func (x *Executor) AddTo(r *stats.Report) {
	for _, t := range x.Tasks {
		report := t.Report()
		report.Latencies, report.Note = t.Latencies.Read(), t.withBacklog(report.Note)
		if b := Part[Backlog](t); b != nil {
			report.Backlog = b.Inputs.Load()
		}
		r.Tasks = append(r.Tasks, report)
		r.Ready = r.Ready && report.State != stats.TaskOpening && report.State != stats.TaskCannotOpen
	}
}

// Succeed carries on the figures and errors of an executor that had the same tasks.
func (x *Executor) Succeed(before *Executor) {
	for i, t := range x.Tasks {
		was := before.Tasks[i].Report()
		t.Counts, t.report.Counts, t.report.LastError, t.report.LastRejection = was.Counts, was.Counts, was.LastError, was.LastRejection
		t.Inherited, t.life.wasFailing = was.Counts, was.State == stats.TaskFailing
		t.life.reopened = before.Tasks[i].life.everOpened.Load()
		t.life.everOpened.Store(t.life.reopened)
	}
}

// UnderWay shows another goroutine the innermost batch that is being processed, and which of its runs. The batch holds still only during the call.
// With none, the task is the first and the batch nil.
func (x *Executor) UnderWay(look func(t *Task, b *dataflow.Batch, run int)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.underWay) == 0 {
		look(x.Tasks[0], nil, 0)
		return
	}
	r := x.underWay[len(x.underWay)-1]
	run := r.runReached(r.shown)
	look(x.Task(int(r.shown.Runs[run].To)), r.shown, run)
}

// Stuck returns since when a bolt's call has run, if that is longer than the time-out, and otherwise 0. Any goroutine may call it.
func (x *Executor) Stuck() time.Duration {
	if since := x.BusySince(); since != 0 && !x.IsSpout() && x.Worker.Now()-since >= x.Shared.Settings.Timeout {
		return since
	}
	return 0
}

// RunReached returns the run that the executor's own tasks have reached in their batch. Any goroutine may call it.
func (x *Executor) RunReached(b *dataflow.Batch) int { return x.runners[0].runReached(b) }
