package scheduler_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/scheduler"
)

// chain returns a spout and bolts, all stateless, each of which reads the one before.
func chain(workers int, parallelisms ...int) conf.Topology {
	t := spouts(workers, parallelisms...)
	for i := range t.Components {
		c := &t.Components[i]
		if c.Stateless = true; i > 0 {
			c.Kind, c.Inputs = conf.Bolt, []conf.Input{{From: t.Components[i-1].ID, Stream: conf.DefaultStream, Grouping: conf.Shuffle}}
		}
	}
	return t
}

func spreadPlan(nodes []scheduler.Node, t conf.Topology, current conf.Assignment) conf.Assignment {
	if next, changed := scheduler.Plan(nodes, []scheduler.Topology{{Description: t, Current: current, MaySpread: true}})[""]; changed {
		return next
	}
	return current
}

func homes(a conf.Assignment) map[int]conf.Worker {
	homes := map[int]conf.Worker{}
	for _, w := range a.Workers {
		for _, e := range w.Executors {
			homes[e.First] = w
		}
	}
	return homes
}

func TestAWordCountHasOneOfEachBoltInEachWorker(t *testing.T) {
	a := plan(liveNodes(2), chain(2, 1, 2, 2), conf.Assignment{})
	for _, bolt := range []string{"c001", "c002"} {
		if got := nodesOf(a, bolt); !slices.Equal(got, []string{"n0000", "n0001"}) {
			t.Errorf("%s is on %v", bolt, got)
		}
	}
}

func TestHeavyStreamsStayInOneWorker(t *testing.T) {
	for together, traffic := range map[[2]int]map[scheduler.Flow]float64{
		{1, 2}: nil,
		{2, 3}: {{From: "c000", To: "c001"}: 1, {From: "c001", To: "c002"}: 100, {From: "c002", To: "c003"}: 1},
	} {
		a := scheduler.Plan(liveNodes(2), []scheduler.Topology{{Description: chain(2, 1, 1, 1, 1), Traffic: traffic}})[""]
		if at := homes(a); at[together[0]].ID != at[together[1]].ID || tasksOf(a.Workers[0]) != 2 {
			t.Errorf("with traffic %v: %+v", traffic, a.Workers)
		}
	}
}

func TestDeclaredNeedsAreReservedAndOthersNeverRefused(t *testing.T) {
	nodes, topology := liveNodes(2), spouts(1, 4, 500)
	nodes[0].Capacity, nodes[1].Capacity = conf.Resources{CPU: 100, Memory: 4096}, conf.Resources{CPU: 800, Memory: 2048}
	topology.Components[0].Config = conf.Config{conf.KeyCPU: 100, conf.KeyMemory: 1024}
	a := plan(nodes, topology, conf.Assignment{})
	if got := nodesOf(a, "c000"); !slices.Equal(got, []string{"n0000", "n0001", "n0001"}) {
		t.Errorf("the heavy tasks are on %v", got)
	}
	if len(a.Waiting) != 1 || !strings.Contains(a.Waiting[0].Reason, "100% of a core and 1024 MiB") {
		t.Errorf("waiting: %+v", a.Waiting)
	}
	topology.Config[conf.KeyCPU] = "lots"
	if _, err := scheduler.Resolve(topology, nodes, ""); err == nil || !strings.Contains(err.Error(), conf.KeyCPU) {
		t.Errorf("a need that is no number gave %v", err)
	}
}

func TestSpreadingMovesOnlyTheNewNodesShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, topology := rapid.IntRange(1, 6).Draw(t, "nodes"), chain(0, rapid.SliceOfN(rapid.IntRange(1, 12), 1, 5).Draw(t, "sizes")...)
		before := plan(liveNodes(n), topology, conf.Assignment{})
		after := spreadPlan(liveNodes(n+1), topology, before)
		moved, was, total := 0, homes(before), len(topology.Executors())
		for e, w := range homes(after) {
			if w.ID != was[e].ID {
				if moved++; before.Worker(w.ID) != nil {
					t.Fatalf("executor %d moved between old workers", e)
				}
			}
		}
		if moved != total/(n+1) {
			t.Fatalf("%d of %d tasks moved to node %d", moved, total, n+1)
		}
	})
}

func TestPlansHoldAsNodesComeDrainAndGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := liveNodes(5)
		topology := chain(rapid.IntRange(0, 3).Draw(t, "workers"), rapid.SliceOfN(rapid.IntRange(1, 4), 1, 6).Draw(t, "sizes")...)
		topology.Config[conf.KeyAckers] = min(1, rapid.IntRange(0, 3).Draw(t, "ackers"))
		for i := range topology.Components {
			c := &topology.Components[i]
			c.Stateless, c.Config = rapid.Bool().Draw(t, "stateless"), conf.Config{conf.KeyMemory: 100 * rapid.IntRange(0, 2).Draw(t, "memory")}
			if i > 0 && rapid.Bool().Draw(t, "none") {
				c.Inputs[0].Grouping, c.Parallelism = conf.None, topology.Components[i-1].Parallelism
			} else if rapid.IntRange(0, 3).Draw(t, "pinned") == 0 {
				c.On.Node = "n0000"
			}
		}
		for i := range nodes {
			nodes[i].Alive, nodes[i].Capacity.Memory = i < 2, 1000
		}
		var current conf.Assignment
		for range 6 {
			next := spreadPlan(nodes, topology, current)
			checkSafe(t, nodes, topology, current, next)
			// Spreading can make room for what waits.
			if again := spreadPlan(nodes, topology, next); again.Generation != next.Generation && len(next.Waiting) == 0 {
				t.Fatalf("not stable:\n%+v\n%+v", next, again)
			}
			n := &nodes[rapid.IntRange(0, 4).Draw(t, "node")]
			current, n.Alive, n.Draining = next, !n.Alive || rapid.Bool().Draw(t, "alive"), n.Alive && !n.Draining
		}
	})
}

