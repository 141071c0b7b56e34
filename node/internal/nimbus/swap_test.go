package nimbus

import (
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
)

func swappingWorld(t *testing.T, config conf.Config) *world {
	w := activeWorld(t)
	next := fsm.Run{ID: "next", Replaces: "r", Wait: time.Minute, Topology: w.run().Topology}
	next.Topology.Config = config
	w.apply(fsm.Swap{Run: next})
	w.round(ready)
	return w
}

func TestTheStartupTimeCountsUnbrokenReadiness(t *testing.T) {
	w := swappingWorld(t, conf.Config{conf.KeyStartupTime: 600})
	w.round(ready)
	w.now = w.now.Add(599 * time.Second)
	w.round(ready)
	w.round(unlinked)
	w.round(ready)
	w.now = w.now.Add(599 * time.Second)
	w.round(ready)
	w.expect(fsm.Active)
	w.now = w.now.Add(time.Second)
	w.round(ready)
	w.expect(fsm.Draining)
}

func TestEachStepOfASwapMayHaveANewLeader(t *testing.T) {
	w := swappingWorld(t, nil)
	for _, shape := range []func(*stats.WorkerFigures){ready, idle, nil} {
		w.planner = planner{}
		for range 5 {
			w.round(shape)
		}
	}
	if ending, _ := w.state.Ending("r"); len(w.state.Runs) != 1 || !w.state.Runs["next"].Emits() || !ending.Drained {
		t.Errorf("it ended as %+v", w.state)
	}
}

func TestASwapWaitsForAWorkerThatCannotHearOrders(t *testing.T) {
	w := swappingWorld(t, nil)
	w.alive["b"] = false
	for range 5 {
		w.round(ready)
	}
	w.expect(fsm.Active)

	w.apply(fsm.Activate{Run: "next"})
	w.apply(fsm.Stop{Run: "r"})
	w.answering = map[suspect]bool{w.suspects(w.run())[0]: true}
	w.round(nil)
	w.expect(fsm.Stopping)
	w.answering = nil
	if w.round(nil); !w.state.Runs["next"].Emits() {
		t.Errorf("the new version did not take over: %+v", w.state.Runs)
	}
}
