// Package subscribe keeps tasks in step with what changes outside the streams: the records of state spouts, and knobs.
package subscribe

import (
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/statesync"
	"github.com/gale/gale/exec/internal/task"
)

// Feature is a worker's.
type Feature struct {
	Knobs    Knobs
	worker   *task.Worker
	messages *dataflow.Messages[message]
}

// message is a page for a subscriber, or its word of the last that it took. With neither, it has a subscriber ask again.
type message struct {
	From int              `json:"from,omitempty"`
	Page []byte           `json:"page,omitempty"`
	Want *statesync.Token `json:"want,omitempty"`
}

// New must precede the worker's first assignment.
func New(w *task.Worker) *Feature {
	f := &Feature{worker: w}
	f.messages = dataflow.NewMessages(w.Flow, func(to, _ int, m message) {
		t := w.Task(to)
		if t == nil {
			return
		}
		if s := task.Part[Subscriber](t); s != nil && m.Want == nil {
			s.mailbox.Put(t, m)
		} else if current := task.Part[publishing](t); current != nil && m.Want != nil {
			if p := current.Load(); p != nil { // one that opens later has its subscribers ask again
				p.want(m.From, *m.Want)
			}
		}
	})
	return f
}

func (f *Feature) Attach(t *task.Task) {
	if len(t.Component.Subscriptions) > 0 {
		t.Extend(&Subscriber{task: t, messages: f.messages})
	}
	if t.Component.Syncs {
		t.Extend(&publishing{})
	}
}

// Remind has every subscriber ask again.
func (f *Feature) Remind() {
	for x := range f.worker.Executors {
		for _, t := range x.Tasks {
			if s := task.Part[Subscriber](t); s != nil {
				s.mailbox.Put(t, message{})
			}
		}
	}
}
