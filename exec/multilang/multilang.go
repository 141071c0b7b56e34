// Package multilang runs spouts and bolts written in any language, as child processes that speak Storm's JSON protocol.
//
//	//go:embed split.py
//	var scripts embed.FS
//
//	words := multilang.AddBolt(t, "split", 2, multilang.Command{Args: []string{"python3", "split.py"}, Files: scripts},
//		topology.As[topology.Tuple](lines).Shuffle()).Outputs("word")
package multilang

import (
	"io/fs"
	"time"

	"github.com/gale/gale/exec/topology"
)

// KeyTimeout is the config key for how many seconds a child that owes an answer may stay silent.
const KeyTimeout = "topology.subprocess.timeout.secs"

// Command says how to start each task's child.
type Command struct {
	// Args are the program and its arguments. No shell reads them.
	Args []string
	// Env is added to the worker's environment. A PATH in it is added to the end of the worker's.
	Env map[string]string
	// Files, when set, are copied to a folder for each child, from which Dir and Requirements then lead.
	// Embedded files travel to a cluster inside the program.
	Files fs.FS
	// Dir is where the child runs: by default, the folder of Files, or else the worker's.
	Dir string
	// Requirements names a pip requirements file. The child runs in a virtual environment built from it.
	Requirements string
}

// AddSpout adds a spout with a child for each task. Declare its streams with Outputs and topology.Side.
func AddSpout(t *topology.Topology, id string, parallelism int, command Command) *topology.Component[topology.None, topology.Tuple] {
	return topology.AddSpout(t, id, parallelism, func() *spout { return &spout{command: command, open: map[uint64]openID{}} })
}

// AddBolt adds a bolt with a child for each task. Declare its streams with Outputs and topology.Side.
func AddBolt(t *topology.Topology, id string, parallelism int, command Command,
	inputs ...topology.Input[topology.Tuple],
) *topology.Component[topology.Tuple, topology.Tuple] {
	return topology.AddBolt(t, id, parallelism, func() *bolt { return newBolt(command) }, inputs...).Unfused()
}

// AddStatefulBolt adds a bolt whose child has managed state and timers, through gale's own storm modules.
// With an expiry above 0, each named value goes that long after it last changed.
func AddStatefulBolt(t *topology.Topology, id string, parallelism int, command Command, expiry time.Duration,
	inputs ...topology.Input[topology.Tuple],
) *topology.Component[topology.Tuple, topology.Tuple] {
	state, checks := newScriptState(expiry), new(checks)
	return topology.AddBolt(t, id, parallelism, func() *stateful { return newStateful(command, state, checks) }, inputs...).Unfused().Keeps(topology.Uncopied(state.names, state.entries)...)
}
