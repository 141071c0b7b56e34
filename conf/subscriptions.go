package conf

import (
	"slices"
)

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
