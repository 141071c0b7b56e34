// Package conf holds gale's plain data: a topology's description and settings,
// its assignment to workers, and the ledger of its transactions. It does no I/O.
package conf

import (
	"slices"
	"strings"
)

// Names that gale gives to streams and components.
const (
	DefaultStream  = "default"
	RejectedStream = "rejected"
	FailedStream   = "failed"
	SyncedStream   = "synced"
	Acker          = "__acker"
)

// LogHook is the task hook that every topology has. It logs each event, as topology.debug does.
const LogHook = "log"

// Topology describes a graph of spouts and bolts. It holds no code.
type Topology struct {
	Name       string      `json:"name"`
	Config     Config      `json:"config,omitempty"`
	Components []Component `json:"components"`
	// TaskHooks names the hooks that the program has registered for topology.auto.task.hooks.
	TaskHooks []string `json:"task_hooks,omitempty"`
	// Discovered has what describing it learnt from outside, such as a table's columns. Workers use that, and do not ask again.
	Discovered map[string]string `json:"discovered,omitempty"`
}

// Kind tells a spout from a bolt.
type Kind string

// The kinds of component.
const (
	Spout Kind = "spout"
	Bolt  Kind = "bolt"
)

// Component describes one spout or bolt.
type Component struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Parallelism is the number of executors. With Auto, the cluster changes it as the load does.
	Parallelism int  `json:"parallelism"`
	Auto        bool `json:"auto,omitempty"`
	// Tasks is the number of instances. Zero means topology.tasks, or else one an executor.
	Tasks   int      `json:"tasks,omitempty"`
	Config  Config   `json:"config,omitempty"`
	Streams []Stream `json:"streams,omitempty"`
	Inputs  []Input  `json:"inputs,omitempty"`
	// Subscriptions are to state spouts, which Syncs marks. Their records are no tuples.
	Subscriptions []Input `json:"subscriptions,omitempty"`
	Syncs         bool    `json:"syncs,omitempty"`
	// Knobs lists the keys that it reads of those that `gale set` sets.
	Knobs []string `json:"knobs,omitempty"`
	// KnobDeclarations has the type, the range and the default of each.
	KnobDeclarations []Knob `json:"knob_declarations,omitempty"`
	// Does says, in lines for people, what a component does that a planner has added.
	Does []string `json:"does,omitempty"`
	// Key names the fields whose equal values must all reach one task.
	Key []string `json:"key,omitempty"`
	// MatchesKeys makes text one key with the number, time or boolean that it reads as.
	MatchesKeys bool      `json:"matches_keys,omitempty"`
	On          Placement `json:"on,omitzero"`
	// LocalPaths are the files that it reads or writes on its node. They pin its tasks.
	LocalPaths []LocalPath `json:"local_paths,omitempty"`
	// Holds names something that it keeps on a server, and that is released once no version needs it.
	Holds string `json:"holds,omitempty"`
	// CatchesUp marks a spout that cannot read again from an earlier position, and emits how its source has changed since instead.
	CatchesUp bool `json:"catches_up,omitempty"`
	// Unreliable marks a spout that cannot replay.
	Unreliable bool `json:"unreliable,omitempty"`
	// Ingests marks a spout that takes POST /ingest/TOPOLOGY/COMPONENT.
	Ingests bool `json:"ingests,omitempty"`
	// Function is the name under which a spout takes DRPC requests.
	Function string `json:"function,omitempty"`
	// Completes marks a bolt that is told when a request's tuples have all been processed.
	Completes bool `json:"completes,omitempty"`
	// Stateless marks a component that keeps nothing in plain memory which a new instance would miss.
	Stateless bool `json:"stateless,omitempty"`
	// Converts marks a bolt that emits for every input but those with no data, such as blank lines.
	Converts bool `json:"converts,omitempty"`
	// Columnar marks a built-in that takes its input by column.
	Columnar bool `json:"columnar,omitempty"`
	// Forwards lists the fields that each emit has as its input had them.
	Forwards []string `json:"forwards,omitempty"`
	// Unfused marks a bolt that must have goroutines of its own.
	Unfused bool `json:"unfused,omitempty"`
	// Rewinds marks a spout that can seek to its positions.
	Rewinds bool `json:"rewinds,omitempty"`
	// Start says where a spout begins while it has no positions, if it has a choice.
	Start string `json:"start,omitempty"`
	// Finishes marks a bolt that is told when a transaction's input is complete.
	Finishes bool `json:"finishes,omitempty"`
	// Repeats marks a bolt whose writes to the outside may be made again after a failure.
	Repeats bool `json:"repeats,omitempty"`
	// Rolls marks a committer that writes the output of many transactions at once.
	Rolls bool `json:"rolls,omitempty"`
	// Commits marks a bolt whose output is applied exactly once, after its transaction has committed.
	Commits   bool       `json:"commits,omitempty"`
	States    []State    `json:"states,omitempty"`
	EventTime *EventTime `json:"event_time,omitempty"`
	Revisions Revisions  `json:"revisions,omitzero"`
}

