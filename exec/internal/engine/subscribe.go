package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/statesync"
	"github.com/gale/gale/exec/tuple"
)

// syncLetter is a page for a subscriber, or its word of the last that it took. With neither, it has a subscriber ask again.
type syncLetter struct {
	From int              `json:"from,omitempty"`
	Page []byte           `json:"page,omitempty"`
	Want *statesync.Token `json:"want,omitempty"`
}

// syncing is a task's side of subscriptions, as a state spout or as a subscriber.
type syncing struct {
	publisher atomic.Pointer[publisher]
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
func (t *Task) Follow(spout string, follower Follower) (fields []string, _ error) {
	i := slices.IndexFunc(t.component.Subscriptions, func(in conf.Input) bool { return in.From == spout })
	if i < 0 {
		return nil, fmt.Errorf("%s %q does not subscribe to a state spout %q", t.component.Kind, t.component.ID, spout)
	} else if t.opened {
		return nil, fmt.Errorf("the records of %q can be followed only from Open", spout)
	}
	s := t.subscriptions[i]
	s.followers = append(s.followers, follower)
	return s.schema.Fields, nil
}

func (t *Task) startSubscriptions() {
	t.subscriptions = nil
	for _, in := range t.component.Subscriptions {
		publishers := t.TasksOf(in.From)
		t.subscriptions = append(t.subscriptions, &subscription{
			Share: statesync.NewShare(len(publishers), newToken()), publishers: publishers,
			schema: &tuple.Schema{Component: in.From, Stream: in.Stream, Fields: t.Topology().Component(in.From).Stream(in.Stream).Fields},
		})
	}
}

// awaitShares keeps an instance that has just opened from all else until it has its records. An error has closed it.
func (t *Task) awaitShares() (err error) {
	if len(t.subscriptions) == 0 {
		return nil
	}
	x := t.x
	for _, s := range t.subscriptions {
		if len(s.followers) == 0 {
			t.close()
			return fmt.Errorf("it subscribes to the state spout %q, but does not read it: only a lookup does, or Go code with Watch or Follow", s.schema.Component)
		}
	}
	go t.keepAsking(t.ctx.Done())
	t.ask()
	for err == nil && !x.stopping() {
		i := slices.IndexFunc(t.subscriptions, func(s *subscription) bool { return !s.Complete() })
		if i < 0 {
			break
		}
		t.showWaitingFor(t.subscriptions[i].schema.Component)
		mail := x.takeMail(func(l letter) bool { return l.To == t.id && l.Sync != nil })
		for _, l := range mail {
			if err == nil {
				err = t.takeSync(*l.Sync)
			}
		}
		if len(mail) == 0 {
			x.outboxMu.Lock()
			x.stall(never)
			x.outboxMu.Unlock()
		}
	}
	if t.showWaitingFor(""); err != nil {
		t.close()
	}
	return err
}

// showWaitingFor leaves alone any note of the component's own.
func (t *Task) showWaitingFor(spout string) {
	const waiting = "waiting for its records from "
	t.x.mu.Lock()
	defer t.x.mu.Unlock()
	if note := &t.x.published.tasks[t.index].Note; *note == "" || strings.HasPrefix(*note, waiting) {
		if *note = ""; spout != "" {
			*note = waiting + strconv.Quote(spout)
		}
	}
}

func (t *Task) keepAsking(done <-chan struct{}) {
	for tick := time.Tick(t.settings.SyncPoll); ; {
		select {
		case <-tick:
			t.x.engine.deliver(letter{To: t.id, Sync: &syncLetter{}}, 0)
		case <-done:
			return
		}
	}
}

// remindSubscribers follows whatever may have lost letters: a new link, or a move.
func (e *Engine) remindSubscribers() {
	for _, x := range e.view.Load().executors {
		for _, t := range x.own {
			if len(t.component.Subscriptions) > 0 {
				e.deliver(letter{To: t.id, Sync: &syncLetter{}}, 0)
			}
		}
	}
}

func (t *Task) ask() {
	for _, s := range t.subscriptions {
		for i := range s.publishers {
			t.askOf(s, i)
		}
	}
}

func (t *Task) askOf(s *subscription, publisher int) {
	t.x.engine.mail(letter{To: s.publishers[publisher], Sync: &syncLetter{From: t.id, Want: new(s.At(publisher))}})
}

// takeSync returns only a follower's panic.
func (t *Task) takeSync(l syncLetter) (err error) {
	defer caught(&err)
	if !t.opened {
		return nil
	} else if l.Page == nil {
		t.ask()
		return nil
	}
	page, err := statesync.ParsePage(string(l.Page))
	i := slices.IndexFunc(t.subscriptions, func(s *subscription) bool { return slices.Contains(s.publishers, l.From) })
	if err != nil || i < 0 {
		return nil // it is asked for again
	}
	s := t.subscriptions[i]
	changes, taken := s.Take(l.From-s.publishers[0], page)
	t.x.busySince.Store(0) // no tuple is at stake
	defer t.x.look()
	for _, c := range changes {
		for _, follow := range s.followers {
			if err := follow(c.ID, tuple.New(s.schema, l.From, c.Record), c.Removed); err != nil {
				t.noteError(fmt.Errorf("record %.100q of %q is left out: %w", c.ID, s.schema.Component, err))
			}
		}
	}
	if taken {
		t.askOf(s, l.From-s.publishers[0])
	}
	return nil
}
