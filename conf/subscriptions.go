package conf

import (
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"
)

// MaxKnob bounds the value of a knob, in bytes.
const MaxKnob = 4 << 10

// subscriptions checks that records are taken as records, and only from state spouts.
func (v *componentCheck) subscriptions() {
	c := v.component
	isRecords := func(in *Input) bool {
		from := v.topology.Component(in.From)
		return from != nil && from.Syncs && in.Stream == DefaultStream
	}
	for i := range c.Inputs {
		if in := &c.Inputs[i]; isRecords(in) {
			v.report(Problem{Input: in}, "%q is a state spout, whose records are no tuples; take them with Subscribes", in.From)
		}
	}
	for i := range c.Subscriptions {
		in := &c.Subscriptions[i]
		switch mistake := v.grouping(in, nil); {
		case mistake != "":
			v.report(Problem{Input: in}, "%s", mistake)
		case !isRecords(in):
			v.report(Problem{Input: in}, "%s is not the records of a state spout", in.Source())
		case c.Syncs || c.Function != "":
			v.report(Problem{Input: in}, "a state spout or a function cannot subscribe")
		case slices.IndexFunc(c.Subscriptions, func(o Input) bool { return o.From == in.From }) != i:
			v.report(Problem{Input: in}, "it subscribes to %s twice", in.Source())
		}
	}
}

// Knobs lists the keys that `gale set` may set.
func (t *Topology) Knobs() (keys []string) {
	for _, c := range t.Components {
		keys = append(keys, c.Knobs...)
	}
	return keys
}

// CheckKnob says why a knob cannot be set so.
func (t *Topology) CheckKnob(key, value string) error {
	switch keys := t.Knobs(); {
	case len(keys) == 0:
		return fmt.Errorf("topology %q has no knobs; a `knobs` spout lists them", t.Name)
	case !slices.Contains(keys, key):
		return fmt.Errorf("topology %q has no knob %.100q; %s", t.Name, key, Suggest(key, keys))
	case len(value) > MaxKnob || !utf8.ValidString(value):
		return fmt.Errorf("a knob's value must be text of at most %d bytes", MaxKnob)
	}
	return nil
}

// WithKnob returns a copy of some knobs with one more set.
func WithKnob(knobs map[string]string, key, value string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, knobs)
	changed[key] = value
	return changed
}
