// Package builtin builds a topology from a YAML file, through one table from `type` to constructor.
package builtin

import (
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/topology"
)

// Load builds a valid topology from a file, or returns its mistakes, each with its line.
func Load(source conf.Source) (*topology.Topology, error) {
	f, err := flux.Read(source)
	if err != nil {
		return nil, err
	}
	b := builder{topology: topology.New(f.Name), declared: map[string]*declaration{}, added: map[string]added{}}
	for key, value := range f.Config {
		b.topology.Set(key, value)
	}
	// Each step relies on the one before, and would only repeat its mistakes in other words.
	for _, step := range []func(*flux.Component){b.declare, b.add, b.connect} {
		for _, c := range f.Components {
			step(c)
		}
		if err := f.Err(); err != nil {
			return nil, err
		}
	}
	description, err := b.topology.Describe()
	for _, c := range f.Components {
		checkNoTilde(c, &description)
		checkNoFeedback(c, &description)
	}
	if err := f.Locate(err); err != nil {
		return nil, err
	}
	return b.topology, nil
}

type builder struct {
	topology *topology.Topology
	declared map[string]*declaration
	// added has a zero value for a component that is being added, or could not be.
	added map[string]added
}

// added is a component without its Go types.
type added struct {
	emitter   topology.Emitter
	key       []string
	subscribe func(topology.Input[topology.Tuple])
}

func configure[I, O any](d *declaration, c *topology.Component[I, O]) added {
	c.Tasks(d.Tasks).On(d.On)
	for key, value := range d.Config {
		c.Set(key, value)
	}
	return added{emitter: c}
}

func configureBolt[O any](d *declaration, c *topology.Component[topology.Tuple, O]) added {
	a := configure(d, c)
	a.subscribe = func(in topology.Input[topology.Tuple]) { c.From(in) }
	return a
}

func (b *builder) declare(c *flux.Component) {
	var names []string
	for _, t := range types {
		if t.kind == c.Kind {
			names = append(names, t.name)
		}
	}
	name := c.Type.Choice(names...)
	if i := slices.IndexFunc(types, func(t componentType) bool { return t.kind == c.Kind && t.name == name }); i >= 0 {
		b.declared[c.ID] = &declaration{Component: c, of: &types[i], topology: b.topology}
		b.declared[c.ID].checkOptions()
	}
}

// add adds a component after those that feed it, because its fields may depend on theirs.
func (b *builder) add(c *flux.Component) {
	if _, started := b.added[c.ID]; started {
		return
	}
	b.added[c.ID] = added{}
	d := b.declared[c.ID]
	for _, in := range c.Inputs {
		b.add(b.declared[in.From].Component)
		if from := b.added[in.From].emitter; from != nil {
			if fields := topology.StreamOf(from, in.Stream).FieldNames(); len(fields) > 0 {
				d.inputFields = append(d.inputFields, fields)
			}
		}
	}
	a, err := d.of.add(d)
	if b.added[c.ID] = a; err != nil {
		at := c.With
		for _, p := range conf.Problems(err) {
			at = c.With.Get(p.Key)
		}
		at.Errorf("%s %q: %v", c.Kind, c.ID, err)
	}
}

func (b *builder) connect(c *flux.Component) {
	bolt := b.added[c.ID]
	for _, written := range c.Inputs {
		in := written.DefaultGrouping(bolt.key)
		stream := topology.StreamOf(b.added[in.From].emitter, in.Stream)
		bolt.subscribe(stream.Grouped(in.Grouping, in.Fields...))
		for _, o := range b.declared[c.ID].of.options {
			value, fields := c.With.Get(o.name), stream.FieldNames()
			if o.kind == fieldName && !value.IsEmpty() && len(fields) > 0 && !slices.Contains(fields, value.Text()) {
				value.Errorf("%s %q: %s", c.Kind, c.ID, conf.NoSuchField(in.Source(), value.Text(), fields))
			}
		}
	}
}

// checkNoTilde refuses a path that is meant to start at home, and would start at a folder named ~.
func checkNoTilde(c *flux.Component, t *conf.Topology) {
	for _, local := range t.Component(c.ID).LocalPaths {
		if strings.HasPrefix(local.Path, "~/") {
			c.With.Errorf("%s %q: only a shell expands the ~ in %s; write ${ENV-HOME} or the whole path", c.Kind, c.ID, local.Path)
		}
	}
}

// checkNoFeedback refuses a sink whose file a spout upstream would read, which would fill the disk.
func checkNoFeedback(c *flux.Component, t *conf.Topology) {
	for _, output := range t.Component(c.ID).LocalPaths {
		upstream := []string{c.ID}
		for i := 0; output.Written && i < len(upstream); i++ {
			from := t.Component(upstream[i])
			for _, input := range from.LocalPaths {
				if !input.Written && file.Matches([]string{input.Path}, output.Path) {
					c.With.Errorf("%s %q writes %s, which %q would read back as input; write it elsewhere", c.Kind, c.ID, output.Path, from.ID)
				}
			}
			for _, in := range from.Inputs {
				if !slices.Contains(upstream, in.From) {
					upstream = append(upstream, in.From)
				}
			}
		}
	}
}
