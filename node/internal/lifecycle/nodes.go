package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

const (
	// vacateLimit is how long a node's state has to reach others, and again how long its workers have to exit and its vote to pass on.
	vacateLimit = time.Minute
	vacatePoll  = 100 * time.Millisecond
)

// Drain takes a node out of service, or puts it back.
func (m *Manager) Drain(ctx context.Context, name string, options api.DrainOptions) (api.Vacated, error) {
	state, node, err := m.namedNode(ctx, name)
	if err == nil {
		err = m.Log.Propose(ctx, fsm.Drain{Node: node, Undo: options.Undo, Seen: state.Index})
	}
	if err != nil || options.Undo {
		return api.Vacated{Node: node}, err
	}
	return m.vacate(ctx, state, node)
}

// Remove takes a dead or drained node out for good.
func (m *Manager) Remove(ctx context.Context, name string, options api.RemoveOptions) (api.Vacated, error) {
	state, node, err := m.namedNode(ctx, name)
	if err != nil {
		return api.Vacated{}, err
	}
	dead := m.dead(state)
	for {
		err = m.tryRemoval(ctx, state, node, options)
		now := m.Log.State()
		if _, refused := errors.AsType[fsm.Refusal](err); !refused || len(now.Removed) == len(state.Removed) {
			break
		}
		state = now // another removal came first, so what was checked no longer holds
	}
	if err != nil {
		return api.Vacated{}, err
	}
	v, err := m.vacate(ctx, state, node)
	if lost := state.OnlyOn(node, func(string) bool { return true }); options.DropState && slices.Contains(dead, node) && len(lost) > 0 {
		v.Warnings = append(v.Warnings, fmt.Sprintf("it had the last copy of some state or rejected tuples of %s; "+
			"`gale kill NAME --purge` lets a topology start from empty, and `gale rejected NAME --discard` gives up only the tuples", strings.Join(lost, ", ")))
	}
	for _, p := range state.SavedOnlyOn(node, func(holder string) bool { return !state.Removed[holder] }) {
		if slices.Contains(dead, node) {
			v.Warnings = append(v.Warnings, fmt.Sprintf("it had the last copy of savepoint %q of %q", p.Label, p.Name))
		}
	}
	return v, err
}

func (m *Manager) tryRemoval(ctx context.Context, state *fsm.State, node string, options api.RemoveOptions) error {
	alive := m.Alive()
	isAlive := func(id string) bool { return slices.Contains(alive, id) }
	switch only, saved := state.OnlyOn(node, isAlive), state.SavedOnlyOn(node, isAlive); {
	case node == m.Node:
		return failure(Conflict, "a node cannot remove itself; send the command to another with --addr")
	case state.Removed[m.Node]:
		return failure(Conflict, "the node that took this command has been removed; send it to another with --addr")
	case isAlive(node) && !state.Retired(node):
		return failure(Conflict, "node %s is alive and in service; run `gale drain %[1]s` first", node)
	case isAlive(node):
		if err := m.handOver(ctx, node); err != nil {
			return fmt.Errorf("node %s was not removed, since it may have the only copy of something: %w", node, err)
		}
	case len(only) > 0 && !options.DropState:
		return failure(Conflict, "node %s was not removed, since no live node has some of the state of %s; "+
			"start it again or, if it is gone for good, give --drop-state", node, strings.Join(only, ", "))
	case len(saved) > 0 && !options.DropState:
		return failure(Conflict, "node %s was not removed, since no live node has all of savepoint %q of %q; "+
			"start it again or, if it is gone for good, give --drop-state", node, saved[0].Label, saved[0].Name)
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(state.Nodes)), func(id string) bool { return id == node })
	return m.Log.Propose(ctx, fsm.Remove{Node: node, Others: others, KeepState: !options.DropState})
}

func (m *Manager) dead(state *fsm.State) []string {
	alive := m.Alive()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(state.Nodes)), func(id string) bool { return slices.Contains(alive, id) })
}

// handOver returns once other nodes have all the state, code and rejected tuples of a live one, which exits as soon as it is removed.
func (m *Manager) handOver(ctx context.Context, node string) error {
	if err := errors.Join(m.Rejected.AwaitMigration(ctx, []string{node})...); err != nil {
		return err
	}
	if _, err := m.Log.Sync(ctx); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, vacateLimit)
	defer cancel()
	var reliant string
	state, err := m.Log.Await(waiting, func(s *fsm.State) bool {
		reliant = m.Shards.ReliantOn(s, node)
		return reliant == ""
	})
	if err != nil {
		return fmt.Errorf("the state of %q has not all reached another node after %s; try again", reliant, vacateLimit)
	}
	for hash, running := range state.Blobs() {
		if _, err := m.Blobs.Fetch(ctx, hash); err != nil && running {
			return err
		}
	}
	return nil
}

