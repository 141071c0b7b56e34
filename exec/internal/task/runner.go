package task

import (
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
)

// Runner is one component's tasks in one executor. They run one at a time, and so share an output and a cursor.
type Runner struct {
	Cursor
	Out       *dataflow.Output
	Exec      *Executor
	Component *conf.Component
	Tasks     []*Task
	// ExecutorData lasts as long as the executor.
	ExecutorData map[string]any
	// Fed counts inputs by task and input, if it has several.
	Fed [][]uint64

	// settled has the acks of inputs whose emits may still be staged. A tuple's children must be reported no later than the tuple.
	settled acker.Message
	// calls counts those of its tasks' code that are under way.
	calls                  int
	nextSample, nextAttend time.Duration
	// shown is the batch under way, for other goroutines. It needs the executor's mu.
	shown *dataflow.Batch
	// leaveSpan is closeSpan, made once.
	leaveSpan func()
	views     dataflow.Views
	// index is its place among the executor's. Producer is that of the one that it is fused into, or -1.
	index, producer int
	// batches counts those that it has been given.
	batches uint64
}

// Cursor is a place in a batch. A bolt's loop over the rows is
//
//	for { process(rows[c.At]); if !c.Step() && !c.Turn() { return } }
type Cursor struct {
	Batch *dataflow.Batch
	// At is the row under way, in a run that ends at end. Those from unacked up to it have passed.
	At, end, unacked int
	Route            dataflow.Route
	// Within Process, CurrentTags has the right sequence where Tags may not.
	Tags []Tag

	runner  *Runner
	task    *Task
	out     *dataflow.Output
	pulse   *dataflow.Pulse
	beat    uint32
	nextRun int
	span    span
	// alert means that every run must be inspected, and singly that an inspector wants the run's rows one at a time.
	// Stopped means that the loop must end after the row under way.
	alert, singly, stopped bool
	// marked means that the run's tags are unusual, and again that the rest of it must be inspected again.
	marked, again bool
	// between means that Turn has left the row that passed.
	between bool
	// encoded is the row under way, once that has been asked for, if encodedAt is one more than At.
	encoded   string
	encodedAt int
}

func newRunner(x *Executor, c *conf.Component) *Runner {
	r := &Runner{Exec: x, Component: c, Out: x.NewOutput(), ExecutorData: map[string]any{}, index: len(x.runners), producer: -1}
	for i := r.index - 1; i >= 0 && r.producer < 0; i-- {
		if x.runners[i].Component.ID == c.Inputs[0].From {
			r.producer = i
		}
	}
	r.Cursor = Cursor{runner: r, out: r.Out, pulse: &x.Worker.Pulse}
	r.leaveSpan = r.closeSpan
	for id := x.First; x.Has(id); id++ {
		if r.Tasks = append(r.Tasks, newTask(r, x.Worker.Layout.Twin(id, c.ID))); len(c.Inputs) > 1 {
			r.Fed = append(r.Fed, make([]uint64, len(c.Inputs)))
		}
	}
	if r.Out.Spill = r.startSpill; x.Shared.Tracking {
		r.Out.Sent = r.reportSent
	}
	return r
}

func (r *Runner) reportSent(runs []dataflow.Staged) {
	acks, ids := r.Exec.Acks.Acks, uint64(0)
	for i := len(runs) - 1; i >= 0; i-- { // backwards, since a run with no rows has the ids of the next
		run := &runs[i]
		if run.Count > 0 {
			ids = run.IDs
		}
		if ids != 0 && run.Source != 0 {
			acks = append(acks, acker.Ack{Root: run.Tag, XOR: ids})
		}
	}
	slices.Reverse(acks[len(r.Exec.Acks.Acks):])
	r.Exec.Acks.Acks = acks
}

// busy reports whether one of the tasks is within a call, or within a flush that has come down to a fused task.
func (r *Runner) busy() bool { return r.calls > 0 || r.Out.Flushing() }

// blocked reports whether it or a later runner is busy. Its flush may come down to any of those, so its tasks must then not be called.
// It is asked only between calls, when the last runner to be busy is the one whose flush has brought the innermost batch.
func (r *Runner) blocked() bool {
	underWay := r.Exec.underWay
	return len(underWay) > 0 && r.index <= underWay[len(underWay)-1].producer
}

// flush routes what has been emitted, and then lets the acks of its inputs go. Those are dropped with it if the executor is stopping.
func (r *Runner) flush() {
	if r.Out.Flushing() {
		return
	}
	if r.Out.Flush() {
		r.Exec.Acks.Acks = append(r.Exec.Acks.Acks, r.settled.Acks...)
	}
	r.settled.Reset()
}

