package task

import (
	"math/rand/v2"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/failure"
)

// Failure is an input that has failed.
type Failure struct {
	Input
	Err    error
	Reason failure.Reason
	// Innocent means that it was only in the way of another failure. Clean means that nothing is left of what the bolt did with it.
	Innocent, Clean bool
	// Returned means that Process returned the error, so that it is the input's alone.
	Returned bool
	// Passed is how many inputs the task had acked by then.
	Passed uint64
	// Deferred means that it was never tried.
	Deferred bool
}

// failHeld takes the input's memory, so the caller must release it next.
func (t *Task) failHeld(h Held, f Failure) {
	in := t.holds.find(h)
	f.Input, in.Tags, f.Passed = *in, nil, t.Counts.Acked
	if h == t.current {
		f.Returned = !f.Innocent
		f.Clean = t.undone || !f.anchored && !t.stepped()
	} else {
		f.Clean = t.untouched(&f.Input)
	}
	switch {
	case f.Deferred && t.delivery().Retains(t, &f):
	case OnlyRequests(f.Tags) && !t.Exec.Stopping() && !f.Innocent: // no attempt, and no sign of the task's health
		t.Fail(&f, failure.OnTuple)
	case !OnlyRequests(f.Tags) && t.delivery().Retains(t, &f):
		t.Counts.Failed++
		t.FailRequests(f.Tags, f.Err)
		t.tell(&f.Input, Failed, f.Err)
	default:
		t.failing, t.unusual, t.Out.Attention = append(t.failing, f), true, true
	}
}

// judgeFailures follows each call of a bolt's code.
func (t *Task) judgeFailures() {
	if len(t.failing) > 0 {
		failures := t.failing
		t.failing, t.unusual = nil, false
		t.delivery().Judge(t, failures)
	}
}

// Fail tells the ackers that an input has failed.
func (t *Task) Fail(f *Failure, blame failure.Blame) {
	t.Counts.Failed++
	cause := failure.Cause{Reason: f.Reason, Blame: blame, Component: t.Component.ID, Message: Clipped(f.Err.Error())}
	for _, tag := range f.Tags {
		t.Exec.Acks.Fail(tag, cause)
	}
	t.tell(&f.Input, Failed, f.Err)
}

// FailRequests gives the callers an error. It leaves an id unmatched, so that no ack can complete the tree first.
func (t *Task) FailRequests(tags []Tag, err error) {
	for _, tag := range tags {
		if acker.IsRequest(tag) {
			t.Exec.Acks.Ack(tag, rand.Uint64())
			t.Exec.Acks.Fail(tag, failure.Cause{Blame: failure.OnTuple, Component: t.Component.ID, Message: Clipped(err.Error())})
		}
	}
}

// recoverBolt restarts the task if the error is a panic. What it held fails, through no fault of its own.
func (t *Task) recoverBolt(err error) {
	if err == nil || !Is[*PanicError](err) {
		return
	}
	for _, h := range t.holds.all() {
		t.GiveBack(h, err)
	}
	t.judgeFailures()
	t.restart(err)
}
