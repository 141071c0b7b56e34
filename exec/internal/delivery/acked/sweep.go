package acked

import (
	"fmt"
	"time"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
)

// backstopSweeps fails a tree that nobody has vouched for. It exceeds the time-out, so that
// the task that kept a tuple too long fails it first, with a better cause.
const backstopSweeps = 2 * task.SweepsPerTimeout

// Sweep counts against a tree only the time that a task has its tuple, so overload never feeds on its own replays.
// Whoever has a tuple that is merely waiting vouches for its tree: edges here, and executors for held inputs.
func (d *Delivery) Sweep() {
	w, before := d.worker, d.stuck
	d.stuck = map[*task.Executor]*stuckCall{}
	for x := range w.Executors {
		x.InFlight(true, func(_ string, b *dataflow.Batch, age int) {
			if age > 0 {
				vouch(&d.acks.Message, b)
			}
		})
		since := x.Stuck()
		if since == 0 {
			continue
		}
		if d.stuck[x] = before[x]; d.stuck[x] == nil || d.stuck[x].since != since {
			d.stuck[x] = x.Delivery.(*bolts).blame(since)
		}
		if d.stuck[x].watch(w, &d.acks.Message) && w.Settings.Acking {
			w.Acker.Post(&d.acks) // the call may fail its input when it is cancelled, with a worse cause
			d.replace(x)
		}
	}
	d.resent.vouch(&d.acks.Message)
	w.Acker.Post(&d.acks)
	w.Acker.Sweep(backstopSweeps, failure.Cause{Reason: failure.TimedOut, Message: fmt.Sprintf("nothing was heard of the tuple for %s", 2*w.Settings.Timeout)})
}

func vouch(m *acker.Message, b *dataflow.Batch) {
	for _, run := range b.Runs {
		if run.Source != 0 {
			m.Ack(run.Tag, 0)
		}
	}
}

// stuckCall is a call of a bolt's code that has outlasted the time-out. Its input fails then, and at twice
// the time-out the executor is given up. An input on its last attempt gets all that time, and so may yet pass.
type stuckCall struct {
	since time.Duration
	// trees have yet to fail, with cause.
	trees []task.Tag
	cause failure.Cause
}

// watch is called at each sweep, and reports whether to give the executor up.
func (c *stuckCall) watch(w *task.Worker, m *acker.Message) (hung bool) {
	if hung = w.Flow.Now()-c.since >= 2*w.Settings.Timeout; hung || c.cause.Culprit == 0 {
		for _, tree := range c.trees {
			m.Fail(tree, c.cause)
		}
		c.trees = nil
	}
	return hung
}

// blame finds the input that the executor is stuck on, and judges it. Of one that is no suspect, only the run is known.
func (x *bolts) blame(since time.Duration) *stuckCall {
	x.mu.Lock()
	defer x.mu.Unlock()
	s := x.suspected
	x.UnderWay(func(t *task.Task, b *dataflow.Batch, first int) {
		if s.task != nil {
			return
		} else if s.task = t; b == nil {
			return
		}
		for _, run := range b.Runs[first : lastOfGroup(b, first)+1] {
			if run.Source != 0 {
				s.tags = append(s.tags, run.Tag)
			}
		}
	})
	t := s.task
	verdict := boltOf(t).judge.Judge([][]task.Tag{s.tags}, t.Report().Acked, t.Now())
	t.Log.Error(t.PublishError(t.ErrStuck()))
	cause := failure.Cause{Reason: failure.TimedOut, Blame: verdict.Blame, Component: t.Component.ID, Message: t.ErrStuck().Error()}
	if verdict.SetAside == 0 {
		cause.Culprit = s.fingerprint
	}
	return &stuckCall{since: since, trees: s.tags, cause: cause}
}

// lastOfGroup returns the first run from one on that has rows.
func lastOfGroup(b *dataflow.Batch, run int) int {
	for run < len(b.Runs)-1 && b.Runs[run].Count == 0 {
		run++
	}
	return run
}

// replace gives a hung executor a successor. Nobody vouches any more for what it held or had yet to send, so the backstop replays that.
func (d *Delivery) replace(hung *task.Executor) {
	w := d.worker
	if !w.Changing.TryLock() {
		return // a stop may be waiting for the sweep
	}
	defer w.Changing.Unlock()
	w.Flow.Replace(hung.Executor, func(flow *dataflow.Executor, current *dataflow.Batch) (firstRun int) {
		x, before := task.NewExecutor(w, flow, deliver), hung.Delivery.(*bolts)
		x.Succeed(hung)
		before.mu.Lock()
		defer before.mu.Unlock()
		for i, t := range x.Tasks {
			t.Counts.Restarts++
			boltOf(t).judge = boltOf(hung.Tasks[i]).judge
		}
		x.Tasks[0].Log.Error("restarting, because a call has not returned within twice the time-out")
		w.Acker.FailEverywhere(w.Functions(), failure.Cause{Reason: failure.Lost, Message: "a task hung, and forgot its requests"}, 0, 0)
		if current == nil {
			return 0
		}
		firstRun = lastOfGroup(current, hung.RunReached(current)) + 1
		for _, run := range current.Runs[:firstRun] {
			if run.Source != 0 {
				d.acks.Fail(run.Tag, failure.Cause{Reason: failure.TimedOut, Component: x.Component, Message: "the task hung, and was restarted"})
			}
		}
		return firstRun
	})
}
