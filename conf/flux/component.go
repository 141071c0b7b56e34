package flux

import (
	"cmp"
	"slices"

	"github.com/gale/gale/conf"
)

func (f *File) readComponent(kind conf.Kind, v Value) {
	for _, item := range v.entries() {
		if unsupported(item, "className", "command") {
			return
		}
	}
	// Storm's resource hints mean nothing here, and are accepted so that its files load.
	known := v.without(func(item Value) bool {
		return slices.Contains([]string{"cpuLoad", "onHeapMemoryLoad", "offHeapMemoryLoad"}, item.key)
	}).Only("key", "id", "type", "with", "parallelism", "numTasks", "on", "config")
	c := &Component{
		ID:          v.Get("id").Text(),
		Kind:        kind,
		Type:        v.Get("type"),
		With:        v.Get("with"),
		Parallelism: cmp.Or(v.Get("parallelism").Count(), 1),
		Tasks:       v.Get("numTasks").Count(),
		On:          readPlacement(v.Get("on")),
		Config:      v.Get("config").config(),
		At:          v,
	}
	switch other := f.Component(c.ID); {
	case !known:
	case c.ID == "":
		v.Errorf("a %s needs an id", kind)
	case other != nil:
		v.Get("id").Errorf("the id %q is already used on line %d", c.ID, other.At.Get("id").line)
	case !c.Type.IsSet():
		v.Errorf("%s %q needs a type", kind, c.ID)
	case c.On.EveryNode && (c.Parallelism > 1 || c.Tasks > 1):
		v.Get("on").Errorf("%s %q has one task on every node, so it takes no parallelism or numTasks", kind, c.ID)
	default:
		f.Components = append(f.Components, c)
	}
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
	in := Input{Input: readGrouping(v.Get("grouping")), At: v}
	if !known || !checkEnds {
		return
	}
	if from, to := f.end(v.Get("from")), f.end(v.Get("to")); from != nil && to != nil {
		if to.Kind == conf.Spout {
			v.Errorf("%q is a spout, and a spout takes no input", to.ID)
		}
		in.From = from.ID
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

func readGrouping(v Value) conf.Input {
	in := conf.Input{Stream: conf.DefaultStream}
	kind := v
	if v.shape == mapping {
		v.without(func(item Value) bool { return unsupported(item, "customClass") }).Only("key", "type", "args", "streamId")
		kind = v.Get("type").named("grouping")
		in.Stream = cmp.Or(v.Get("streamId").Text(), in.Stream)
		in.Fields = v.Get("args").Texts()
	}
	if normal(kind.text) == string(conf.Custom) {
		kind.Errorf("a custom grouping is Go code, so a topology file cannot have one")
		return in
	}
	var names []string
	for _, g := range conf.Groupings() {
		if g != conf.Custom {
			names = append(names, string(g))
		}
	}
	in.Grouping = conf.Grouping(kind.Choice(names...))
	if !kind.IsSet() && len(in.Fields) > 0 {
		in.Grouping = conf.Fields
	}
	return in
}

// DefaultGrouping returns the input with its grouping filled in if the file gave none:
// fields on the consumer's key if it has one, and otherwise shuffle.
func (in Input) DefaultGrouping(key []string) conf.Input {
	switch {
	case in.Grouping != "":
	case len(key) > 0:
		in.Grouping, in.Fields = conf.Fields, key
	default:
		in.Grouping = conf.Shuffle
	}
	return in.Input
}
