package shards

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

// zoneLabel is the label of nodes that may be lost together.
const zoneLabel = "zone"

// spread chooses the nodes for the shards of one store. Given its own choice again it changes nothing, so no copy moves back and forth.
type spread struct {
	state *fsm.State
	store string
	// nodes are those that may hold a copy, in order, and homes has for each shard those whose tasks use most of it.
	nodes []string
	homes map[int][]string

	chosen map[int][]string
	load   map[string]int
}

// repaired returns the holders that give each shard its copies, in as many zones as there are. No other copy moves.
func (s spread) repaired(shards map[int]conf.Shard) map[int][]string {
	s.choose(shards, nil)
	return s.chosen
}

// improved is repaired, with a copy of each shard at one of its homes, and the other copies spread evenly.
func (s spread) improved(shards map[int]conf.Shard) map[int][]string {
	s.choose(shards, s.homes)
	for s.relieve() {
	}
	return s.chosen
}

// fresh is improved for a store that has no shard yet.
func (s spread) fresh() map[int][]string {
	shards := map[int]conf.Shard{}
	for index := range conf.Shards {
		shards[index] = conf.Shard{}
	}
	return s.improved(shards)
}

func (s *spread) choose(shards map[int]conf.Shard, pins map[int][]string) {
	s.chosen, s.load = map[int][]string{}, map[string]int{}
	for _, shard := range shards {
		s.count(shard.Holders, 1)
	}
	indexes := slices.Sorted(maps.Keys(shards))
	// Homes are counted first, so that the other copies make way for them.
	for _, index := range indexes {
		homes := s.ranked(index, shards[index], pins[index])
		s.chosen[index] = homes[:min(len(homes), 1)]
		s.count(shards[index].Holders, -1)
		s.count(union(shards[index].Holders, s.chosen[index]), 1)
	}
	for _, index := range indexes {
		s.count(union(shards[index].Holders, s.chosen[index]), -1)
		// Holders rank first, so if they suffice no other node need be ranked.
		holders := s.filled(s.chosen[index], s.ranked(index, shards[index], shards[index].Holders))
		if len(holders) < s.state.Copies() || !s.apart(holders) {
			holders = s.filled(s.chosen[index], s.ranked(index, shards[index], s.nodes))
		}
		s.chosen[index] = holders
		s.count(s.chosen[index], 1)
	}
}

func (s *spread) count(nodes []string, by int) {
	for _, node := range nodes {
		s.load[node] += by
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// ranked returns those of some nodes that may hold a copy, best first: those that have the shard, that are fetching it, that use it, and that have the fewest copies.
// A hash breaks ties, so that stores do not all choose the same nodes.
func (s *spread) ranked(index int, shard conf.Shard, among []string) []string {
	type rank struct {
		node       string
		tier, load int
		weight     uint64
	}
	ranks, prefix := make([]rank, 0, len(among)), fmt.Append(nil, s.store, "/", index, "/")
	prefix = slices.Grow(prefix, 64)
	for _, node := range among {
		if _, usable := slices.BinarySearch(s.nodes, node); !usable {
			continue
		}
		_, joining := shard.Joiners[node]
		tier := slices.Index([]bool{slices.Contains(shard.Holders, node), joining, slices.Contains(s.homes[index], node), true}, true)
		ranks = append(ranks, rank{node, tier, s.load[node], xxh3.Hash(append(prefix, node...))})
	}
	slices.SortFunc(ranks, func(a, b rank) int {
		return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.load, b.load), cmp.Compare(a.weight, b.weight))
	})
	nodes := make([]string, len(ranks))
	for i, r := range ranks {
		nodes[i] = r.node
	}
	return nodes
}

// filled adds to some holders the first of the ranked nodes, and takes a zone twice only if there is no other.
func (s *spread) filled(holders, ranked []string) []string {
	holders = slices.Clone(holders)
	ranked = slices.DeleteFunc(ranked, func(node string) bool { return slices.Contains(holders, node) })
	for len(holders) < s.state.Copies() && len(ranked) > 0 {
		i := max(0, slices.IndexFunc(ranked, func(node string) bool { return s.inNewZone(node, holders) }))
		holders = append(holders, ranked[i])
		ranked = slices.Delete(ranked, i, i+1)
	}
	return holders
}

// apart reports whether no two of some nodes share a zone.
func (s *spread) apart(nodes []string) bool {
	for i, node := range nodes {
		if !s.inNewZone(node, nodes[:i]) {
			return false
		}
	}
	return true
}

func (s *spread) inNewZone(node string, others []string) bool {
	zone := s.state.Nodes[node].Labels[zoneLabel]
	return zone == "" || !slices.ContainsFunc(others, func(other string) bool { return s.state.Nodes[other].Labels[zoneLabel] == zone })
}

// relieve moves the one copy that does most to even out the nodes, and reports whether there was one. A shard keeps a home and its zones.
func (s *spread) relieve() bool {
	best, move := 1, func() {}
	for _, index := range slices.Sorted(maps.Keys(s.chosen)) {
		holders := s.chosen[index]
		isHome := func(node string) bool { return slices.Contains(s.homes[index], node) }
		for i, from := range holders {
			others := slices.Delete(slices.Clone(holders), i, i+1)
			lastHome, ownZone := isHome(from) && !slices.ContainsFunc(others, isHome), s.inNewZone(from, others)
			for _, to := range s.nodes {
				gain := s.load[from] - s.load[to]
				if gain <= best || slices.Contains(holders, to) || lastHome && !isHome(to) || ownZone && !s.inNewZone(to, others) {
					continue
				}
				best, move = gain, func() {
					holders[i] = to
					s.load[from]--
					s.load[to]++
				}
			}
		}
	}
	move()
	return best > 1
}

// homesOf returns for each shard the nodes whose tasks own the most of its keys, over all the bolts of a run that keep state.
func homesOf(run fsm.Run) map[int][]string {
	var shares [conf.Shards]map[string]int
	firsts := map[string]int{}
	for _, e := range slices.Backward(run.Topology.Executors()) {
		firsts[e.Component] = e.First
	}
	for _, w := range run.Assignment.Workers {
		for _, e := range w.Executors {
			from, to := groupsOf(&run.Topology, e, firsts[e.Component])
			for shard := from / control.GroupsPerShard; from < to && shard*control.GroupsPerShard < to; shard++ {
				if shares[shard] == nil {
					shares[shard] = map[string]int{}
				}
				shares[shard][w.Node] += min(to, (shard+1)*control.GroupsPerShard) - max(from, shard*control.GroupsPerShard)
			}
		}
	}
	homes := map[int][]string{}
	for shard, byNode := range shares {
		for node, share := range byNode {
			if share == slices.Max(slices.Collect(maps.Values(byNode))) {
				homes[shard] = append(homes[shard], node)
			}
		}
	}
	return homes
}

// groupsOf returns the range of key groups for which an executor keeps state. First is the first task of its component.
func groupsOf(t *conf.Topology, e conf.Executor, first int) (from, to int) {
	switch c := t.Component(e.Component); {
	case c == nil || !c.KeepsState():
	case c.SharesKeys():
		tasks := t.TaskCount(c)
		return tuple.KeyGroups * (e.First - first) / tasks, min(tuple.KeyGroups*(e.First-first+e.Count)/tasks, tuple.KeyGroups)
	case e.First == first:
		return 0, tuple.KeyGroups
	}
	return 0, 0
}
