package checkpointed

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
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
)

// attempt is one worker's part in an attempt at transactions.
//
// The coordinator calls the end of a transaction, and spouts send its barrier. Each executor that the barrier
// has crossed hands in what changed. The worker stages that and tells the coordinator, which commits once every
// worker has, and says that the transaction is settled. Nothing is ever retried within an attempt but calls of the Host.
type attempt struct {
	delivery *Delivery
	flow     *dataflow.Worker
	view     *dataflow.View
	id       uint64
	run      string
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
	// Once it is retired, committed is the last transaction that the Host had committed.
	retired   atomic.Bool
	committed atomic.Uint64
	// fed means that a spout has emitted during a trial.
	fed atomic.Bool
	// backlogs counts the tasks that have one, in every worker.
	backlogs atomic.Int32
	// awaited is that of the last transaction to have settled.
	awaited     atomic.Pointer[[]string]
	coordinator coordinator
	toStage     chan *handIn
	// sources says which executors have no senders, and so follow the calls.
	sources map[*dataflow.Executor]bool
	// stateful counts the tasks that keep state.
	stateful int
	// suspects is by component. They are watched for until they have committed, or through that transaction.
	suspects     map[string]failure.Suspects
	watchThrough uint64

	mu        sync.Mutex
	gathering map[uint64]*handIn
	ended     bool
	// written is by task, for those that other tasks wait for.
	written map[int]uint64
}

// handIn is what some executors did in one transaction.
type handIn struct {
	txn.Outcome
	parts     []map[int]control.Entries
	executors int
}

// heldNotices may wait for a link. Those of an attempt that is over are ignored.
const heldNotices = 1 << 16

// A notice goes between the coordinator and the other workers.
type notice struct {
	Attempt uint64       `json:"attempt"`
	Call    uint64       `json:"call,omitempty"`
	Time    int64        `json:"time,omitempty"`
	Settled uint64       `json:"settled,omitempty"`
	Stored  uint64       `json:"stored,omitempty"`
	Done    *txn.Outcome `json:"done,omitempty"`
	// Awaited is that of the transaction that has settled.
	Awaited []string `json:"awaited,omitempty"`
	// Backlogs is a change in the number of tasks that have one.
	Backlogs int32           `json:"backlogs,omitempty"`
	Hurry    bool            `json:"hurry,omitempty"`
	Fed      bool            `json:"fed,omitempty"`
	Written  *writtenThrough `json:"written,omitempty"`
}

func newAttempt(d *Delivery, terms control.Attempt) *attempt {
	a := &attempt{delivery: d, flow: d.worker.Flow, id: terms.ID, run: terms.Run, resumes: terms.Base > 0,
		toStage: make(chan *handIn, txn.MaxOpen), gathering: map[uint64]*handIn{}, written: map[int]uint64{}}
	a.ctx, a.cancel = context.WithCancel(a.flow.Context())
	a.coordinator = coordinator{attempt: a, wake: make(chan struct{}, 1)}
	return a
}

// place follows the end of the executors of the attempt before, and precedes the start of this one's.
func (a *attempt) place(v *dataflow.View, base uint64) {
	a.view, a.sources = v, map[*dataflow.Executor]bool{}
	a.suspects, a.watchThrough = a.delivery.history.begin(base)
	for _, x := range v.Executors {
		if a.sources[x] = v.MarkSenders(x.Component) == 0; len(a.flow.Layout.Component(x.Component).States) > 0 {
			a.stateful += x.Count
		}
	}
	a.coordinator.worker = slices.Min(append(slices.Collect(maps.Keys(v.Peers)), a.flow.ID))
}

// open lets transactions begin, the first time that the orders allow it.
func (a *attempt) open(terms control.Attempt) {
	if !terms.Open || a.terms.Load() != nil {
		return
	}
	if gained := a.delivery.worker.Topology.Unslotted(terms.Slots); len(gained) > 0 {
		a.end(control.RollBack{Attempt: a.id, Cause: "a bolt has gained a state", Gained: gained}, 0)
		return
	}
	raise(&a.stored, terms.Base)
	raise(&a.settled, terms.Base)
	a.terms.Store(&terms)
	a.delivery.worker.Background.Go(a.stageAll)
	if a.coordinator.worker == a.flow.ID {
		a.delivery.worker.Background.Go(a.coordinator.run)
	}
}

