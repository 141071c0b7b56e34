package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// errorLogPeriod spaces one task's errors in the log.
const errorLogPeriod = time.Second

// open makes an instance and opens it, trying until that succeeds or the executor stops.
func (t *Task) open() {
	for failures := 1; !t.x.stopping(); failures++ {
		t.ctx, t.cancel = context.WithCancel(t.x.ctx)
		t.x.busySince.Store(0)
		err := guarded(func() error {
			if err := t.x.engine.startHooks(); err != nil {
				return err
			}
			t.Data = map[string]any{}
			t.startSubscriptions()
			t.instance = t.x.engine.Program.Components[t.component.ID].New(t)
			if err := t.addAutoHooks(); err != nil {
				return err
			}
			return guarded(t.instance.Open)
		})
		t.x.look()
		t.x.rewire()
		if t.opened = err == nil; t.opened {
			err = t.awaitShares()
		}
		if t.opened {
			if t.instance.Tick != nil && t.settings.Tick > 0 {
				t.nextTick = t.x.now + t.settings.Tick
			}
			if t.everOpened.Store(true); t.wasFailing {
				t.setState(conf.TaskFailing)
			} else {
				t.setState(conf.TaskRunning)
			}
			return
		}
		t.cancel()
		t.dropHooks()
		t.instance = Instance{}
		if t.x.stopping() {
			return
		}
		t.noteError(fmt.Errorf("cannot open: %w", err))
		if is[*UnavailableError](err) && (t.counts.Restarts > 0 || t.reopened) {
			t.setState(conf.TaskWaiting)
		} else {
			t.setState(conf.TaskCannotOpen)
		}
		t.x.pause(backoff(failures + 3))
	}
}

func (t *Task) close() {
	if !t.opened {
		return
	}
	t.cancel()
	t.dropHooks()
	t.x.rewire()
	if err := guarded(t.instance.Close); err != nil {
		t.noteError(fmt.Errorf("close: %w", err))
	}
	t.opened, t.instance, t.nextTick, t.fedAt = false, Instance{}, never, 0
}

// restartAfter gives the task a new instance if the error is a panic. Nothing else in the worker is disturbed.
func (t *Task) restartAfter(err error) {
	if !is[*panicError](err) || t.x.stopping() {
		return
	}
	if t.noteError(err); t.x.engine.transactional && !t.x.lasts() {
		t.spoil(err)
	}
	t.counts.Restarts++
	t.setState(conf.TaskRestarting)
	t.close()
	if t.counts.Acked != t.ackedAtCrash {
		t.crashes, t.ackedAtCrash = 0, t.counts.Acked
	}
	if t.crashes++; t.crashes > 1 {
		t.x.pause(min(backoff(t.crashes-1), time.Second))
	}
	t.open()
}

// persist calls again, with back-off, for as long as the outside world is unavailable.
func (t *Task) persist(err error, again func() error) error {
	if err == nil || !is[*UnavailableError](err) {
		return err
	}
	before := t.state
	defer t.setState(before)
	t.waitingSince = t.x.engine.now()
	for failures := 1; is[*UnavailableError](err) && !t.x.stopping(); failures++ {
		if t.processing {
			t.noteErrorAbout(t.inputTuple(), err)
		} else {
			t.noteError(err)
		}
		t.setState(conf.TaskWaiting)
		if t.x.pause(backoff(failures)) {
			err = guarded(again)
		}
	}
	return err
}

func (t *Task) setState(state conf.TaskState) {
	if state == t.state {
		return
	}
	t.state = state
	t.x.mu.Lock()
	t.x.published.tasks[t.index].State = state
	t.x.mu.Unlock()
	signal(t.x.engine.changed)
}

// noteError shows an error in reports and, at a bounded rate, in the log.
func (t *Task) noteError(err error) { t.noteErrorAbout(tuple.Tuple{}, err) }

// noteErrorAbout keeps the input out of the log, which is a plain file.
func (t *Task) noteErrorAbout(input tuple.Tuple, err error) {
	if t.x.stopping() && errors.Is(err, context.Canceled) {
		return
	}
	noted := t.publishErrorAbout(input, err)
	if t.x.now < t.nextErrorLog {
		t.errorsUnlogged++
		return
	}
	var attrs []any
	if t.errorsUnlogged > 0 {
		attrs = append(attrs, "errors_since_last", t.errorsUnlogged)
	}
	if noted.Stack != "" {
		attrs = append(attrs, "stack", noted.Stack)
	}
	t.log.Error(noted.Message, attrs...)
	t.nextErrorLog, t.errorsUnlogged = t.x.now+errorLogPeriod, 0
}

// publishError may be called from any goroutine.
func (t *Task) publishError(err error) *conf.TaskError {
	return t.publishErrorAbout(tuple.Tuple{}, err)
}

func (t *Task) publishErrorAbout(input tuple.Tuple, err error) *conf.TaskError {
	noted := &conf.TaskError{Time: time.Now().UTC(), Message: clipped(err.Error())}
	if input.Fields() != nil {
		noted.Tuple = clipped(input.String())
	}
	if p, ok := errors.AsType[*panicError](err); ok {
		noted.Stack = clipped(p.stack)
	}
	t.x.mu.Lock()
	defer t.x.mu.Unlock()
	if last := t.x.published.tasks[t.index].LastError; last != nil && noted.Tuple == "" && noted.Stack != "" && last.Stack == noted.Stack {
		noted.Tuple = last.Tuple // a panic is noted for its input, and again for the restart
	}
	t.x.published.tasks[t.index].LastError = noted
	return noted
}
