package scheduler_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/scheduler"
)

func liveNodes(n int) []scheduler.Node {
	nodes := make([]scheduler.Node, n)
	for i := range nodes {
		nodes[i] = scheduler.Node{ID: fmt.Sprintf("n%04d", i), Alive: true, Labels: map[string]string{"zone": fmt.Sprint(i % 2)}}
	}
	return nodes
}

// spouts returns a topology of spouts with these parallelisms.
func spouts(workers int, parallelisms ...int) conf.Topology {
	t := conf.Topology{Name: "t", Config: conf.Config{}}
	if workers > 0 {
		t.Config[conf.KeyWorkers] = workers
	}
	for i, p := range parallelisms {
		t.Components = append(t.Components, conf.Component{ID: fmt.Sprintf("c%03d", i), Kind: conf.Spout, Parallelism: p})
	}
	return t
}

func plan(nodes []scheduler.Node, t conf.Topology, current conf.Assignment) conf.Assignment {
	if next, changed := scheduler.Plan(nodes, []scheduler.Topology{{ID: "t", Description: t, Current: current}})["t"]; changed {
		return next
	}
	return current
}

func tasksOf(w conf.Worker) (tasks int) {
	for _, e := range w.Executors {
		tasks += e.Count
	}
	return tasks
}

func nodesOf(a conf.Assignment, component string) (nodes []string) {
	for _, w := range a.Workers {
		for _, e := range w.Executors {
			if e.Component == component {
				nodes = append(nodes, w.Node)
			}
		}
	}
	slices.Sort(nodes)
	return nodes
}

func TestThreeHundredTasksOnFiftyWorkersIsSixEach(t *testing.T) {
	a := plan(liveNodes(7), spouts(50, 13, 187, 100), conf.Assignment{})
	if len(a.Workers) != 50 {
		t.Fatalf("%d workers", len(a.Workers))
	}
	for i, w := range a.Workers {
		if tasksOf(w) != 6 || w.Acker != 301+i {
			t.Errorf("worker %d has %d tasks and acker %d", w.ID, tasksOf(w), w.Acker)
		}
	}
}

func TestADeadNodesExecutorsJoinSurvivorsUnlessWorkersIsSet(t *testing.T) {
	for workers, want := range map[int][]int{0: {2, 3}, 3: {2, 3, 4}} {
		nodes, topology := liveNodes(3), spouts(workers, 6)
		first := plan(nodes, topology, conf.Assignment{})
		nodes[0].Alive = false
		var ids []int
		for _, w := range plan(nodes, topology, first).Workers {
			if ids = append(ids, w.ID); w.ID == 4 && w.Acker != 7 {
				t.Errorf("the new worker's acker is %d, not the free 7", w.Acker)
			}
		}
		if !slices.Equal(ids, want) {
			t.Errorf("with topology.workers %d the workers are %v, want %v", workers, ids, want)
		}
	}
}

func TestAPinnedExecutorWaitsForItsNode(t *testing.T) {
	nodes, topology := liveNodes(4), spouts(0, 2, 4)
	topology.Components[0].LocalPaths = []conf.LocalPath{{Path: "x.log"}}
	topology.Components[0].On.Labels = map[string]string{"zone": "1"}
	first := plan(nodes, topology, conf.Assignment{})
	if got := nodesOf(first, "c000"); !slices.Equal(got, []string{"n0001", "n0001"}) {
		t.Fatalf("tasks that share files are on %v", got)
	}
	nodes[1].Alive = false
	second := plan(nodes, topology, first)
	if len(second.Waiting) != 2 || !strings.Contains(second.Waiting[0].Reason, "n0001") || len(nodesOf(second, "c001")) != 4 {
		t.Fatalf("while its node is dead: %+v", second)
	}
	nodes[1].Alive = true
	third := plan(nodes, topology, second)
	if got := nodesOf(third, "c000"); len(third.Waiting) > 0 || !slices.Equal(got, []string{"n0001", "n0001"}) {
		t.Fatalf("once its node is back: %+v", third)
	}
}

