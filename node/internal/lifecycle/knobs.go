package lifecycle

import (
	"context"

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

// LocalRun takes the commands that need no cluster.
type LocalRun struct {
	Topology  *conf.Topology
	StoreKnob func(key, value string) error
}

// SetKnob sets a knob of the run's topology, which must have that name.
func (l LocalRun) SetKnob(name string, knob api.Knob) (api.Knob, error) {
	if name != l.Topology.Name {
		return knob, failure(NotFound, "this is a local run of %q, not of %q", l.Topology.Name, name)
	}
	if err := checkKnob(l.Topology, knob); err != nil {
		return knob, err
	}
	return knob, l.StoreKnob(knob.Key, knob.Value)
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