// vacate waits until a retired node holds nothing that the cluster needs. Before is the state when it was in service.
func (m *Manager) vacate(ctx context.Context, before *fsm.State, node string) (api.Vacated, error) {
	for deadline := time.Now().Add(vacateLimit); ; time.Sleep(vacatePoll) {
		state, err := m.Log.Sync(ctx)
		if err != nil {
			return api.Vacated{}, fmt.Errorf("the command was accepted, and will be finished by the next leader: %w", err)
		}
		var holds string
		switch {
		case !state.Retired(node):
			return api.Vacated{}, failure(Conflict, "node %s has been put back into service", node)
		case m.yetToLeave(state, node) || !converged(state, m.Gather(ctx)[node]):
			holds = "workers"
		case state.Removed[node] && slices.Contains(m.Log.Voters(), node):
			holds = "its vote"
		default:
			return vacated(before, state, node), nil
		}
		if time.Now().After(deadline) {
			return api.Vacated{}, fmt.Errorf("node %s is out of service, but still has %s after %s; see `gale nodes`", node, holds, vacateLimit)
		}
	}
}

// yetToLeave reports whether Nimbus has still to take tasks off a retired node. Pinned ones stay on one that is only drained.
func (m *Manager) yetToLeave(state *fsm.State, node string) bool {
	for _, run := range state.Runs {
		for _, id := range placedOn(run, node) {
			if component := run.Topology.Component(id); state.Removed[node] || !component.Pinned() ||
				component.On.EveryNode && (run.Phase != fsm.Active || m.Planner.AwaitsRenewal(state, run)) {
				return true
			}
		}
	}
	return false
}

// converged reports whether a node runs only workers that are placed, each as it is placed now.
func converged(state *fsm.State, node stats.NodeFigures) bool {
	return !slices.ContainsFunc(node.Workers, func(w stats.WorkerFigures) bool {
		placed := state.Runs[w.Run].Assignment
		return placed.Worker(w.Worker) == nil || w.Report != nil && w.Report.Generation < placed.Generation
	})
}

// placedOn returns the components that have a task on a node, in order. A fused one counts as its host does.
func placedOn(run fsm.Run, node string) (ids []string) {
	for _, e := range executorsOn(run, node) {
		if e.Host == 0 {
			ids = append(ids, e.Component)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

func executorsOn(run fsm.Run, node string) (executors []conf.Executor) {
	for _, w := range run.Assignment.Workers {
		if w.Node == node {
			executors = append(executors, w.Executors...)
		}
	}
	return executors
}

func vacated(before, after *fsm.State, node string) api.Vacated {
	v := api.Vacated{Node: node, LostMemory: map[string][]string{}, Staying: map[string][]string{}, Waiting: map[string][]string{}}
	note := func(list map[string][]string, run fsm.Run, component string) {
		name := run.Topology.Name
		list[name] = slices.Compact(slices.Sorted(slices.Values(append(list[name], component))))
	}
	for _, run := range before.Runs {
		staying := executorsOn(after.Runs[run.ID], node)
		for _, e := range executorsOn(run, node) {
			for _, id := range run.Topology.WithMemory() {
				if (id == e.Component || run.Topology.Transactional()) && !slices.Contains(staying, e) {
					note(v.LostMemory, run, id)
				}
			}
		}
	}
	for _, run := range after.Runs {
		for _, id := range placedOn(run, node) {
			note(v.Staying, run, id)
		}
		for _, w := range run.Assignment.Waiting {
			note(v.Waiting, run, w.Executor.Component)
		}
	}
	return v
}

// namedNode returns the current state, and the id of the node that has an address, or an id that starts so.
func (m *Manager) namedNode(ctx context.Context, name string) (*fsm.State, string, error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return nil, "", err
	}
	matches := slices.DeleteFunc(slices.Sorted(maps.Keys(state.Nodes)), func(id string) bool {
		return !strings.HasPrefix(id, name) && state.Nodes[id].Address != name
	})
	switch len(matches) {
	case 0:
		return nil, "", failure(NotFound, "there is no node %q; `gale nodes` lists them", name)
	case 1:
		return state, matches[0], nil
	}
	return nil, "", failure(Conflict, "%q could be any of the nodes %s; give a whole id", name, strings.Join(matches, ", "))
}
