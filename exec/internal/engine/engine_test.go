package engine

import (
	"log/slog"
	"runtime"
	"sync"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/transport/link"
)

// A spout that cannot rewind replays as soon as it sees the next attempt, and an edge that moves drops what it has sent.
func TestAnAttemptShowsOnlyOnceItsEdgesHaveMoved(t *testing.T) {
	topology := conf.Topology{Config: conf.Config{conf.KeyGuarantee: "exactly-once"}, Components: []conf.Component{
		{ID: "bolt", Kind: conf.Bolt, Parallelism: 1, Inputs: []conf.Input{{From: "spout", Stream: conf.DefaultStream, Grouping: conf.Shuffle}}},
		{ID: "spout", Kind: conf.Spout, Parallelism: 1, Streams: []conf.Stream{{Name: conf.DefaultStream}}},
	}}
	e := New(Config{Topology: topology, Worker: 1, Network: new(link.Memory).Listen(), Log: slog.Default()})
	defer e.mesh.Close()
	defer e.cancel()
	spout, bolt := e.layout.executors["spout"], e.layout.executors["bolt"]
	assignment := conf.Assignment{Workers: []conf.Worker{{ID: 1, Executors: spout}, {ID: 2, Executors: bolt}}}
	old, in := newView(e.layout, assignment), newInbox(e)
	edges := newEdges(e, spout[0], in.wake)
	old.executors[spout[0].First] = newExecutor(e, spout[0], in, edges)
	e.view.Store(old)

	var reassigning sync.WaitGroup
	edges[bolt[0].First].mu.Lock()
	reassigning.Go(func() { e.reassign(control.Orders{Assignment: assignment, Attempt: control.Attempt{ID: 1}}) })
	for e.view.Load() == old {
		runtime.Gosched()
	}
	if e.attempt.Load() != nil {
		t.Error("the attempt shows before the edge has moved")
	}
	edges[bolt[0].First].mu.Unlock()
	if reassigning.Wait(); e.attempt.Load() == nil {
		t.Error("the attempt never shows")
	}
}
