package rpc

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
	"github.com/gale/gale/exec/internal/cycle"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/delivery/checkpointed"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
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
	errBehind   = &control.Refusal{Kind: control.Busy, Message: "the function is behind, so the call was not started; make it again shortly"}
	errNoReply  = &control.Refusal{Kind: control.Failed, Message: "all the call's tuples were processed, but no bolt replied"}
	errInactive = errors.New("the spout was deactivated")
)

// function is one instance of a function's spout. Only emits and figures need the spout's goroutine: a request moves on
// in whichever goroutine brings its last ack, so one is answered even while the spout waits for credit.
type function struct {
	task    *task.Task
	feature *Feature
	stopped <-chan struct{}
	source  uint64
	stages  [][]string
	cyclic  []bool
	// cycles is set if one may still have tuples of a request that has failed.
	cycles *cycle.Feature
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
	args   string
	tree   task.Tag
	opened time.Duration
	// attempt is 0 outside transactions.
	attempt uint64
	err     error
	done    chan error
}

// NewFunction returns an instance of a spout that emits each request's arguments.
func NewFunction(t *task.Task) task.Instance {
	w := t.Shared()
	f := &function{task: t, feature: task.FeatureOf[Feature](w), stopped: t.Context().Done(), source: tuple.NewSource(t.ID, rand.Uint64()),
		open: map[uint64]*call{}, committing: map[uint64]*call{}}
	f.stages, f.cyclic = stagesOf(w.Topology, t.Component.ID)
	if cycles := task.FeatureOf[cycle.Feature](w); cycles.Reaches(t.Component.ID) {
		f.cycles = cycles
	}
	task.Part[collector](t).current = f
	serve(t, f.serve)
	return task.Instance{
		Close:      f.feature.register(f),
		Next:       f.emitNext,
		Ack:        func(id uint64) { f.settle(id, nil) },
		Fail:       func(id uint64) { f.settle(id, checkpointed.ErrRolledBack) },
		Activate:   func() error { return f.setInactive(false) },
		Deactivate: func() error { return f.setInactive(true) },
	}
}

// collector takes the requests that have ended on the spout's goroutine.
type collector struct{ current *function }

func (c *collector) Attend() time.Duration {
	if c.current != nil {
		c.current.collect()
	}
	return dataflow.Never
}

func callError(cause failure.Cause) error {
	if cause.Blame == failure.OnNobody {
		return errors.New(cause.Message)
	}
	return &control.Refusal{Kind: control.Failed, Message: fmt.Sprintf("bolt %q: %s", cause.Component, cause.Message)}
}

// with does something to a request if it is still open.
func (f *function) with(tree task.Tag, do func(*function, *call)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c := f.open[tree.Sequence]; c != nil {
		do(f, c)
	}
}

func (f *function) serve(ctx context.Context, body []byte) ([]byte, error) {
	c := &call{args: string(body), done: make(chan error, 1)}
	if err := f.enqueue(c); err != nil {
		return nil, err
	}
	f.task.Wake()
	left := f.task.Settings.Timeout - callPatience
	timer := time.NewTimer(min(callPatience, f.task.Settings.Timeout))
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
			} else if f.withdraw(c, nil) {
				return nil, errBehind
			}
			timer.Reset(left)
			left = 0
		case <-ctx.Done():
			cause = ctx.Err()
		case <-f.stopped:
			cause = context.Canceled
		}
	}
	f.withdraw(c, cause)
	return nil, cause
}

func (f *function) enqueue(c *call) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inactive {
		return errInactive
	} else if len(f.waiting)+len(f.open) >= maxCalls {
		return errBehind
	}
	f.waiting = append(f.waiting, c)
	return nil
}

// withdraw reports whether the request was still waiting. Given a cause, it ends one that is open too.
func (f *function) withdraw(c *call, cause error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.Index(f.waiting, c)
	if i >= 0 {
		f.waiting = slices.Delete(f.waiting, i, i+1)
	} else if cause != nil && f.open[c.tree.Sequence] == c {
		f.end(c, cause)
	}
	return i >= 0
}

