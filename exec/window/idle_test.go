package window_test

import (
	"fmt"
	"testing"
	"time"

	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

func TestAWindowThatClosedWhileIdleIsClosedInEveryTask(t *testing.T) {
	topo, feeders, results, _ := windowed(window.Spec{Size: 10 * time.Second, Time: "time", Lag: time.Second}, 1)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		feeders[0].Feed(at("first", 5, 1))
		c.Advance(time.Minute)
		for key := range 20 {
			feeders[0].Feed(at(fmt.Sprint(key), 6, 1))
		}
		feeders[0].Feed(at("next", 10, 1))
		c.Advance(time.Minute)
		wantAll(t, results.All(), Result{"first", 0, 10000, 1}, Result{"next", 10000, 20000, 1})
		if late := len(c.Rejected()); late != 20 {
			t.Errorf("%d tuples were late, want 20", late)
		}
	})
}

func TestAWindowThatCameAndWentInOneTransactionStaysClosed(t *testing.T) {
	topo, feeders, results, _ := windowed(window.Spec{Size: 10 * time.Second, Time: "time", Lag: time.Second}, 1)
	feeders[0].Feed(at("key", 5, 4))
	feeders[0].End()
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		feeders[0].Feed(at("key", 6, 8))
		c.RollBack()
		c.Advance(time.Minute)
		wantAll(t, results.All(), Result{"key", 0, 10000, 4})
		if late := len(c.Rejected()); late != 1 {
			t.Errorf("%d tuples were late, want 1", late)
		}
	})
}

func TestTheEndOfInputGivesEveryWindowFromBeforeARollBack(t *testing.T) {
	for name, spec := range map[string]window.Spec{"sliding": {Size: 10 * time.Second, Slide: 2 * time.Second}, "sessions": {Gap: 10 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			spec.Time = "time"
			topo, feeders, results, _ := windowed(spec, 2)
			early, late := at("early", 100, 4), []Event{at("late", 1001, 8), at("late", 1005, 12)}
			feeders[0].Feed(early)
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				for _, e := range late {
					feeders[1].Feed(e)
					c.Commit()
				}
				c.RollBack()
				feeders[0].End()
				feeders[1].End()
				c.WaitEnded()
				wantAll(t, results.All(), plainly(spec, append(late, early))...)
			})
		})
	}
}

func TestARollBackChangesNothingForPartitionsThatAreFarApart(t *testing.T) {
	slow, fast := Result{"slow", 100_000, 110_000, 4}, Result{"fast", 5_000_000, 5_010_000, 8}
	skewed := func(name string, test func(t *testing.T, c *tt.Cluster, feeders []*tt.Feeder[Event]) []Result) {
		t.Run(name, func(t *testing.T) {
			topo, feeders, results, _ := windowed(window.Spec{Size: 10 * time.Second, Time: "time", Lag: time.Second}, 2)
			feeders[0].Feed(at("slow", 100, 4))
			feeders[1].Feed(at("fast", 5000, 8))
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Commit()
				c.RollBack()
				wanted := test(t, c, feeders)
				c.Advance(time.Minute)
				wantAll(t, results.All(), wanted...)
			})
		})
	}
	skewed("idle windows close, in every task", func(_ *testing.T, c *tt.Cluster, feeders []*tt.Feeder[Event]) []Result {
		c.Advance(time.Minute)
		for key := range 20 {
			feeders[1].Feed(at(fmt.Sprint(key), 5001, 4))
		}
		return []Result{slow, fast}
	})
	skewed("the slow one is not made late", func(t *testing.T, c *tt.Cluster, feeders []*tt.Feeder[Event]) []Result {
		feeders[1].Feed(at("fast", 5001, 0))
		c.Advance(time.Second)
		feeders[0].Feed(at("slow", 111, 4))
		c.Commit()
		wantAll(t, c.Rejected())
		return []Result{slow, fast, {"slow", 110_000, 120_000, 4}}
	})
}
