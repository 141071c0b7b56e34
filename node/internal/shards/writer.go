package shards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/transport/rpc"
)

const (
	// writeLimit is for how long a write is tried again. It is less than what a worker waits, so that one hears why it failed.
	writeLimit = 10 * time.Second
	writePause = 50 * time.Millisecond
	// batchLimit bounds the time for one batch, and batchBytes its size. One request alone may be larger.
	batchLimit = 30 * time.Second
	batchBytes = 16 << 20
)

// Request is what a node asks a Writer for. It must do no harm when it is carried out twice.
type Request interface{ Bytes() int }

// Batch is what some requests come to.
type Batch struct {
	Changes map[int]control.Entries
	Authors []fsm.Author
	// Refusals has the answer to each request that is left out, by its index.
	Refusals map[int]fsm.Refusal
}

// Plan turns requests into the changes of a part's next write. It may read the part: the batch commits only if nothing else has since.
type Plan[R Request] func(ctx context.Context, state *fsm.State, part fsm.Part, requests []R) (Batch, error)

// Writer changes stores outside any transaction. Requests go to the leader, which stages all that wait as a transaction would,
// and commits them with one entry of the log. Only speed depends on there being one such node.
type Writer[R Request] struct {
	m    *Manager
	call rpc.Method[submission[R], outcome]
	plan Plan[R]

	mu     sync.Mutex
	queues map[string]*queue[R]
}

type submission[R Request] struct {
	// State is the Store of the name, and Index how far the sender's log has come.
	Store, State string
	Index        uint64
	Request      R
}

func (submission[R]) Bulky() {}

type outcome struct {
	Index   uint64      `json:"index"`
	Refusal fsm.Refusal `json:"refusal,omitempty"`
	err     error
}

// queue has the requests for one store. While it is busy a goroutine is writing them, and owns attempt.
type queue[R Request] struct {
	waiting []waiter[R]
	busy    bool
	// attempt is 0 at first and after any failure, so that what a failure leaves staged never counts.
	attempt uint64
}

type waiter[R Request] struct {
	submission[R]
	ctx  context.Context
	done chan outcome
}

// NewWriter starts to serve one kind of request, under a name of its own.
func NewWriter[R Request](m *Manager, name string, plan Plan[R]) *Writer[R] {
	w := &Writer[R]{m: m, call: rpc.Method[submission[R], outcome](name), plan: plan, queues: map[string]*queue[R]{}}
	w.call.Handle(m.Network, w.writeHere)
	return w
}

var errNoLeader = errors.New("the cluster has no leader")

