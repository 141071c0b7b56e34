package builtin

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query"
	"github.com/gale/gale/exec/topology"
)

// Registry is all that a topology file can name: gale's built-ins, and what a Go program adds to them.
// The file names that program under `program`.
type Registry struct {
	types       []componentType
	groupings   map[string]newGrouper
	taskHooks   map[string]func() topology.TaskHook
	workerHooks map[string]func() topology.WorkerHook
	functions   map[string]query.Function
	mistakes    []error
}

type newGrouper = func(sender *topology.Task, targets []int) topology.Grouper

// NewRegistry returns a registry of the built-ins.
func NewRegistry() *Registry {
	return &Registry{
		types: slices.Clone(types), groupings: map[string]newGrouper{}, functions: map[string]query.Function{},
		taskHooks: map[string]func() topology.TaskHook{}, workerHooks: map[string]func() topology.WorkerHook{},
	}
}

// Main makes the program the worker for files that name it. It does not return.
func (r *Registry) Main() { topology.MainFrom(r.Load) }

// Spec is a file's entry for a component of a registered type.
type Spec struct {
	Topology    *topology.Topology
	ID          string
	Parallelism int
	// With has the options that the file gives.
	With conf.Config
}

// RegisterSpout lets files name a kind of spout, as a `type` or a `className`. Add adds one to the topology.
// Options lists the keys that `with` may have.
func RegisterSpout[O any](r *Registry, name string, add func(Spec) (*topology.Component[topology.None, O], error), options ...string) {
	register(r, conf.Spout, name, add, options)
}

// RegisterBolt is RegisterSpout for a bolt. Add gives it no inputs: those come from the file's streams.
func RegisterBolt[I, O any](r *Registry, name string, add func(Spec) (*topology.Component[I, O], error), options ...string) {
	register(r, conf.Bolt, name, add, options)
}

func register[I, O any](r *Registry, kind conf.Kind, name string, add func(Spec) (*topology.Component[I, O], error), options []string) {
	r.claim(string(kind), name, r.find(kind, name) != nil, add == nil)
	t := componentType{kind: kind, name: name, emitsDirect: true, add: func(d *declaration) (added, error) {
		c, err := add(Spec{Topology: d.topology, ID: d.ID, Parallelism: d.Parallelism, With: d.With.Config()})
		if err != nil {
			return added{}, err
		}
		if described, _ := d.topology.Describe(); c == nil || described.Component(d.ID) == nil {
			return added{}, errors.New("its registered function must add a component with the spec's id, and return it")
		}
		return configureBolt(d, c), nil
	}}
	for _, name := range options {
		t.options = append(t.options, option{name: name, kind: anything, unset: "none"})
	}
	r.types = append(r.types, t)
}

// RegisterGrouping lets a stream's `customClass` name a grouping. See topology.Stream.Custom.
func (r *Registry) RegisterGrouping(name string, grouping func(sender *topology.Task, targets []int) topology.Grouper) {
	r.claim("grouping", name, r.groupings[name] != nil, grouping == nil)
	r.groupings[name] = grouping
}

// RegisterTaskHook lets topology.auto.task.hooks name a hook.
func (r *Registry) RegisterTaskHook(name string, factory func() topology.TaskHook) {
	r.claim("task hook", name, r.taskHooks[name] != nil, factory == nil)
	r.taskHooks[name] = factory
}

// RegisterWorkerHook lets `workerHooks` name a hook.
func (r *Registry) RegisterWorkerHook(name string, factory func() topology.WorkerHook) {
	r.claim("worker hook", name, r.workerHooks[name] != nil, factory == nil)
	r.workerHooks[name] = factory
}

func (r *Registry) claim(what, name string, taken, noCode bool) {
	if taken || noCode || name == "" {
		r.mistakes = append(r.mistakes, fmt.Errorf("the %s %q needs a name of its own and a function", what, name))
	}
}

func (r *Registry) find(kind conf.Kind, name string) *componentType {
	if i := slices.IndexFunc(r.types, func(t componentType) bool { return t.kind == kind && t.name == name }); i >= 0 {
		return &r.types[i]
	}
	return nil
}

// names lists the types of a kind, or all of them for "".
func (r *Registry) names(kind conf.Kind) (names []string) {
	for _, t := range r.types {
		if (kind == "" || t.kind == kind) && !slices.Contains(names, t.name) {
			names = append(names, t.name)
		}
	}
	return names
}
