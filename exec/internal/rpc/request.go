package rpc

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
)

// Requests is a bolt's side of them. It belongs to the task, so one request's panic costs the others nothing.
type Requests struct {
	task     *task.Task
	mailbox  task.Mailbox[signal]
	memory   map[task.Tag]*requestMemory
	forgetAt time.Duration
	// completing is set in Complete, until it is held.
	completing *signal
}

type requestMemory struct {
	values []any
	since  time.Duration
}

// signal tells a task that a request has no tuple left, and is then itself part of the tree, with an id. With none, it says that the request has ended.
type signal struct {
	Request task.Tag `json:"request"`
	ID      uint64   `json:"id,omitempty"`
	Round   int      `json:"round,omitempty"`
}

var errNoRequest = errors.New("the tuple did not come of a request: no function's tuple is among its anchors")

// Current returns the request under way, in Process or Complete.
func (r *Requests) Current() (request task.Tag, ok bool) {
	tags := r.task.Out.Tags()
	if i := slices.IndexFunc(tags, acker.IsRequest); i >= 0 {
		return tags[i], true
	}
	return request, false
}

// Reply answers the requests under way. An input that came of none is set aside.
func (r *Requests) Reply(answer string) {
	t := r.task
	if _, ok := r.Current(); !ok && !t.Processing {
		panic(errors.New("there is no request to answer outside Process and Complete"))
	} else if !ok {
		t.RefuseInput(&task.RejectError{Err: errNoRequest})
	} else if len(answer) > control.MaxRequest {
		t.FailRequests(t.Out.Tags(), fmt.Errorf("the answer is over the limit of %d MiB", control.MaxRequest>>20))
		return
	}
	for _, tag := range t.Out.Tags() {
		if acker.IsRequest(tag) {
			t.Exec.Acks.Note(acker.Note{Root: tag, Kind: acker.Replied, Reply: answer})
		}
	}
}

// Memory returns what the task keeps for the request under way.
func (r *Requests) Memory() *[]any {
	request, ok := r.Current()
	if !ok {
		panic(errNoRequest)
	}
	m := r.memory[request]
	if m == nil {
		if r.memory == nil {
			r.memory = map[task.Tag]*requestMemory{}
		}
		m = &requestMemory{since: r.task.Exec.Now}
		r.memory[request] = m
		r.task.Exec.Acks.Note(acker.Note{Root: request, Kind: acker.Keeps, Task: r.task.ID})
	}
	return &m.values
}

// Attend takes signals, and frees the memory of requests whose spout was lost. None outlives the time-out.
func (r *Requests) Attend() time.Duration {
	for _, s := range r.mailbox.Take() {
		if s.ID != 0 {
			r.complete(s)
		} else {
			r.forget(s.Request)
		}
	}
	if len(r.memory) == 0 {
		return dataflow.Never
	}
	if now, timeout := r.task.Exec.Now, r.task.Settings.Timeout; now >= r.forgetAt {
		r.forgetAt = now + timeout
		for request, m := range r.memory {
			if now-m.since > 2*timeout {
				r.forget(request)
			}
		}
	}
	return r.forgetAt
}

func (r *Requests) forget(request task.Tag) {
	if m := r.memory[request]; m != nil {
		delete(r.memory, request)
		for _, value := range m.values {
			if forgetter, ok := value.(interface{ Forget() }); ok {
				if err := task.Guarded(func() error { forgetter.Forget(); return nil }); err != nil {
					r.task.NoteError(err)
				}
			}
		}
	}
}

// HoldCompletion makes the call of Complete an input that is held. It has no sender, and no values.
func (r *Requests) HoldCompletion() task.Held {
	s := r.completing
	r.completing = nil
	return r.task.HoldOther([]task.Tag{s.Request}, s.ID, func() { r.noteEmit(s.Request) })
}

func (r *Requests) noteEmit(request task.Tag) {
	r.task.Exec.Acks.Note(acker.Note{Root: request, Kind: acker.Emitted})
}

func (r *Requests) complete(s signal) {
	t, tags := r.task, []task.Tag{s.Request}
	if !t.Opened() {
		return // the executor is stopping, which fails the request
	}
	emits, done := t.Emits(), uint64(0)
	t.Exec.Worked, r.completing = true, &s
	err := t.Under(tags, func() error { return t.Instance.Complete(s.Round) })
	if err == nil && r.completing != nil {
		if done = s.ID; t.Emits() != emits {
			r.noteEmit(s.Request)
		}
	} else if err != nil && !t.Exec.Stopping() {
		t.NoteError(err)
		t.FailRequests(tags, err)
	}
	r.completing = nil
	t.Finished(tags, done, err)
}
