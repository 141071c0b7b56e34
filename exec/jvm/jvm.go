// Package jvm runs Storm's own spouts and bolts. Each worker has one JVM, in which each task has a thread and a pair of pipes.
// The JVM picks each tuple's tasks with Storm's groupers. All else, from credit to acking, is gale's.
package jvm

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/exec/topology"
)

type tupleStream = topology.Stream[topology.Tuple]

// silentStream feeds a bolt that lives on ticks alone, since gale has every bolt read something.
const silentStream = "$silent"

// Load builds the topology that a client has described.
func Load(source conf.Source) (*topology.Topology, error) {
	var d java.Description
	if err := json.Unmarshal([]byte(source.Generated), &d); err != nil {
		return nil, fmt.Errorf("read the description of a Java topology: %w", err)
	}
	file, err := filepath.Abs(source.File)
	if err != nil {
		return nil, err
	}
	t := topology.New(d.Name).Set(conf.KeyWorkers, 1)
	for key, value := range forGale(d.Config) {
		t.Set(key, value)
	}
	t.AddWorkerHook(func() topology.WorkerHook { return &host{Description: &d, file: file} })
	emitters, bolts, spout := map[string]topology.Emitter{}, map[string]*topology.Component[topology.Tuple, topology.Tuple]{}, ""
	for i := range d.Components {
		c := &d.Components[i]
		if c.Spout {
			emitters[c.ID], spout = configure(topology.AddSpout(t, c.ID, c.Parallelism, func() *spoutTask { return newSpout(c) }).Serves(c.Function), c, d.Config), c.ID
		} else {
			bolts[c.ID] = configure(topology.AddBolt(t, c.ID, c.Parallelism, func() *boltTask { return newBolt(c) }).Unfused(), c, d.Config)
			emitters[c.ID] = bolts[c.ID]
		}
	}
	for _, c := range d.Components {
		for _, in := range c.Inputs {
			from, err := streamOf(&d, emitters, in)
			if err != nil {
				return nil, fmt.Errorf("bolt %q: %w", c.ID, err)
			}
			bolts[c.ID].From(from.ChosenBy(newGrouper, in.Grouping, in.Fields...))
		}
		if !c.Spout && len(c.Inputs) == 0 && spout != "" {
			bolts[c.ID].From(topology.Side(emitters[spout], topology.Named[topology.Tuple](silentStream)).Shuffle())
		}
	}
	return t, nil
}

func configure[I any](added *topology.Component[I, topology.Tuple], c *java.Component, shared conf.Config) *topology.Component[I, topology.Tuple] {
	for key, value := range forGale(c.Config) {
		added.Set(key, value)
	}
	for _, s := range c.Streams {
		topology.Side(added, topology.Named[topology.Tuple](streamName(c, s.Name)), s.Fields...)
	}
	if c.Coordinates { // were its tree set aside, and so acked, a failed batch would commit
		added.Set(conf.KeyMaxAttempts, math.MaxInt32)
	}
	if c.Stateful { // its state is by task, so no rebalance may change their number
		own := conf.Component{Parallelism: c.Parallelism, Config: forGale(c.Config)}
		tasks := (&conf.Topology{Config: forGale(shared)}).TaskCount(&own)
		added.Set(conf.KeyTasks, tasks).Set(conf.KeyMaxParallelism, tasks)
	}
	return added
}

func streamOf(d *java.Description, emitters map[string]topology.Emitter, in conf.Input) (tupleStream, error) {
	for i := range d.Components {
		for _, s := range d.Components[i].Streams {
			if from := &d.Components[i]; from.ID == in.From && s.Name == in.Stream {
				return topology.Side(emitters[from.ID], topology.Named[topology.Tuple](streamName(from, s.Name))), nil
			}
		}
	}
	return tupleStream{}, fmt.Errorf("it reads the stream %q of %q, which no component declares", in.Stream, in.From)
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
