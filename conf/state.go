package conf

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// StateKind says what a state holds for each key.
type StateKind string

// The kinds of state.
const (
	ValueState   StateKind = "value"
	MapState     StateKind = "map"
	ListState    StateKind = "list"
	SortedState  StateKind = "sorted map"
	TimersState  StateKind = "timers"
	ArchiveState StateKind = "archive"
)

// Timers is the name of a bolt's state of that kind.
const Timers = "__timers"

// WallTimers is that of those which go by the wall clock, whatever the bolt's own clock is.
const WallTimers = "__wall timers"

// LateStream takes the tuples that come after their windows have closed.
const LateStream = "late"

// State describes some managed state of a bolt.
type State struct {
	Name string    `json:"name"`
	Kind StateKind `json:"kind"`
	// Shape says what each part of the stored values is. A later version may add parts, and must keep these.
	Shape map[string]string `json:"shape,omitempty"`
	// Aggregates, if set, may change with a version, though Shape names them too. Uncovered says what a new one then lacks.
	Aggregates []Aggregate `json:"aggregates,omitempty"`
	Uncovered  string      `json:"uncovered,omitempty"`
	// Display, if set, tells `gale get` how to show the states of a built-in. Any version may change it.
	Display string `json:"display,omitempty"`
	// Expiry, unless 0, is how long a value lasts after it was last written.
	Expiry time.Duration `json:"expiry,omitempty"`
}

// Incidental reports whether gale keeps the state for its own ends. It comes and goes with a version of the topology, and its loss needs no consent.
func (s *State) Incidental() bool { return IsSystem(s.Name) && s.Name != Timers }

// Readable reports whether the state has values that can be shown by key.
func (s *State) Readable() bool { return !IsSystem(s.Name) && s.Kind != ArchiveState }

// KeepsState reports whether the component has any that is not incidental.
func (c *Component) KeepsState() bool {
	return slices.ContainsFunc(c.States, func(s State) bool { return !s.Incidental() })
}

// EventTime makes a bolt's clock follow a field of its inputs.
type EventTime struct {
	Field string `json:"field"`
	// Lag is how far a tuple may be behind the latest of its partition.
	Lag time.Duration `json:"lag"`
	// Idle, unless 0, is how long a partition with nothing to read still holds the watermark back.
	Idle time.Duration `json:"idle,omitempty"`
	// AwaitsInputs means that the watermark passes only what every input has passed, unless that has ended.
	AwaitsInputs bool `json:"awaits_inputs,omitempty"`
}

// StateKey returns the fields of an input that are the key of the bolt's state.
func (c *Component) StateKey(in *Input) []string {
	if len(c.Key) == 0 && in.Grouping == Fields {
		return in.Fields
	}
	return c.Key
}

// SharesKeys reports whether a bolt's keys are shared out among its tasks. Otherwise the first has them all.
func (c *Component) SharesKeys() bool {
	return !slices.ContainsFunc(c.Inputs, func(in Input) bool { return in.Grouping != Fields })
}

// misreads says what a later version of a state would lose or get wrong of this one's values, or "".
func (s *State) misreads(later *State) string {
	if later.Kind != s.Kind {
		return fmt.Sprintf("was a %s and is now a %s", s.Kind, later.Kind)
	}
	for _, part := range slices.Sorted(maps.Keys(s.Shape)) {
		if part == AggregatesPart && s.Shape[part] != "" && later.Aggregates != nil {
			continue
		}
		if now, kept := later.Shape[part]; !kept {
			return fmt.Sprintf("no longer has its %s", part)
		} else if now != s.Shape[part] {
			return fmt.Sprintf("has changed its %s from %s to %s", part, s.Shape[part], now)
		}
	}
	return ""
}

// state checks that each key of a bolt's state has one owner, and that its clock can be read.
func (v *componentCheck) state() {
	c, names := v.component, map[string]bool{}
	for _, s := range c.States {
		if s.Name == "" || names[s.Name] {
			v.report(Problem{}, "its states need a name each, and %q is empty or taken", s.Name)
		}
		names[s.Name] = true
	}
	if len(c.States) > 0 && len(c.Inputs) == 0 {
		v.report(Problem{}, "it keeps state or timers, so it needs an input to take their keys from; a subscription is none")
	}
	if c.EventTime != nil && c.EventTime.Lag < 0 {
		v.report(Problem{Key: "lag"}, "its lag of %s is negative", c.EventTime.Lag)
	}
	shared := v.topology.TaskCount(c) > 1 || c.On.EveryNode
	for i := range c.Inputs {
		in := &c.Inputs[i]
		fields, key := v.topology.Component(in.From).Stream(in.Stream).Fields, c.StateKey(in)
		if c.EventTime != nil && !slices.Contains(fields, c.EventTime.Field) {
			v.report(Problem{Input: in}, "its event time cannot be read: %s", NoSuchField(in.Source(), c.EventTime.Field, fields))
		}
		missing := slices.IndexFunc(key, func(field string) bool { return !slices.Contains(fields, field) })
		switch {
		case !c.KeepsState():
		case missing >= 0:
			v.report(Problem{Input: in}, "its key cannot be read: %s", NoSuchField(in.Source(), key[missing], fields))
		case len(key) != len(c.StateKey(&c.Inputs[0])):
			v.report(Problem{Input: in}, "it keeps state, so all its inputs need keys with the same number of fields")
		case shared && (in.Grouping != Global || c.Inputs[0].Grouping != Global) && (!c.SharesKeys() || !slices.Equal(in.Fields, key)):
			v.report(Problem{Input: in}, "it keeps state in several tasks, so its inputs must all be grouped by the fields of its key, or all be global")
		}
	}
}

// AddStates gives a bolt those of some states that it lacks, if it has state or they are incidental. It changes nothing that the component referred to.
func (c *Component) AddStates(states []State) {
	for _, added := range states {
		if (len(c.States) > 0 || added.Incidental()) && !slices.ContainsFunc(c.States, func(s State) bool { return s.Name == added.Name }) {
			c.States = append(slices.Clip(c.States), added)
		}
	}
}

// Unslotted returns, by bolt, the states that have no slot.
func (t *Topology) Unslotted(slots []Slot) map[string][]State {
	missing := map[string][]State{}
	for _, c := range t.Components {
		for _, state := range c.States {
			if _, found := FindSlot(slots, c.ID, state.Name); !found {
				missing[c.ID] = append(missing[c.ID], state)
			}
		}
	}
	return missing
}
