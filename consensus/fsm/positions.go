package fsm

import (
	"maps"
	"slices"

	"github.com/gale/gale/conf"
)

// MaxPartitions is how many positions one spout may keep.
const MaxPartitions = 1 << 16

// ErrOvertaken refuses a SavePositions whose Seen is too old.
const ErrOvertaken = Refusal("newer positions are already saved")

// SavePositions merges a spout task's positions, if the worker runs that task now.
type SavePositions struct {
	Run       string         `json:"run"`
	Worker    int            `json:"worker"`
	Task      int            `json:"task"`
	Component string         `json:"component"`
	Positions conf.Positions `json:"positions"`
	// Seen is the index that the proposer had reached. If the task has saved since then,
	// this is a repeat or was overtaken, and could move positions back.
	Seen uint64 `json:"seen"`
}

func (c SavePositions) apply(s *State) error {
	run := s.Runs[c.Run]
	worker := run.Assignment.Worker(c.Worker)
	owns := func(e conf.Executor) bool { return e.Component == c.Component && e.Has(c.Task) }
	if worker == nil || !slices.ContainsFunc(worker.Executors, owns) {
		return refuse("worker %d no longer runs task %d of %q", c.Worker, c.Task, c.Component)
	}
	if run.Replaces != "" {
		return refuse("run %s has not taken over yet", c.Run)
	}
	if c.Seen < run.Saved[c.Task] {
		return ErrOvertaken
	}
	kept := s.Kept[run.Topology.Name]
	if err := kept.move(c.Component, c.Positions); err != nil {
		return err
	}
	run.Saved = with(run.Saved, c.Task, s.Index)
	s.putKept(run.Topology.Name, kept)
	s.putRun(run)
	return nil
}

func (k *Kept) move(component string, changes conf.Positions) error {
	merged := k.Positions[component].Merged(changes)
	if len(merged) > MaxPartitions {
		return refuse("spout %q has positions for more than the limit of %d partitions", component, MaxPartitions)
	}
	k.Positions = with(k.Positions, component, merged)
	return nil
}

func (s *State) restartSpouts(run Run) {
	if kept := s.Kept[run.Topology.Name]; len(run.Restarts) > 0 {
		kept.Positions = conf.Restart(kept.Positions, run.Restarts)
		s.putKept(run.Topology.Name, kept)
	}
}

func (s *State) hasPositions(t conf.Topology) bool {
	return slices.ContainsFunc(t.Components, func(c conf.Component) bool {
		positions := s.Kept[t.Name].Positions[c.ID]
		return len(positions) > 1 || len(positions) == 1 && positions[conf.Restarted] == nil
	})
}

// Restore brings back part of what a backup kept under a name. The parts of one name share a new Store,
// so they are refused if the name has been used since.
type Restore struct {
	Name      string            `json:"name"`
	Store     string            `json:"store"`
	Component string            `json:"component,omitempty"`
	Positions conf.Positions    `json:"positions,omitempty"`
	Ledger    conf.Ledger       `json:"ledger,omitzero"`
	Starts    conf.Starts       `json:"starts,omitempty"`
	Knobs     map[string]string `json:"knobs,omitempty"`
	Version   *Version          `json:"version,omitempty"`
}

func (c Restore) apply(s *State) error {
	kept, known := s.Kept[c.Name]
	if _, running := s.Named(c.Name); running || known && kept.Store != c.Store {
		return refuse("the name %q is in use; `gale kill %[1]s --purge` frees it", c.Name)
	}
	if !known {
		kept.Ledger, kept.Starts = c.Ledger, c.Starts
	}
	if c.Version != nil && c.Version.Number >= s.NextVersion(c.Name) {
		s.Versions = with(s.Versions, c.Name, append(slices.Clone(s.Versions[c.Name]), *c.Version))
	}
	for key, value := range c.Knobs {
		kept.Knobs = conf.WithKnob(kept.Knobs, key, value)
	}
	if kept.Store = c.Store; len(c.Positions) > 0 {
		merged := conf.Positions{}
		maps.Copy(merged, c.Positions)
		maps.Copy(merged, kept.Positions[c.Component]) // so that a late repeat moves nothing back
		kept.Positions = with(kept.Positions, c.Component, merged)
	}
	s.Kept = with(s.Kept, c.Name, kept)
	return nil
}

// Restores splits what is kept under a name into commands that each fit in the log. There is at least one.
func Restores(name string, kept Kept, history ...Version) []Restore {
	commands := []Restore{{Name: name, Store: kept.Store, Ledger: kept.Ledger, Starts: kept.Starts}}
	for _, v := range history {
		commands = append(commands, Restore{Name: name, Store: kept.Store, Version: &v})
	}
	for key, value := range kept.Knobs {
		commands = append(commands, Restore{Name: name, Store: kept.Store, Knobs: map[string]string{key: value}})
	}
	for component, positions := range kept.Positions {
		const budget = MaxCommand / 8 // JSON may spend six bytes on one of a partition's name
		size := budget
		for partition, position := range positions {
			cost := len(partition) + len(position) + 2
			if size += cost; size > budget {
				commands, size = append(commands, Restore{Name: name, Store: kept.Store, Component: component, Positions: conf.Positions{}}), cost
			}
			commands[len(commands)-1].Positions[partition] = position
		}
	}
	return commands
}
