package nimbus

import (
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
)

func TestATaskThatSaysWhatItIsDoingMayTakeLongToOpen(t *testing.T) {
	installing := func(f *stats.WorkerFigures) {
		f.Report.Ready = false
		f.Report.Tasks = []stats.TaskReport{{State: stats.TaskOpening, Note: "installing its requirements"}}
	}
	w := newWorld(t, conf.Placement{})
	w.round(installing)
	w.round(installing)
	for _, step := range []struct {
		wait  time.Duration
		phase fsm.Phase
	}{{workLimit - time.Minute, fsm.Starting}, {2 * startLimit, fsm.Stopping}} {
		w.now = w.now.Add(step.wait)
		w.round(installing)
		w.expect(step.phase)
	}
}

func TestAPlanThatIsTooLargeForTheLogFailsTheStart(t *testing.T) {
	for want, on := range map[string]conf.Placement{"too many executors": {}, "cannot be placed": {Node: "gone"}} {
		w := worldOf(t, conf.Component{ID: strings.Repeat("s", 1<<10), Kind: conf.Spout, Parallelism: fsm.MaxCommand >> 10, On: on})
		if w.expect(fsm.Stopping); !strings.Contains(w.run().Failure, want) {
			t.Errorf("got %q, want %q", w.run().Failure, want)
		}
	}
}

func TestARunThatOnlyJustFitsTheLogCanStillLoseItsNode(t *testing.T) {
	w := worldOf(t, conf.Component{ID: "s", Kind: conf.Spout, Parallelism: 7000, On: conf.Placement{Node: "a"}})
	w.round(ready)
	w.expect(fsm.Active)
	w.alive["a"] = false
	w.round(unlinked)
	placed := w.run().Assignment
	if entry, err := fsm.Encode(fsm.Assign{Run: "r", Replaces: placed.Generation - 1, Assignment: placed}); err != nil || len(entry) <= fsm.MaxCommand {
		t.Errorf("the placement takes %d bytes: %v", len(entry), err)
	}
}

func TestAMoveThatIsTooLargeForTheLogIsReportedAndPausesNothing(t *testing.T) {
	w := newWorld(t, conf.Placement{})
	topology := conf.Topology{Name: "t", Components: []conf.Component{{ID: "s", Kind: conf.Spout, Parallelism: 7000}}}
	labels := map[string]string{strings.Repeat("k", 1000): "v"} // each executor that waits names it
	topology.Components[0].On.Labels = labels
	w.state = new(fsm.State)
	w.apply(fsm.Register{Node: fsm.Node{ID: "a", Labels: labels}})
	w.join("b")
	w.apply(fsm.Submit{Run: fsm.Run{ID: "r", Topology: topology}})
	w.round(nil)
	w.round(ready)
	w.apply(fsm.Drain{Node: "a"})
	w.round(ready)
	if run := w.run(); !run.Emits() || run.Assignment.Generation != 1 || !strings.Contains(w.stuck()["r"], "more than the cluster's limit") {
		t.Errorf("it emits: %v, in generation %d, and is stuck for %q", run.Emits(), run.Assignment.Generation, w.stuck())
	}
	w.expectAdvice("Its tasks cannot move: it has too many executors")
}
