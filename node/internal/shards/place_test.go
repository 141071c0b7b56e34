package shards

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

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
		for shard, holders := range spreadOf(state, fsm.Part{Store: "s"}, slices.Collect(maps.Keys(state.Nodes))).fresh() {
			seen := map[string]bool{}
			for _, node := range holders {
				seen[cmp.Or(state.Nodes[node].Labels[zoneLabel], node)] = true
			}
			if len(slices.Compact(slices.Sorted(slices.Values(holders)))) != want.copies || len(seen) != want.zones {
				t.Errorf("in the zones %q, shard %d is on %v", zones, shard, holders)
			}
		}
	}
}

// placed is a cluster with one topology, whose joiners fetch their copies one at a time.
type placed struct {
	*fsm.State
	alive  []string
	placer placer
	now    time.Time
	random *rand.Rand
}

// run puts each task of a bolt with state on a node.
func (p *placed) run(nodes ...string) {
	bolt := conf.Component{ID: "count", Kind: conf.Bolt, Parallelism: len(nodes), States: []conf.State{{Name: "n"}}, Inputs: []conf.Input{{Grouping: conf.Fields}}}
	run := fsm.Run{ID: "r", Phase: fsm.Active, Topology: conf.Topology{Name: "t", Components: []conf.Component{bolt}}}
	run.Assignment.Generation = p.Runs["r"].Assignment.Generation + 1
	for i, e := range run.Topology.Executors() {
		run.Assignment.Workers = append(run.Assignment.Workers, conf.Worker{Node: nodes[i], Executors: []conf.Executor{e}})
	}
	p.Runs = map[string]fsm.Run{"r": run}
}

// settle returns how many copies were fetched in some minutes.
func (p *placed) settle() (fetched int) {
	for range 120 {
		p.now = p.now.Add(time.Second)
		for _, command := range p.placer.next(p.State, p.alive, p.now) {
			p.State, _ = p.Next(p.Index+1, command)
		}
		var joins []fsm.Joined
		for index, shard := range p.Kept["t"].Ledger.Shards {
			for node := range shard.Joiners {
				joins = append(joins, fsm.Joined{Store: "s", Shard: index, Node: node})
			}
		}
		if len(joins) > 0 {
			slices.SortFunc(joins, func(a, b fsm.Joined) int { return cmp.Or(a.Shard-b.Shard, cmp.Compare(a.Node, b.Node)) })
			p.State, _ = p.Next(p.Index+1, joins[p.random.IntN(len(joins))])
			fetched++
		}
	}
	return fetched
}

func (p *placed) loads() map[string]int {
	loads := map[string]int{}
	for _, shard := range p.Kept["t"].Ledger.Shards {
		for _, node := range shard.Holders {
			loads[node]++
		}
	}
	return loads
}

func TestCopiesFollowTheirTasksOverAllNodesAndThenRest(t *testing.T) {
	for _, size := range []int{3, 4, 5, 8, 20, 48} {
		p := &placed{State: &fsm.State{Nodes: map[string]fsm.Node{}}, placer: placer{}, random: rand.New(rand.NewPCG(uint64(size), 0))}
		for i := range size {
			p.alive = append(p.alive, fmt.Sprint("node", i))
			p.Nodes[p.alive[i]] = fsm.Node{}
		}
		shards := map[int]conf.Shard{}
		for index := range conf.Shards {
			shards[index] = conf.Shard{Holders: slices.Clone(p.alive[:p.Copies()])}
		}
		p.Kept = map[string]fsm.Kept{"t": {Store: "s", Ledger: conf.Ledger{Shards: shards}}}
		if fetched := p.settle(); fetched > 0 {
			t.Errorf("%d nodes: %d copies of a topology that is not running moved", size, fetched)
		}
		for round := range 3 {
			tasks := make([]string, conf.Shards)
			for i := range tasks {
				tasks[i] = p.alive[(i+round)%size]
			}
			p.run(tasks...)
			before := p.Kept["t"].Ledger.Shards
			fetched, needed := p.settle(), 0
			for index, shard := range p.Kept["t"].Ledger.Shards {
				needed += len(union(shard.Holders, before[index].Holders)) - len(before[index].Holders)
				if len(shard.Holders) != p.Copies() || !slices.Contains(shard.Holders, tasks[index]) {
					t.Errorf("%d nodes: shard %d is on %v, and its task on %s", size, index, shard.Holders, tasks[index])
				}
			}
			loads := slices.Collect(maps.Values(p.loads()))
			if len(loads) != size || slices.Max(loads) > slices.Min(loads)+1 || fetched != needed {
				t.Errorf("%d nodes: they have %v copies, after %d were fetched for %d changes", size, loads, fetched, needed)
			}
			p.placer = placer{}
			if fetched := p.settle(); fetched > 0 {
				t.Errorf("%d nodes: a new leader moved %d copies", size, fetched)
			}
		}
		p.Runs = nil
		lost := p.loads()[p.alive[0]]
		p.alive = p.alive[1:]
		if fetched := p.settle(); fetched != lost {
			t.Errorf("%d nodes: %d copies were fetched for the %d that were lost", size, fetched, lost)
		}
	}
}
