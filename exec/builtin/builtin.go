// Package builtin builds a topology from a YAML file, through one table from `type` to constructor.
package builtin

import (
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/jvm"
	"github.com/gale/gale/exec/topology"
)

// Load builds a valid topology from a file, or returns its mistakes, each with its line.
func Load(source conf.Source) (*topology.Topology, error) { return NewRegistry().Load(source) }

// Load is the package's Load, for a file that may name what has been registered.
func (r *Registry) Load(source conf.Source) (*topology.Topology, error) {
	if err := errors.Join(r.mistakes...); err != nil {
		return nil, err
	} else if source.File == "" {
		return nil, errors.New("this program runs topology files: name it under `program` in one, and give gale that file")
	}
	f, err := flux.Read(source)
	if err != nil {
		return nil, err
	}
	b := builder{Registry: r, topology: topology.New(f.Name), declared: map[string]*declaration{}, added: map[string]added{}}
	if b.folder, err = filepath.Abs(filepath.Dir(source.File)); err != nil {
		return nil, err
	}
	b.described = sync.OnceValue(func() *conf.Topology {
		description, _ := b.topology.Describe() // it is not yet wired
		return &description
	})
	if source.Classes != "" {
		if err := b.openClasses(source.Classes, f); err != nil {
			return nil, err
		}
	}
	b.configure(f)
	b.paired = sync.OnceFunc(func() { b.pairParsers(f.Components) })
	// Each step relies on the one before, and would only repeat its mistakes in other words.
	for _, step := range []func(*flux.Component){b.declare, b.add, b.connect} {
		for _, c := range f.Components {
			step(c)
		}
		if err := f.Err(); err != nil {
			return nil, err
		}
	}
	if b.classes != nil {
		b.classes.Complete(b.topology)
	}
	description, err := b.topology.Describe()
	for _, c := range f.Components {
		b.checkAcked(c, &description)
		checkNoShell(c, &description)
		checkNoFeedback(c, &description)
		b.checkNoRolledFeedback(b.declared[c.ID], &description)
		c.RefuseShownSecrets(description.Component(c.ID))
	}
	if err := f.Locate(err); err != nil {
		return nil, err
	}
	return b.topology, nil
}

type builder struct {
	*Registry
	folder   string
	topology *topology.Topology
	// classes is nil unless the file came with jars.
	classes  *jvm.Classes
	declared map[string]*declaration
	// added has a zero value for a component that could not be added.
	added map[string]added
	// described has the components without their inputs. Call it only once all are added.
	described func() *conf.Topology
	// paired is called once all are declared.
	paired func()
}

// added is a component without its Go types.
type added struct {
	emitter   topology.Emitter
	subscribe func(from topology.Streamer, in conf.Input, custom newGrouper)
}

func configure[I, O any](d *declaration, c *topology.Component[I, O]) added {
	if d.Tasks != 0 {
		c.Tasks(d.Tasks)
	}
	if d.At.Get("on").IsSet() {
		c.On(d.On)
	}
	for key, value := range d.Config {
		c.Set(key, value)
	}
	return added{emitter: c}
}

func configureBolt[I, O any](d *declaration, c *topology.Component[I, O]) added {
	a := configure(d, c)
	a.subscribe = func(from topology.Streamer, in conf.Input, custom newGrouper) {
		stream := topology.As[I](from)
		input := stream.Grouped(in.Grouping, in.Fields...)
		if custom != nil {
			input = stream.Custom(custom)
		} else if in.InOrder {
			input = stream.InOrder(in.Fields...)
		}
		if stream.Records() {
			c.Subscribes(input)
		} else {
			c.From(input)
		}
	}
	return a
}

// configure takes from the file all that belongs to no one component.
func (b *builder) configure(f *flux.File) {
	if b.classes != nil {
		b.classes.Configure(b.topology)
	} else {
		for key, value := range f.Config {
			b.topology.Set(key, value)
		}
	}
	for name, factory := range b.taskHooks {
		b.topology.RegisterTaskHook(name, factory)
	}
	for _, name := range f.WorkerHooks {
		if b.classes != nil && slices.Contains(b.classes.Hooks, name.Text()) {
			continue
		} else if factory := registered(b.workerHooks, "worker hook", name); factory != nil {
			b.topology.AddWorkerHook(factory)
		}
	}
	for _, class := range f.JavaObjects {
		b.refuseClass(class, "")
	}
}

