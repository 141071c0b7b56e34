package nimbus

import (
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
)

// grownWorld has a third node, which has been there long enough to be trusted.
func grownWorld(t *testing.T, spout conf.Component) *world {
	spout.ID, spout.Kind = "s", conf.Spout
	w := worldOf(t, spout)
	w.round(ready)
	w.join("c")
	w.round(ready)
	if !w.run().Emits() || len(w.renewals(w.view)) > 0 {
		t.Fatal("a node that has only just come disturbed the run")
	}
	w.now = w.now.Add(steadyAfter)
	w.round(ready)
	return w
}

func (w *world) expectRun(emits bool, workers int) {
	w.t.Helper()
	if run := w.run(); run.Emits() != emits || len(run.Assignment.Workers) != workers {
		w.t.Fatalf("it emits: %v, on %+v", run.Emits(), run.Assignment.Workers)
	}
}

func (w *world) expectAdvice(want string) {
	w.t.Helper()
	if got := w.advice(w.run()); !strings.Contains(got, want) || want == "" && got != "" {
		w.t.Errorf("the advice is %q, want %q", got, want)
	}
}

func TestSpoutsPauseForASpreadAndNoLonger(t *testing.T) {
	for name, c := range map[string]struct {
		then    func(*world)
		workers int
	}{
		"it falls quiet": {func(w *world) {
			for range 5 {
				w.round(idle)
			}
			w.expectRun(false, 3)
			w.round(ready)
		}, 3},
		"it stays busy and never links": {func(w *world) {
			for range 2 {
				w.now = w.now.Add(settleLimit)
				w.round(unlinked)
				w.round(unlinked)
			}
		}, 3},
		"the new node dies": {func(w *world) {
			w.alive["c"] = false
			w.round(ready)
		}, 2},
		"the leader changes": {func(w *world) {
			w.planner = planner{}
			w.round(ready)
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := grownWorld(t, conf.Component{Parallelism: 6, Stateless: true})
			w.round(ready)
			w.expectRun(false, 2)
			w.expectAdvice("")
			c.then(w)
			w.expectRun(true, c.workers)
		})
	}
}

func TestWhatCouldLoseAnythingIsLeftToTheOperator(t *testing.T) {
	for want, spout := range map[string]conf.Component{
		"use 3 nodes, where it now uses 2. These would lose what they hold in memory: s.": {Parallelism: 6},
		"`gale rebalance t` would help":      {Parallelism: 6, Stateless: true, Unreliable: true},
		"`gale rebalance t` makes it follow": {Parallelism: 2, On: conf.Placement{EveryNode: true}},
	} {
		w := grownWorld(t, spout)
		w.expectRun(true, 2)
		if w.expectAdvice(want); len(w.renewals(w.view)) > 0 {
			t.Errorf("%+v was renewed", spout)
		}
	}
}

func TestAFailedRenewalIsShownAndTriedAgainLater(t *testing.T) {
	w := grownWorld(t, conf.Component{Parallelism: 2, Stateless: true, On: conf.Placement{EveryNode: true}})
	if w.expectAdvice(""); len(w.renewals(w.view)) != 1 {
		t.Fatal("it does not follow the nodes")
	}
	w.apply(fsm.Swap{Run: fsm.Run{ID: "next", Replaces: "r", Automatic: true, Topology: w.run().Topology}})
	w.apply(fsm.Abandon{Run: "next", Failure: "no such file"})
	w.round(nil)
	w.expectRun(true, 2)
	if w.expectAdvice("no such file"); len(w.renewals(w.view)) > 0 {
		t.Error("it was tried again at once")
	}
	if w.now = w.now.Add(renewalRetry); len(w.renewals(w.view)) != 1 {
		t.Error("it was not tried again")
	}
	if w.apply(fsm.Drain{Node: "a"}); !w.awaitsRenewal(w.run()) {
		t.Error("a drain would not wait for the next try")
	}
}

func TestANewVersionIsPlacedByTheOldOnesTraffic(t *testing.T) {
	components := []conf.Component{{ID: "a", Kind: conf.Spout, Parallelism: 1}}
	for i, id := range []string{"b", "c", "d"} {
		components = append(components, conf.Component{ID: id, Kind: conf.Bolt, Parallelism: 1, Inputs: []conf.Input{{From: components[i].ID}}})
	}
	w := worldOf(t, components...)
	w.round(ready)
	w.apply(fsm.Swap{Run: fsm.Run{ID: "next", Replaces: "r", Topology: w.run().Topology}})
	counts := map[string]stats.Counts{"a": {Emitted: 1}, "b": {Acked: 1, Emitted: 100}, "c": {Acked: 100, Emitted: 1}, "d": {Acked: 1}}
	w.round(func(f *stats.WorkerFigures) {
		for _, e := range new(w.run()).Assignment.Worker(f.Worker).Executors {
			f.Report.Tasks = append(f.Report.Tasks, stats.TaskReport{Component: e.Component, Counts: counts[e.Component]})
		}
	})
	together := func(run string) bool {
		first := w.state.Runs[run].Assignment.Workers[0]
		return first.Runs(2) == first.Runs(3)
	}
	if together("r") || !together("next") {
		t.Errorf("it went from %+v to %+v", w.run().Assignment, w.state.Runs["next"].Assignment)
	}
}
