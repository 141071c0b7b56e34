// Package flux reads topology files: Storm's Flux, with shorter spellings beside it.
// Every mistake is reported as FILE:LINE: CAUSE.
package flux

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
)

// File is a topology file with its includes. It knows no component types: whoever builds them reads their options.
type File struct {
	Name       string
	Config     conf.Config
	Components []*Component
	// Program names the Go program that has the file's own components. It is unset when gale has them all.
	Program Value
	// WorkerHooks are the names of the hooks.
	WorkerHooks []Value
	// JavaObjects are the classes of those entries of `components` that mean nothing without a JVM.
	JavaObjects []Value

	root Value
	// hasJars means that its Java objects can be made.
	hasJars bool
	// fieldLists has the entries of `components` that are lists of fields, by id.
	fieldLists map[string][]string
}

// Component is a spout or bolt as the file declares it. It has a Shell, or else a Type or a Class.
type Component struct {
	ID          string
	Kind        conf.Kind
	Shell       *Shell
	Type        Value
	Class       Value
	With        Value
	Parallelism int
	Tasks       int
	On          conf.Placement
	Config      conf.Config
	// Inputs are the streams that lead to it. Where the file gives no grouping, see DefaultGrouping.
	Inputs []Input

	// At is the whole declaration.
	At Value
}

// Input is one entry of streams.
type Input struct {
	conf.Input
	// Custom names a custom grouping.
	Custom Value
	// ByFirstField means that the key is the stream's first field, whatever its name.
	ByFirstField bool
	At           Value
}

// Read reads a file, with its placeholders standing for source.Values.
func Read(source conf.Source) (*File, error) {
	lookup := func(name string) (string, error) {
		if value, ok := source.Values[name]; ok {
			return value, nil
		} else if secret, ok := strings.CutPrefix(name, conf.SecretPrefix); ok && slices.Contains(source.Secrets, secret) {
			return standIn(name), nil
		}
		return "", errors.New("no value was given for it")
	}
	root, err := parseAll(source, lookup, func(i int, _ include) (string, error) {
		if i >= len(source.Includes) {
			return "", errors.New("its text was not given")
		}
		return source.Includes[i], nil
	})
	if err != nil {
		return nil, err
	}
	f := &File{root: root, hasJars: source.Classes != "", fieldLists: map[string][]string{}}
	f.read()
	if err := f.Err(); err != nil {
		return nil, err
	}
	return f, nil
}

// Err returns the mistakes reported so far.
func (f *File) Err() error { return f.root.doc.err() }

// Locate returns the mistakes in err, which comes from building or validating the file's topology,
// each at the line that caused it.
func (f *File) Locate(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, e := range joined.Unwrap() {
			_ = f.Locate(e) // the last call returns them all
		}
	} else if p, ok := errors.AsType[*conf.Problem](err); ok {
		f.origin(p).Errorf("%v", err)
	} else if err != nil {
		f.root.Errorf("%v", err)
	}
	return f.Err()
}

func (f *File) origin(p *conf.Problem) Value {
	c := f.Component(p.Component)
	switch {
	case c == nil && p.Key != "":
		return f.root.Get("config").Get(p.Key)
	case c == nil:
		return f.root
	case p.Key != "" && c.With.Get(p.Key).IsSet():
		return c.With.Get(p.Key)
	case p.Key != "":
		return c.At.Get("config").Get(p.Key)
	case p.Input != nil:
		for _, in := range slices.Backward(c.Inputs) {
			if in.From == p.Input.From && in.Stream == p.Input.Stream {
				return in.At
			}
		}
	}
	return c.At
}

// Component returns the component with that id, or nil.
func (f *File) Component(id string) *Component {
	if i := slices.IndexFunc(f.Components, func(c *Component) bool { return c.ID == id }); i >= 0 {
		return f.Components[i]
	}
	return nil
}

func (f *File) read() {
	top := f.root
	if source := top.Get("topologySource"); source.IsSet() && !f.hasJars {
		source.Errorf("topologySource %s is Java code; name its jar with --jars", source.Get("className").written)
	} else if source.IsSet() && len(top.among("spouts", "bolts", "streams", "workerHooks")) > 0 {
		source.Errorf("a topologySource makes the whole topology, so the file can have no spouts, bolts, streams or workerHooks")
	} else {
		source.Only("key", slices.Concat([]string{"id", "className", "methodName"}, javaKeys)...)
	}
	f.Program = top.Get("program")
	f.Program.Text()
	for _, hook := range top.Get("workerHooks").List("a worker hook") {
		f.WorkerHooks = append(f.WorkerHooks, f.nameOf(hook))
	}
	for _, object := range top.Get("components").List("a component") {
		f.readObject(object)
	}
	f.Name = nameFrom(f.root.doc.path)
	if name := top.Get("name"); name.IsSet() {
		f.Name = name.Text()
		if err := conf.ValidateName(f.Name); err != nil && name.shape == scalar {
			name.Errorf("%v", err)
		}
	}
	f.Config = top.Get("config").Config()
	for _, kind := range []conf.Kind{conf.Spout, conf.Bolt} {
		for _, v := range top.Get(string(kind) + "s").List("a " + string(kind)) {
			if len(f.Components) == conf.MaxComponents {
				v.Errorf("there are more than the limit of %d components", conf.MaxComponents)
				return
			}
			f.readComponent(kind, v)
		}
	}
	// A component that could not be read would make every stream that names it look wrong.
	checkEnds := len(f.root.doc.mistakes) == 0
	for _, v := range top.Get("streams").List("a stream") {
		f.readStream(v, checkEnds)
	}
}

var notInName = regexp.MustCompile(`[^\pL\pN_-]+`)

// nameFrom names a topology after its file, so that the name is the same on the client and on every node.
func nameFrom(path string) string {
	base := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	name := strings.Trim(notInName.ReplaceAllString(base, "-"), "-_")
	if conf.ValidateName(name) != nil {
		return "topology"
	}
	return name
}
