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