// FlushOutput routes what has been emitted, unless a call is under way.
func (r *Runner) FlushOutput() {
	if !r.busy() {
		r.flush()
	}
}

// flushEarlier is for a call that is about to wait. It sends what earlier ones emitted, unless this one has emits that may have to be undone.
func (r *Runner) flushEarlier() {
	if r.Exec.IsSpout() || r.Out.Undoable() && r.Out.Stepped() {
		return
	}
	r.flush()
}

// ack counts some ids as done in the trees of these tags.
func (r *Runner) ack(tags []Tag, ids uint64) {
	for i := 0; i < len(tags) && r.Out.Sent != nil; i++ {
		r.settled.Ack(tags[i], ids)
	}
}

// Step moves to the next row, after one that has passed, if nothing else is due.
func (c *Cursor) Step() bool {
	at, out := c.At+1, c.out
	if at != c.end && !out.Attention && c.pulse.Beats() == c.beat {
		c.At, c.span.starts[at] = at, int32(out.Begin())
		return true
	}
	return false
}

// Turn follows a Step that did not move. It reports whether it has moved to another row for the same task and input.
func (c *Cursor) Turn() bool {
	if c.task.unusual || c.stopped {
		return false
	}
	c.At++
	if c.between = true; c.span.open {
		c.closeSpan()
	}
	if c.At < c.end {
		return false
	}
	if c.Batch.Seed == 0 {
		c.task.Counts.Acked, c.unacked = c.task.Counts.Acked+uint64(c.At-c.unacked), c.At
	} else {
		c.ackPassed()
	}
	if c.nextRun == len(c.Batch.Runs) || c.alert || c.out.Attention || c.pulse.Beats() != c.beat || len(c.Tags) != 1 {
		return false
	}
	// Most runs differ from the one before only in their tree's sequence.
	run := &c.Batch.Runs[c.nextRun]
	if run.Source != c.Tags[0].Source || run.Route != c.Route || run.Count == 0 {
		return false
	}
	if c.between = false; c.span.pause > 0 || c.marked {
		c.out.EndRun()
		c.Tags[0].Sequence, c.end, c.nextRun, c.span.pause = run.Sequence, c.end+int(run.Count), c.nextRun+1, c.span.pause-1
	} else {
		c.enterSpan()
	}
	c.span.starts[c.At] = int32(c.out.Begin())
	return true
}

// ackPassed acks the rows before the one under way. Their ids go with those of their children where they can.
func (c *Cursor) ackPassed() {
	if c.unacked >= c.At {
		return
	}
	c.task.Counts.Acked += uint64(c.At - c.unacked)
	if len(c.Tags) > 0 && c.out.Sent != nil {
		if ids := c.Batch.IDs(c.unacked, c.At); ids != 0 && (!c.between || !c.out.Include(ids)) {
			c.runner.ack(c.Tags, ids)
		}
	}
	c.unacked = c.At
}

// Encoded returns the row under way.
func (c *Cursor) Encoded() string {
	if c.encodedAt != c.At+1 {
		c.encoded, c.encodedAt = c.out.Row(c.Batch.Rows, c.At), c.At+1
	}
	return c.encoded
}

// View is Encoded for a caller that keeps no part of it beyond the batch.
func (c *Cursor) View() string { return c.runner.views.At(c.Batch.Rows, c.At) }

// Inspected reports whether the row under way has come through the inspectors, as each retry does.
func (c *Cursor) Inspected() bool { return c.singly }

// BatchNumber differs for each batch, and is never 0. What is staged for one has been flushed before the next.
func (c *Cursor) BatchNumber() uint64 { return c.runner.batches }

// ForBatch does work for all the rows, whose time is left out of the latency of the one under way.
func (c *Cursor) ForBatch(work func()) {
	if !c.stopped {
		work()
		return
	}
	x := c.runner.Exec
	began := x.Worker.Now()
	work()
	took := x.Worker.Now() - began
	x.nested, c.task.began = x.nested+took, c.task.began+took
}

func (r *Runner) enterRun() {
	r.Tags = r.Tags[:0]
	r.marked = false
	for r.end == r.At {
		run := &r.Batch.Runs[r.nextRun]
		if r.nextRun++; run.Source != 0 {
			r.Tags = append(r.Tags, run.Tag)
		}
		r.end, r.Route, r.marked = r.At+int(run.Count), run.Route, r.marked || run.Mark() != 0 || IsTrace(run.Tag)
	}
	r.task = r.Tasks[int(r.Route.To)-r.Tasks[0].ID]
	r.inspect(true)
}

