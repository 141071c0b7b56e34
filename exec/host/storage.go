package host

import (
	"context"
	"errors"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
)

var errStandingBy = errors.New("the version that this one replaces is still running")

// inService returns a state in which the worker's run has taken over. Until then another may write.
func (h host) inService(ctx context.Context) (*fsm.State, error) {
	for {
		state, changed := h.node.Log.Watch()
		if _, err := h.kept(state); err != nil || state.Runs[h.run].Replaces == "" {
			return state, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, errStandingBy
		}
	}
}

// Fetch asks the leader, since a task on another node may have written.
func (h host) Fetch(ctx context.Context, queries control.Queries) ([]control.Answer, error) {
	if _, err := h.node.Log.Sync(ctx); err != nil {
		return nil, err
	}
	state, err := h.inService(ctx)
	if err != nil {
		return nil, err
	}
	return h.node.Shards.Read(ctx, state, state.Runs[h.run].Topology.Name, queries)
}

func (h host) Write(ctx context.Context, write control.Write) error {
	if !h.node.Log.Current() {
		return errNotCurrent
	}
	for {
		state, err := h.inService(ctx)
		if err != nil {
			return err
		}
		author := fsm.Author{Run: h.run, Worker: h.worker, Task: write.Task, Seen: state.Index}
		err = h.node.Shards.Write(ctx, state.Kept[state.Runs[h.run].Topology.Name], author, write.Changes)
		// While the worker waits for this call it is the task's latest, so what overtook it was older, or itself.
		if !errors.Is(err, fsm.ErrWriteOvertaken) || ctx.Err() != nil {
			return err
		}
	}
}
