// Package topology is gale's Go API. A program adds spouts and bolts to a Topology, wires them, and calls Main.
//
//	t := topology.New("wordcount")
//	text := topology.AddSpout(t, "lines", 1, newLines)
//	words := topology.AddFunc(t, "split", 4, split, text.Shuffle())
//	topology.AddBolt(t, "count", 4, newCounter, words.Fields("word"))
//	topology.Main(t)
//
// A stream is an ordered list of named fields. Go code sees it as a struct, whose fields are named in lower case
// or by a `gale:"name"` tag, or as a Tuple. The compiler checks typed wiring, and Describe checks the rest.
package topology

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/worker"
	"github.com/gale/gale/exec/tuple"
)

type (
	// Tuple is the view of a stream that needs no Go type.
	Tuple = tuple.Tuple
	// Row builds a tuple for EmitRow without boxing its values.
	Row = tuple.Row
	// Source says where an input came from.
	Source = tuple.Source
	// Positions holds a spout's position for each partition of its source.
	Positions = conf.Positions
	// None is the output type of a sink, and the input type of a spout.
	None struct{}
)

// Topology is a graph of spouts and bolts under construction.
type Topology struct {
	describing sync.Mutex
	name       string
	config     conf.Config
	nodes      []*node
	discovered map[string]string
	// program has the hooks. Build adds the components.
	program  task.Program
	problems []error
}

// node is a component without its types.
type node struct {
	topology    *Topology
	description conf.Component
	code        task.Component
	// checks run when the topology is built, because later calls may declare what they need.
	checks   []func() error
	problems []error
	ticks    bool
	// forRevisions is a state that the bolt keeps only if its input revises.
	forRevisions State
	infer        func(inputs []conf.Types) (conf.Types, error)
}

// New starts a topology.
func New(name string) *Topology {
	return &Topology{name: name, config: conf.Config{}, program: task.Program{TaskHooks: map[string]func(*task.Task) error{}}}
}

// Set sets a config key. The value must be one that JSON can hold. `-c KEY=VALUE` overrules it.
func (t *Topology) Set(key string, value any) *Topology {
	t.config[key] = value
	return t
}

// Auto is a bolt's parallelism that has the cluster size it by its load.
const Auto = conf.AutoParallelism

func (t *Topology) add(id string, kind conf.Kind, parallelism int) *node {
	n := &node{topology: t, description: conf.Component{ID: id, Kind: kind, Parallelism: parallelism}}
	if parallelism == Auto {
		n.description.Parallelism, n.description.Auto = 1, true
	}
	t.nodes = append(t.nodes, n)
	return n
}

func (n *node) problem(input *conf.Input, err error) *conf.Problem {
	c := &n.description
	return &conf.Problem{Component: c.ID, Input: input, Message: fmt.Sprintf("%s %q: %v", c.Kind, c.ID, err)}
}

func (n *node) report(err error) {
	if err != nil {
		n.problems = append(n.problems, n.problem(nil, err))
	}
}

// Describe returns the topology as plain data, with every mistake in it. conf.Problems lists them.
func (t *Topology) Describe() (conf.Topology, error) {
	description := conf.Topology{Name: t.name, Config: t.config, Discovered: t.discovered, TaskHooks: slices.Sorted(maps.Keys(t.program.TaskHooks))}
	t.describing.Lock()
	defer t.describing.Unlock()
	t.keepForRevisions()
	errs, mismatches := slices.Clone(t.problems), t.inferTypes()
	for _, n := range t.nodes {
		c := n.description
		c.Streams = slices.Clone(c.Streams) // their types are inferred again at each call
		description.Components = append(description.Components, c)
		errs = append(errs, n.problems...)
	}
	if err := errors.Join(errs...); err != nil {
		return description, err
	}
	errs = append(append(errs, description.Validate()), mismatches...)
	for _, n := range t.nodes {
		for _, check := range n.checks {
			errs = append(errs, check())
		}
	}
	return description, errors.Join(errs...)
}

// Build returns the description and the code, for gale's own runners.
func (t *Topology) Build() (conf.Topology, task.Program, error) {
	description, err := t.Describe()
	program := t.program
	program.Components = map[string]task.Component{}
	for _, n := range t.nodes {
		program.Components[n.description.ID] = n.code
	}
	return description, program, err
}

// Main makes the program a topology that `gale run` and `gale submit` can take. It does not return.
// The program is started once to describe itself and once for each worker, and must wire the same graph each time.
func Main(t *Topology) {
	MainFrom(func(conf.Source) (*Topology, error) { return t, nil })
}

// MainFrom is Main for a program that builds its topology from the file that gale was given.
func MainFrom(load func(conf.Source) (*Topology, error)) {
	if _, err := worker.Launch(); errors.Is(err, worker.ErrNotLaunched) {
		fmt.Fprintln(os.Stderr, "This program is a gale topology. Give it, or its folder, to `gale run` or `gale submit`.")
		os.Exit(2)
	}
	err := worker.Serve(func(source *conf.Source) (conf.Topology, task.Program, error) {
		if source == nil {
			source = &conf.Source{}
		}
		t, err := load(*source)
		if err != nil {
			return conf.Topology{}, task.Program{}, err
		}
		return t.Build()
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "gale worker:", err)
		os.Exit(1)
	}
	os.Exit(0)
}
