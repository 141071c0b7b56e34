package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

const nodesPattern = "GET /api/v1/nodes"

// nodesPatience is how long the list of nodes waits for a leader. It is what an operator needs when there is none.
const nodesPatience = 3 * time.Second

func (c *Cluster) nodes(r *http.Request) ([]api.Node, error) {
	ctx, cancel := context.WithTimeout(r.Context(), nodesPatience)
	defer cancel()
	// Without a leader, show what this node knows. A new cluster has its leader just before its first node.
	if _, err := c.Log.Sync(ctx); err == nil {
		_, _ = c.Log.Await(ctx, func(s *fsm.State) bool { return len(s.Nodes) > 0 })
	}
	return c.knownNodes(), nil
}

func (c *Cluster) knownNodes() []api.Node {
	state, alive, voters, leader := c.Log.State(), c.Alive(), c.Log.Voters(), c.Log.Leader()
	known := map[string]fsm.Node{}
	if !c.Log.Current() { // its state may still be empty
		for _, id := range slices.Concat(voters, alive) {
			address, _ := c.Address(id)
			known[id] = fsm.Node{Address: address}
		}
	}
	maps.Copy(known, state.Nodes)
	workers := map[string]int{}
	for _, run := range state.Runs {
		for _, worker := range run.Assignment.Workers {
			workers[worker.Node]++
		}
	}
	nodes := []api.Node{}
	for id, n := range known {
		node := api.Node{
			ID: id, Address: n.Address, Status: api.Dead, Voter: slices.Contains(voters, id), Leader: id == leader,
			Platform: n.Platform, Labels: n.Labels, Workers: workers[id], Trouble: n.Trouble, Capacity: n.Capacity,
		}
		if n.Drained {
			node.Status = api.Drained
		} else if slices.Contains(alive, id) {
			node.Status = api.Alive
		}
		nodes = append(nodes, node)
	}
	slices.SortFunc(nodes, func(a, b api.Node) int { return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.ID, b.ID)) })
	return nodes
}

func (c *Cluster) list(r *http.Request) ([]api.Status, error) {
	state, err := c.Log.Sync(r.Context())
	if err != nil {
		return nil, err
	}
	figures := c.Gather(r.Context())
	all := []api.Status{}
	for _, run := range state.Runs {
		if run.Replaces == "" {
			all = append(all, describe(run, state, figures))
		}
	}
	slices.SortFunc(all, func(a, b api.Status) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

func (c *Cluster) status(r *http.Request) (api.Status, error) {
	state, run, err := c.named(r)
	if err != nil {
		return api.Status{}, err
	}
	status := describe(run, state, c.Gather(r.Context()))
	status.Advice = c.Planner.Advice(state, run)
	return status, nil
}

// named returns the current state, and the run that the request's path names.
func (c *Cluster) named(r *http.Request) (*fsm.State, fsm.Run, error) {
	state, err := c.Log.Sync(r.Context())
	if err != nil {
		return nil, fsm.Run{}, err
	}
	run, running := state.Named(r.PathValue("name"))
	if !running {
		return nil, run, notRunning(state, r.PathValue("name"))
	}
	return state, run, nil
}

func (c *Cluster) rejected(r *http.Request) (out api.RejectedTuples, err error) {
	state, err := c.Log.Sync(r.Context())
	if err != nil {
		return out, err
	}
	kept, known := state.Kept[r.PathValue("name")]
	if !known {
		return out, notRunning(state, r.PathValue("name"))
	}
	last, err := number(r, "last", math.MaxInt32, 0, math.MaxInt32)
	if err != nil {
		return out, err
	}
	out = c.readRejected(r.Context(), state, kept.Store)
	out.Earlier = max(0, len(out.Tuples)-int(last))
	out.Tuples = out.Tuples[out.Earlier:]
	return out, nil
}

func (c *Cluster) readRejected(ctx context.Context, state *fsm.State, store string) (out api.RejectedTuples) {
	dead := c.dead(state)
	if out.Tuples, out.Warnings = c.Rejected.All(ctx, store); out.Tuples == nil {
		out.Tuples = []conf.Rejected{}
	}
	for _, id := range dead {
		out.Warnings = append(out.Warnings, fmt.Sprintf("node %s is dead, so its copies were not read", id))
	}
	return out
}

func notRunning(state *fsm.State, name string) error {
	var names []string
	for _, run := range state.Runs {
		names = append(names, run.Topology.Name)
	}
	slices.Sort(names)
	advice := "`gale submit` starts one"
	if _, kept := state.Kept[name]; kept {
		advice = "`gale submit` resumes it"
	} else if len(names) > 0 {
		advice = conf.Suggest(name, names)
	}
	return failure(http.StatusNotFound, "no topology named %q is running; %s", name, advice)
}
