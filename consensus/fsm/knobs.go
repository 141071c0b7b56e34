package fsm

import "github.com/gale/gale/conf"

// SetKnob sets one knob of a running topology.
type SetKnob struct {
	Origin string `json:"origin"`
	Key    string `json:"key"`
	Value  string `json:"value"`
	// Seen is the index that the proposer had reached, so that a late repeat cannot undo a newer value.
	Seen uint64 `json:"seen"`
}

func (c SetKnob) apply(s *State) error {
	run, running := s.Incumbent(c.Origin)
	if !running {
		return errKnobOfKilled
	} else if err := run.Topology.CheckKnob(c.Key, c.Value); err != nil {
		return refuse("%v", err)
	}
	knobs := s.Kept[run.Topology.Name].Knobs
	if value, set := knobs[c.Key]; set && value == c.Value {
		return nil
	}
	return s.turnKnob(run.Topology.Name, c.Key, c.Seen, conf.WithKnob(knobs, c.Key, c.Value))
}

// ResetKnob gives one knob of a running topology its default again. Seen is as for SetKnob.
type ResetKnob struct {
	Origin string `json:"origin"`
	Key    string `json:"key"`
	Seen   uint64 `json:"seen"`
}

func (c ResetKnob) apply(s *State) error {
	run, running := s.Incumbent(c.Origin)
	if !running {
		return errKnobOfKilled
	}
	kept := s.Kept[run.Topology.Name]
	if _, set := kept.Knobs[c.Key]; !set && kept.Turned[c.Key] > 0 {
		return nil
	}
	return s.turnKnob(run.Topology.Name, c.Key, c.Seen, conf.WithoutKnob(kept.Knobs, c.Key))
}

const errKnobOfKilled = Refusal("the topology has been killed; `gale submit` starts it again")

func (s *State) turnKnob(name, key string, seen uint64, knobs map[string]string) error {
	kept := s.Kept[name]
	if seen < kept.Turned[key] {
		return refuse("the knob %q was set by someone else meanwhile", key)
	}
	kept.Knobs, kept.Turned = knobs, with(kept.Turned, key, s.Index)
	s.Kept = with(s.Kept, name, kept)
	return nil
}
