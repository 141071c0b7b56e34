package shards

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

func TestCopiesAreInAsManyZonesAsThereAre(t *testing.T) {
	// Each letter is a node's zone, and a space is a node with none.
	for zones, want := range map[string]struct{ copies, zones int }{
		"a": {1, 1}, "aab": {2, 2}, "aaaa": {2, 1}, "     ": {3, 3}, "aaabc": {3, 3}, "aaaab": {3, 2}, "aaaa  ": {3, 3},
	} {
		state := &fsm.State{Nodes: map[string]fsm.Node{}}
		for i, zone := range zones {
			state.Nodes[fmt.Sprint(i)] = fsm.Node{Labels: map[string]string{zoneLabel: strings.TrimSpace(string(zone))}}
		}
		for shard := range conf.Shards {
			holders, seen := wanted(state, "s", shard, nil, slices.Collect(maps.Keys(state.Nodes))), map[string]bool{}
			for _, node := range holders {
				seen[cmp.Or(state.Nodes[node].Labels[zoneLabel], node)] = true
			}
			if len(slices.Compact(slices.Sorted(slices.Values(holders)))) != want.copies || len(seen) != want.zones {
				t.Errorf("in the zones %q, shard %d is on %v", zones, shard, holders)
			}
		}
	}
}
