package nimbus

import (
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
)

// world is two nodes and one run, whose workers do as each test says.
type world struct {
	t *testing.T
	planner
	view
	sequence uint64
}

func newWorld(t *testing.T, on conf.Placement) *world {
	return worldOf(t, conf.Component{ID: "s", Kind: conf.Spout, Parallelism: 2, On: on})
}

func worldOf(t *testing.T, components ...conf.Component) *world {
	w := &world{t: t, view: view{now: time.Unix(1, 0), state: new(fsm.State), alive: map[string]bool{}}}
	w.join("a")
	w.join("b")
	w.apply(fsm.Submit{Run: fsm.Run{ID: "r", Topology: conf.Topology{Name: "t", Components: components}}})
	w.round(nil)
	return w
}

func (w *world) join(node string) {
	w.alive[node] = true
	w.apply(fsm.Register{Node: fsm.Node{ID: node}})
}

func activeWorld(t *testing.T) *world {
	w := newWorld(t, conf.Placement{})
	w.round(ready)
	w.expect(fsm.Active)
	return w
}

func (w *world) apply(command fsm.Command) {
	var err error
	if w.state, err = w.state.Next(w.state.Index+1, command); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) run() fsm.Run { return w.state.Runs["r"] }

// round has every worker on a live node report as shape makes it, and lets Nimbus decide. With no shape there are no workers.
func (w *world) round(shape func(*stats.WorkerFigures)) {
	w.sequence++
	w.nodes, w.figures = nodesOf(w.state, func(id string) bool { return w.alive[id] }), stats.Figures{}
	for id, alive := range w.alive {
		node := stats.NodeFigures{Seen: w.state.Index}
		for _, run := range w.state.Runs {
			for _, worker := range run.Assignment.Workers {
				if worker.Node == id && shape != nil {
					f := stats.WorkerFigures{Run: run.ID, Worker: worker.ID}
					f.Report = &stats.Report{Worker: worker.ID, Sequence: w.sequence, Generation: run.Assignment.Generation}
					shape(&f)
					node.Workers = append(node.Workers, f)
				}
			}
		}
		if alive {
			w.figures[id] = node
		}
	}
	for _, command := range w.decide(w.view) {
		w.apply(command)
	}
}

func (w *world) expect(phase fsm.Phase) {
	w.t.Helper()
	if got := w.run().Phase; got != phase {
		w.t.Fatalf("the run is %q, want %q", got, phase)
	}
}

func ready(f *stats.WorkerFigures)    { f.Report.Ready = true }
func idle(f *stats.WorkerFigures)     { f.Report.Idle = true }
func unlinked(_ *stats.WorkerFigures) {}

func TestActiveOnlyWhenEveryWorkerIsReady(t *testing.T) {
	w := newWorld(t, conf.Placement{})
	w.round(func(f *stats.WorkerFigures) { f.Report.Ready = f.Worker == 1 })
	w.round(func(f *stats.WorkerFigures) { f.Report.Ready, f.Report.Generation = true, 0 })
	w.round(func(f *stats.WorkerFigures) { f.Report.Ready, f.Age = true, staleAfter })
	w.expect(fsm.Starting)
	w.round(ready)
	w.expect(fsm.Active)
}

func TestAFailedStartGivesItsReasonAndLeavesNothing(t *testing.T) {
	for reason, fail := range map[string]func(*world){
		"no such file": func(w *world) {
			w.round(func(f *stats.WorkerFigures) {
				f.Report.Tasks = []stats.TaskReport{{State: stats.TaskCannotOpen, LastError: &stats.TaskError{Message: "no such file"}}}
			})
		},
		"panic: boom": func(w *world) {
			w.round(func(f *stats.WorkerFigures) { f.Report, f.Crashes, f.LogTail = nil, crashLimit, "panic: boom" })
		},
		"--worker-ports": func(w *world) {
			w.now = w.now.Add(startLimit)
			w.round(unlinked)
		},
		"cannot be placed": func(w *world) {
			*w = *newWorld(t, conf.Placement{Node: "gone"})
			w.round(nil)
		},
	} {
		w := newWorld(t, conf.Placement{})
		fail(w)
		w.expect(fsm.Stopping)
		w.round(nil)
		if ending, _ := w.state.Ending("r"); !strings.Contains(ending.Failure, reason) || len(w.state.Runs) > 0 {
			t.Errorf("it ended with %q, want %q", ending.Failure, reason)
		}
	}
}

func TestTasksMoveOnlyWhenWorkersAreSilentToo(t *testing.T) {
	w := activeWorld(t)
	w.alive["b"] = false
	w.round(ready)
	if w.run().Assignment.Generation != 1 {
		t.Fatal("tasks left a worker that its peer still hears")
	}
	w.round(unlinked)
	if a := w.run().Assignment; a.Generation != 2 || w.onDeadNode(w.run()) {
		t.Errorf("tasks did not move: %+v", a)
	}
}

func TestKillWaitsForQuietAndThenForExits(t *testing.T) {
	w := activeWorld(t)
	w.apply(fsm.Kill{Origin: "r", Wait: time.Minute})
	for _, notQuiet := range []func(*stats.WorkerFigures){
		func(f *stats.WorkerFigures) { f.Report.Idle, f.Report.Active = true, true },
		func(f *stats.WorkerFigures) { f.Report.Idle = f.Worker == 1 },
		func(f *stats.WorkerFigures) { f.Report.Idle, f.Report.Activity = true, f.Report.Sequence },
		func(f *stats.WorkerFigures) { f.Report.Idle, f.Report.Sequence = true, 1 },
	} {
		for range 10 {
			w.round(notQuiet)
		}
		w.expect(fsm.Draining)
	}
	w.planner = planner{} // a new leader
	for range 4 {
		w.expect(fsm.Draining)
		w.round(idle)
	}
	w.round(idle)
	w.expect(fsm.Stopping)
	w.round(nil)
	if ending, ended := w.state.Ending("r"); !ended || !ending.Drained {
		t.Errorf("it ended as %+v, %v", ending, ended)
	}
}

func TestKillGivesUpAtItsWait(t *testing.T) {
	w := activeWorld(t)
	w.apply(fsm.Kill{Origin: "r", Wait: time.Minute})
	w.round(unlinked)
	w.now = w.now.Add(time.Minute)
	w.round(unlinked)
	w.expect(fsm.Stopping)
	w.figures = stats.Figures{"a": {}, "b": {}}
	if w.run().Drained || w.exited(w.run()) {
		t.Error("it must not count as drained, nor as gone from nodes that have not seen the order")
	}
}
