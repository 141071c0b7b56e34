package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

const (
	// maxCalls bounds the requests that one task has open or waiting.
	maxCalls = 4096
	// callPatience is how long a request waits for its turn before its caller is told to slow down.
	callPatience = time.Second
)

// After an error that is no Refusal, the gateway sends the request again.
var (
	errBehind     = &control.Refusal{Kind: control.Busy, Message: "the function is behind, so the call was not started; make it again shortly"}
	errNoReply    = &control.Refusal{Kind: control.Failed, Message: "all the call's tuples were processed, but no bolt replied"}
	errInactive   = errors.New("the spout was deactivated")
	errRolledBack = errors.New("its transaction was rolled back")
)

// desk is one instance of a function's spout. Only emits and figures need the spout's goroutine: a request moves on
// in whichever goroutine brings its last ack, so one is answered even while the spout waits for credit.
type desk struct {
	task    *Task
	stopped <-chan struct{}
	source  uint64
	stages  [][]string
	cyclic  []bool
	// circles means that a cycle may still have tuples of a request that has failed.
	circles bool
	// These belong to the spout's goroutine. Committing holds, by sequence, the answers that wait for a commit.
	next       uint64
	row        tuple.Row
	committing map[uint64]*call

	// mu comes after the acker's.
	mu       sync.Mutex
	waiting  []*call
	open     map[uint64]*call
	ended    []*call
	inactive bool
}

type call struct {
	acker.Progress
	args    string
	root    tuple.Root
	opened  time.Duration
	attempt *attempt
	err     error
	done    chan error
}

// NewFunction returns an instance of a spout that emits each request's arguments.
func NewFunction(t *Task) Instance {
	e := t.x.engine
	d := &desk{task: t, stopped: t.ctx.Done(), source: t.spout.source, open: map[uint64]*call{}, committing: map[uint64]*call{}}
	d.stages, d.cyclic = e.layout.Stages(t.component.ID)
	d.circles = slices.ContainsFunc(e.cycles, func(c *cycle) bool { return e.Topology.Upstream(c.bolts[0])[t.component.ID] })
	t.spout.desk = d
	e.acker.registerDesk(d)
	t.serve(d.serve)
	return Instance{
		Next:       d.emitNext,
		Ack:        func(id uint64) { d.settle(id, nil) },
		Fail:       func(id uint64) { d.settle(id, errRolledBack) },
		Activate:   func() error { return d.setInactive(false) },
		Deactivate: func() error { return d.setInactive(true) },
	}
}

func (a *ackerTask) registerDesk(d *desk) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.desks == nil {
		a.desks = map[uint64]*desk{}
	}
	a.desks[d.source] = d
}

func (a *ackerTask) applyToRequests(m *acker.Message) {
	with := func(root tuple.Root, do func(*desk, *call)) {
		if acker.IsRequest(root) && a.desks[root.Unmarked()] != nil {
			a.desks[root.Unmarked()].with(root, do)
		}
	}
	for _, note := range m.Notes {
		with(note.Root, func(_ *desk, c *call) { c.Take(note) })
	}
	for _, f := range m.Failures {
		with(f.Root, func(d *desk, c *call) { d.end(c, callError(f.Cause)) })
	}
	for _, ack := range m.Acks {
		with(ack.Root, func(d *desk, c *call) { d.ack(c, ack.XOR) })
	}
}

func callError(cause acker.Cause) error {
	if cause.Blame == acker.OnNobody {
		return errors.New(cause.Message)
	}
	return &control.Refusal{Kind: control.Failed, Message: fmt.Sprintf("bolt %q: %s", cause.Component, cause.Message)}
}

// with does something to a request if it is still open.
func (d *desk) with(root tuple.Root, do func(*desk, *call)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.open[root.Sequence]; c != nil {
		do(d, c)
	}
}

func (d *desk) serve(ctx context.Context, body []byte) ([]byte, error) {
	c := &call{args: string(body), done: make(chan error, 1)}
	if err := d.enqueue(c); err != nil {
		return nil, err
	}
	d.task.Wake()
	left := d.task.settings.Timeout - callPatience
	timer := time.NewTimer(min(callPatience, d.task.settings.Timeout))
	defer timer.Stop()
	var cause error
	for cause == nil {
		select {
		case err := <-c.done:
			if err != nil {
				return nil, err
			}
			return []byte(c.Reply), nil
		case <-timer.C:
			if left <= 0 {
				cause = context.DeadlineExceeded
			} else if d.withdraw(c, nil) {
				return nil, errBehind
			}
			timer.Reset(left)
			left = 0
		case <-ctx.Done():
			cause = ctx.Err()
		case <-d.stopped:
			cause = context.Canceled
		}
	}
	d.withdraw(c, cause)
	return nil, cause
}

