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
		return refuse("the topology has been killed; `gale submit` starts it again")
	} else if err := run.Topology.CheckKnob(c.Key, c.Value); err != nil {
		return refuse("%v", err)
	}
	kept := s.Kept[run.Topology.Name]
	if value, set := kept.Knobs[c.Key]; set && value == c.Value {
		return nil
	} else if c.Seen < kept.Turned[c.Key] {
		return refuse("the knob %q was set by someone else meanwhile", c.Key)
	}
	kept.Knobs, kept.Turned = conf.WithKnob(kept.Knobs, c.Key, c.Value), with(kept.Turned, c.Key, s.Index)
	s.Kept = with(s.Kept, run.Topology.Name, kept)
	return nil
}
