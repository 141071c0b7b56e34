package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/conf"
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
			killed.Warnings, err = m.purge(ctx, state, name, kept.Store)
			return killed, err
		}
		return killed, NotRunning(state, name)
	}
	wait, err := drainWait(run, options.WaitSecs)
	if err != nil {
		return killed, err
	}
	store := state.Kept[name].Store
	// Releasing needs the versions' code, which a purge discards.
	atOnce := options.Purge && !m.holds(state, name)
	if err := m.Log.Propose(ctx, fsm.Kill{Origin: run.Origin, Wait: wait, Purge: atOnce, KeepsVersion: true}); err != nil {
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
	ending, _ := state.Ending(run.ID)
	killed = api.Killed{WasRunning: true, Drained: ending.Drained}
	if options.Purge && state.Kept[name].Store == store { // also if another kill ended it before ours arrived
		killed.Warnings, err = m.purge(ctx, state, name, store)
	} else if !options.Purge {
		killed.Warnings = stillHeld(&run.Topology)
	}
	alive := m.Alive()
	for _, worker := range run.Assignment.Workers {
		if !slices.Contains(alive, worker.Node) && !slices.Contains(killed.Unreached, worker.Node) {
			killed.Unreached = append(killed.Unreached, worker.Node)
		}
	}
	return killed, err
}

func (m *Manager) purge(ctx context.Context, state *fsm.State, name, store string) (warnings []string, err error) {
	if _, again := state.Named(name); !again {
		if warnings, err = m.release(ctx, name, state.History(name), &conf.Topology{}); err != nil {
			return nil, fmt.Errorf("nothing was purged: %w", err)
		}
	}
	return warnings, m.Log.Propose(ctx, fsm.Purge{Name: name, Store: store})
}
