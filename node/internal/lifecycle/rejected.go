package lifecycle

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
)

// RejectedListing is an api.RejectedTuples whose tuples are read as they are needed.
type RejectedListing struct {
	// Pages yields an error with each page that lacks tuples.
	Pages    iter.Seq2[[]rejects.Record, error]
	Earlier  int
	Warnings []string
}

// ListRejected returns some of the tuples that are stored under a name, whether or not it is running.
// Unless last is negative, it returns at most that many of the latest, and at most one page.
func (m *Manager) ListRejected(ctx context.Context, name string, selection rejects.Selection, last int) (RejectedListing, error) {
	store, selected, warnings, err := m.selectRejected(ctx, name, selection)
	if err != nil {
		return RejectedListing{}, err
	}
	shown := selected
	if last >= 0 {
		shown = rejects.LastPage(selected, last)
	}
	return RejectedListing{m.Rejected.Read(ctx, store, shown), len(selected) - len(shown), warnings}, nil
}

// Discard deletes some of the tuples that are stored under a name, whether or not it is running.
func (m *Manager) Discard(ctx context.Context, name string, selection rejects.Selection) (api.Discarded, error) {
	store, selected, warnings, err := m.selectRejected(ctx, name, selection)
	if err != nil {
		return api.Discarded{}, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := m.Rejected.Remove(ctx, store, rejects.IDs(selected)); err != nil {
		return api.Discarded{}, err
	}
	return api.Discarded{Count: len(selected), Warnings: append(warnings, m.compact(ctx, store)...)}, nil
}

func (m *Manager) selectRejected(ctx context.Context, name string, selection rejects.Selection) (store string, selected []rejects.Summary, warnings []string, _ error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return "", nil, nil, err
	}
	kept, known := state.Kept[name]
	if !known {
		return "", nil, nil, NotRunning(state, name)
	}
	stored, warnings := m.listStore(ctx, state, kept.RejectStore())
	if selected, err = selection.Among(stored); err != nil {
		return "", nil, nil, failure(NotFound, "%v", err)
	}
	return kept.RejectStore(), selected, warnings, nil
}

// compact frees the room of removed tuples.
func (m *Manager) compact(ctx context.Context, store string) (warnings []string) {
	if err := m.Rejected.Compact(ctx, store, slices.Collect(maps.Keys(m.Log.State().Nodes))); err != nil {
		warnings = append(warnings, fmt.Sprintf("the room of removed tuples is not freed until the next resend or discard: %v", err))
	}
	return warnings
}

func (m *Manager) listStore(ctx context.Context, state *fsm.State, store string) (stored []rejects.Summary, warnings []string) {
	dead := m.dead(state)
	stored, warnings = m.Rejected.List(ctx, store)
	for _, id := range dead {
		warnings = append(warnings, fmt.Sprintf("node %s is dead, so its copies were not read", id))
	}
	return stored, warnings
}