// Write returns once a request has committed or been refused, and this node's log has come that far. Store is one of kept's.
func (w *Writer[R]) Write(ctx context.Context, kept fsm.Kept, store string, request R) error {
	for deadline := time.Now().Add(writeLimit); ; {
		state, _ := w.m.Log.Watch()
		var out outcome
		err := w.m.checkUpgraded(ctx, state, store)
		if err == nil {
			out, err = w.askLeader(ctx, submission[R]{store, kept.Store, state.Index, request})
		}
		if err == nil {
			_, err = w.m.Log.Await(ctx, func(s *fsm.State) bool { return s.Index >= out.Index })
			if err == nil && out.Refusal != "" {
				err = out.Refusal
			}
			return err
		}
		select {
		case <-time.After(writePause):
		case <-ctx.Done():
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// askLeader gives up as soon as another node leads, since the one that was asked may have died without a word.
func (w *Writer[R]) askLeader(ctx context.Context, in submission[R]) (outcome, error) {
	leader := w.m.Log.Leader()
	if leader == "" {
		return outcome{}, errNoLeader
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for ctx.Err() == nil && w.m.Log.Leader() == leader {
			time.Sleep(writePause)
		}
	}()
	return callPatiently(ctx, w.m, leader, w.call, w.writeHere, in)
}

func (w *Writer[R]) writeHere(ctx context.Context, in submission[R]) (outcome, error) {
	state, err := w.m.Log.Await(ctx, func(s *fsm.State) bool { return s.Index >= in.Index })
	if err != nil {
		return outcome{}, err
	}
	own := waiter[R]{in, ctx, make(chan outcome, 1)}
	w.enqueue(state, own)
	select {
	case out := <-own.done:
		return out, out.err
	case <-ctx.Done():
		return outcome{}, ctx.Err()
	}
}

func (w *Writer[R]) enqueue(state *fsm.State, own waiter[R]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	q := w.queues[own.Store]
	if q == nil {
		maps.DeleteFunc(w.queues, func(store string, q *queue[R]) bool { _, kept := state.Part(store); return !kept && !q.busy })
		q = new(queue[R])
		w.queues[own.Store] = q
	}
	q.waiting = append(q.waiting, own)
	if !q.busy {
		q.busy = true
		go w.drain(own.Store, q)
	}
}

// next takes the requests of a batch. If there are none, the queue is no longer busy.
func (w *Writer[R]) next(q *queue[R]) (batch []waiter[R]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for size := 0; len(q.waiting) > 0 && size < batchBytes; q.waiting = q.waiting[1:] {
		if first := q.waiting[0]; first.ctx.Err() == nil {
			batch, size = append(batch, first), size+first.Request.Bytes()
		}
	}
	if len(q.waiting) == 0 {
		q.waiting = nil
	}
	q.busy = len(batch) > 0
	return batch
}

func (w *Writer[R]) drain(store string, q *queue[R]) {
	for waiters := w.next(q); len(waiters) > 0; waiters = w.next(q) {
		state, _ := w.m.Log.Watch()
		part, kept := state.Part(store)
		var taken []waiter[R]
		var requests []R
		for _, one := range waiters {
			if kept && state.Kept[part.Name].Store == one.State {
				taken, requests = append(taken, one), append(requests, one.Request)
			} else {
				one.done <- outcome{Index: state.Index, Refusal: fsm.ErrReplaced}
			}
		}
		if len(taken) == 0 {
			continue
		}
		refusals, err := w.commit(q, state, part, requests)
		state, _ = w.m.Log.Watch()
		for i, one := range taken {
			one.done <- outcome{state.Index, refusals[i], err}
		}
	}
}

func (w *Writer[R]) commit(q *queue[R], state *fsm.State, part fsm.Part, requests []R) (map[int]fsm.Refusal, error) {
	ctx, cancel := context.WithTimeout(context.Background(), batchLimit)
	defer cancel()
	batch, err := w.plan(ctx, state, part, requests)
	if err != nil || len(batch.Changes) == 0 {
		return batch.Refusals, err
	}
	if q.attempt == 0 {
		if err := w.m.checkCopies(ctx, state, part); err != nil {
			return nil, err
		}
	}
	write := fsm.Write{Store: part.Store, State: state.Kept[part.Name].Store, Number: part.Ledger.Number + 1, Authors: batch.Authors}
	write.Attempt, q.attempt = cmp.Or(q.attempt, rand.Uint64()>>12|1), 0
	write.Receipt, err = w.m.stage(ctx, state, part, control.Stage{Attempt: write.Attempt, Number: write.Number, Changes: batch.Changes})
	if err == nil {
		err = w.m.Log.Propose(ctx, write)
	}
	if err == nil {
		q.attempt = write.Attempt
	}
	return batch.Refusals, err
}

// checkCopies reads nothing from each shard, which still refuses copies with commits that the cluster has lost.
func (m *Manager) checkCopies(ctx context.Context, state *fsm.State, part fsm.Part) error {
	queries := make([]control.Query, conf.Shards)
	for i := range queries {
		queries[i].Shard = i
	}
	_, err := m.ReadPart(ctx, state, part, queries)
	return err
}

// canWriteCall is answered by a daemon that knows fsm.Write. That command would stop any other.
const canWriteCall = rpc.Method[struct{}, struct{}]("can-write")

func canWrite(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil }

// checkUpgraded looks for older daemons before a store's first write.
func (m *Manager) checkUpgraded(ctx context.Context, state *fsm.State, store string) error {
	if part, _ := state.Part(store); part.Ledger.Number > 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	_, failures := callEach(ctx, m, m.Alive(), canWriteCall, canWrite, struct{}{})
	for node, err := range failures {
		if _, answered := errors.AsType[rpc.Error](err); answered {
			return fmt.Errorf("node %s is still starting, or must be upgraded first", node)
		}
	}
	return nil
}
