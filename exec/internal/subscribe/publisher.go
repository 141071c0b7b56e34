package subscribe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/statesync"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// maxStatuses bounds the statuses that wait for a subscriber of their stream. Later ones are dropped.
const maxStatuses = 1 << 20

// ErrRelist from a source's Poll asks for a listing and is no failure.
var ErrRelist = errors.New("the source must be listed again")

// Source is the code of a state spout. Its calls never overlap.
type Source struct {
	Open, Close func() error
	List, Poll  func(context.Context, *Edits) error
}

// publisher is one instance of a state spout. One goroutine follows the source and another serves the subscribers,
// so that neither waits for the other, nor for the executor, which only emits statuses.
type publisher struct {
	task        *task.Task
	messages    *dataflow.Messages[message]
	source      Source
	router      *recordRouter
	subscribers []int
	running     sync.WaitGroup
	wake        chan struct{}
	// ends means that it must not keep a finite run from ending.
	ends bool

	// mu guards set. A holder may take queueMu, which is never held for long.
	mu      sync.Mutex
	set     *statesync.Publisher
	queueMu sync.Mutex
	wants   map[int]statesync.Token
	reached []statesync.Change
}

// publishing is a task's publisher, while it has one that is open.
type publishing struct{ atomic.Pointer[publisher] }

func newToken() statesync.Token { return statesync.Token(rand.Uint64()) }

// NewPublisher returns an instance of a state spout. It is open once it has listed its source.
func NewPublisher(t *task.Task, source Source) task.Instance {
	p := &publisher{task: t, messages: task.FeatureOf[Feature](t.Shared()).messages, source: source, router: newRecordRouter(t), wake: make(chan struct{}, 1), wants: map[int]statesync.Token{}}
	p.subscribers = p.router.subscribers()
	p.set = statesync.NewPublisher(p.subscribers, newToken, p.noteReached)
	p.ends = !t.Heard(conf.SyncedStream) &&
		slices.ContainsFunc(t.Shared().Topology.Components, func(c conf.Component) bool { return c.Kind == conf.Spout && !c.Syncs })
	return task.Instance{Open: p.open, Close: p.close, Next: p.emitStatus, Ack: func(uint64) {}, Fail: func(uint64) {}}
}

func (p *publisher) open() error {
	t, ctx := p.task, p.task.Context()
	if err := task.Guarded(p.source.Open); err != nil {
		return err
	}
	if err := p.read(ctx, true); err != nil {
		return errors.Join(err, task.Guarded(p.source.Close))
	}
	task.Part[publishing](t).Store(p)
	p.running.Go(func() { p.follow(ctx) })
	p.running.Go(func() { p.serve(ctx) })
	for _, to := range p.subscribers {
		p.messages.Send(to, message{})
	}
	return nil
}

func (p *publisher) close() error {
	task.Part[publishing](p.task).Store(nil)
	p.running.Wait()
	return task.Guarded(p.source.Close)
}

// read makes one call of the source. What that did counts only if it succeeds.
func (p *publisher) read(ctx context.Context, listing bool) error {
	edits, call := &Edits{router: p.router, changes: map[string]*statesync.Record{}}, p.source.List
	if !listing {
		edits.bytes, call = p.set.Bytes(), p.source.Poll // only this goroutine changes that
	}
	err := task.Guarded(func() error { return call(ctx, edits) })
	if err == nil && edits.bytes > maxSetBytes {
		err = fmt.Errorf("its records are over the limit of %d MiB for one task", maxSetBytes>>20)
	}
	if err != nil {
		return err
	}
	if edits.unfit != nil {
		p.show(edits.unfit)
	}
	if !listing && len(edits.changes) == 0 {
		pauseFor(ctx, task.SlowestPoll)
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.set.Apply(edits.changes, listing)
	dataflow.Signal(p.wake)
	return nil
}

func pauseFor(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func (p *publisher) show(err error) { p.task.Log.Error(p.task.PublishError(err)) }

// follow lists the source again after any failure. Meanwhile subscribers keep what they have.
func (p *publisher) follow(ctx context.Context) {
	for listing, failures := false, 0; ctx.Err() == nil; {
		switch err := p.read(ctx, listing); {
		case ctx.Err() != nil:
		case err == nil:
			if failures > 0 && listing {
				p.task.SetNote("")
			} else {
				failures = 0
			}
			listing = false
		case errors.Is(err, ErrRelist) && !listing:
			listing, failures = true, 0
		case task.Is[*task.PanicError](err):
			p.show(err)
			p.task.Kill()
			return
		default:
			listing, failures = true, failures+1
			p.show(err)
			p.task.SetNote("its source cannot be read, so subscribers keep the records that they have")
			pauseFor(ctx, failure.Backoff(failures+3))
		}
	}
}

func (p *publisher) want(task int, after statesync.Token) {
	p.queueMu.Lock()
	defer p.queueMu.Unlock()
	p.wants[task] = after
	dataflow.Signal(p.wake)
}

func (p *publisher) serve(ctx context.Context) {
	for {
		select {
		case <-p.wake:
			p.sendPages()
		case <-ctx.Done():
			return
		}
	}
}

func (p *publisher) sendPages() {
	p.queueMu.Lock()
	wants := p.wants
	p.wants = map[int]statesync.Token{}
	p.queueMu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, task := range p.subscribers {
		var page *statesync.Page
		if after, asked := wants[task]; asked {
			page = p.set.Want(task, after)
		}
		if page == nil {
			page = p.set.Next(task)
		}
		if page != nil {
			p.messages.Send(task, message{From: p.task.ID, Page: page.Append(nil)})
		}
	}
}

func (p *publisher) noteReached(id string, removed bool) {
	p.queueMu.Lock()
	defer p.queueMu.Unlock()
	if p.task.Heard(conf.SyncedStream) && len(p.reached) < maxStatuses {
		p.reached = append(p.reached, statesync.Change{ID: id, Removed: removed})
		p.task.Wake()
	}
}

func (p *publisher) nextStatus() (c statesync.Change, ok bool) {
	p.queueMu.Lock()
	defer p.queueMu.Unlock()
	if ok = len(p.reached) > 0; ok {
		c, p.reached = p.reached[0], p.reached[1:]
	}
	return c, ok
}

func (p *publisher) emitStatus() error {
	if p.ends {
		return io.EOF
	}
	if c, ok := p.nextStatus(); ok {
		var row tuple.Row
		encoded, _ := row.Text(c.ID).Bool(c.Removed).Encoded() // these always encode
		stream, _ := p.task.Stream(conf.SyncedStream)
		stream.EmitUntracked(encoded, 0)
	}
	return nil
}
