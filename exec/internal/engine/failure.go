package engine

import (
	"fmt"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
)

// failure is an input that the call under way has failed. It waits for the call's end,
// since only then is it known whether it failed alone.
type failure struct {
	hold
	err error
}

// judgeFailures follows each call of a bolt's code.
func (t *Task) judgeFailures() {
	if len(t.failing) > 0 {
		failures := t.failing
		t.failing, t.unusual = nil, false
		t.judge(failures, acker.Errored)
	}
}

// judge fails inputs that failed together, or sets the culprit aside on its last attempt.
func (t *Task) judge(failures []failure, reason acker.Reason) {
	x := t.x
	if failures = t.failRequestsAmong(failures, reason); len(failures) == 0 {
		return
	}
	if x.engine.transactional {
		for i := range failures {
			t.accuse(&failures[i].hold, failures[i].err, len(failures) == 1)
			t.fail(&failures[i].hold, reason, acker.OnNobody, failures[i].err)
		}
		return
	}
	trees := make([][]tuple.Root, len(failures))
	for i := range failures {
		trees[i] = route.Trees(failures[i].roots)
	}
	verdict := acker.Verdict{SetAside: -1}
	if !x.stopping() {
		x.mu.Lock()
		verdict = t.verdicts.Judge(trees, t.counts.Acked, x.engine.now())
		x.mu.Unlock()
	}
	for i := range failures {
		if f := &failures[i]; i == verdict.SetAside {
			t.setAside(&f.hold, fmt.Errorf("it failed on its last attempt: %w", f.err))
		} else {
			t.fail(&f.hold, reason, verdict.Blame, f.err)
		}
	}
	if verdict.Blame == acker.OnOutage {
		t.setState(conf.TaskFailing)
	}
}

// noteRecovery ends the state of failing once the task has passed a tuple.
func (t *Task) noteRecovery() {
	if t.state != conf.TaskFailing {
		return
	}
	if t.x.engine.transactional {
		if t.passedAny() && len(t.streakNow()) == 0 {
			t.setState(conf.TaskRunning)
		}
		return
	}
	t.x.mu.Lock()
	outage := t.verdicts.Outage(t.counts.Acked, t.x.now)
	t.x.mu.Unlock()
	if !outage {
		t.setState(conf.TaskRunning)
	}
}

// fail tells the ackers that a held input has failed.
func (t *Task) fail(h *hold, reason acker.Reason, blame acker.Blame, err error) {
	if t.counts.Failed++; t.x.engine.transactional && !onlyRequests(h.roots) {
		t.accuse(h, err, false)
	}
	t.meter.inputs[h.route.Input].failed.Add(1)
	t.endHops(h, conf.HopFailed, err)
	cause := acker.Cause{Reason: reason, Blame: blame, Component: t.component.ID, Message: clipped(err.Error())}
	for _, root := range h.roots {
		t.x.acks.Fail(root, cause)
	}
	if t.observed {
		info := t.infoOf(h, err)
		t.tell(func(h TaskHook) { h.BoltFail(info) })
	}
}

// recoverBolt restarts the task if the error is a panic. What it held fails, through no fault of its own.
func (t *Task) recoverBolt(err error) {
	if !is[*panicError](err) {
		return
	}
	for _, input := range t.holds.all() {
		t.fail(t.holds.find(input), acker.Errored, acker.OnNobody, err)
		t.holds.release(input)
	}
	t.restartAfter(err)
}

// Crash makes one of this worker's tasks restart, as after a panic, and reports whether there is such a task.
func (e *Engine) Crash(task int) bool {
	t := e.view.Load().task(task)
	if t != nil {
		t.doomed.Store(true)
		signal(t.x.wake)
	}
	return t != nil
}

// fate returns a panic if Crash has been called since the last time.
func (t *Task) fate() error {
	if t.doomed.Load() && t.doomed.Swap(false) {
		return &panicError{value: "the task was killed"}
	}
	return nil
}
