// Package calls starts a bolt's slow calls ahead of their turn, for the inputs that wait for its task.
// Process still takes one input at a time, so order, undo, retries and revisions know nothing of it.
//
// A call is matched with its input by the input's encoding: equal inputs take their calls in turn.
package calls

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/internal/task"
)

// Answer is how the call for one input ended.
type Answer[A any] struct {
	Value A
	Err   error
}

// Plan says how calls are made.
type Plan[I, A any] struct {
	// Limit bounds the calls in flight, and Batch the inputs of each.
	Limit, Batch int
	// Decode reports false for an input that Process will not be given.
	Decode func(input, from int, encoded string) (I, bool)
	// Key is nil if calls need no order.
	Key func(I) string
	// Call answers the first so many of its inputs.
	Call func(context.Context, []I) []Answer[A]
}

// Pool is the calls of one instance of a bolt. It belongs to the executor's goroutine.
type Pool[I, A any] struct {
	Plan[I, A]
	task *task.Task
	ctx  context.Context
	waitlist[I, A]
	flights    []*flight[I, A]
	goroutines sync.WaitGroup
	// down means that the last answer was Unavailable. Only the input under way is then called.
	down bool
	// taken counts the answers since the last survey.
	taken int
}

// call is for one input. It has yet to start while it has neither a flight nor an answer.
type call[I, A any] struct {
	id, key string
	in      I
	flight  *flight[I, A]
	answer  *Answer[A]
	// ignored means that it is never made, and alone that it shares no batch.
	ignored, alone bool
	seenAt         time.Duration
	// twin is the next call with its id, during a survey.
	twin *call[I, A]
}

// flight is one goroutine, which has written answers and panicked before it sets done.
type flight[I, A any] struct {
	calls    []*call[I, A]
	deadline time.Duration
	answers  []Answer[A]
	panicked error
	done     atomic.Bool
}

// closeTime is how long Close waits for calls whose context has ended.
const closeTime = time.Second

// New must be called in the bolt's Open.
func New[I, A any](t *task.Task, plan Plan[I, A]) *Pool[I, A] {
	p := &Pool[I, A]{Plan: plan, task: t, ctx: t.Context()}
	t.Exec.WantQueued(p.reach())
	closeBolt := t.Instance.Close
	t.Instance.Close = func() error {
		p.awaitGoroutines()
		return task.Guarded(closeBolt)
	}
	return p
}

// reach is how many inputs it looks at. It is more than can be in flight, so that one slow call does not idle the rest.
func (p *Pool[I, A]) reach() int { return 2 * p.Limit * p.Batch }

func (p *Pool[I, A]) awaitGoroutines() {
	ended := make(chan struct{})
	go func() {
		p.goroutines.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(closeTime):
	}
}

// Next waits for the answer for the input under way.
func (p *Pool[I, A]) Next(in I) (A, error) {
	if own := p.claim(); own != nil {
		return p.await(own)
	}
	return p.await(p.newCall("", in))
}

// Extra makes a call for what is no input of its own, such as the row that a revision takes back.
func (p *Pool[I, A]) Extra(in I) (A, error) {
	if own := p.claim(); own != nil { // a survey would not see its input, and forget it
		defer func() { p.unseen = slices.Insert(p.unseen, 0, own) }()
	}
	return p.await(p.newCall("", in))
}

func (p *Pool[I, A]) newCall(id string, in I) *call[I, A] {
	c := &call[I, A]{id: id, in: in}
	if p.Key != nil {
		c.key = p.Key(in)
	}
	return c
}

func (p *Pool[I, A]) await(head *call[I, A]) (none A, _ error) {
	p.taken++
	for p.collect(); head.answer == nil || p.taken > p.reach()/4; p.collect() {
		p.task.CurrentTags() // so that the inputs before this one are acked with the next flush
		p.survey()
		p.launch(head)
		if head.answer == nil && !p.task.Await(p.flights[0].deadline-p.task.Now()) {
			return none, &task.UnavailableError{Err: context.Canceled}
		}
	}
	wasDown := p.down
	if p.down = unavailable(head.answer); wasDown && !p.down {
		for _, c := range p.upcoming {
			if unavailable(c.answer) { // it met the outage that has just ended
				c.answer = nil
			}
		}
	}
	return head.answer.Value, head.answer.Err
}

func unavailable[A any](a *Answer[A]) bool {
	return a != nil && a.Err != nil && task.Is[*task.UnavailableError](a.Err)
}

// launch starts what may start, the input under way first. If that has no answer, something is in flight afterwards.
func (p *Pool[I, A]) launch(head *call[I, A]) {
	var batch []*call[I, A]
	busy := p.keysInFlight()
	for i := -1; i < len(p.upcoming) && len(p.flights) < p.Limit && (i < 0 || !p.down); i++ {
		c := head
		if i >= 0 {
			c = p.upcoming[i]
		}
		if c.ignored || c.answer != nil && (c.answer.Err == nil || task.Is[*task.RejectError](c.answer.Err)) {
			continue
		}
		if busy != nil {
			if busy[c.key] {
				continue
			}
			busy[c.key] = true // also after a failure, which is tried again before the key's next input
		}
		if c.flight != nil || c.answer != nil {
			continue
		} else if c.alone && len(batch) > 0 {
			break
		}
		if batch = append(batch, c); len(batch) == p.Batch || c.alone {
			p.start(batch)
			batch = nil
		}
	}
	if len(batch) > 0 {
		p.start(batch)
	}
}

// keysInFlight returns nil if calls need no order.
func (p *Pool[I, A]) keysInFlight() map[string]bool {
	if p.Key == nil {
		return nil
	}
	keys := map[string]bool{}
	for _, f := range p.flights {
		for _, c := range f.calls {
			keys[c.key] = true
		}
	}
	return keys
}

func (p *Pool[I, A]) start(batch []*call[I, A]) {
	t, inputs := p.task, make([]I, len(batch))
	f := &flight[I, A]{calls: batch, deadline: t.Now() + t.Settings.Timeout}
	for i, c := range batch {
		c.flight, inputs[i] = f, c.in
	}
	p.flights = append(p.flights, f)
	ctx, cancel := context.WithTimeout(p.ctx, t.Settings.Timeout)
	p.goroutines.Go(func() {
		defer t.Exec.Wake()
		defer f.done.Store(true)
		defer cancel()
		defer task.Catch(&f.panicked)
		f.answers = p.Call(ctx, inputs)
	})
}

var errNoAnswer = errors.New("its call gave no answer")

// collect ends the flights that are done or overdue. Those that are left stay in the order of their deadlines.
func (p *Pool[I, A]) collect() {
	left, now := p.flights[:0], p.task.Now()
	for _, f := range p.flights {
		switch done := f.done.Load(); {
		case done && f.panicked != nil:
			f.fail(f.panicked)
		case done && len(f.answers) == 0:
			f.fail(errNoAnswer)
		case done:
			for i, c := range f.calls {
				if c.flight = nil; i < len(f.answers) {
					c.answer = &f.answers[i]
				}
			}
		case now >= f.deadline:
			f.fail(p.task.ErrStuck())
		default:
			left = append(left, f)
		}
	}
	clear(p.flights[len(left):])
	p.flights = left
}

// fail blames an input only if it was alone. Those of a batch are each called again.
func (f *flight[I, A]) fail(err error) {
	for _, c := range f.calls {
		if c.flight, c.alone = nil, true; len(f.calls) == 1 {
			c.answer = &Answer[A]{Err: err}
		}
	}
}
