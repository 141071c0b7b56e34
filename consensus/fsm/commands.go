package fsm

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/conf"
)

// MaxPartitions is how many positions one spout may keep.
const MaxPartitions = 1 << 16

// Command is one change to the state. A proposer that gets no answer sends it again,
// so each is written to do no harm when it is applied twice, or late.
type Command interface {
	// apply alters s, a shallow copy whose maps it must replace and not write to. If it refuses, s is dropped.
	apply(s *State) error
}

// Refusal is the state's answer to a command that does not fit it. Sending that command again will not help.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Register records a node, or its new address and labels.
type Register struct {
	Node Node `json:"node"`
}

func (c Register) apply(s *State) error {
	s.Nodes = with(s.Nodes, c.Node.ID, c.Node)
	return nil
}

// Submit starts a run. Fresh first discards what is kept under its name.
type Submit struct {
	Run   Run  `json:"run"`
	Fresh bool `json:"fresh,omitempty"`
}

func (c Submit) apply(s *State) error {
	run, name := c.Run, c.Run.Topology.Name
	_, running := s.Runs[run.ID]
	if _, ended := s.Ending(run.ID); running || ended {
		return nil
	}
	if err := s.CheckFree(name); err != nil {
		return err
	}
	if _, kept := s.Kept[name]; !kept || c.Fresh {
		s.Kept = with(s.Kept, name, Kept{Store: run.ID})
	}
	run.Resumed = slices.ContainsFunc(run.Topology.Components, func(c conf.Component) bool {
		return len(s.Kept[name].Positions[c.ID]) > 0
	})
	s.enter(run, Starting)
	return nil
}

// CheckFree refuses a name that is running.
func (s *State) CheckFree(name string) error {
	if other, taken := s.Named(name); taken {
		return refuse("topology %q is already %s: to swap in a new version, run `gale kill %s` and submit again, "+
			"which resumes its positions; to run both, pass --name", name, other.Phase, name)
	}
	return nil
}

func (s *State) enter(run Run, phase Phase) {
	run.Phase, run.PhaseIndex = phase, s.Index
	s.Runs = with(s.Runs, run.ID, run)
}

// Assign replaces the assignment of generation Replaces with the next.
type Assign struct {
	Run        string          `json:"run"`
	Replaces   uint64          `json:"replaces"`
	Assignment conf.Assignment `json:"assignment"`
}

func (c Assign) apply(s *State) error {
	run, ok := s.Runs[c.Run]
	if !ok || run.Phase == Stopping || run.Assignment.Generation != c.Replaces {
		return refuse("the plan for run %s is out of date", c.Run)
	}
	run.Assignment = c.Assignment
	run.Assignment.Generation = c.Replaces + 1
	run.Endpoints = maps.Clone(run.Endpoints)
	maps.DeleteFunc(run.Endpoints, func(worker int, _ conf.Endpoint) bool { return run.Assignment.Worker(worker) == nil })
	s.Runs = with(s.Runs, run.ID, run)
	return nil
}

// Announce records where a worker takes tuples.
type Announce struct {
	Run      string        `json:"run"`
	Worker   int           `json:"worker"`
	Endpoint conf.Endpoint `json:"endpoint"`
}

func (c Announce) apply(s *State) error {
	run := s.Runs[c.Run]
	if run.Assignment.Worker(c.Worker) == nil {
		return refuse("worker %d is no longer part of the topology", c.Worker)
	}
	run.Endpoints = with(run.Endpoints, c.Worker, c.Endpoint)
	s.Runs = with(s.Runs, run.ID, run)
	return nil
}

// Activate lets the spouts of a starting run emit.
type Activate struct {
	Run string `json:"run"`
}

func (c Activate) apply(s *State) error {
	if run := s.Runs[c.Run]; run.Phase == Starting {
		s.enter(run, Active)
	}
	return nil
}

// Abandon stops a run that cannot start.
type Abandon struct {
	Run     string `json:"run"`
	Failure string `json:"failure"`
}

func (c Abandon) apply(s *State) error {
	if run := s.Runs[c.Run]; run.Phase == Starting {
		run.Failure = c.Failure
		s.enter(run, Stopping)
	}
	return nil
}

// Kill begins to end a run. A second Kill can shorten the wait or add a purge.
type Kill struct {
	Run   string        `json:"run"`
	Wait  time.Duration `json:"wait"`
	Purge bool          `json:"purge,omitempty"`
}

func (c Kill) apply(s *State) error {
	run, ok := s.Runs[c.Run]
	if !ok {
		return nil
	}
	run.Purge = run.Purge || c.Purge
	switch run.Phase {
	case Starting:
		run.Failure, run.Drained = "it was killed while it was starting", true
		s.enter(run, Stopping)
	case Active:
		run.Wait = c.Wait
		s.enter(run, Draining)
	default:
		run.Wait = min(run.Wait, c.Wait)
		s.Runs = with(s.Runs, run.ID, run)
	}
	return nil
}

// Stop tells the workers of a draining run to exit.
type Stop struct {
	Run     string `json:"run"`
	Drained bool   `json:"drained,omitempty"`
}

func (c Stop) apply(s *State) error {
	if run := s.Runs[c.Run]; run.Phase == Draining {
		run.Drained = c.Drained
		s.enter(run, Stopping)
	}
	return nil
}

// End removes a stopping run whose workers have exited, and frees its name.
type End struct {
	Run string `json:"run"`
}

func (c End) apply(s *State) error {
	run := s.Runs[c.Run]
	if run.Phase != Stopping {
		return nil
	}
	s.Runs = without(s.Runs, run.ID)
	recent := s.Ended[max(0, len(s.Ended)+1-maxEnded):]
	s.Ended = append(slices.Clone(recent), Ending{Run: run.ID, Failure: run.Failure, Drained: run.Drained})
	if run.Purge {
		s.Kept = without(s.Kept, run.Topology.Name)
	}
	return nil
}

// Purge discards what is kept under a name that is not running, if Store still names it.
type Purge struct {
	Name  string `json:"name"`
	Store string `json:"store"`
}

func (c Purge) apply(s *State) error {
	if s.Kept[c.Name].Store != c.Store {
		return nil
	}
	if _, running := s.Named(c.Name); running {
		return refuse("topology %q has been submitted again, so nothing was purged", c.Name)
	}
	s.Kept = without(s.Kept, c.Name)
	return nil
}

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
