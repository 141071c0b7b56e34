package lifecycle

import (
	"context"
	"maps"
	"slices"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

// Kill returns when a topology's workers have exited.
func (m *Manager) Kill(ctx context.Context, name string, options api.KillOptions) (killed api.Killed, err error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return killed, err
	}
	run, running := state.Named(name)
	if !running {
		if kept, known := state.Kept[name]; known && options.Purge {
			return killed, m.Log.Propose(ctx, fsm.Purge{Name: name, Store: kept.Store})
		}
		return killed, NotRunning(state, name)
	}
	wait, err := drainWait(run, options.WaitSecs)
	if err != nil {
		return killed, err
	}
	store := state.Kept[name].Store
	if err := m.Log.Propose(ctx, fsm.Kill{Origin: run.Origin, Wait: wait, Purge: options.Purge, KeepsVersion: true}); err != nil {
		return killed, err
	}
	state, err = m.await(ctx, func(s *fsm.State) bool {
		if last, ok := s.Incumbent(run.Origin); ok { // a swap may have ended just before the kill
			run = last
		}
		return !slices.ContainsFunc(slices.Collect(maps.Values(s.Runs)), func(r fsm.Run) bool { return r.Origin == run.Origin })
	})
	if err != nil {
		return killed, err
	}
	if options.Purge && state.Kept[name].Store == store { // another kill ended it before ours arrived
		err = m.Log.Propose(ctx, fsm.Purge{Name: name, Store: store})
	}
	ending, _ := state.Ending(run.ID)
	killed = api.Killed{WasRunning: true, Drained: ending.Drained}
	alive := m.Alive()
	for _, worker := range run.Assignment.Workers {
		if !slices.Contains(alive, worker.Node) && !slices.Contains(killed.Unreached, worker.Node) {
			killed.Unreached = append(killed.Unreached, worker.Node)
		}
	}
	return killed, err
}
