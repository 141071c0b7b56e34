package observe

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/exec/tuple"
)

// stuckAfter is how long a task has had an input before a trace says so.
const stuckAfter = time.Second

// traces follows a task's inputs that are of traced trees.
type traces struct {
	*observed
	// current has the hops of the input under way. Open counts the inputs with hops whose emits may be yet to come, of which settled have ended.
	current       []*hop
	open, settled int
	nextStuck     time.Duration
}

type hop struct {
	tracing.Hop
	began time.Duration
}

func (ts *traces) tell(event tracing.Event) {
	for _, w := range ts.taps.tracers {
		w.tell(event)
	}
}

func (ts *traces) emitted(tags []task.Tag, to []int) {
	for _, tag := range tags {
		if task.IsTrace(tag) {
			ts.tell(tracing.Event{Sent: &tracing.Sent{Tree: tag.Sequence, Time: time.Now().UTC(), From: ts.task.ID, To: slices.Clone(to)}})
		}
	}
}

func (*traces) Alert() bool { return false }

func (*traces) Inspect(c *task.Cursor, _ bool) bool { return slices.ContainsFunc(c.Tags, task.IsTrace) }

// Around tells of the input under way, once for each traced tree that it is in.
func (ts *traces) Around(process func()) {
	t := ts.task
	defer func(outer []*hop) { ts.current = outer }(ts.current)
	ts.current = nil
	for _, tag := range t.Tags {
		if !task.IsTrace(tag) {
			continue
		}
		if ts.taps.Attend(); len(ts.taps.tracers) > 0 {
			h := &hop{began: t.Now(), Hop: tracing.Hop{Tree: tag.Sequence, ID: rand.Uint64() >> 12, Component: t.Component.ID, Task: t.ID,
				From: int(t.Route.From), Tuple: shown(t.InputTuple()), Began: time.Now().UTC(), Outcome: tracing.HopProcessing}}
			ts.current = append(ts.current, h)
			ts.tell(tracing.Event{Hop: new(h.Hop)})
		}
	}
	if ts.current == nil {
		process()
		return
	}
	t.FlushOutput()
	ts.open++
	ts.rewire()
	process()
	if ts.current[0].Open() {
		for _, h := range ts.current {
			h.Outcome = tracing.HopHeld
			ts.tell(tracing.Event{Hop: new(h.Hop)})
		}
	}
	ts.forgetSettled()
}

func (ts *traces) forgetSettled() {
	if ts.settled > 0 {
		ts.task.FlushOutput()
		ts.open, ts.settled = ts.open-ts.settled, 0
		ts.rewire()
	}
}

func (ts *traces) Executed(took time.Duration, _ error) {
	for _, h := range ts.current {
		h.Execute = took
	}
	if in := ts.task.HeldInput(); in != nil && ts.current != nil {
		in.Note = ts.current
	}
}

func (ts *traces) Settled(in *task.Input, outcome task.Outcome, cause error) {
	hops, _ := in.Note.([]*hop)
	if hops == nil && in.Began != 0 && slices.ContainsFunc(in.Tags, task.IsTrace) {
		hops = ts.current
	}
	if hops == nil || !hops[0].Open() {
		return
	}
	if outcome == task.Acked || outcome == task.Rejected {
		ts.task.Out.Flush() // a tree seems complete unless its emits are told of first
	}
	ts.settled++
	for _, h := range hops {
		h.Outcome = [...]string{task.Acked: tracing.HopAcked, task.Failed: tracing.HopFailed, task.Rejected: tracing.HopRejected, task.Probed: tracing.HopFailed}[outcome]
		h.Began = h.Began.Add(in.Waited)
		if h.Settled = max(ts.task.Now()-h.began-in.Waited, 0); h.Execute == 0 || in.Delegated { // it is settled within Process, or by a child
			h.Execute = h.Settled
		}
		if cause != nil {
			h.Cause = task.Clipped(conf.Headline(cause.Error()))
		}
		ts.tell(tracing.Event{Hop: new(h.Hop)})
	}
}

func (ts *traces) Attend() time.Duration {
	ts.forgetSettled()
	ts.tellOfStuck()
	return dataflow.Never
}

func (ts *traces) Stalling() (resumed func()) {
	ts.tellOfStuck()
	return func() {}
}

// tellOfStuck names, once a second, the task's oldest held input or an input that waits for the outside world.
func (ts *traces) tellOfStuck() {
	t, x := ts.task, ts.task.Exec
	if len(ts.taps.tracers) == 0 || x.Now < ts.nextStuck {
		return
	}
	ts.nextStuck = x.Now + stuckAfter/2
	stuck := tracing.Stuck{Component: t.Component.ID, Task: t.ID, State: tracing.HopHeld, Held: t.Open()}
	if t.Processing && t.State() == stats.TaskWaiting {
		stuck.State, stuck.For, stuck.Tuple = tracing.HopProcessing, x.Now-t.WaitingSince(), shown(t.InputTuple())
	} else if oldest := t.Oldest(); oldest != nil {
		stuck.For, stuck.Tuple = x.Now-x.Stalled-oldest.Since, shown(t.TupleOf(oldest))
	}
	if stuck.For >= stuckAfter {
		ts.tell(tracing.Event{Stuck: &stuck})
	}
}

// findStuck looks at the calls that have not returned, and wakes the other executors to look at what they have.
func (f *Feature) findStuck(w *watcher) {
	for x := range f.worker.Executors {
		if since := x.BusySince(); !x.IsSpout() && since != 0 && x.Worker.Now()-since >= stuckAfter {
			w.tell(tracing.Event{Stuck: stuckCall(x, x.Worker.Now()-since)})
		}
		x.Wake()
	}
}

// stuckCall knows only the run that the executor is in, so it names the tuple only if that has no other.
func stuckCall(x *task.Executor, length time.Duration) (stuck *tracing.Stuck) {
	x.UnderWay(func(t *task.Task, b *dataflow.Batch, at int) {
		if stuck = (&tracing.Stuck{Component: t.Component.ID, Task: t.ID, For: length, State: tracing.HopProcessing}); b == nil {
			return
		}
		if columns, ok := b.Rows.(*column.Batch); ok && !columns.Filled() {
			return
		}
		row := 0
		for i, run := range b.Runs {
			if i >= at && run.Count == 1 {
				stuck.Tuple = shown(tuple.New(t.Inputs[run.Input], int(run.From), string(b.Rows.Append(nil, row))))
			}
			if row += int(run.Count); i >= at && run.Count > 0 {
				break
			}
		}
	})
	return stuck
}
