package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

// keepTime enforces the message time-out on what executors cannot see for themselves.
//
// The time-out counts only the time that a task has a tuple, so overload never feeds on its own replays.
// Whoever has a tuple that is merely waiting vouches for its tree at each sweep: edges here, and executors
// for held inputs. A tree that nobody vouches for is failed by the backstop.
func (e *Engine) keepTime() {
	var m acker.Message
	var scratch postScratch
	silent := acker.Cause{Reason: acker.TimedOut, Message: fmt.Sprintf("nothing was heard of the tuple for %s", 2*e.settings.Timeout)}
	stuck := map[*executor]*stuckCall{}
	ticker := time.NewTicker(e.sweepPeriod())
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-e.ctx.Done():
			return
		}
		before, hung := stuck, []*executor(nil)
		stuck = map[*executor]*stuckCall{}
		for _, x := range e.view.Load().executors {
			for _, edge := range x.edges {
				edge.vouch(&m)
			}
			since := time.Duration(x.busySince.Load())
			if since == 0 || e.now()-since < e.settings.Timeout || x.component.Kind != conf.Bolt {
				continue
			}
			if stuck[x] = before[x]; stuck[x] == nil || stuck[x].since != since {
				stuck[x] = &stuckCall{since: since}
			}
			if stuck[x].watch(x, &m) {
				hung = append(hung, x)
			}
		}
		e.resender.vouch(&m)
		e.post(&m, &scratch)
		e.acker.sweep(silent)
		if len(hung) > 0 && e.settings.Acking {
			e.replace(hung)
		}
	}
}

// stuckCall is a call of a bolt's code that has outlasted the time-out. Its input fails then, and at twice
// the time-out the executor is given up. An input on its last attempt gets all that time, and so may yet pass.
type stuckCall struct {
	since  time.Duration
	judged bool
	// last is the failure that is put off, and lastRoots its trees.
	last      acker.Cause
	lastRoots []tuple.Root
}

// watch is called at each sweep, and reports whether to give the executor up.
// It says so a sweep after the last failure, which must reach its acker before the links are reset.
func (c *stuckCall) watch(x *executor, m *acker.Message) (hung bool) {
	e := x.engine
	if !c.judged {
		c.judged = true
		if c.last, c.lastRoots = x.blame(); c.last.Culprit == 0 {
			c.fail(m)
		}
	}
	if e.now()-c.since < 2*e.settings.Timeout {
		return false
	}
	defer c.fail(m)
	return len(c.lastRoots) == 0
}

func (c *stuckCall) fail(m *acker.Message) {
	for _, root := range c.lastRoots {
		m.Fail(root, c.last)
	}
	c.lastRoots = nil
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

// suspect publishes a suspicion, and returns the one before.
func (x *executor) suspect(s suspicion) suspicion {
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
	if x.current == nil {
		return s
	}
	for _, run := range x.current.Runs[x.runIndex.Load():] {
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

// replace starts new executors in place of hung ones, whose goroutines are left behind, cut off from the rest.
// All that was on its way through them is replayed.
func (e *Engine) replace(hung []*executor) {
	if !e.applying.TryLock() {
		return // Stop may be waiting for the keeper
	}
	defer e.applying.Unlock()
	e.reassign(e.view.Load().assignment, hung)
	e.join()
}

// inherit carries a hung executor's figures and judgements over to its successor, which has not started.
func (x *executor) inherit(hung *executor) {
	hung.mu.Lock()
	defer hung.mu.Unlock()
	for i, t := range x.tasks {
		report := hung.published.tasks[i]
		report.Restarts++
		report.State = conf.TaskOpening
		t.counts, t.verdicts, x.published.tasks[i] = report.Counts, hung.tasks[i].verdicts, report
	}
	x.tasks[0].log.Error("restarting, because a call has not returned within twice the time-out")
}
