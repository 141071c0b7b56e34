package consensus

import (
	"strings"
	"testing"
)

func TestNextChange(t *testing.T) {
	kinds := map[string]standing{
		"leader":     {leader: true, listed: true, voter: true, alive: true},
		"voter":      {listed: true, voter: true, alive: true},
		"dead-voter": {listed: true, voter: true},
		"ready":      {listed: true, alive: true, caughtUp: true},
		"behind":     {listed: true, alive: true},
		"dead":       {listed: true, caughtUp: true},
		"new":        {alive: true},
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
		{"leader voter dead-voter", stay, ""},
	} {
		var nodes []standing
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
