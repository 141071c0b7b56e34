package nimbus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/scheduler"
)

const (
	// steadyAfter is how long the nodes must stay as they are before topologies grow onto them,
	// so that several which start together cause one move, and one which flickers causes none.
	steadyAfter = 3 * time.Second
	// settleLimit is the longest that spouts pause before a move, and again after it. Tuples in flight during it are replayed.
	settleLimit = 3 * time.Second
)

// nodesOf returns the nodes as the scheduler is to see them, in order of id.
func nodesOf(state *fsm.State, alive func(string) bool) (nodes []scheduler.Node) {
	for _, id := range slices.Sorted(maps.Keys(state.Nodes)) {
		node := state.Nodes[id]
		nodes = append(nodes, scheduler.Node{
			ID: id, Labels: node.Labels, Capacity: node.Capacity, Platform: node.Platform,
			Alive: alive(id) && state.CanWork(id, alive), Draining: node.Drained,
		})
	}
	return nodes
}

func sortedRuns(state *fsm.State) []fsm.Run {
	runs := make([]fsm.Run, 0, len(state.Runs))
	for _, id := range slices.Sorted(maps.Keys(state.Runs)) {
		runs = append(runs, state.Runs[id])
	}
	return runs
}

func topologyOf(run fsm.Run) scheduler.Topology {
	return scheduler.Topology{
		ID: run.ID, Description: run.Topology, Current: run.Assignment, Platforms: slices.Sorted(maps.Keys(run.Code.Programs)),
	}
}

// topologies returns the runs as the scheduler is to see them.
func (v view) topologies(steady bool) (all []scheduler.Topology) {
	successors := map[string]string{}
	for _, run := range v.state.Runs {
		if run.Replaces != "" {
			successors[run.Replaces] = run.ID
		}
	}
	all = make([]scheduler.Topology, 0, len(v.state.Runs))
	for _, run := range v.state.Runs {
		if run.Phase == fsm.Stopping || run.Phase == fsm.Reserved {
			continue
		}
		t, measured := topologyOf(run), run
		if old, replacing := v.state.Runs[run.Replaces]; replacing {
			t.Twin, measured = old.ID, old
		} else {
			t.Twin = successors[run.ID]
		}
		t.MaySpread = steady && run.Phase == fsm.Active && t.Twin == "" && !v.awaitsRenewal(run)
		if reports := v.reports(measured); len(reports) > 0 {
			t.Traffic = scheduler.Measure(&measured.Topology, reports)
		}
		all = append(all, t)
	}
	return all
}

// reassign carries out a plan. When tasks are to leave workers that are well, it first lets their tuples finish.
func (v view) reassign(run fsm.Run, plan conf.Assignment, w *watch) fsm.Command {
	generation := run.Assignment.Generation
	if w.stuck = tooLarge(run, plan); w.stuck != "" && run.Phase == fsm.Starting {
		run.Assignment = plan
		return fsm.Abandon{Run: run.ID, Failure: cmp.Or(v.cannotStart(run), w.stuck)}
	} else if w.stuck != "" {
		return v.advance(run, w)
	}
	switch reports := v.reports(run); {
	case run.Phase != fsm.Active || !v.byChoice(run, plan):
	case run.Emits():
		return fsm.Settle{Run: run.ID, Generation: generation}
	case run.Settling && v.now.Sub(w.since) < settleLimit:
		if len(reports) < len(run.Assignment.Workers) || !w.quiet.observe(reports) {
			return nil
		}
	}
	return fsm.Assign{Run: run.ID, Replaces: generation, Assignment: plan}
}

// tooLarge says why a plan cannot be stored, or returns "".
func tooLarge(run fsm.Run, plan conf.Assignment) string {
	if _, err := fsm.Encode(fsm.Assign{Run: run.ID, Replaces: run.Assignment.Generation, Assignment: plan}); err != nil {
		return fmt.Sprintf("it has too many executors to place, so lower the parallelism: %v", err)
	}
	return ""
}

// byChoice reports whether a plan moves tasks of a run that has lost none.
func (v view) byChoice(run fsm.Run, plan conf.Assignment) bool {
	lost := func(w conf.Worker) bool {
		return !slices.ContainsFunc(v.nodes, func(n scheduler.Node) bool { return n.ID == w.Node && n.Alive })
	}
	changes := func(w conf.Worker) bool {
		next := plan.Worker(w.ID)
		return next == nil || !slices.Equal(next.Executors, w.Executors)
	}
	now := run.Assignment
	return len(now.Waiting) == 0 && !slices.ContainsFunc(now.Workers, lost) && slices.ContainsFunc(now.Workers, changes)
}
