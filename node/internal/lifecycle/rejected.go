package lifecycle

import (
	"context"
	"iter"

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

// ListRejected returns some of the tuples that are stored under a name, whether or not it is running.
// Unless last is negative, it returns at most that many of the latest, and at most one page.
func (m *Manager) ListRejected(ctx context.Context, name string, selection rejects.Selection, last int) (RejectedListing, error) {
	kept, stored, warnings, err := m.listRejected(ctx, name)
	if err != nil {
		return RejectedListing{}, err
	}
	selected, err := selection.Among(stored)
	if err != nil {
		return RejectedListing{}, failure(NotFound, "%v", err)
	}
	shown := selected
	if last >= 0 {
		shown = rejects.LastPage(selected, last)
	}
	return RejectedListing{m.Rejected.Read(ctx, kept.Rejections(), shown), len(selected) - len(shown), warnings}, nil
}

// Discard deletes some of the tuples that are stored under a name, whether or not it is running.
// To discard all needs no copy of them, so it is also the way on when every copy is lost.
func (m *Manager) Discard(ctx context.Context, name string, selection rejects.Selection) (api.Discarded, error) {
	kept, stored, warnings, err := m.listRejected(ctx, name)
	if err != nil && kept.Store != "" && selection.IDs == nil && selection.Cause == "" {
		drop := fsm.DropRejected{Store: kept.Rejections().Store, To: transport.NewID()}
		return api.Discarded{Warnings: []string{"the tuples could not be read, so all are discarded without a count"}}, m.Log.Propose(ctx, drop)
	} else if err != nil {
		return api.Discarded{}, err
	}
	selected, err := selection.Among(stored)
	if err != nil {
		return api.Discarded{}, failure(NotFound, "%v", err)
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
