package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/txn"
)

// attempt is one worker's part in an attempt at transactions.
//
// The coordinator calls the end of a transaction, and spouts send its barrier. Each executor that the barrier
// has crossed hands in what changed. The worker stages that and tells the coordinator, which commits once every
// worker has, and says that the transaction is settled. Nothing is ever retried within an attempt but calls of the Host.
type attempt struct {
	engine *Engine
	view   *view
	id     uint64
	run    string
	// resumes means that something has committed under the run.
	resumes bool
	// ctx ends when the worker knows that nothing more will commit.
	ctx    context.Context
	cancel context.CancelFunc
	// terms is nil until the attempt is open.
	terms atomic.Pointer[control.Attempt]
	// called is the last transaction whose end was called, at the time calledAt. Settled is the last that
	// cannot be rolled back, and stored the last of those that changed anything.
	called, settled, stored atomic.Uint64
	calledAt                atomic.Int64
	coordinator             coordinator
	toStage                 chan *handIn
	// suspects is by component. It holds until the replay has passed them.
	suspects map[string]txn.Suspects

	mu        sync.Mutex
	gathering map[uint64]*handIn
	ended     bool
}

// handIn is what some executors did in one transaction.
type handIn struct {
	txn.Outcome
	parts     []map[int]control.Entries
	executors int
}

// A notice goes between the coordinator and the other workers.
type notice struct {
	Call    uint64       `json:"call,omitempty"`
	Time    int64        `json:"time,omitempty"`
	Settled uint64       `json:"settled,omitempty"`
	Stored  uint64       `json:"stored,omitempty"`
	Done    *txn.Outcome `json:"done,omitempty"`
	Hurry   bool         `json:"hurry,omitempty"`
}

func newAttempt(e *Engine, v *view, terms control.Attempt) *attempt {
	a := &attempt{engine: e, view: v, id: terms.ID, run: terms.Run, resumes: terms.Base > 0, suspects: e.setbacks.begin(terms.Base),
		toStage: make(chan *handIn, txn.MaxOpen), gathering: map[uint64]*handIn{}}
	a.ctx, a.cancel = context.WithCancel(e.ctx)
	a.coordinator = coordinator{attempt: a, wake: make(chan struct{}, 1)}
	a.coordinator.worker = slices.Min(append(slices.Collect(maps.Keys(v.peers)), e.Worker))
	return a
}

// open lets transactions begin, the first time that the orders allow it.
func (a *attempt) open(terms control.Attempt) {
	if !terms.Open || a.terms.Load() != nil {
		return
	}
	raise(&a.stored, terms.Base)
	raise(&a.settled, terms.Base)
	a.terms.Store(&terms)
	a.engine.keeper.Go(a.stageAll)
	if a.coordinator.worker == a.engine.Worker {
		a.engine.keeper.Go(a.coordinator.run)
	}
}

func raise(n *atomic.Uint64, to uint64) {
	for was := n.Load(); was < to && !n.CompareAndSwap(was, to); {
		was = n.Load()
	}
}

func (a *attempt) over() bool { return a.ctx.Err() != nil }

func (a *attempt) send(worker int, n notice) {
	if worker == a.engine.Worker {
		a.take(n)
	} else if !a.over() {
		encoded, _ := json.Marshal(n) // plain data always encodes
		a.view.peers[worker].sendNotice(a, append([]byte{frameNotice}, encoded...))
	}
}

func (a *attempt) tellAll(n notice) {
	for worker := range a.view.peers {
		a.send(worker, n)
	}
	a.take(n)
}

// hurry asks for the transaction under way to end soon.
func (a *attempt) hurry() { a.send(a.coordinator.worker, notice{Hurry: true}) }

func (a *attempt) take(n notice) {
	if n.Done != nil || n.Hurry {
		a.coordinator.take(n)
		return
	}
	if n.Call != 0 {
		a.calledAt.Store(n.Time)
		raise(&a.called, n.Call)
	} else {
		raise(&a.stored, n.Stored) // first, so that whoever relies on settled reads no older state
		raise(&a.settled, n.Settled)
		a.engine.resender.settled(n.Settled)
	}
	for _, x := range a.view.executors {
		if n.Call != 0 && x.senders == 0 || n.Call == 0 && x.awaitsSettling.Load() {
			signal(x.wake)
		}
	}
}

// handIn takes one executor's part of a transaction.
func (a *attempt) handIn(outcome txn.Outcome, changes *state.Changes) {
	a.mu.Lock()
	defer a.mu.Unlock()
	h := a.gathering[outcome.Number]
	if h == nil {
		h = &handIn{}
		a.gathering[outcome.Number] = h
	}
	h.Add(outcome)
	h.parts = state.Join(h.parts, changes.Parts)
	if h.executors++; h.executors == len(a.view.executors) && !a.over() {
		delete(a.gathering, outcome.Number)
		a.toStage <- h // it has room for all that can be open
	}
}

func (a *attempt) stageAll() {
	for {
		select {
		case h := <-a.toStage:
			if a.stage(h) {
				a.send(a.coordinator.worker, notice{Done: &h.Outcome})
			}
		case <-a.ctx.Done():
			return
		}
	}
}

func (a *attempt) stage(h *handIn) (staged bool) {
	began := a.engine.now()
	for i, part := range h.parts {
		stage := control.Stage{Attempt: a.id, Number: h.Number, Piece: uint64(a.engine.Worker)<<32 | uint64(i), Changes: part}
		if !a.persist("store state", func(ctx context.Context) error {
			receipt, err := a.engine.Host.Stage(ctx, stage)
			if err == nil {
				h.Receipt = h.Receipt.Merged(receipt)
			}
			return err
		}) {
			return false
		}
	}
	h.Cost += a.engine.now() - began
	return !a.over()
}

// persist calls the Host until that succeeds or the attempt is over. Reports say meanwhile what is wrong.
func (a *attempt) persist(purpose string, call func(context.Context) error) (done bool) {
	defer a.engine.setbacks.pause(purpose, "")
	for failures := 1; !a.over(); failures++ {
		ctx, cancel := context.WithTimeout(a.ctx, hostLimit)
		err := call(ctx)
		if cancel(); err == nil {
			return true
		}
		if !a.over() {
			a.engine.setbacks.pause(purpose, fmt.Sprintf("cannot %s: %v", purpose, err))
		}
		select {
		case <-time.After(min(backoff(failures), time.Second)):
		case <-a.ctx.Done():
		}
	}
	return false
}

// rollBack gives the attempt up, and after a pause has the Host start the next. Any goroutine may call it.
func (a *attempt) rollBack(cause string, pause time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cancel(); a.ended || a.engine.ctx.Err() != nil {
		return
	}
	a.ended = true
	go func() {
		e := a.engine
		defer e.setbacks.pause("roll back", "")
		for failures := 1; ; failures++ {
			select {
			case <-time.After(pause):
			case <-e.ctx.Done():
				return
			}
			if e.attempt.Load() != a {
				return
			}
			ctx, cancel := context.WithTimeout(e.ctx, hostLimit)
			err := e.Host.RollBack(ctx, control.RollBack{Attempt: a.id, Cause: clipped(cause)})
			if cancel(); err == nil {
				return
			}
			e.setbacks.pause("roll back", fmt.Sprintf("cannot roll back: %v", err))
			pause = min(backoff(failures), time.Second)
		}
	}()
}

// retire ends an attempt that the Host has already replaced.
func (a *attempt) retire() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended = true
	a.cancel()
}
