package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

// SetKnob sets a knob of a running topology.
func (m *Manager) SetKnob(ctx context.Context, name string, knob api.Knob) (api.Knob, error) {
	state, run, err := m.Running(ctx, name)
	if err != nil {
		return knob, err
	}
	if err := checkKnob(&run.Topology, knob); err != nil {
		return knob, err
	}
	return knob, m.Log.Propose(ctx, fsm.SetKnob{Origin: run.Origin, Key: knob.Key, Value: knob.Value, Seen: state.Index})
}

// ResetKnob gives a knob of a running topology its default again.
func (m *Manager) ResetKnob(ctx context.Context, name string, reset api.KnobReset) (api.KnobStatus, error) {
	state, run, d, err := m.withKnobs(ctx, name)
	if err != nil {
		return api.KnobStatus{}, err
	}
	status, err := knobStatus(&d.Topology, d.Source, nil, reset.Key)
	if err != nil {
		return status, err
	}
	return status, m.Log.Propose(ctx, fsm.ResetKnob{Origin: run.Origin, Key: reset.Key, Seen: state.Index})
}

// Knobs lists those of a running topology.
func (m *Manager) Knobs(ctx context.Context, name string) ([]api.KnobStatus, error) {
	state, _, d, err := m.withKnobs(ctx, name)
	if err != nil {
		return nil, err
	}
	return knobStatuses(&d.Topology, d.Source, state.Kept[name].Knobs), nil
}

// withKnobs opens a run's secrets, which hold its knobs' defaults.
func (m *Manager) withKnobs(ctx context.Context, name string) (state *fsm.State, run fsm.Run, d deployment, err error) {
	if state, run, err = m.Running(ctx, name); err == nil {
		d, err = m.deploymentOf(state, run)
	}
	return state, run, d, err
}

func knobStatuses(t *conf.Topology, source *conf.Source, set map[string]string) []api.KnobStatus {
	all := []api.KnobStatus{}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(t.Knobs()))) {
		status, _ := knobStatus(t, source, set, key) // the key is one of its own
		all = append(all, status)
	}
	return all
}

func knobStatus(t *conf.Topology, source *conf.Source, set map[string]string, key string) (status api.KnobStatus, _ error) {
	declarations, err := t.KnobDeclarations(key)
	if err != nil {
		return status, failure(Invalid, "%v", err)
	}
	status.Knob, status.Takes = declarations[0], declarations[0].Takes()
	status.Default = source.Conceal(status.Default)
	if status.Value, status.Set = set[key]; !status.Set {
		status.Value = status.Default
	} else if err := t.CheckKnob(key, status.Value); err != nil {
		status.Problem = fmt.Sprintf("%v, which was set for an earlier version and still holds; set it anew or reset it", err)
	}
	return status, nil
}

// LocalRun takes the commands that need no cluster. Each must name its topology.
type LocalRun struct {
	Topology *conf.Topology
	Source   *conf.Source
	// SetKnobs returns the values that have been set, and ChangeKnobs stores others in their place.
	SetKnobs    func() map[string]string
	ChangeKnobs func(change func(map[string]string) map[string]string) error
}

func (l LocalRun) checkName(name string) error {
	if name != l.Topology.Name {
		return failure(NotFound, "this is a local run of %q, not of %q", l.Topology.Name, name)
	}
	return nil
}

// Knobs lists the run's.
func (l LocalRun) Knobs(name string) ([]api.KnobStatus, error) {
	return knobStatuses(l.Topology, l.Source, l.SetKnobs()), l.checkName(name)
}

// SetKnob sets one.
func (l LocalRun) SetKnob(name string, knob api.Knob) (api.Knob, error) {
	if err := cmp.Or(l.checkName(name), checkKnob(l.Topology, knob)); err != nil {
		return knob, err
	}
	return knob, l.ChangeKnobs(func(set map[string]string) map[string]string { return conf.WithKnob(set, knob.Key, knob.Value) })
}

// ResetKnob gives one its default again.
func (l LocalRun) ResetKnob(name string, reset api.KnobReset) (api.KnobStatus, error) {
	status, unknown := knobStatus(l.Topology, l.Source, nil, reset.Key)
	if err := cmp.Or(l.checkName(name), unknown); err != nil {
		return status, err
	}
	return status, l.ChangeKnobs(func(set map[string]string) map[string]string { return conf.WithoutKnob(set, reset.Key) })
}

func checkKnob(t *conf.Topology, knob api.Knob) error {
	if err := t.CheckKnob(knob.Key, knob.Value); err != nil {
		return failure(Invalid, "%v", err)
	}
	return nil
}

// Controls lists a run's knobs with their values, and the key of each bolt whose state can be read.
func Controls(state *fsm.State, run fsm.Run) api.Controls {
	kept := state.Kept[run.Topology.Name]
	controls := api.Controls{Knobs: map[string]*string{}, StateKeys: map[string][]string{}}
	for _, key := range run.Topology.Knobs() {
		controls.Knobs[key] = nil
		if value, set := kept.Knobs[key]; set {
			controls.Knobs[key] = &value
		}
	}
	for _, slot := range kept.Ledger.Slots {
		if slot.Readable() {
			controls.StateKeys[slot.Component] = append([]string{}, slot.Key...)
		}
	}
	return controls
}
