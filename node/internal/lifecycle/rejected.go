package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
)

// ListRejected returns some of the tuples that are stored under a name, whether or not it is running.
func (m *Manager) ListRejected(ctx context.Context, name string, selection rejects.Selection) (api.RejectedTuples, error) {
	_, selected, err := m.selectRejected(ctx, name, selection)
	return selected, err
}

// Discard deletes some of the tuples that are stored under a name, whether or not it is running.
func (m *Manager) Discard(ctx context.Context, name string, selection rejects.Selection) (api.Discarded, error) {
	store, selected, err := m.selectRejected(ctx, name, selection)
	if err != nil {
		return api.Discarded{}, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := m.Rejected.Remove(ctx, store, slices.Collect(maps.Keys(rejects.IDsOf(selected.Tuples)))); err != nil {
		return api.Discarded{}, err
	}
	return api.Discarded{Count: len(selected.Tuples), Warnings: append(selected.Warnings, m.compact(ctx, store)...)}, nil
}

func (m *Manager) selectRejected(ctx context.Context, name string, selection rejects.Selection) (store string, out api.RejectedTuples, _ error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return "", out, err
	}
	kept, known := state.Kept[name]
	if !known {
		return "", out, NotRunning(state, name)
	}
	out = m.readRejected(ctx, state, kept.Store)
	if out.Tuples, err = selection.Of(out.Tuples); err != nil {
		return "", out, failure(NotFound, "%v", err)
	}
	return kept.Store, out, nil
}

// compact frees the room of removed tuples.
func (m *Manager) compact(ctx context.Context, store string) (warnings []string) {
	if err := m.Rejected.Compact(ctx, store, slices.Collect(maps.Keys(m.Log.State().Nodes))); err != nil {
		warnings = append(warnings, fmt.Sprintf("the room of removed tuples is not freed until the next resend or discard: %v", err))
	}
	return warnings
}

func (m *Manager) readRejected(ctx context.Context, state *fsm.State, store string) (out api.RejectedTuples) {
	dead := m.dead(state)
	out.Tuples, out.Warnings = m.Rejected.All(ctx, store)
	for _, id := range dead {
		out.Warnings = append(out.Warnings, fmt.Sprintf("node %s is dead, so its copies were not read", id))
	}
	return out
}