func TestTopologiesGoToTheLeastLoadedNodes(t *testing.T) {
	plans := scheduler.Plan(liveNodes(3), []scheduler.Topology{
		{ID: "a", Description: spouts(1, 4)}, {ID: "b", Description: spouts(1, 1)},
		{ID: "c", Description: spouts(1, 2)}, {ID: "d", Description: spouts(1, 1)},
	})
	for id, want := range map[string]string{"a": "n0000", "b": "n0001", "c": "n0002", "d": "n0001"} {
		if got := plans[id].Workers[0].Node; got != want {
			t.Errorf("%s is on %s, want %s", id, got, want)
		}
	}
}

func TestResolve(t *testing.T) {
	nodes := []scheduler.Node{{ID: "abc", Alive: true}, {ID: "abd", Alive: true}, {ID: "xyz"}}
	files := []conf.LocalPath{{Path: "x"}}
	for name, c := range map[string]struct {
		on, wantOn  conf.Placement
		paths       []conf.LocalPath
		parallelism int
		mistake     string
	}{
		"every node":     {on: conf.Placement{EveryNode: true}, wantOn: conf.Placement{EveryNode: true}, parallelism: 2},
		"local paths":    {paths: files, wantOn: conf.Placement{Node: "abd"}, parallelism: 1},
		"shared storage": {paths: files, on: conf.Placement{Any: true}, wantOn: conf.Placement{Any: true}, parallelism: 1},
		"prefix":         {on: conf.Placement{Node: "x"}, wantOn: conf.Placement{Node: "xyz"}, parallelism: 1},
		"ambiguous":      {on: conf.Placement{Node: "ab"}, mistake: `2 nodes have an id that starts with "ab"`},
		"unknown":        {on: conf.Placement{Node: "q"}, mistake: `there is no node "q"`},
		"labels":         {on: conf.Placement{Labels: map[string]string{"gpu": "yes"}}, mistake: "no node has the labels gpu=yes"},
	} {
		t.Run(name, func(t *testing.T) {
			topology := spouts(0, 1)
			topology.Components[0].On, topology.Components[0].LocalPaths = c.on, c.paths
			resolved, err := scheduler.Resolve(topology, nodes, "abd")
			if c.mistake != "" {
				if err == nil || !strings.Contains(err.Error(), c.mistake) {
					t.Fatalf("error %v, want %s", err, c.mistake)
				}
				return
			}
			if got := resolved.Components[0]; err != nil || !reflect.DeepEqual(got.On, c.wantOn) || got.Parallelism != c.parallelism {
				t.Fatalf("got %+v, %v", got, err)
			}
			if !reflect.DeepEqual(topology.Components[0].On, c.on) {
				t.Error("Resolve changed its argument")
			}
		})
	}
}

func TestLocalIgnoresPlacement(t *testing.T) {
	topology := spouts(2, 2, 1)
	topology.Components[0].On.Node = "elsewhere"
	topology.Components[1].On.Labels = map[string]string{"zone": "a"}
	_, a, err := scheduler.Local(topology, "local")
	if err != nil || len(a.Workers) != 2 || len(a.Waiting) > 0 {
		t.Fatalf("got %+v, %v", a, err)
	}
}

func BenchmarkPlan1000Nodes50000Tasks(b *testing.B) {
	nodes := liveNodes(1000)
	many := make([]scheduler.Topology, 500)
	for i := range many {
		many[i] = scheduler.Topology{ID: fmt.Sprint(i), Description: spouts(10, 20, 40, 40)}
	}
	for name, topologies := range map[string][]scheduler.Topology{
		"one topology":   {{ID: "t", Description: spouts(0, slices.Repeat([]int{100}, 500)...)}},
		"500 topologies": many,
		"one chain":      {{ID: "t", Description: chain(0, slices.Repeat([]int{100}, 500)...), MaySpread: true}},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				scheduler.Plan(nodes, topologies)
			}
		})
	}
}
