package fsm

import (
	"slices"

	"github.com/gale/gale/conf"
)

// Copies returns how many nodes should hold each piece of data. From five nodes on Raft survives the loss of two, and so must the data.
func (s *State) Copies() int {
	if len(s.Nodes) >= 5 {
		return conf.LeastCopies + 1
	}
	return conf.LeastCopies
}

// Retired reports whether an operator has taken a node out of service.
func (s *State) Retired(node string) bool { return s.Removed[node] || s.Nodes[node].Drained }

// CanWork reports whether a node is fit to run tasks, if it is alive.
// A node in trouble is still better than none, so it is passed over only while some other is in service.
func (s *State) CanWork(node string, alive func(string) bool) bool {
	if s.Nodes[node].Trouble == "" {
		return true
	}
	for id, other := range s.Nodes {
		if other.Trouble == "" && !other.Drained && alive(id) {
			return false
		}
	}
	return true
}

// Register records a node, or its new address and labels.
type Register struct {
	Node Node `json:"node"`
}

func (c Register) apply(s *State) error {
	node, known := c.Node, s.Nodes[c.Node.ID]
	if s.Removed[node.ID] {
		return refuse("node %s has been removed from the cluster", node.ID)
	}
	node.Drained, node.Switched = known.Drained, known.Switched
	s.Nodes = with(s.Nodes, node.ID, node)
	return nil
}

// Drain takes a node out of service or, with Undo, puts it back. Seen is as in SetActive.
type Drain struct {
	Node string `json:"node"`
	Undo bool   `json:"undo,omitempty"`
	Seen uint64 `json:"seen"`
}

func (c Drain) apply(s *State) error {
	node, known := s.Nodes[c.Node]
	switch {
	case !known:
		return refuse("node %s has been removed from the cluster", c.Node)
	case node.Drained != c.Undo:
		return nil
	case c.Seen < node.Switched:
		return refuse("another drain of node %s came at the same moment; `gale nodes` shows which holds", c.Node)
	}
	node.Drained, node.Switched = !c.Undo, s.Index
	s.Nodes = with(s.Nodes, node.ID, node)
	s.clearRenewalFailures()
	return nil
}

// Remove takes a node out of the cluster for good.
type Remove struct {
	Node string `json:"node"`
	// Others are the nodes that were trusted to have what it has, so none may have been removed since.
	Others []string `json:"others,omitempty"`
	// KeepState refuses to take the last copy of any state away.
	KeepState bool `json:"keep_state,omitempty"`
}

// OnlyOn names the topologies that have some state or rejected tuples on a node and on no other that counts.
func (s *State) OnlyOn(node string, counts func(node string) bool) (names []string) {
	other := func(holder string) bool { return holder != node && !s.Removed[holder] && counts(holder) }
	for part := range s.Parts() {
		for _, shard := range part.Ledger.Shards {
			if slices.Contains(shard.Holders, node) && !slices.ContainsFunc(shard.Holders, other) {
				names = append(names, part.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c Remove) apply(s *State) error {
	if s.Removed[c.Node] {
		return nil
	}
	if i := slices.IndexFunc(c.Others, func(node string) bool { return s.Removed[node] }); i >= 0 {
		return refuse("node %s was not removed, since node %s was at the same moment; try again", c.Node, c.Others[i])
	}
	if names := s.OnlyOn(c.Node, func(string) bool { return true }); c.KeepState && len(names) > 0 {
		return refuse("node %s was not removed, since it now has the only copy of some state of %q; try again", c.Node, names[0])
	}
	s.Nodes, s.Removed = without(s.Nodes, c.Node), with(s.Removed, c.Node, true)
	if len(s.Nodes) == 0 {
		return refuse("node %s is the cluster's last", c.Node)
	}
	s.advanceRotation()
	s.clearRenewalFailures()
	return nil
}
