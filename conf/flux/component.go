package flux

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/gale/gale/conf"
)

// resourceHints has the config key that each of Flux's hints adds to.
var resourceHints = map[string]string{"cpuLoad": conf.KeyCPU, "onHeapMemoryLoad": conf.KeyMemory, "offHeapMemoryLoad": conf.KeyMemory}

func (f *File) readComponent(kind conf.Kind, v Value) {
	known := v.without(func(item Value) bool { return resourceHints[item.key] != "" }).Only("key", slices.Concat(
		[]string{"id", "type", "with", "command", "className", "parallelism", "numTasks", "on", "config"}, shellKeys, javaKeys)...)
	c := &Component{
		ID:          v.Get("id").Text(),
		Kind:        kind,
		Type:        v.Get("type"),
		Class:       v.Get("className"),
		With:        v.Get("with"),
		Parallelism: readParallelism(v.Get("parallelism")),
		Tasks:       v.Get("numTasks").Count(),
		On:          readPlacement(v.Get("on")),
		Config:      readNeeds(v).With(v.Get("config").Config()),
		At:          v,
	}
	switch other := f.Component(c.ID); {
	case !known:
	case c.ID == "":
		v.Errorf("a %s needs an id", kind)
	case other != nil:
		v.Get("id").Errorf("the id %q is already used on line %d", c.ID, other.At.Get("id").line)
	case len(v.among("type", "command", "className")) != 1:
		v.Errorf("%s %q needs a type, a command or a className, and only one of them", kind, c.ID)
	case c.On.EveryNode && (c.Parallelism > 1 || c.Tasks > 1):
		v.Get("on").Errorf("%s %q has one task on every node, so it takes no parallelism or numTasks", kind, c.ID)
	default:
		c.readShell()
		f.Components = append(f.Components, c)
	}
}

func readParallelism(v Value) int {
	if v.shape == scalar && normal(v.text) == "auto" {
		return conf.AutoParallelism
	}
	return cmp.Or(v.count("a whole number of at least 1, or auto"), 1)
}

// readNeeds turns a component's resource hints into config. As in Flux, -1 means none.
func readNeeds(v Value) conf.Config {
	needs := conf.Config{}
	for _, hint := range v.among(slices.Collect(maps.Keys(resourceHints))...) {
		if amount, err := strconv.ParseFloat(hint.Text(), 64); err != nil || math.IsNaN(amount) || math.IsInf(amount, 0) {
			hint.wrong("a number")
		} else if key := resourceHints[hint.key]; amount > 0 {
			earlier, _ := needs[key].(float64)
			needs[key] = earlier + amount
		}
	}
	return needs
}

func readPlacement(v Value) (on conf.Placement) {
	switch {
	case v.shape == list:
		v.wrong("every-node, any, a node's id or a mapping of labels")
	case v.shape == mapping:
		on.Labels = map[string]string{}
		for _, label := range v.items {
			on.Labels[label.key] = label.Text()
		}
	case normal(v.text) == "every-node":
		on.EveryNode = true
	case normal(v.text) == "any":
		on.Any = true
	default:
		on.Node = v.text
	}
	return on
}

func (f *File) readStream(v Value, checkEnds bool) {
	known := v.Only("key", "name", "from", "to", "grouping")
	in := f.readGrouping(v.Get("grouping"))
	if !known || !checkEnds {
		return
	}
	if from, to := f.end(v.Get("from")), f.end(v.Get("to")); from != nil && to != nil {
		if to.Kind == conf.Spout {
			v.Errorf("%q is a spout, and a spout takes no input", to.ID)
		}
		in.From, in.At = from.ID, v
		// As in Storm, an included file may state a stream again.
		to.Inputs = slices.DeleteFunc(to.Inputs, func(old Input) bool {
			return old.At.doc != v.doc && old.From == in.From && old.Stream == in.Stream
		})
		to.Inputs = append(to.Inputs, in)
	}
}

func (f *File) end(v Value) *Component {
	c := f.Component(v.Text())
	if !v.IsSet() {
		v.Errorf("a stream needs both from and to")
	} else if c == nil && v.shape == scalar {
		ids := make([]string, len(f.Components))
		for i, c := range f.Components {
			ids[i] = c.At.Get("id").written
		}
		v.doc.report(v.line, "there is no component %q; %s", v.written, conf.Suggest(v.written, ids))
	}
	return c
}

func (f *File) readGrouping(v Value) Input {
	in := Input{Input: conf.Input{Stream: conf.DefaultStream}}
	kind, class := v, v.Get("customClass")
	if v.shape == mapping {
		v.Only("key", "type", "args", "streamId", "customClass")
		kind = v.Get("type").named("grouping")
		in.Stream = cmp.Or(v.Get("streamId").Text(), in.Stream)
		in.Fields = v.Get("args").Texts()
	}
	var names []string
	for _, g := range conf.Groupings() {
		names = append(names, string(g))
	}
	in.Grouping = conf.Grouping(kind.Choice(names...))
	if !kind.IsSet() && class.IsSet() {
		in.Grouping = conf.Custom
	} else if !kind.IsSet() && len(in.Fields) > 0 {
		in.Grouping = conf.Fields
	}
	switch {
	case (in.Grouping == conf.Custom) != class.IsSet():
		v.Errorf("a custom grouping needs a customClass, and no other takes one")
	case StormClass(class.Get("className")) == "grouping.PartialKeyGrouping":
		in.Grouping, in.Fields = conf.PartialKey, f.fieldsOf(class)
		in.ByFirstField = len(in.Fields) == 0
	case class.IsSet():
		in.Custom, in.Fields = f.nameOf(class), nil
	case in.Grouping == conf.Fields && len(in.Fields) == 0 && v.Get("args").shape == list:
		in.Grouping = conf.Global // which is how Storm stores one
	}
	return in
}

// DefaultGrouping returns the input with its grouping filled in if the file gave none:
// fields on the consumer's key if it has one, global if it keeps state with none, and otherwise shuffle.
func (in Input) DefaultGrouping(consumer *conf.Component) conf.Input {
	switch {
	case in.Grouping != "":
	case len(consumer.Key) > 0:
		in.Grouping, in.Fields, in.InOrder = conf.Fields, consumer.Key, true
	case len(consumer.States) > 0:
		in.Grouping = conf.Global
	default:
		in.Grouping, in.InOrder = conf.Shuffle, true
	}
	return in.Input
}
