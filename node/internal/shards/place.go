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

const placeInterval, settleTime = 500 * time.Millisecond, 5 * time.Second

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

// spreadOf returns how a store of a name is placed. Only state has homes, and not rejected tuples.
func spreadOf(state *fsm.State, part fsm.Part, nodes []string) spread {
	s := spread{state: state, store: part.Store, nodes: slices.Sorted(slices.Values(nodes))}
	if run, running := state.Named(part.Name); running && part.Store != state.Kept[part.Name].Rejections().Store {
		s.homes = homesOf(run)
	}
	return s
}

// placer remembers where each store's shards are going, so that one move is finished before another is thought of.
type placer map[string]placement

type placement struct {
	// setting sums up what the choice depends on, which has been the same since a time.
	setting string
	since   time.Time
	want    map[int][]string
	// final means that want was chosen after the setting had lasted. In one setting, to choose again would change nothing.
	final bool
}

// next returns what brings each store nearer to where it should be. A lost copy is made again at once.
// Others move only while a topology runs, and once its tasks and the nodes have been the same for settleTime.
func (p placer) next(state *fsm.State, alive []string, now time.Time) (commands []fsm.Place) {
	nodes := slices.Sorted(slices.Values(usable(state, alive)))
	nodesKey, named, kept := xxh3.HashString(fmt.Sprint(nodes, state.Copies(), zonesOf(state, nodes))), map[string]string{}, map[string]bool{}
	for id, run := range state.Runs {
		if run.Replaces == "" {
			named[run.Topology.Name] = id
		}
	}
	defer maps.DeleteFunc(p, func(store string, _ placement) bool { return !kept[store] })
	for part := range state.Parts() {
		kept[part.Store] = true
		if len(part.Ledger.Shards) == 0 {
			continue
		}
		run, last := state.Runs[named[part.Name]], p[part.Store]
		if setting := fmt.Sprint(nodesKey, run.ID, run.Phase, run.Assignment.Generation); setting != last.setting {
			last = placement{setting: setting, since: now}
		}
		settled := run.Phase == fsm.Active && now.Sub(last.since) >= settleTime
		if settled != last.final || !covers(last.want, part.Ledger.Shards) {
			shards := maps.Clone(part.Ledger.Shards)
			for index, want := range last.want {
				shards[index] = conf.Shard{Holders: want}
			}
			if s := spreadOf(state, part, nodes); settled {
				last.want = s.improved(shards)
			} else {
				last.want = s.repaired(shards)
			}
			last.final = settled
		}
		p[part.Store] = last
		place := fsm.Place{Store: part.Store, Want: map[int][]string{}}
		for index, shard := range part.Ledger.Shards {
			if next := shard.Towards(last.want[index]); !slices.Equal(next.Holders, shard.Holders) || !maps.Equal(next.Joiners, shard.Joiners) {
				place.Want[index] = last.want[index]
			}
		}
		if len(place.Want) > 0 {
			commands = append(commands, place)
		}
	}
	return commands
}

func zonesOf(state *fsm.State, nodes []string) (zones []string) {
	for _, node := range nodes {
		zones = append(zones, state.Nodes[node].Labels[zoneLabel])
	}
	return zones
}

// covers reports whether a choice has been made for every shard.
func covers(want map[int][]string, shards map[int]conf.Shard) bool {
	for index := range shards {
		if _, chosen := want[index]; !chosen {
			return false
		}
	}
	return true
}

// ReliantOn names a topology that has state, rejected tuples or a labelled savepoint on a node and on no other usable one, or returns "".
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
	for p := (placer{}); ; {
		select {
		case <-time.After(placeInterval):
		case <-ctx.Done():
			return
		}
		state, _ := m.Log.Watch()
		for _, command := range p.next(state, m.Alive(), time.Now()) {
			_ = m.Log.Propose(ctx, command) // the next round tries again
		}
	}
}
