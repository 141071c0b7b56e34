package shards

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

const placeInterval = 500 * time.Millisecond

// usable returns the nodes that should hold state: those in service or, for want of two, any that are alive.
func usable(state *fsm.State, alive []string) []string {
	alive = slices.DeleteFunc(slices.Clone(alive), func(node string) bool { _, known := state.Nodes[node]; return !known })
	sound := slices.DeleteFunc(slices.Clone(alive), func(node string) bool { return state.Nodes[node].Trouble != "" })
	if serving := slices.DeleteFunc(slices.Clone(sound), func(node string) bool { return state.Nodes[node].Drained }); len(serving) >= conf.LeastCopies {
		return serving
	} else if len(sound) > 0 {
		return sound
	}
	return alive
}

// zoneLabel is the label of nodes that may be lost together.
const zoneLabel = "zone"

// wanted picks the nodes that should hold a shard beside those that stay. It goes by rendezvous hashing,
// so a node that comes or goes moves only its own share, and takes a zone twice only if there is no other.
func wanted(state *fsm.State, store string, shard int, staying, nodes []string) []string {
	weight := func(node string) uint64 { return xxh3.HashString(fmt.Sprint(store, "/", shard, "/", node)) }
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b string) int { return cmp.Compare(weight(a), weight(b)) })
	nodes = slices.DeleteFunc(nodes, func(node string) bool { return slices.Contains(staying, node) })
	holders := slices.Clone(staying)
	inNewZone := func(node string) bool {
		zone := state.Nodes[node].Labels[zoneLabel]
		return zone == "" || !slices.ContainsFunc(holders, func(holder string) bool { return state.Nodes[holder].Labels[zoneLabel] == zone })
	}
	for len(holders) < state.Copies() && len(nodes) > 0 {
		i := max(0, slices.IndexFunc(nodes, inNewZone))
		holders = append(holders, nodes[i])
		nodes = slices.Delete(nodes, i, i+1)
	}
	return holders[len(staying):]
}

// placements returns what brings each store nearer to where it should be.
func placements(state *fsm.State, alive []string) (commands []fsm.Place) {
	nodes := usable(state, alive)
	for _, kept := range state.Kept {
		place := fsm.Place{Store: kept.Store, Want: map[int][]string{}}
		for index, shard := range kept.Ledger.Shards {
			want := wanted(state, kept.Store, index, nil, nodes)
			if next := shard.Towards(want); !slices.Equal(next.Holders, shard.Holders) || !maps.Equal(next.Joiners, shard.Joiners) {
				place.Want[index] = want
			}
		}
		if len(place.Want) > 0 {
			commands = append(commands, place)
		}
	}
	return commands
}

// ReliantOn names a topology that has state or a labelled savepoint on a node and on no other usable one, or returns "".
func (m *Manager) ReliantOn(state *fsm.State, node string) string {
	others := usable(state, m.Alive())
	counts := func(holder string) bool { return slices.Contains(others, holder) }
	for _, p := range state.SavedOnlyOn(node, counts) {
		return p.Name
	}
	return cmp.Or(state.OnlyOn(node, counts)...)
}

// Place runs on the leader, and chooses each shard's holders until ctx ends.
func (m *Manager) Place(ctx context.Context) {
	for {
		select {
		case <-time.After(placeInterval):
		case <-ctx.Done():
			return
		}
		state, _ := m.Log.Watch()
		for _, command := range placements(state, m.Alive()) {
			_ = m.Log.Propose(ctx, command) // the next round tries again
		}
	}
}
