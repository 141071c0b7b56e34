package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

// Apply submits a version, swaps to it, or changes nothing if it runs already.
func (m *Manager) Apply(ctx context.Context, name string, options api.ApplyOptions) (_ api.Deployed, err error) {
	options.Topology.Name = name
	if options.Version, err = m.withSecrets(ctx, options.Version); err != nil {
		return api.Deployed{}, err
	}
	if err := checkVersion(options.Version); err != nil {
		return api.Deployed{}, concealed(err, options.Version)
	}
	return m.deploy(ctx, name, options.DeployOptions, func(state *fsm.State) deployment { return m.newDeployment(ctx, state, options.Version) })
}

// deploy waits for any change of the name that is under way, and plans again if another gets in first.
// So of two equal commands at once, one acts and the other finds nothing to do.
func (m *Manager) deploy(ctx context.Context, name string, options api.DeployOptions, version func(*fsm.State) deployment) (api.Deployed, error) {
	if _, err := m.Log.Sync(ctx); err != nil {
		return api.Deployed{}, err
	}
	for {
		state, err := m.await(ctx, func(s *fsm.State) bool { return !changing(s, name) })
		if err != nil {
			return api.Deployed{}, err
		}
		d := version(state)
		deployed, err := m.deployOnce(ctx, state, d, options)
		deployed.Refusal, err = d.Source.Conceal(deployed.Refusal), concealed(err, d.Version)
		if _, refused := errors.AsType[fsm.Refusal](err); !refused {
			return deployed, err
		}
		if now, unsynced := m.Log.Sync(ctx); unsynced != nil || !overtaken(state, now, name) {
			return deployed, err
		}
	}
}

// changing reports whether a name is starting, ending or being replaced.
func changing(state *fsm.State, name string) bool {
	run, running := state.Named(name)
	_, swapping := state.Successor(run.ID)
	return running && (run.Phase != fsm.Active || swapping)
}

// overtaken reports whether another command has begun to change a name since a plan was made.
func overtaken(planned, now *fsm.State, name string) bool {
	was, _ := planned.Named(name)
	is, _ := now.Named(name)
	return was.ID != is.ID || changing(now, name) || planned.NextVersion(name) != now.NextVersion(name)
}

func (m *Manager) deployOnce(ctx context.Context, state *fsm.State, d deployment, options api.DeployOptions) (out api.Deployed, err error) {
	name := d.Topology.Name
	out.Plan = api.Plan{
		Name: name, Action: api.ActionSubmit, Version: d.stamp.Number, Hash: d.stamp.Hash, RollsBackTo: d.stamp.RollsBackTo, Inactive: options.Inactive,
	}
	old, running := state.Named(name)
	var current deployment
	if running {
		if current, err = m.deploymentOf(state, old); err != nil {
			return out, err
		}
		current = m.redescribed(ctx, current)
		out.Action, out.From, out.Inactive = api.ActionSwap, current.stamp.Number, old.Inactive
		before, after := current.asDeclared(), d.Version
		d.Topology, out.ByHand = keepByHand(current, d.Topology)
		if alreadyRuns(before, after) {
			out.Action, out.Version, out.Hash = api.ActionNone, current.stamp.Number, current.stamp.Hash
			if !options.DryRun {
				out.Status = new(describe(old, state, m.Gather(ctx)))
			}
			return out, nil
		}
		out.Changes = changes(m.contentsOf(ctx, before), m.contentsOf(ctx, after))
	} else {
		out.Changes = additions(&conf.Topology{}, &d.Topology)
	}
	undecided := d.decideRestarts(state.Kept[name], &current.Topology, options.DropPositions, options.KeepPositions)
	out.State = d.notes(state.Kept[name], &old.Topology)
	next, err := m.checkedRun(ctx, state, old, d, options)
	switch err = cmp.Or(err, undecided); {
	case options.DryRun && err != nil:
		out.Refusal = err.Error()
		return out, nil
	case options.DryRun || err != nil:
		return out, err
	case running:
		var swapped api.Swapped
		swapped, err = m.saveAndReplace(ctx, state, old, next, !options.NoTrial)
		out.Status, out.Swapped = &swapped.Status, &swapped
	default:
		out.Status = new(api.Status)
		*out.Status, err = m.launch(ctx, next, fsm.Submit{Run: next}, fmt.Sprintf("topology %q", name))
	}
	out.Version = out.Status.Version
	return out, err
}

// checkedRun makes the run that is to replace old or, if that has no ID, to be submitted.
func (m *Manager) checkedRun(ctx context.Context, state *fsm.State, old fsm.Run, d deployment, options api.DeployOptions) (fsm.Run, error) {
	if old.ID != "" {
		return m.checkedSuccessor(ctx, state, old, d, options)
	}
	run, err := m.prepare(state, d, m.homeFor(state, d))
	if err != nil {
		return run, err
	}
	run.Inactive, run.DropsState, run.DropsOwed = options.Inactive, options.DropState, options.DropState
	if err := state.CheckFunctions(run); err != nil {
		return run, err
	}
	return run, state.CheckState(run)
}