func (d *desk) enqueue(c *call) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.inactive {
		return errInactive
	} else if len(d.waiting)+len(d.open) >= maxCalls {
		return errBehind
	}
	d.waiting = append(d.waiting, c)
	return nil
}

// withdraw reports whether the request was still waiting. Given a cause, it ends one that is open too.
func (d *desk) withdraw(c *call, cause error) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.Index(d.waiting, c)
	if i >= 0 {
		d.waiting = slices.Delete(d.waiting, i, i+1)
	} else if cause != nil && d.open[c.root.Sequence] == c {
		d.end(c, cause)
	}
	return i >= 0
}

// setInactive hands back the requests that wait, for another task or the next version.
func (d *desk) setInactive(inactive bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.inactive = inactive; inactive {
		for _, c := range d.waiting {
			c.done <- errInactive
		}
		d.waiting = nil
	}
	return nil
}

// openNext gives a request an edge id of the spout's own, since its tuple may be acked before the emit has returned.
func (d *desk) openNext(edge uint64) (c *call) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.waiting) == 0 {
		return nil
	}
	c, d.waiting[0], d.waiting = d.waiting[0], nil, d.waiting[1:]
	c.root, d.next = tuple.Root{Source: d.source | uint64(acker.Request), Sequence: d.next}, d.next+1
	c.XOR, c.opened, c.attempt, d.open[c.root.Sequence] = edge, d.task.x.engine.now(), d.task.x.attempt, c
	return c
}

func (d *desk) emitNext() error {
	t, x, edge := d.task, d.task.x, rand.Uint64()
	c := d.openNext(edge)
	if c == nil {
		return nil
	}
	t.spout.pending++
	encoded, _ := d.row.Reset().Text(c.args).Encoded() // text always encodes
	xor, err := x.sendRequest(t.streams[conf.DefaultStream], c.root, encoded)
	d.with(c.root, func(d *desk, c *call) {
		if err != nil {
			d.end(c, &control.Refusal{Kind: control.Failed, Message: err.Error()})
		} else {
			d.ack(c, edge^xor)
		}
	})
	return nil
}

func (x *executor) sendRequest(s *Stream, root tuple.Root, encoded []byte) (xor uint64, err error) {
	x.outboxMu.Lock()
	defer x.leaveOutbox()
	x.root[0] = root
	x.anchor(x.root[:])
	return s.send(encoded, 0)
}

func (d *desk) ack(c *call, xor uint64) {
	if c.XOR ^= xor; c.XOR != 0 {
		return
	}
	e := d.task.x.engine
	switch stage, round := c.Advance(d.cyclic); {
	case round > e.settings.MaxLaps:
		d.end(c, &control.Refusal{Kind: control.Failed, Message: errTooManyLaps(e.settings.MaxLaps).Error()})
	case stage < len(d.stages):
		for _, bolt := range d.stages[stage] {
			for _, task := range e.layout.tasks[bolt] {
				edge := rand.Uint64()
				c.XOR ^= edge
				e.mail(letter{To: task, Complete: &completion{c.root, edge, round}})
			}
		}
	case c.Replied:
		d.end(c, nil)
	default:
		d.end(c, errNoReply)
	}
}

func (d *desk) failAll(cause acker.Cause) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.open {
		d.end(c, callError(cause))
	}
}

// end frees what tasks keep for a request, and tells its caller unless the answer must wait for a commit.
func (d *desk) end(c *call, err error) {
	e := d.task.x.engine
	delete(d.open, c.root.Sequence)
	for _, task := range c.Keepers {
		if task < len(e.layout.executorOf) {
			e.mail(letter{To: task, Forget: &c.root})
		}
	}
	if c.XOR != 0 && d.circles {
		e.halt(haltOrder{Tree: c.root})
	}
	if c.err = err; err != nil || !e.transactional {
		c.done <- err
	}
	d.ended = append(d.ended, c)
	signal(d.task.x.wake)
}

func (d *desk) hasEnded() bool {
	if d == nil {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.ended) > 0
}

// collect counts the requests that have ended. In transactions, an answer then waits until all that it has seen is committed.
func (d *desk) collect() {
	d.mu.Lock()
	ended := d.ended
	d.ended = nil
	d.mu.Unlock()
	t, x := d.task, d.task.x
	for _, c := range ended {
		switch t.spout.pending--; {
		case c.err != nil:
			t.counts.Failed++
			continue
		case !x.engine.transactional:
			t.counts.Acked++
		case c.attempt != x.attempt:
			t.counts.Failed++
			c.done <- errRolledBack
		default:
			d.committing[c.root.Sequence] = c
			t.AckLater(c.root.Sequence)
			x.hurry()
		}
		t.latencies.add(x.engine.now() - c.opened)
	}
}

func (d *desk) settle(sequence uint64, err error) {
	d.committing[sequence].done <- err
	delete(d.committing, sequence)
}
