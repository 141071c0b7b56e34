package lifecycle

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

// nodesTimeout is how long the list of nodes waits for a leader. It is what an operator needs when there is none.
const nodesTimeout = 3 * time.Second

// Nodes lists the cluster's nodes.
func (m *Manager) Nodes(ctx context.Context) []api.Node {
	ctx, cancel := context.WithTimeout(ctx, nodesTimeout)
	defer cancel()
	// Without a leader, show what this node knows. A new cluster has its leader just before its first node.
	if _, err := m.Log.Sync(ctx); err == nil {
		_, _ = m.Log.Await(ctx, func(s *fsm.State) bool { return len(s.Nodes) > 0 })
	}
	return m.KnownNodes()
}

// Ready reports whether this node is registered and follows a leader.
func (m *Manager) Ready() bool {
	_, registered := m.Log.State().Nodes[m.Node]
	return registered && m.Log.Current() && m.Log.Leader() != ""
}

// KnownNodes lists the nodes that this one knows of, without asking the leader.
func (m *Manager) KnownNodes() []api.Node {
	state, alive, voters, leader := m.Log.State(), m.Alive(), m.Log.Voters(), m.Log.Leader()
	known := map[string]fsm.Node{}
	if !m.Log.Current() { // its state may still be empty
		for _, id := range slices.Concat(voters, alive) {
			address, _ := m.Address(id)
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
