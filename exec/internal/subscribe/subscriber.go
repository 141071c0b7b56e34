package subscribe

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/statesync"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tuple"
)

// Subscriber is a task's side of its subscriptions.
type Subscriber struct {
	task.NoLifecycle
	task     *task.Task
	messages *dataflow.Messages[message]
	mailbox  task.Mailbox[message]
	// subscriptions belong to the instance.
	subscriptions []*subscription
}

type subscription struct {
	*statesync.Share
	schema *tuple.Schema
	// publishers are the spout's tasks.
	publishers []int
	followers  []Follower
}

// Follower is told of each change of a task's share. Its error means that the record does not fit.
type Follower func(id string, record tuple.Tuple, removed bool) error

// Follow must be called while the instance opens. It returns the fields of the spout's records.
func Follow(t *task.Task, spout string, follower Follower) (fields []string, _ error) {
	i := slices.IndexFunc(t.Component.Subscriptions, func(in conf.Input) bool { return in.From == spout })
	if i < 0 {
		return nil, fmt.Errorf("%s %q does not subscribe to a state spout %q", t.Component.Kind, t.Component.ID, spout)
	} else if t.Opened() {
		return nil, fmt.Errorf("the records of %q can be followed only from Open", spout)
	}
	s := task.Part[Subscriber](t).subscriptions[i]
	s.followers = append(s.followers, follower)
	return s.schema.Fields, nil
}

func (b *Subscriber) Making() error {
	b.subscriptions = nil
	for _, in := range b.task.Component.Subscriptions {
		publishers := b.task.TasksOf(in.From)
		b.subscriptions = append(b.subscriptions, &subscription{
			Share: statesync.NewShare(len(publishers), newToken()), publishers: publishers,
			schema: &tuple.Schema{Component: in.From, Stream: in.Stream, Fields: b.task.Shared().Topology.Component(in.From).Stream(in.Stream).Fields},
		})
	}
	return nil
}

// Opened keeps an instance from all else until it has its records.
func (b *Subscriber) Opened() (err error) {
	for _, s := range b.subscriptions {
		if len(s.followers) == 0 {
			return fmt.Errorf("it subscribes to the state spout %q, but does not read it: only a lookup does, or Go code with Watch or Follow", s.schema.Component)
		}
	}
	go b.keepAsking(b.task.Context().Done())
	b.ask()
	defer b.showWaitingFor("")
	for x := b.task.Exec; err == nil && !x.Stopping(); {
		i := slices.IndexFunc(b.subscriptions, func(s *subscription) bool { return !s.Complete() })
		if i < 0 {
			break
		}
		b.showWaitingFor(b.subscriptions[i].schema.Component)
		mail := b.mailbox.Take()
		for _, m := range mail {
			if err == nil {
				err = b.take(m)
			}
		}
		if len(mail) == 0 {
			x.Wait(dataflow.Never, dataflow.Working)
		}
	}
	return err
}

func (b *Subscriber) Attend() time.Duration {
	for _, m := range b.mailbox.Take() {
		b.task.Recover(b.take(m))
	}
	return dataflow.Never
}

// showWaitingFor leaves alone any note of the component's own.
func (b *Subscriber) showWaitingFor(spout string) {
	const waiting = "waiting for its records from "
	b.task.Amend(func(r *stats.TaskReport) {
		if r.Note == "" || strings.HasPrefix(r.Note, waiting) {
			if r.Note = ""; spout != "" {
				r.Note = waiting + strconv.Quote(spout)
			}
		}
	})
}

func (b *Subscriber) keepAsking(done <-chan struct{}) {
	for tick := time.Tick(b.task.Settings.SyncPoll); ; {
		select {
		case <-tick:
			b.mailbox.Put(b.task, message{})
		case <-done:
			return
		}
	}
}

func (b *Subscriber) ask() {
	for _, s := range b.subscriptions {
		for i := range s.publishers {
			b.askOf(s, i)
		}
	}
}

func (b *Subscriber) askOf(s *subscription, publisher int) {
	b.messages.Send(s.publishers[publisher], message{From: b.task.ID, Want: new(s.At(publisher))})
}

// take returns only a follower's panic.
func (b *Subscriber) take(m message) (err error) {
	defer task.Catch(&err)
	t := b.task
	if !t.Opened() {
		return nil
	} else if m.Page == nil {
		b.ask()
		return nil
	}
	page, err := statesync.ParsePage(string(m.Page))
	i := slices.IndexFunc(b.subscriptions, func(s *subscription) bool { return slices.Contains(s.publishers, m.From) })
	if err != nil || i < 0 {
		return nil // it is asked for again
	}
	s := b.subscriptions[i]
	changes, taken := s.Take(m.From-s.publishers[0], page)
	t.Exec.Rest() // no tuple is at stake
	defer t.Exec.Look()
	for _, c := range changes {
		for _, follow := range s.followers {
			if err := follow(c.ID, tuple.New(s.schema, m.From, c.Record), c.Removed); err != nil {
				t.NoteError(fmt.Errorf("record %.100q of %q is left out: %w", c.ID, s.schema.Component, err))
			}
		}
	}
	if taken {
		b.askOf(s, m.From-s.publishers[0])
	}
	return nil
}