// LocalPath is a file or glob on a node's own disk or, with Listens set, an address of the node.
type LocalPath struct {
	Path    string `json:"path"`
	Written bool   `json:"written,omitempty"`
	Listens bool   `json:"listens,omitempty"`
}

// Placement says where a component may run. At most one field is set.
type Placement struct {
	// EveryNode gives each node one executor, pinned to it.
	EveryNode bool `json:"every_node,omitempty"`
	// Any lifts the pin of local paths, because every node sees the same files.
	Any    bool              `json:"any,omitempty"`
	Node   string            `json:"node,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Stream is one output of a component.
type Stream struct {
	Name   string   `json:"name"`
	Fields []string `json:"fields"`
	Types  Types    `json:"types,omitempty"`
	// Direct streams leave the choice of task to each emit.
	Direct bool `json:"direct,omitempty"`
}

// Input is a bolt's subscription to a stream.
type Input struct {
	From     string   `json:"from"`
	Stream   string   `json:"stream"`
	Grouping Grouping `json:"grouping"`
	// Fields is the key of a fields or partial-key grouping.
	Fields []string `json:"fields,omitempty"`
	// InOrder means that the grouping must not reorder the tuples of any key downstream.
	InOrder bool `json:"in_order,omitempty"`
	// Chosen means that the sender's own code picks the tasks, by its own idea of the grouping.
	Chosen bool `json:"chosen,omitempty"`
}

// Grouping says which of a bolt's tasks gets each tuple.
type Grouping string

// The groupings.
const (
	Shuffle        Grouping = "shuffle"
	Fields         Grouping = "fields"
	PartialKey     Grouping = "partial-key"
	All            Grouping = "all"
	Global         Grouping = "global"
	None           Grouping = "none"
	Direct         Grouping = "direct"
	LocalOrShuffle Grouping = "local-or-shuffle"
	Custom         Grouping = "custom"
)

// Groupings lists every grouping.
func Groupings() []Grouping {
	return []Grouping{Shuffle, Fields, PartialKey, All, Global, None, Direct, LocalOrShuffle, Custom}
}

// Source is a topology file, with what a worker needs to read it as the client did.
type Source struct {
	File string `json:"file"`
	// Values holds what each ${placeholder} stood for on the client. It may hold secrets.
	Values map[string]string `json:"values,omitempty"`
	// Plain names those of Values that are ordinary words or numbers, and are not concealed.
	Plain []string `json:"plain,omitempty"`
	// Secrets names the cluster's secrets that the file uses. If there are any, a node adds them to Values and describes the
	// topology itself, with Config over the file's own keys.
	Secrets []string `json:"secrets,omitempty"`
	Config  Config   `json:"config,omitempty"`
	// Includes holds the text of each file that it includes, in order, since they may lie outside its folder.
	Includes []string `json:"includes,omitempty"`
	// Generated, when set, is read in place of the file, which is a program that it was made from.
	Generated string `json:"generated,omitempty"`
	// Classes, when set, is the folder of the file's Java objects and their jars. If it is relative, it leads from the file's own.
	Classes string `json:"classes,omitempty"`
}

// Component returns the component with that id, or nil.
func (t *Topology) Component(id string) *Component {
	for i := range t.Components {
		if t.Components[i].ID == id {
			return &t.Components[i]
		}
	}
	return nil
}

// Stream returns the output with that name, or nil.
func (c *Component) Stream(name string) *Stream {
	i := slices.IndexFunc(c.Streams, func(s Stream) bool { return s.Name == name })
	if i < 0 {
		return nil
	}
	return &c.Streams[i]
}

// Implicit reports whether a stream is one that gale gives every spout or every bolt.
func (c *Component) Implicit(stream string) bool {
	return c.Kind == Spout && stream == FailedStream || c.Kind == Bolt && stream == RejectedStream || c.Syncs && stream == SyncedStream
}

// Pinned reports whether the component's tasks must stay on the node where they first ran.
func (c *Component) Pinned() bool {
	return c.On.EveryNode || c.On.Node != "" || len(c.LocalPaths) > 0 && !c.On.Any
}

// WithMemory lists the components that a new instance of would not be the same.
func (t *Topology) WithMemory() (ids []string) {
	for _, c := range t.Components {
		if !c.Stateless {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// TakesRequests reports whether the topology has a spout that is reached over HTTP.
func (t *Topology) TakesRequests() bool {
	return slices.ContainsFunc(t.Components, func(c Component) bool { return c.Ingests || c.Function != "" }) ||
		slices.ContainsFunc(t.Knobs(), func(key string) bool { return key != LogLevelsKnob })
}

// IsSystem reports whether a component or stream name belongs to gale.
func IsSystem(name string) bool { return strings.HasPrefix(name, "__") }
