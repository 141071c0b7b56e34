package task

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/stats"
)

// life is how a task's instances have fared.
type life struct {
	ctx    context.Context
	cancel context.CancelFunc
	opened bool
	state  stats.TaskState
	// crashes counts panics with nothing acked in between.
	crashes      int
	ackedAtCrash uint64
	// waitingSince is when the state last became waiting.
	waitingSince time.Duration
	// reopened and wasFailing are about the executors before this one.
	reopened, wasFailing bool
	everOpened           atomic.Bool
}

// Opened reports whether the task has an instance that has opened.
func (t *Task) Opened() bool { return t.life.opened }

// WaitingSince returns when the task last began to wait for the outside world.
func (t *Task) WaitingSince() time.Duration { return t.life.waitingSince }

func (t *Task) eachLifecycle(step func(Lifecycle) error) error {
	for _, part := range t.parts.lifecycles {
		if err := step(part); err != nil {
			return err
		}
	}
	return nil
}

// open makes an instance and opens it, trying until that succeeds or the executor stops.
func (t *Task) open() {
	for failures, x := 1, t.Exec; !x.Stopping(); failures++ {
		err := t.tryOpen()
		if err == nil {
			if t.Instance.Tick != nil && t.Settings.Tick > 0 {
				t.nextTick = x.Now + t.Settings.Tick
			}
			if t.life.everOpened.Store(true); t.life.wasFailing {
				t.SetState(stats.TaskFailing)
			} else {
				t.SetState(stats.TaskRunning)
			}
			return
		}
		if t.close(); x.Stopping() {
			return
		}
		t.NoteError(fmt.Errorf("cannot open: %w", err))
		if Is[*UnavailableError](err) && (t.Counts.Restarts > 0 || t.life.reopened) {
			t.SetState(stats.TaskWaiting)
		} else {
			t.SetState(stats.TaskCannotOpen)
		}
		x.Pause(failure.Backoff(failures + 3))
	}
}

func (t *Task) tryOpen() error {
	t.life.ctx, t.life.cancel = context.WithCancel(t.Exec.Context())
	t.Exec.Rest()
	err := Guarded(func() error {
		if err := t.eachLifecycle(Lifecycle.Making); err != nil {
			return err
		}
		t.Data = map[string]any{}
		t.Instance = t.Shared().Program.Components[t.Component.ID].New(t)
		if err := t.eachLifecycle(Lifecycle.Made); err != nil {
			return err
		}
		return Guarded(t.Instance.Open)
	})
	if t.Exec.Look(); err != nil {
		return err
	}
	t.life.opened = true
	return t.eachLifecycle(Lifecycle.Opened)
}

func (t *Task) close() {
	if t.life.cancel == nil {
		return
	}
	t.life.cancel()
	for _, part := range t.parts.lifecycles {
		part.Closing()
	}
	if t.life.opened {
		if err := Guarded(t.Instance.Close); err != nil {
			t.NoteError(fmt.Errorf("close: %w", err))
		}
	}
	t.life.opened, t.life.cancel, t.Instance, t.nextTick, t.fedAt = false, nil, Instance{}, never, 0
}

// restart gives the task a new instance after a panic. Nothing else in the worker is disturbed.
func (t *Task) restart(err error) {
	if t.Exec.Stopping() {
		return
	}
	t.NoteError(err)
	paced := t.Exec.Delivery.Restarted(t, err)
	t.Counts.Restarts++
	t.SetState(stats.TaskRestarting)
	t.close()
	if t.Counts.Acked != t.life.ackedAtCrash {
		t.life.crashes, t.life.ackedAtCrash = 0, t.Counts.Acked
	}
	if t.life.crashes++; t.life.crashes > 1 && !paced {
		t.Exec.Pause(min(failure.Backoff(t.life.crashes-1), time.Second))
	}
	t.open()
}

// Recover deals with what a call of the component's code returned, if the call had no input. A panic restarts the task.
func (t *Task) Recover(err error) {
	if t.Spout != nil {
		t.Spout.recover(err)
	} else {
		t.recoverBolt(err)
	}
}

// Persist calls again, with back-off, for as long as the outside world is unavailable.
func (t *Task) Persist(err error, again func() error) error {
	if err == nil || !Is[*UnavailableError](err) {
		return err
	}
	defer t.SetState(t.life.state)
	t.life.waitingSince = t.Now()
	for failures := 1; Is[*UnavailableError](err) && !t.Exec.Stopping(); failures++ {
		if t.Processing {
			t.noteErrorAbout(t.InputTuple(), err)
		} else {
			t.NoteError(err)
		}
		t.SetState(stats.TaskWaiting)
		if t.flushEarlier(); t.Exec.Pause(failure.Backoff(failures)) {
			err = Guarded(again)
		}
	}
	return err
}

// CallHost tries until the call succeeds or the executor stops. A call made while stopping gets one short try.
func (t *Task) CallHost(purpose string, call func(context.Context) error) error {
	try := func() error {
		t.Exec.Rest()
		defer t.Exec.Look()
		if err := CallWithin(t.Exec.Context(), call); err != nil {
			return &UnavailableError{fmt.Errorf("%s: %w", purpose, err)}
		}
		return nil
	}
	return t.Persist(try(), try)
}

// ErrStuck is the error for a call that has outlasted the time-out.
func (t *Task) ErrStuck() error {
	return fmt.Errorf("one call has not returned within the time-out of %s", t.Settings.Timeout)
}
