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
	merged := conf.Positions{}
	maps.Copy(merged, kept.Positions[c.Component])
	maps.Copy(merged, c.Positions)
	maps.DeleteFunc(merged, func(_ string, position []byte) bool { return position == nil })
	if len(merged) > MaxPartitions {
		return refuse("spout %q has positions for more than the limit of %d partitions", c.Component, MaxPartitions)
	}
	kept.Positions = with(kept.Positions, c.Component, merged)
	s.Kept = with(s.Kept, run.Topology.Name, kept)
	run.Saved = with(run.Saved, c.Task, s.Index)
	s.Runs = with(s.Runs, run.ID, run)
	return nil
}

func (s *State) hasPositions(t conf.Topology) bool {
	return slices.ContainsFunc(t.Components, func(c conf.Component) bool { return len(s.Kept[t.Name].Positions[c.ID]) > 0 })
}
