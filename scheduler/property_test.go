package scheduler_test

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/scheduler"
)

func drawTopology(t *rapid.T) conf.Topology {
	return spouts(rapid.IntRange(0, 12).Draw(t, "workers"), rapid.SliceOfN(rapid.IntRange(1, 20), 1, 6).Draw(t, "parallelisms")...)
}

func spread(counts []int) int { return slices.Max(counts) - slices.Min(counts) }

func TestAFreshPlanIsBalanced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, topology := liveNodes(rapid.IntRange(1, 8).Draw(t, "nodes")), drawTopology(t)
		size := rapid.IntRange(1, 3).Draw(t, "tasks an executor")
		for i := range topology.Components {
			topology.Components[i].Tasks = size * topology.Components[i].Parallelism
		}
		a := plan(nodes, topology, conf.Assignment{})

		want := topology.Settings().Workers
		if want == 0 {
			want = len(nodes)
		}
		if want = min(want, len(topology.Executors())); len(a.Workers) != want {
			t.Fatalf("%d workers, want %d", len(a.Workers), want)
		}
		onNode, tasks := make([]int, len(nodes)), make([]int, want)
		ofComponent := map[string][]int{}
		for _, c := range topology.Components {
			ofComponent[c.ID] = make([]int, want)
		}
		for i, w := range a.Workers {
			onNode[slices.IndexFunc(nodes, func(n scheduler.Node) bool { return n.ID == w.Node })]++
			tasks[i] = tasksOf(w)
			for _, e := range w.Executors {
				ofComponent[e.Component][i]++
			}
		}
		if spread(onNode) > 1 || spread(tasks) > size {
			t.Fatalf("workers by node %v, tasks by worker %v", onNode, tasks)
		}
		for id, counts := range ofComponent {
			if spread(counts) > 1 {
				t.Fatalf("%s by worker: %v", id, counts)
			}
		}
	})
}

func TestPlansHoldAsNodesDieAndReturn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, topology := liveNodes(rapid.IntRange(2, 6).Draw(t, "nodes")), drawTopology(t)
		topology.Config[conf.KeyAckers] = rapid.IntRange(0, 1).Draw(t, "ackers")
		for i := range topology.Components {
			c := &topology.Components[i]
			c.Tasks = c.Parallelism + rapid.IntRange(0, 9).Draw(t, "more tasks")
			c.On = rapid.SampledFrom([]conf.Placement{{}, {}, {Any: true}, {EveryNode: true}, {Node: "n0001"},
				{Labels: map[string]string{"zone": "0"}}}).Draw(t, "on")
			if rapid.Bool().Draw(t, "local paths") {
				c.LocalPaths = []conf.LocalPath{{Path: "x"}}
			}
		}
		topology, err := scheduler.Resolve(topology, nodes, "n0000")
		if err != nil {
			t.Fatal(err)
		}
		var current conf.Assignment
		for range 8 {
			next := plan(nodes, topology, current)
			checkPlaced(t, nodes, topology, next)
			checkFewMoves(t, nodes, current, next)
			if shuffled := plan(rapid.Permutation(nodes).Draw(t, "order"), topology, current); !reflect.DeepEqual(shuffled, next) {
				t.Fatal("the order of nodes changed the plan")
			}
			if again := plan(nodes, topology, next); again.Generation != next.Generation {
				t.Fatalf("not stable:\n%+v\n%+v", next, again)
			}
			current = next
			flipped := &nodes[rapid.IntRange(0, len(nodes)-1).Draw(t, "node")]
			flipped.Alive = !flipped.Alive
		}
	})
}

func alive(nodes []scheduler.Node, id string) bool {
	return slices.ContainsFunc(nodes, func(n scheduler.Node) bool { return n.ID == id && n.Alive })
}

func checkPlaced(t *rapid.T, nodes []scheduler.Node, topology conf.Topology, a conf.Assignment) {
	allows := func(e conf.Executor, n scheduler.Node) bool {
		c := topology.Component(e.Component)
		return n.Alive && (a.Pins[e.First] == n.ID || !c.Pinned()) && (c.On.Node == "" || c.On.Node == n.ID) &&
			(c.On.Labels == nil || maps.Equal(c.On.Labels, n.Labels))
	}
	layout := topology.Executors()
	lastTask := layout[len(layout)-1].First + layout[len(layout)-1].Count - 1
	var all []conf.Executor
	ackers := map[int]bool{}
	for _, w := range a.Workers {
		if acking := topology.Settings().Acking; len(w.Executors) == 0 || acking && (w.Acker <= lastTask || ackers[w.Acker]) || !acking && w.Acker != 0 {
			t.Fatalf("bad worker %+v", w)
		}
		ackers[w.Acker] = true
		for _, e := range w.Executors {
			if all = append(all, e); !slices.ContainsFunc(nodes, func(n scheduler.Node) bool { return n.ID == w.Node && allows(e, n) }) {
				t.Fatalf("%+v may not run on %s", e, w.Node)
			}
		}
	}
	for _, w := range a.Waiting {
		if all = append(all, w.Executor); w.Reason == "" || slices.ContainsFunc(nodes, func(n scheduler.Node) bool { return allows(w.Executor, n) }) {
			t.Fatalf("%+v need not wait", w)
		}
	}
	if slices.SortFunc(all, func(a, b conf.Executor) int { return a.First - b.First }); !slices.Equal(all, layout) {
		t.Fatalf("placed %v, want %v", all, layout)
	}
	for _, c := range topology.Components {
		if on := nodesOf(a, c.ID); c.On.EveryNode && len(slices.Compact(slices.Clone(on))) != len(on) {
			t.Fatalf("every-node component is on %v", on)
		}
	}
}

func checkFewMoves(t *rapid.T, nodes []scheduler.Node, before, after conf.Assignment) {
	for _, was := range before.Workers {
		now := after.Worker(was.ID)
		if alive(nodes, was.Node) && (now == nil || now.Node != was.Node || now.Acker != was.Acker ||
			slices.ContainsFunc(was.Executors, func(e conf.Executor) bool { return !now.Runs(e.First) })) {
			t.Fatalf("live worker %+v became %+v", was, now)
		}
	}
	for _, w := range after.Workers {
		if before.Worker(w.ID) == nil && w.ID <= before.LastWorker {
			t.Fatalf("worker id %d was used before", w.ID)
		}
	}
	for executor, node := range before.Pins {
		if after.Pins[executor] != node {
			t.Fatalf("the pin of %d moved", executor)
		}
	}
}