func checkSafe(t *rapid.T, nodes []scheduler.Node, topology conf.Topology, before, after conf.Assignment) {
	was, now, reserved := homes(before), homes(after), map[string]int{}
	if len(now)+len(after.Waiting) != len(topology.Executors()) {
		t.Fatalf("not all are placed or waiting: %+v", after)
	}
	draining := func(id string) bool {
		return slices.ContainsFunc(nodes, func(n scheduler.Node) bool { return n.ID == id && n.Draining })
	}
	for _, e := range topology.Executors() {
		c, from, to := topology.Component(e.Component), was[e.First], now[e.First]
		needs, _ := topology.NeedsOf(c)
		reserved[to.Node] += needs.Memory
		switch moved := from.ID != to.ID; {
		case e.Host != 0 && now[e.Host].ID != to.ID:
			t.Fatalf("%+v is apart from its host", e)
		case to.Node != "" && reserved[to.Node] > 1000:
			t.Fatalf("%s is overbooked", to.Node)
		case draining(to.Node) && (moved || e.Host == 0 && !c.Pinned()):
			t.Fatalf("%+v is on a draining node", e)
		case moved && alive(nodes, from.Node) && (c.Pinned() || !draining(from.Node) && (!c.Stateless || !topology.Settings().Acking)):
			t.Fatalf("%+v moved, and lost by it", e)
		}
	}
}

func TestARebalanceIsSuggestedOnlyWhenItWouldHelp(t *testing.T) {
	topology := spouts(0, 6)
	running := []scheduler.Topology{{ID: "t", Description: topology, Current: plan(liveNodes(2), topology, conf.Assignment{})}}
	for nodes, want := range map[int]string{2: "", 3: "it would use 3 nodes, where it now uses 2"} {
		if got := scheduler.Rebalance(liveNodes(nodes), running, "t"); got != want {
			t.Errorf("on %d nodes: %q", nodes, got)
		}
	}
}

func TestAnEveryNodeComponentIsOutdatedUnlessANodeIsMerelyDead(t *testing.T) {
	topology := spouts(0, 2)
	topology.Components[0].On.EveryNode = true
	running := scheduler.Topology{Description: topology, Current: plan(liveNodes(2), topology, conf.Assignment{})}
	dead, draining := liveNodes(2), liveNodes(2)
	dead[1].Alive, draining[1].Draining = false, true
	for name, c := range map[string]struct {
		nodes []scheduler.Node
		want  int
	}{"same": {liveNodes(2), 0}, "dead": {dead, 0}, "added": {liveNodes(3), 1}, "removed": {liveNodes(1), 1}, "draining": {draining, 1}} {
		if got := scheduler.Outdated(c.nodes, running); len(got) != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestANewVersionMayUseTheOldOnesResourcesAndNoMore(t *testing.T) {
	nodes := liveNodes(1)
	nodes[0].Capacity.CPU = 300
	version := func(id, twin string, tasks int) scheduler.Topology {
		description := spouts(0, tasks)
		description.Components[0].Config = conf.Config{conf.KeyCPU: 100}
		return scheduler.Topology{ID: id, Twin: twin, Description: description}
	}
	old := version("old", "new", 2)
	old.Current = plan(nodes, old.Description, conf.Assignment{})
	for tasks, waiting := range map[int]int{3: 0, 4: 1} {
		if a := scheduler.Plan(nodes, []scheduler.Topology{old, version("new", "old", tasks)})["new"]; len(a.Waiting) != waiting {
			t.Errorf("with %d tasks: %+v", tasks, a)
		}
	}
	if a := scheduler.Plan(nodes, []scheduler.Topology{old, version("other", "", 2)})["other"]; len(a.Waiting) != 1 {
		t.Errorf("another topology got %+v", a)
	}
}

func TestAProgramStaysOffNodesThatCannotRunIt(t *testing.T) {
	nodes := liveNodes(2)
	nodes[0].Platform, nodes[1].Platform = "linux/amd64", "linux/arm64"
	topologies := []scheduler.Topology{{Description: chain(0, 4), MaySpread: true, Platforms: []string{"linux/amd64"}}}
	if a := scheduler.Plan(nodes, topologies)[""]; len(a.Workers) != 1 || a.Workers[0].Node != nodes[0].ID {
		t.Errorf("it is on %+v", a.Workers)
	}
	if a := scheduler.Plan(nodes[1:], topologies)[""]; len(a.Waiting) != 4 || !strings.Contains(a.Waiting[0].Reason, "platform") {
		t.Errorf("waiting: %+v", a.Waiting)
	}
}

func TestTrafficIsMeasuredFromTheTasksThatReport(t *testing.T) {
	topology := chain(0, 2, 1, 1, 1)
	topology.Components[2].Inputs = append(topology.Components[2].Inputs, conf.Input{From: "c000"})
	got := scheduler.Measure(&topology, []stats.Report{{Tasks: []stats.TaskReport{
		{Component: "c000", Counts: stats.Counts{Emitted: 5}},
		{Component: "c001", Counts: stats.Counts{Acked: 9, Failed: 1, Emitted: 30}},
		{Component: "c002", Counts: stats.Counts{Acked: 20, Emitted: 7}},
	}}})
	want := map[scheduler.Flow]float64{
		{From: "c000", To: "c001"}: 10, {From: "c000", To: "c002"}: 5, {From: "c001", To: "c002"}: 15, {From: "c002", To: "c003"}: 7,
	}
	if !maps.Equal(got, want) {
		t.Errorf("it is %v", got)
	}
}
