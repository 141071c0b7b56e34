package java

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/gale/gale/conf"
)

// The files that stand beside a topology's jars: the topology as Storm's client encodes it, and its Description.
const (
	TopologyFile    = "topology.storm"
	DescriptionFile = "description.json"
)

// Description is what gale knows of a topology's Java parts.
type Description struct {
	Name   string      `json:"name"`
	Config conf.Config `json:"config"`
	// Jars is the class path, within the folder. Shell components' resources are in the last.
	Jars       []string    `json:"jars"`
	Components []Component `json:"components"`
	// Hooks are the classes of the worker hooks.
	Hooks []string `json:"hooks"`
}

// ReadDescription reads the one in a folder.
func ReadDescription(folder string) (d Description, err error) {
	text, err := os.ReadFile(filepath.Join(folder, DescriptionFile))
	if err == nil {
		err = json.Unmarshal(text, &d)
	}
	return d, err
}

// Component is what gale.host.Describe says of one.
type Component struct {
	ID          string      `json:"id"`
	Spout       bool        `json:"spout"`
	Parallelism int         `json:"parallelism"`
	Config      conf.Config `json:"config"`
	// The JVM numbers streams and inputs in these orders.
	Streams []conf.Stream `json:"streams"`
	Inputs  []Input       `json:"inputs"`
	// Function is that of a DRPC spout in it.
	Function string `json:"function,omitempty"`
	// Stateful means that it has state by task. Coordinates means that its trees stand for whole batches or checkpoints.
	Stateful    bool `json:"stateful,omitempty"`
	Coordinates bool `json:"coordinates,omitempty"`
	Windowed    bool `json:"windowed,omitempty"`
}

// Input is a bolt's. Routed means that the sender's JVM picks the tasks, and not gale.
type Input struct {
	conf.Input
	Routed bool `json:"routed"`
}

// Declares reports whether the component's own code has such a stream.
func (c *Component) Declares(stream string) bool {
	return slices.ContainsFunc(c.Streams, func(s conf.Stream) bool { return s.Name == stream })
}

// Routes reports whether the JVM routes one of the inputs. C may be nil.
func (c *Component) Routes(in conf.Input) bool {
	return c != nil && slices.ContainsFunc(c.Inputs, func(own Input) bool { return own.Routed && own.From == in.From && own.Stream == in.Stream })
}