func registered[T any](known map[string]T, what string, name flux.Value) T {
	found, ok := known[name.Text()]
	if !ok {
		name.Errorf("there is no %s %s: the file's `program` can register one in Go, and --jars names the jars of Java's; %s",
			what, name.Text(), conf.Suggest(name.Text(), slices.Sorted(maps.Keys(known))))
	}
	return found
}

func (b *builder) declare(c *flux.Component) {
	if t := b.typeOf(c); t != nil {
		b.declared[c.ID] = &declaration{Component: c, of: t, topology: b.topology, folder: b.folder}
		b.declared[c.ID].checkOptions()
	}
}

// typeOf returns nil after reporting that there is no such type.
func (b *builder) typeOf(c *flux.Component) *componentType {
	if c.Shell != nil {
		return &shell
	} else if b.classes.Component(c.ID) != nil {
		return b.javaType()
	}
	if t := b.find(c.Kind, c.Type.Text()+c.Class.Text()); t != nil {
		c.RefuseJavaKeys()
		return t
	}
	if c.Type.IsSet() {
		return b.find(c.Kind, c.Type.Choice(b.names(c.Kind)...))
	}
	if i := slices.IndexFunc(samples, func(t componentType) bool { return t.kind == c.Kind && t.name == flux.StormClass(c.Class) }); i >= 0 {
		return &samples[i]
	}
	b.refuseClass(c.Class, c.Kind)
	return nil
}

// add adds a component after those that feed it, because its fields may depend on theirs.
func (b *builder) add(c *flux.Component) {
	b.paired()
	for !b.isAdded(c.ID) {
		b.addAlone(b.nextFor(c))
	}
}

func (b *builder) addAlone(c *flux.Component) {
	d := b.declared[c.ID]
	d.inputFields, d.functions = b.knownInputFields(c), b.functions
	for _, in := range c.Inputs {
		if from := b.added[in.From].emitter; from != nil {
			d.sources = append(d.sources, topology.StreamOf(from, in.Stream))
		} else if b.isAdded(in.From) && c.Type.Text() == "query" { // its mistake has been reported
			b.added[c.ID] = added{}
			return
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
		if b.classes.Component(c.ID).Routes(written.Input) {
			continue
		}
		in := written.DefaultGrouping(b.described().Component(c.ID))
		stream := topology.StreamOf(b.added[in.From].emitter, in.Stream)
		if stream.Records() && written.Grouping == "" {
			in.Grouping, in.Fields, in.InOrder = conf.All, nil, false
		}
		if fields := stream.FieldNames(); written.ByFirstField && len(fields) > 0 {
			in.Fields = fields[:1]
		}
		// Flux has no way to declare a stream direct, so its subscribers do.
		if in.Grouping == conf.Direct && b.declared[in.From].of.emitsDirect && b.described().Component(in.From).Stream(in.Stream) != nil {
			stream.DeclareDirect()
		}
		var custom newGrouper
		if in.Grouping == conf.Custom {
			custom = registered(b.groupings, "grouping", written.Custom)
		}
		if bolt.subscribe(stream, in, custom); stream.Records() {
			continue
		}
		for _, o := range b.declared[c.ID].of.options {
			value, fields := c.With.Get(o.name), stream.FieldNames()
			if o.kind != fieldName && o.kind != fieldNames || value.IsEmpty() || len(fields) == 0 {
				continue
			}
			for _, name := range value.Texts() {
				if !slices.Contains(fields, name) {
					value.Errorf("%s %q: %s", c.Kind, c.ID, conf.NoSuchField(in.Source(), name, fields))
				}
			}
		}
	}
}

var shellStart = regexp.MustCompile(`^(~|\$[A-Z_]+)/`)

// checkNoShell refuses a path that is meant for a shell, and would start at a folder named ~ or $HOME.
func checkNoShell(c *flux.Component, t *conf.Topology) {
	for _, local := range t.Component(c.ID).LocalPaths {
		if found := shellStart.FindStringSubmatch(local.Path); found != nil {
			variable := strings.NewReplacer("~", "HOME", "$", "").Replace(found[1])
			c.With.Errorf("%s %q: only a shell expands the %s in %s; write ${ENV-%s} or the whole path", c.Kind, c.ID, found[1], local.Path, variable)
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
