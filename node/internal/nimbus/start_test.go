package nimbus

import (
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

func TestATaskThatSaysWhatItIsDoingMayTakeLongToOpen(t *testing.T) {
	installing := func(f *conf.WorkerFigures) {
		f.Report.Ready = false
		f.Report.Tasks = []conf.TaskReport{{State: conf.TaskOpening, Note: "installing its requirements"}}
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