func (r *Runner) inspect(first bool) {
	r.alert, r.singly = slices.ContainsFunc(r.task.parts.inspectors, Inspector.Alert), false
	if r.alert || r.marked {
		for _, part := range r.task.parts.inspectors {
			r.singly = part.Inspect(&r.Cursor, first) || r.singly
		}
	}
}

// Reinspect has the rest of the run under way inspected again.
func (r *Runner) Reinspect() { r.Out.Attention, r.again = true, true }

func (r *Runner) start(b *dataflow.Batch) {
	r.Batch, r.At, r.nextRun, r.encodedAt = b, 0, b.FirstRun, 0
	for _, run := range b.Runs[:b.FirstRun] {
		r.At += int(run.Count)
	}
	r.end, r.unacked, r.span.endRun = r.At, r.At, 0
	r.span.starts = slices.Grow(r.span.starts[:0], b.Rows.Len())[:b.Rows.Len()]
}

// period is how often a busy runner times a row, and attends to all else. It is a pulse, but longer in a long chain
// of fused bolts: the cost of both grows with the chain, and would leave ever less time for rows.
func (r *Runner) period() time.Duration {
	const runnersPerPulse = 8
	return time.Duration(1+len(r.Exec.runners)/runnersPerPulse) * dataflow.PulsePeriod
}

// process gives a batch to the tasks, and flushes. That of a fused component comes from within its producer's flush.
func (r *Runner) process(b *dataflow.Batch) {
	x := r.Exec
	x.Worked, r.batches = true, r.batches+1
	x.Delivery.(BoltDelivery).Receive(r, b)
	for _, part := range r.Tasks[0].parts.receivers {
		part.Received(b)
	}
	if r.Fed != nil {
		for _, run := range b.Runs[b.FirstRun:] {
			r.Fed[int(run.To)-r.Tasks[0].ID][run.Input] += uint64(run.Count)
		}
	}
	ownTime := func() time.Duration { return x.Worker.Now() - x.Stalled - x.nested }
	began := ownTime()
	r.start(b)
	r.show(b)
	for r.beat = r.pulse.Watch(); !x.Stopping() && (r.At < r.end || r.nextRun < len(b.Runs)); {
		if r.At == r.end {
			r.enterRun()
		} else if r.again {
			r.inspect(false)
		}
		if r.again = false; !r.task.life.opened {
			break // the executor is stopping
		} else if r.singly || x.Now >= r.nextSample {
			r.nextSample = x.Now + r.period()
			r.task.processSingly()
		} else {
			r.task.processMany()
		}
		if r.Out.Attention = false; r.Out.Due() {
			r.flush()
		}
		if r.pulse.Beats() != r.beat {
			// A fused task that is quick leaves this to its host, or each one in a chain would attend to all the others.
			if x.Look(); !x.Undisturbed && x.Now >= r.nextAttend && (r.producer < 0 || ownTime()-began >= r.period()/2) {
				r.nextAttend = x.Now + r.period() - dataflow.PulsePeriod
				x.attendBolts()
			}
			x.Yield()
			r.beat = r.pulse.Watch()
		}
	}
	r.flush()
	// A host is blocked while its flush runs a slow fused task, so with small batches this is its only turn.
	if r.producer < 0 && len(x.runners) > 1 && r.pulse.Beats() != r.beat {
		if x.Look(); !x.Undisturbed && !x.Stopping() && x.Now >= r.nextAttend {
			r.nextAttend = x.Now + r.period() - dataflow.PulsePeriod
			x.attendBolts()
		}
	}
	r.show(nil)
	r.Batch, r.encoded = nil, ""
	x.nested += ownTime() - began
}

// runReached reads the cursor with no lock, since one would cost more than all else for a row. It is only a hint about a call that has been stuck for long.
//
//go:norace
func (r *Runner) runReached(b *dataflow.Batch) (run int) {
	for first, row := 0, 0; run < len(b.Runs); run++ {
		if row += int(b.Runs[run].Count); row > r.At {
			return first
		} else if b.Runs[run].Count > 0 {
			first = run + 1
		}
	}
	return len(b.Runs) - 1
}

func (r *Runner) show(b *dataflow.Batch) {
	x := r.Exec
	x.mu.Lock()
	defer x.mu.Unlock()
	if r.shown = b; b != nil {
		r.views.Reset()
		x.underWay = append(x.underWay, r)
	} else {
		x.underWay = x.underWay[:len(x.underWay)-1]
	}
}
