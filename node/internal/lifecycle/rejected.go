package lifecycle

import (
	"context"
	"fmt"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

// ListRejected returns the tuples that are stored under a name, whether or not it is running.
func (m *Manager) ListRejected(ctx context.Context, name string) (api.RejectedTuples, error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return api.RejectedTuples{}, err
	}
	kept, known := state.Kept[name]
	if !known {
		return api.RejectedTuples{}, NotRunning(state, name)
	}
	return m.readRejected(ctx, state, kept.Store), nil
}

func (m *Manager) readRejected(ctx context.Context, state *fsm.State, store string) (out api.RejectedTuples) {
	dead := m.dead(state)
	if out.Tuples, out.Warnings = m.Rejected.All(ctx, store); out.Tuples == nil {
		out.Tuples = []conf.Rejected{}
	}
	for _, id := range dead {
		out.Warnings = append(out.Warnings, fmt.Sprintf("node %s is dead, so its copies were not read", id))
	}
	return out
}
