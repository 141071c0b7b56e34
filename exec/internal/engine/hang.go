package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

// stuckCall is a call of a bolt's code that has outlasted the time-out. Its input fails then, and at twice
// the time-out the executor is given up. An input on its last attempt gets all that time, and so may yet pass.
type stuckCall struct {
	since  time.Duration
	judged bool
	// roots are the trees that have yet to fail, with cause.
	cause acker.Cause
	roots []tuple.Root
}

// watch is called at each sweep, and reports whether to give the executor up.
func (c *stuckCall) watch(x *executor, m *acker.Message) (hung bool) {
	if !c.judged {
		c.judged = true
		c.cause, c.roots = x.blame()
	}
	if hung = x.engine.now()-c.since >= 2*x.engine.settings.Timeout; hung || c.cause.Culprit == 0 {
		for _, root := range c.roots {
			m.Fail(root, c.cause)
		}
		c.roots = nil
	}
	return hung
}

// suspicion is the input under way, made known to the keeper because it has failed before.
type suspicion struct {
	task        *Task
	roots       []tuple.Root
	fingerprint uint16
}

func (t *Task) suspicion() suspicion {
	return suspicion{task: t, roots: slices.Clone(t.x.anchors), fingerprint: acker.Fingerprint(t.component.ID, t.encodedInput())}
}

// suspect publishes a suspicion, and returns the one before. Nothing else is left to be lost in a hang.
func (x *executor) suspect(s suspicion) suspicion {
	x.storeRejects()
	x.flush()
	x.publishCounts()
	x.mu.Lock()
	defer x.mu.Unlock()
	s, x.suspected = x.suspected, s
	return s
}

// blame finds the input that the executor is stuck on, and judges it.
func (x *executor) blame() (acker.Cause, []tuple.Root) {
	x.mu.Lock()
	s := x.suspected
	if s.task == nil {
		s = x.guess()
	}
	t := s.task
	verdict := t.verdicts.Judge([][]tuple.Root{s.roots}, x.published.tasks[t.index].Acked, x.engine.now())
	x.mu.Unlock()

	err := t.errStuck()
	if s.fingerprint == 0 && len(x.tasks) > len(x.own) {
		err = fmt.Errorf("%w, here or in a bolt that is fused with it", err)
	}
	t.log.Error(t.publishError(err).Message)
	cause := acker.Cause{Reason: acker.TimedOut, Blame: verdict.Blame, Component: t.component.ID, Message: err.Error()}
	if verdict.SetAside == 0 {
		cause.Culprit = s.fingerprint
	}
	return cause, s.roots
}

// guess knows only the run that the executor is in. It needs mu.
func (x *executor) guess() suspicion {
	s := suspicion{task: x.tasks[0]}
	if x.current.batch == nil {
		return s
	}
	for _, run := range x.current.batch.Runs[x.runIndex.Load():] {
		if run.Source != 0 {
			s.roots = append(s.roots, run.Root)
		}
		if run.Count > 0 {
			s.task = x.task(int(run.To))
			break
		}
	}
	return s
}

func (t *Task) errStuck() error {
	return fmt.Errorf("one call has not returned within the time-out of %s", t.settings.Timeout)
}

// replace starts a successor on a hung executor's inbox and edges, and leaves the hung goroutine behind with
// all else. Nobody vouches any more for what that held or had yet to send, so the backstop replays it.
func (e *Engine) replace(hung *executor, m *acker.Message) {
	if !e.applying.TryLock() {
		return // Stop may be waiting for the keeper
	}
	defer e.applying.Unlock()
	next := *e.view.Load()
	if next.executors[hung.First] != hung {
		return
	}
	hung.stop()
	x := newExecutor(e, hung.Executor, hung.inbox, hung.edges)
	x.inherit(hung, m)
	next.executors = maps.Clone(next.executors)
	next.executors[x.First] = x
	e.view.Store(&next)
	x.tasks[0].log.Error("restarting, because a call has not returned within twice the time-out")
	e.failSpouts(e.layout.functions, acker.Cause{Reason: acker.Lost, Message: "a task hung, and forgot its requests"}, nil)
	go x.run()
}

// inherit takes over a hung executor's figures and judgements, and the rest of its batch.
func (x *executor) inherit(hung *executor, m *acker.Message) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i, t := range x.tasks {
		report := hung.published.tasks[i]
		t.metered = report.Counts
		report.Restarts++
		report.State = conf.TaskOpening
		t.counts, t.verdicts, x.published.tasks[i] = report.Counts, hung.tasks[i].verdicts, report
	}
	d := hung.current
	if hung.current = (delivery{}); d.batch == nil {
		return
	}
	cause := acker.Cause{Reason: acker.TimedOut, Component: x.component.ID, Message: "the task hung, and was restarted"}
	stuck := int(hung.runIndex.Load())
	d.skip = 0
	for i, run := range d.batch.Runs {
		if run.Source != 0 {
			m.Fail(run.Root, cause)
		}
		if d.skip += int(run.Count); i >= stuck && run.Count > 0 {
			break
		}
	}
	x.forward.pushFront(d)
}
