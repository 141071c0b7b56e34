package lifecycle

import (
	"context"
	"slices"
	"strings"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

// Timeline lists a topology's versions and savepoints.
func (m *Manager) Timeline(ctx context.Context, name string) (api.Timeline, error) {
	timeline := api.Timeline{Versions: []api.PastVersion{}, Savepoints: []api.Savepoint{}}
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return timeline, err
	}
	for _, v := range state.History(name) {
		past := api.PastVersion{Version: v.Number, Time: v.Time, Hash: v.Hash, Outcome: outcomeOf(state, name, v), RollsBackTo: v.RollsBackTo, By: v.By}
		if d, err := m.recorded(v); err == nil && !v.Ran {
			past.Failure = d.Source.Conceal(v.Failure)
		}
		timeline.Versions = append(timeline.Versions, past)
	}
	alive := m.Alive()
	for _, p := range state.SavepointsOf(name) {
		timeline.Savepoints = append(timeline.Savepoints, describeSavepoint(state, p, alive))
	}
	_, err = keptUnder(state, name)
	return timeline, err
}

func outcomeOf(state *fsm.State, name string, v fsm.Version) string {
	run, running := state.Named(name)
	next, _ := state.Successor(run.ID)
	current := running && state.StampOf(run).Number == v.Number
	latest, _ := fsm.RollbackTargets(state.History(name))
	switch {
	case v.Ran && current:
		return api.VersionRunning
	case v.Ran && v.Run == latest.Run && !run.OnTrial():
		return api.VersionKilled
	case v.Ran:
		return api.VersionReplaced
	case current && run.Failure == "" && run.OnTrial():
		return api.VersionOnTrial
	case current && run.Failure == "", next.Stamp.Run == v.Run && next.Failure == "":
		return api.VersionStarting
	}
	return api.VersionFailed
}

// Rollback is an Apply of a version in the history, with today's secrets. It chooses that before it waits for a swap under way,
// so a rollback that is interrupted and run again does not undo itself.
func (m *Manager) Rollback(ctx context.Context, name string, options api.RollbackOptions) (api.Deployed, error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return api.Deployed{}, err
	}
	if _, err := keptUnder(state, name); err != nil {
		return api.Deployed{}, err
	}
	target, err := rollbackTarget(name, state.History(name), options.To)
	if err != nil {
		return api.Deployed{}, err
	}
	past, err := m.recorded(target)
	if err != nil {
		return api.Deployed{}, failure(Conflict, "version %d cannot be opened: %v", target.Number, err)
	}
	past = m.redescribed(ctx, past)
	d := deployment{Version: past.asDeclared(), declared: past.declared}
	d.Topology.Name = name // it may have been restored under another
	if pinsTo(&past.Topology, target.Home) {
		d.home = target.Home
	}
	if d.Version, err = m.withSecrets(ctx, d.Version); err != nil {
		return api.Deployed{}, err
	}
	return m.deploy(ctx, name, options.DeployOptions, func(state *fsm.State) deployment {
		d.stamp = m.newDeployment(ctx, state, d.Version).stamp
		if d.stamp.RollsBackTo = target.Number; !d.Source.NeedsSecrets() {
			d.stamp.Hash = target.Hash
		}
		return d
	})
}

func rollbackTarget(name string, history []fsm.Version, to int) (fsm.Version, error) {
	if to == 0 {
		_, previous := fsm.RollbackTargets(history)
		if previous.Number == 0 {
			return previous, failure(Conflict, "no other version of %q ran before its latest; see `gale history %[1]s`", name)
		}
		return previous, nil
	}
	if i := slices.IndexFunc(history, func(v fsm.Version) bool { return v.Number == to }); i >= 0 {
		return history[i], nil
	}
	var numbers []string
	for _, v := range history {
		numbers = append(numbers, numberOrUnset(v.Number))
	}
	return fsm.Version{}, failure(NotFound, "the history of %q has no version %d; it has [%s]", name, to, strings.Join(numbers, ", "))
}
