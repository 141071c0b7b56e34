package lifecycle

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

// RejectedListing is an api.RejectedTuples whose tuples are read as they are needed.
type RejectedListing struct {
	// Pages yields an error with each page that lacks tuples.
	Pages    iter.Seq2[[]rejects.Record, error]
	Earlier  int
	Warnings []string
}

// ListRejected returns some of the tuples that are stored under a name, whether or not it is running. It passes over the latest skip of them.
// Unless last is negative, it returns at most that many of the latest that are left, and at most one page.
func (m *Manager) ListRejected(ctx context.Context, name string, selection rejects.Selection, last, skip int) (RejectedListing, error) {
	kept, stored, warnings, err := m.listRejected(ctx, name)
	if err != nil {
		return RejectedListing{}, err
	}
	selected, err := m.selectRejected(ctx, kept, stored, selection)
	if err != nil {
		return RejectedListing{}, err
	}
	selected = selected[:max(len(selected)-skip, 0)]
	shown := selected
	if last >= 0 {
		shown = rejects.LastPage(selected, last)
	}
	return RejectedListing{m.Rejected.Read(ctx, kept.Rejections(), shown), len(selected) - len(shown), warnings}, nil
}

// GroupRejected counts some of the tuples that are stored under a name by their causes, whether or not it is running.
func (m *Manager) GroupRejected(ctx context.Context, name string, selection rejects.Selection) (api.RejectedGroups, error) {
	kept, stored, warnings, err := m.listRejected(ctx, name)
	if err != nil {
		return api.RejectedGroups{}, err
	}
	selected, err := m.selectRejected(ctx, kept, stored, selection)
	groups := api.GroupsOf(selected)
	groups.Warnings = warnings
	return groups, err
}

// CountRejected lists the names under which tuples are stored, or only those of topologies that have been killed.
func (m *Manager) CountRejected(ctx context.Context, onlyKilled bool) ([]api.RejectedCount, error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return nil, err
	}
	counts := []api.RejectedCount{}
	for _, name := range slices.Sorted(maps.Keys(state.Kept)) {
		_, running := state.Named(name)
		at := state.Kept[name].Rejections()
		if running && onlyKilled || at.Number == 0 {
			continue
		}
		if stored, err := m.Rejected.List(ctx, at); err != nil {
			counts = append(counts, api.RejectedCount{Name: name, Running: running, Warning: err.Error()})
		} else if len(stored) > 0 {
			counts = append(counts, api.RejectedCount{Name: name, Running: running, Count: len(stored), Last: stored[len(stored)-1].Time})
		}
	}
	return counts, nil
}

// selectRejected reads the records only for a search.
func (m *Manager) selectRejected(ctx context.Context, kept fsm.Kept, stored []rejects.Summary, selection rejects.Selection) ([]rejects.Summary, error) {
	selected, err := selection.Among(stored)
	if err != nil {
		return nil, failure(NotFound, "%v", err)
	} else if selection.Search == "" {
		return selected, nil
	}
	finds, found := selection.Searcher(), map[string]bool{}
	for page, err := range m.Rejected.Read(ctx, kept.Rejections(), selected) {
		if err != nil {
			return nil, err
		}
		for _, t := range page {
			found[t.ID] = finds(t)
		}
	}
	return slices.DeleteFunc(selected, func(t rejects.Summary) bool { return !found[t.ID] }), nil
}

// Discard deletes some of the tuples that are stored under a name, whether or not it is running.
// To discard all needs no copy of them, so it is also the way on when every copy is lost.
func (m *Manager) Discard(ctx context.Context, name string, selection rejects.Selection) (api.Discarded, error) {
	kept, stored, warnings, err := m.listRejected(ctx, name)
	if err != nil && kept.Store != "" && selection.All() {
		drop := fsm.DropRejected{Store: kept.Rejections().Store, To: transport.NewID()}
		return api.Discarded{Warnings: []string{"the tuples could not be read, so all are discarded without a count"}}, m.Log.Propose(ctx, drop)
	} else if err != nil {
		return api.Discarded{}, err
	}
	selected, err := m.selectRejected(ctx, kept, stored, selection)
	if err != nil {
		return api.Discarded{}, err
	}
	return api.Discarded{Count: len(selected), Warnings: warnings}, m.Rejected.Discard(context.WithoutCancel(ctx), kept, rejects.IDs(selected))
}

// listRejected returns all that is stored under a name now. If only the tuples cannot be read, it still returns what is kept.
func (m *Manager) listRejected(ctx context.Context, name string) (kept fsm.Kept, stored []rejects.Summary, warnings []string, _ error) {
	for _, err := range m.Rejected.AwaitMigration(ctx, m.Alive()) {
		warnings = append(warnings, err.Error())
	}
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return kept, nil, nil, err
	}
	kept, known := state.Kept[name]
	if !known {
		return kept, nil, nil, NotRunning(state, name)
	}
	stored, err = m.Rejected.List(ctx, kept.Rejections())
	return kept, stored, warnings, err
}
