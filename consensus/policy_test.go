package consensus

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestNextChange(t *testing.T) {
	kinds := map[string]member{
		"leader":         {leader: true, listed: true, voter: true, alive: true},
		"voter":          {listed: true, voter: true, alive: true},
		"dead-voter":     {listed: true, voter: true},
		"ready":          {listed: true, alive: true, caughtUp: true},
		"behind":         {listed: true, alive: true},
		"dead":           {listed: true, caughtUp: true},
		"lost-voter":     {listed: true, voter: true, lost: true},
		"drained-voter":  {listed: true, voter: true, alive: true, drained: true},
		"drained-leader": {leader: true, listed: true, voter: true, alive: true, drained: true},
		"removed-voter":  {listed: true, voter: true, removed: true},
		"removed":        {listed: true, removed: true},
		"new":            {alive: true},
	}
	for _, c := range []struct {
		nodes string
		step  step
		node  string
	}{
		{"leader", stay, ""},
		{"leader new", addNonvoter, "new"},
		{"leader ready", stay, ""},
		{"leader ready behind", stay, ""},
		{"leader ready dead", stay, ""},
		{"leader ready ready", promote, "ready"},
		{"leader voter ready", promote, "ready"},
		{"leader voter behind", stay, ""},
		{"leader voter dead", demote, "voter"},
		{"leader voter voter ready", stay, ""},
		{"leader voter voter new", addNonvoter, "new"},
		{"leader voter dead-voter ready", stay, ""},
		{"leader voter voter dead-voter lost-voter", demote, "lost-voter"},
		{"leader voter lost-voter", stay, ""},
		{"leader voter lost-voter ready", promote, "ready"},
		{"leader voter voter lost-voter", demote, "lost-voter"},
		{"leader voter voter ready ready", promote, "ready"},
		{"leader voter voter voter ready", promote, "ready"},
		{"leader voter voter voter voter ready", stay, ""},
		{"leader voter voter lost-voter lost-voter", demote, "lost-voter"},
		{"leader voter drained-voter", stay, ""},
		{"drained-leader voter voter", handOver, "voter"},
		{"leader drained-voter voter ready", promote, "ready"},
		{"drained-leader voter voter voter", handOver, "voter"},
		{"drained-leader ready", promote, "ready"},
		{"leader voter removed-voter", demote, "removed-voter"},
		{"leader removed", expel, "removed"},
	} {
		var nodes []member
		for kind := range strings.FieldsSeq(c.nodes) {
			node := kinds[kind]
			node.id = kind
			nodes = append(nodes, node)
		}
		if step, node := nextChange(nodes); step != c.step || node != c.node {
			t.Errorf("%s: got step %d for %q, want %d for %q", c.nodes, step, node, c.step, c.node)
		}
	}
}

func randomCluster(r *rand.Rand) []member {
	nodes := make([]member, 1+r.IntN(8))
	for i := range nodes {
		n := &nodes[i]
		n.id, n.leader, n.drained, n.removed = fmt.Sprint(i), i == 0, r.IntN(5) == 0, r.IntN(7) == 0
		n.voter, n.alive = n.leader || i < 6 && r.IntN(2) == 0, n.leader || r.IntN(4) > 0
		n.listed, n.lost = n.voter || r.IntN(4) > 0, !n.alive
		n.caughtUp = n.listed
	}
	return nodes
}

func hasQuorum(nodes []member) bool {
	return 2*count(nodes, func(n member) bool { return n.voter && n.alive }) > count(nodes, func(n member) bool { return n.voter })
}

func TestChangesSettleAndNeverCostTheQuorum(t *testing.T) {
	for seed := range uint64(20000) {
		nodes := randomCluster(rand.New(rand.NewPCG(seed, 0)))
		if !hasQuorum(nodes) {
			continue
		}
		for changes := 0; ; changes++ {
			change, id := nextChange(nodes)
			if change == stay {
				break
			}
			n := &nodes[slices.IndexFunc(nodes, func(n member) bool { return n.id == id })]
			n.listed, n.caughtUp, n.voter = change != expel, true, change == promote || change == handOver
			if change == handOver {
				for i := range nodes {
					nodes[i].leader = nodes[i].id == id
				}
			}
			if !hasQuorum(nodes) || changes > 30 || !slices.ContainsFunc(nodes, func(n member) bool { return n.leader && n.voter && n.alive }) {
				t.Fatalf("seed %d: change %d, step %d for %s, left %+v", seed, changes, change, id, nodes)
			}
		}
		voters, fit := count(nodes, func(n member) bool { return n.voter }), count(nodes, member.fit)
		if voters%2 == 0 || fit >= 3 && voters != min((fit-1)|1, 5) || fit > 0 && slices.ContainsFunc(nodes, func(n member) bool { return n.voter && n.removed }) {
			t.Fatalf("seed %d settled as %+v", seed, nodes)
		}
	}
}
