package host

import (
	"context"
	"errors"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
)

// ErrStray refuses a worker that the log does not have.
var ErrStray = errors.New("the worker is no longer part of the topology")

var errNotCurrent = errors.New("the node has not yet caught up with a leader")

func (h host) Report(_ context.Context, report stats.Report) error {
	return h.node.Supervisor.Report(h.run, h.worker, report)
}

// Positions asks the leader, so that a task which has moved starts from what its last owner saved.
func (h host) Positions(ctx context.Context, component string) (conf.Positions, error) {
	state, err := h.node.Log.Sync(ctx)
	if err != nil {
		return nil, err
	}
	kept, err := h.kept(state)
	return kept.Positions[component], err
}

func (h host) SavePositions(ctx context.Context, change control.PositionChange) error {
	if !h.node.Log.Current() {
		return errNotCurrent
	}
	proposing := ctx
	if state, _ := h.node.Log.Watch(); state.Runs[h.run].Phase == fsm.Stopping {
		// The worker will not wait out an election for its last positions, so its node does.
		proposing = context.WithoutCancel(ctx)
		defer h.node.Supervisor.HoldExit(h.run, h.worker)()
	}
	for {
		state, _ := h.node.Log.Watch()
		err := h.node.Log.Propose(proposing, fsm.SavePositions{
			Run: h.run, Worker: h.worker, Task: change.Task, Component: change.Component, Positions: change.Positions, Seen: state.Index,
		})
		// While the worker waits for this call it is the task's latest, so what overtook it was older, or itself.
		if !errors.Is(err, fsm.ErrOvertaken) || ctx.Err() != nil {
			return err
		}
	}
}

func (h host) StoreRejected(ctx context.Context, tuples []rejects.Record) error {
	if !h.node.Log.Current() {
		return errNotCurrent
	}
	state, _ := h.node.Log.Watch()
	kept, err := h.kept(state)
	if err != nil {
		return err
	}
	run := state.Runs[h.run]
	conceal := h.node.Supervisor.Concealer(h.run)
	for i := range tuples {
		tuples[i].Cause = conceal(tuples[i].Cause)
	}
	return h.node.StoreRejected(ctx, kept, tuples, run.Topology.Settings().MaxRejected)
}

func (h host) kept(state *fsm.State) (fsm.Kept, error) {
	run := state.Runs[h.run]
	if run.Assignment.Worker(h.worker) == nil {
		return fsm.Kept{}, ErrStray
	}
	return state.Kept[run.Topology.Name], nil
}