// setInactive hands back the requests that wait, for another task or the next version.
func (f *function) setInactive(inactive bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inactive = inactive; inactive {
		for _, c := range f.waiting {
			c.done <- errInactive
		}
		f.waiting = nil
	}
	return nil
}

// openNext gives a request an id of the spout's own, since its tuple may be acked before the emit has returned.
func (f *function) openNext(id uint64) (c *call) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.waiting) == 0 {
		return nil
	}
	c, f.waiting[0], f.waiting = f.waiting[0], nil, f.waiting[1:]
	c.tree, f.next = task.Tag{Source: f.source | uint64(failure.Request), Sequence: f.next}, f.next+1
	c.XOR, c.opened, c.attempt, f.open[c.tree.Sequence] = id, f.task.Now(), f.task.Exec.Delivery.Attempt(), c
	return c
}

func (f *function) emitNext() error {
	id := rand.Uint64()
	c := f.openNext(id)
	if c == nil {
		return nil
	}
	f.task.Spout.Pending++
	stream, _ := f.task.Stream(conf.DefaultStream)
	encoded, _ := f.row.Reset().Text(c.args).Encoded() // text always encodes
	if err := stream.EmitRequest(encoded, c.tree, id); err != nil {
		f.with(c.tree, func(f *function, c *call) { f.end(c, &control.Refusal{Kind: control.Failed, Message: err.Error()}) })
	}
	return nil
}

func (f *function) ack(c *call, xor uint64) {
	if c.XOR ^= xor; c.XOR != 0 {
		return
	}
	w := f.task.Shared()
	switch stage, round := c.Advance(f.cyclic); {
	case round > w.Settings.MaxLaps:
		f.end(c, &control.Refusal{Kind: control.Failed, Message: cycle.ErrTooManyLaps(w.Settings.MaxLaps).Error()})
	case stage < len(f.stages):
		for _, bolt := range f.stages[stage] {
			for _, to := range w.Flow.Layout.Tasks(bolt) {
				id := rand.Uint64() | 1
				c.XOR ^= id
				f.feature.signals.Send(to, signal{c.tree, id, round})
			}
		}
	case c.Replied:
		f.end(c, nil)
	default:
		f.end(c, errNoReply)
	}
}

func (f *function) failAll(cause failure.Cause) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.open {
		f.end(c, callError(cause))
	}
}

// end frees what tasks keep for a request, and tells its caller unless the answer must wait for a commit.
func (f *function) end(c *call, err error) {
	delete(f.open, c.tree.Sequence)
	for _, to := range c.Keepers {
		f.feature.signals.Send(to, signal{Request: c.tree})
	}
	if c.XOR != 0 && f.cycles != nil {
		f.cycles.Halt(c.tree, "")
	}
	if c.err = err; err != nil || c.attempt == 0 {
		c.done <- err
	}
	f.ended = append(f.ended, c)
	f.task.Exec.Nudge()
}

// collect counts the requests that have ended. In transactions, an answer then waits until all that it has seen is committed.
func (f *function) collect() {
	f.mu.Lock()
	ended := f.ended
	f.ended = nil
	f.mu.Unlock()
	t, x := f.task, f.task.Exec
	for _, c := range ended {
		switch t.Spout.Pending--; {
		case c.err != nil:
			t.Counts.Failed++
			continue
		case c.attempt == 0:
			t.Counts.Acked++
		case c.attempt != x.Delivery.Attempt():
			t.Counts.Failed++
			c.done <- checkpointed.ErrRolledBack
		default:
			f.committing[c.tree.Sequence] = c
			t.Spout.AckLater(c.tree.Sequence)
			x.Delivery.Hurry()
		}
		t.Latencies.Add(t.Now() - c.opened)
	}
}

func (f *function) settle(sequence uint64, err error) {
	f.committing[sequence].done <- err
	delete(f.committing, sequence)
}
