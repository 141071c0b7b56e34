package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
)

// maxCall bounds the body of a worker's call, in bytes.
const maxCall = 128 << 20

// rollCall is how often a draining worker gets its orders again. It reports whenever it gets them,
// and an idle one otherwise reports too seldom for Nimbus to see at once that nothing is in flight.
// Nimbus hears a large run's workers less often, so they are asked less often.
func rollCall(run fsm.Run) time.Duration {
	return time.Duration(min(max(len(run.Assignment.Workers), 3), 50)) * 8 * time.Millisecond
}

func awaitsQuiet(run fsm.Run) bool { return run.Phase == fsm.Draining || run.Settling }

var (
	errNotCurrent = errors.New("the node has not yet caught up with a leader")
	errStray      = errors.New("the worker is no longer part of the topology")
)

// host is the control.Host of one worker.
type host struct {
	s *Supervisor
	key
}

func (h host) Orders(ctx context.Context, seen uint64) (control.Orders, error) {
	for {
		var recheck <-chan time.Time
		var leaving <-chan struct{}
		if !closed(h.s.draining) {
			leaving = h.s.draining
		} else if !closed(h.s.stopping) {
			leaving = h.s.stopping
		}
		current := h.s.Log.Current() || closed(h.s.stopping)
		state, changed := h.s.Log.Watch()
		resend, resending, offersChanged := h.s.offered(h.Run)
		if !current {
			recheck = time.After(interval)
		} else if orders, err := h.orders(state, resend, resending); err != nil || orders.Version != seen {
			return orders, err
		} else if awaitsQuiet(state.Runs[h.Run]) {
			recheck = time.After(rollCall(state.Runs[h.Run]))
		}
		select {
		case <-changed:
		case <-offersChanged:
		case <-leaving:
		case <-recheck:
		case <-ctx.Done():
			return control.Orders{}, ctx.Err()
		}
	}
}

func (h host) orders(state *fsm.State, resend []conf.Rejected, resending bool) (control.Orders, error) {
	h.s.mu.Lock()
	ours := h.s.workers[h.key] != nil
	h.s.mu.Unlock()
	run := state.Runs[h.Run]
	stop := !ours || !h.s.wants(state, h.key)
	orders := control.Orders{
		Assignment: run.Assignment, Endpoints: run.Endpoints, Resend: resend, Resending: resending, Attempt: h.s.attemptOf(state, run),
		Active: run.Emits() && !stop && !closed(h.s.draining), Stop: stop, Knobs: state.Kept[run.Topology.Name].Knobs,
	}
	// A hash of the content needs no memory, so it holds across restarts of the node.
	hash := fnv.New64a()
	err := json.NewEncoder(hash).Encode(orders)
	if awaitsQuiet(run) {
		fmt.Fprint(hash, time.Now().Truncate(rollCall(run)))
	}
	orders.Version = hash.Sum64() | 1
	return orders, err
}

func (h host) Report(_ context.Context, report conf.Report) error {
	if report.Measures != nil {
		state, _ := h.s.Log.Watch()
		h.s.Record(state.Runs[h.Run], h.s.Node, &report, h.s.Concealer(h.Run), time.Now())
		report.Measures = nil
	}
	h.s.mu.Lock()
	defer h.s.mu.Unlock()
	w := h.s.workers[h.key]
	if w == nil || !w.running {
		return nil // its orders tell it to stop
	}
	if w.report == nil || w.report.Endpoint != report.Endpoint {
		h.s.nudge()
	}
	w.report, w.reported, w.heard = &report, true, time.Now()
	return nil
}

// Positions asks the leader, so that a task which has moved starts from what its last owner saved.
func (h host) Positions(ctx context.Context, component string) (conf.Positions, error) {
	state, err := h.s.Log.Sync(ctx)
	if err != nil {
		return nil, err
	}
	kept, err := h.kept(state)
	return kept.Positions[component], err
}

func (h host) SavePositions(ctx context.Context, change control.PositionChange) error {
	if !h.s.Log.Current() {
		return errNotCurrent
	}
	proposing := ctx
	if state, _ := h.s.Log.Watch(); state.Runs[h.Run].Phase == fsm.Stopping {
		// The worker will not wait out an election for its last positions, so its node does.
		proposing = context.WithoutCancel(ctx)
		defer h.holdExit()()
	}
	for {
		state, _ := h.s.Log.Watch()
		err := h.s.Log.Propose(proposing, fsm.SavePositions{
			Run: h.Run, Worker: h.Worker, Task: change.Task, Component: change.Component, Positions: change.Positions, Seen: state.Index,
		})
		// While the worker waits for this call it is the task's latest, so what overtook it was older, or itself.
		if !errors.Is(err, fsm.ErrOvertaken) || ctx.Err() != nil {
			return err
		}
	}
}

// holdExit keeps the worker among the node's figures, and so its run from ending, until release is called.
func (h host) holdExit() (release func()) {
	h.s.mu.Lock()
	defer h.s.mu.Unlock()
	w := h.s.workers[h.key]
	if w == nil {
		return func() {}
	}
	w.saving++
	return func() {
		h.s.mu.Lock()
		defer h.s.mu.Unlock()
		w.saving--
	}
}

func (h host) StoreRejected(ctx context.Context, tuples []conf.Rejected) error {
	if !h.s.Log.Current() {
		return errNotCurrent
	}
	state, _ := h.s.Log.Watch()
	kept, err := h.kept(state)
	if err != nil {
		return err
	}
	conceal := h.s.Concealer(h.Run)
	for i := range tuples {
		tuples[i].Cause = conceal(tuples[i].Cause)
	}
	return h.s.StoreRejected(ctx, kept.Store, tuples)
}

func (h host) kept(state *fsm.State) (fsm.Kept, error) {
	run := state.Runs[h.Run]
	if run.Assignment.Worker(h.Worker) == nil {
		return fsm.Kept{}, errStray
	}
	return state.Kept[run.Topology.Name], nil
}

// Concealer returns a function that takes a run's substituted values out of text. If they are unknown, it keeps nothing.
func (s *Supervisor) Concealer(run string) func(string) string {
	open := sync.OnceValues(func() (fsm.Secrets, error) {
		state, _ := s.Log.Watch()
		return s.Secrets(state.Runs[run])
	})
	return func(text string) string {
		if text == "" {
			return ""
		}
		switch secrets, err := open(); {
		case err != nil:
			return withheld
		case secrets.Source == nil:
			return text
		default:
			return flux.Conceal(text, secrets.Source.Values)
		}
	}
}