func raise(n *atomic.Uint64, to uint64) {
	for was := n.Load(); was < to && !n.CompareAndSwap(was, to); {
		was = n.Load()
	}
}

func (a *attempt) over() bool { return a.ctx.Err() != nil }

func (a *attempt) send(worker int, n notice) {
	if worker == a.flow.ID {
		a.take(n)
	} else if !a.over() {
		n.Attempt = a.id
		encoded, _ := json.Marshal(n) // plain data always encodes
		a.view.Peers[worker].Send(append([]byte{a.delivery.notices}, encoded...), heldNotices)
	}
}

func (a *attempt) tellAll(n notice) {
	for worker := range a.view.Peers {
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
	if n.Fed {
		a.fed.Store(true)
		dataflow.Signal(a.coordinator.wake)
		return
	}
	if n.Written != nil {
		a.noteWritten(*n.Written)
		return
	}
	if n.Backlogs != 0 {
		a.backlogs.Add(n.Backlogs)
		a.view.WakeAll()
		return
	}
	if n.Call != 0 {
		a.calledAt.Store(n.Time)
		raise(&a.called, n.Call)
	} else {
		raise(&a.stored, n.Stored) // first, so that whoever relies on settled reads no older state
		raise(&a.settled, n.Settled)
		a.awaited.Store(&n.Awaited)
		a.delivery.resender.Wake()
	}
	for _, x := range a.view.Executors {
		if n.Call != 0 && a.sources[x] || n.Call == 0 && Of(task.Of(x).Tasks[0]).x.awaitsSettling.Load() {
			x.Wake()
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
	h.parts = state.Join(h.parts, changes.Parts())
	if h.executors++; h.executors == len(a.view.Executors) && !a.over() {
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
	began := a.flow.Now()
	for i, part := range h.parts {
		stage := control.Stage{Attempt: a.id, Number: h.Number, Piece: uint64(a.flow.ID)<<32 | uint64(i), Changes: part}
		if !a.persist("store state", func(ctx context.Context) error {
			receipt, err := a.delivery.worker.Host.Stage(ctx, stage)
			if err == nil {
				h.Receipt = h.Receipt.Merged(receipt)
			}
			return err
		}) {
			return false
		}
	}
	h.Cost += a.flow.Now() - began
	return !a.over()
}

// persist calls the Host until that succeeds or the attempt is over. Reports say meanwhile what is wrong.
func (a *attempt) persist(purpose string, call func(context.Context) error) (done bool) {
	defer a.delivery.history.pause(purpose, "")
	for failures := 1; !a.over(); failures++ {
		ctx, cancel := context.WithTimeout(a.ctx, task.HostLimit)
		err := call(ctx)
		if cancel(); err == nil {
			return true
		}
		if !a.over() {
			a.delivery.history.pause(purpose, fmt.Sprintf("cannot %s: %v", purpose, err))
		}
		select {
		case <-time.After(min(failure.Backoff(failures), time.Second)):
		case <-a.ctx.Done():
		}
	}
	return false
}

// rollBack gives the attempt up, and after a pause has the Host start the next. Any goroutine may call it.
func (a *attempt) rollBack(cause string, pause time.Duration) {
	a.end(control.RollBack{Attempt: a.id, Cause: task.Clipped(cause)}, pause)
}

func (a *attempt) end(rollback control.RollBack, pause time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cancel(); a.ended || a.flow.Context().Err() != nil {
		return
	}
	a.ended = true
	go func() {
		d, running := a.delivery, a.flow.Context()
		defer d.history.pause("roll back", "")
		for failures := 1; ; failures++ {
			select {
			case <-time.After(pause):
			case <-running.Done():
				return
			}
			if a.retired.Load() {
				return
			}
			ctx, cancel := context.WithTimeout(running, task.HostLimit)
			err := d.worker.Host.RollBack(ctx, rollback)
			if cancel(); err == nil {
				return
			}
			d.history.pause("roll back", fmt.Sprintf("cannot roll back: %v", err))
			pause = min(failure.Backoff(failures), time.Second)
		}
	}()
}

// retire ends an attempt that the Host has already replaced.
func (a *attempt) retire(committed uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended = true
	a.committed.Store(committed)
	a.retired.Store(true)
	a.cancel()
}
