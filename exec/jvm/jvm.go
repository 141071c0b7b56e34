// Package jvm runs Storm's own spouts and bolts. Each worker has one JVM, in which each task has a thread and a pair of pipes.
// Between its own components the JVM picks each tuple's tasks, as Storm does. All else, from credit to acking, is gale's.
package jvm

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/exec/topology"
)

// silentStream feeds a bolt that lives on ticks alone, since gale has every bolt read something.
const silentStream = "$silent"

// Load builds the topology that a jar has submitted.
func Load(source conf.Source) (*topology.Topology, error) {
	c, err := Open(filepath.Dir(source.File))
	if err != nil {
		return nil, err
	}
	t := topology.New(c.Name).Set(conf.KeyWorkers, 1)
	c.Configure(t)
	for _, own := range c.Components {
		for _, in := range own.Inputs {
			if !in.Routed {
				return nil, fmt.Errorf("bolt %q reads the stream %q of %q, which no component declares", own.ID, in.Stream, in.From)
			}
		}
	}
	c.Complete(t)
	return t, nil
}

// Classes are the Java components of a topology, which a client has made and described.
type Classes struct {
	java.Description
	folder   string
	emitters map[string]topology.Emitter
	bolts    map[string]*topology.Component[topology.Tuple, topology.Tuple]
}

// Open reads the folder that the client has laid out.
func Open(folder string) (_ *Classes, err error) {
	c := &Classes{emitters: map[string]topology.Emitter{}, bolts: map[string]*topology.Component[topology.Tuple, topology.Tuple]{}}
	if c.folder, err = filepath.Abs(folder); err == nil {
		c.Description, err = java.ReadDescription(folder)
	}
	return c, err
}

// Configure gives a topology its config and its JVMs.
func (c *Classes) Configure(t *topology.Topology) {
	for key, value := range forGale(c.Config) {
		t.Set(key, value)
	}
	t.AddWorkerHook(func() topology.WorkerHook { return &host{Classes: c} })
}

// Component returns nil if the id is not that of a Java component, or if c is nil.
func (c *Classes) Component(id string) *java.Component {
	if c != nil {
		if i := slices.IndexFunc(c.Components, func(own java.Component) bool { return own.ID == id }); i >= 0 {
			return &c.Components[i]
		}
	}
	return nil
}

// AddSpout adds one of the components.
func (c *Classes) AddSpout(t *topology.Topology, id string, parallelism int) *topology.Component[topology.None, topology.Tuple] {
	own := c.Component(id)
	return configure(c, topology.AddSpout(t, id, parallelism, func() *spoutTask { return newSpout(own) }).Serves(own.Function), own)
}

// AddBolt adds one of the components. The caller gives it the inputs that the JVM does not route.
func (c *Classes) AddBolt(t *topology.Topology, id string, parallelism int) *topology.Component[topology.Tuple, topology.Tuple] {
	own := c.Component(id)
	sources := slices.Clone(own.Inputs)
	for i, in := range sources {
		if from := c.Component(in.From); from != nil && from.Declares(in.Stream) {
			sources[i].Stream = streamName(from, in.Stream)
		}
	}
	c.bolts[id] = configure(c, topology.AddBolt(t, id, parallelism, func() *boltTask { return newBolt(own, sources) }).Unfused(), own)
	return c.bolts[id]
}

// Complete adds the components that have not been added, and the inputs that the JVM routes.
func (c *Classes) Complete(t *topology.Topology) {
	spout := ""
	for _, own := range c.Components {
		if own.Spout {
			spout = own.ID
		}
		if c.emitters[own.ID] == nil && own.Spout {
			c.AddSpout(t, own.ID, own.Parallelism)
		} else if c.emitters[own.ID] == nil {
			c.AddBolt(t, own.ID, own.Parallelism)
		}
	}
	for _, own := range c.Components {
		for _, in := range own.Inputs {
			if in.Routed {
				c.bolts[own.ID].From(c.stream(in.From, streamName(c.Component(in.From), in.Stream)).ChosenBy(newGrouper, in.Grouping, in.Fields...))
			}
		}
		if !own.Spout && len(own.Inputs) == 0 && spout != "" {
			c.bolts[own.ID].From(c.stream(spout, silentStream).Shuffle())
		}
	}
}

func (c *Classes) stream(id, name string, fields ...string) topology.Stream[topology.Tuple] {
	return topology.Side(c.emitters[id], topology.Named[topology.Tuple](name), fields...)
}

func configure[I any](c *Classes, added *topology.Component[I, topology.Tuple], own *java.Component) *topology.Component[I, topology.Tuple] {
	c.emitters[own.ID] = added.DeclaresKnobs(conf.Knob{Key: conf.LogLevelsKnob, Type: conf.TextKnob, Empty: true})
	for key, value := range forGale(own.Config) {
		added.Set(key, value)
	}
	for _, s := range own.Streams {
		c.stream(own.ID, streamName(own, s.Name), s.Fields...)
	}
	if own.Coordinates { // were its tree set aside, and so acked, a failed batch would commit
		added.Set(conf.KeyMaxAttempts, math.MaxInt32)
		// The JVM times its trees out, and bounds those that are pending. Gale would go on counting them, and so keep their replays waiting.
		added.Set(conf.KeyMaxPending, 0)
	}
	if own.Stateful { // its state is by task, so no rebalance may change their number
		tasks := (&conf.Topology{Config: forGale(c.Config)}).TaskCount(&conf.Component{Parallelism: own.Parallelism, Config: forGale(own.Config)})
		added.Set(conf.KeyTasks, tasks).Set(conf.KeyMaxParallelism, tasks)
	}
	return added
}

// streamName keeps a component's stream apart from the one that gale gives every spout or bolt. Only gale sees the name.
func streamName(c *java.Component, name string) string {
	if c.Spout && name == conf.FailedStream || !c.Spout && name == conf.RejectedStream {
		return name + " (own)"
	}
	return name
}

// forGale leaves out the keys that are unset, that name Java classes, or that Storm's default scheduler does not heed.
func forGale(config conf.Config) conf.Config {
	kept := conf.Config{}
	for key, value := range config {
		if value != nil && key != conf.KeyTaskHooks && !strings.HasPrefix(key, "topology.component.") {
			kept[key] = value
		}
	}
	return kept
}

// choice holds the tasks that the JVM has picked for the emit under way. An executor's tasks share one, and it outlives their restarts.
type choice struct{ tasks []int }

func choiceOf(task *topology.Task) *choice {
	const key = "jvm.choice"
	data := task.ExecutorData()
	if data[key] == nil {
		data[key] = new(choice)
	}
	return data[key].(*choice)
}

func newGrouper(sender *topology.Task, targets []int) topology.Grouper {
	c, first, last := choiceOf(sender), targets[0], targets[len(targets)-1]
	return func(chosen []int, _ topology.Tuple) []int {
		for _, task := range c.tasks {
			if task >= first && task <= last {
				chosen = append(chosen, task)
			}
		}
		return chosen
	}
}
