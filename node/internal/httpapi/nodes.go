package httpapi

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

const nodesPattern = "GET /api/v1/nodes"

// nodesTimeout is how long the list of nodes waits for a leader. It is what an operator needs when there is none.
const nodesTimeout = 3 * time.Second

func (c *Cluster) nodes(r *http.Request) ([]api.Node, error) {
	ctx, cancel := context.WithTimeout(r.Context(), nodesTimeout)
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
