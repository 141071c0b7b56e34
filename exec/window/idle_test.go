package window_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

func TestWindowsOfInputThatKeepsUpCloseWhenItGoesQuiet(t *testing.T) {
	topo, feeders, results, _ := windowed(window.Spec{Size: 10 * time.Second, Slide: 10 * time.Second, Time: "time", Lag: time.Second}, 2)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		events := []Event{{"quiet", time.Now(), 1}}
		feeders[1].Feed(events...)
		for range 25 {
			events = append(events, Event{"busy", time.Now(), 1})
			feeders[0].Feed(events[len(events)-1])
			c.Advance(time.Second)
		}
		if got := len(results.All()); got != 3 {
			t.Errorf("%d windows have closed, want all but the last", got)
		}
		c.KillWorker(1)
		c.Advance(10 * time.Second)
		wantAll(t, results.All(), plainly(window.Spec{Size: 10 * time.Second, Slide: 10 * time.Second}, events)...)
	})
}

func waitsFor(c *tt.Cluster) string { return c.Tasks("windows")[0].Clock.WaitsFor }

func TestTheWallClockClosesNoWindowOfOldInputUnlessIdleIsSet(t *testing.T) {
	for idle, closed := range map[time.Duration]int{0: 0, time.Second: 1} {
		topo, _, _, results := direct(window.Spec{Size: 10 * time.Second, Time: "time", Idle: idle}, at("old", 5, 1))
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			c.Commit()
			c.KillWorker(1)
			if c.Advance(time.Minute); len(results.All()) != closed || strings.Contains(waitsFor(c), "not keeping up") != (closed == 0) {
				t.Errorf("with an idle of %s it emitted %v, and waits for %q", idle, results.All(), waitsFor(c))
			}
		})
	}
}

func TestAWriterThatBuffersCausesNoRevision(t *testing.T) {
	spec := window.Spec{Size: 5 * time.Second, Slide: 5 * time.Second, Time: "time", Lag: 2 * time.Second}
	topo, source, _, results := direct(spec)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		var events []Event
		for range 60 {
			events = append(events, Event{"k", time.Now(), 1})
			if c.Advance(time.Second); len(events)%12 == 0 {
				source.Feed(events[len(events)-12:]...)
			}
		}
		c.Advance(30 * time.Second)
		wantAll(t, results.All(), plainly(spec, events)...)
		wantAll(t, c.Rejected())
	})
}

func TestTuplesThatAreDroppedMoveTheWatermark(t *testing.T) {
	topo, spec := topology.New("test").Set(conf.KeyWorkers, 2), window.Spec{Size: 10 * time.Minute, Time: "time", By: []string{"key"}}
	source := tt.AddRewindingFeeder(topo, "source", at("kept", 1, 1))
	filter := topology.AddFunc(topo, "filter", 2, func(in Event, out *topology.Out[Event]) error {
		if in.Key == "kept" {
			out.Emit(in)
		}
		return nil
	}, source.Shuffle()).Forwards(eventFields...)
	between := topology.AddFunc(topo, "between", 2, pass, filter.Shuffle()).Forwards(eventFields...)
	results := tt.Capture(topo, "results", 1, must(window.Add(topo, "windows", 2, spec, sums, between.Fields("key"))).Global())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for minute := range 60 {
			if source.Feed(at("dropped", float64(60*minute), 1)); minute == 9 {
				c.Commit()
				wantAll(t, results.All())
			}
		}
		c.Commit()
		wantAll(t, results.All(), Result{"kept", 0, 600_000, 1})
	})
}

func TestABoltThatTakesNoRevisionsGetsFirstRowsAndTheRestAreKept(t *testing.T) {
	topo, source, _, results := direct(window.Spec{Size: 10 * time.Second, Time: "time"}, at("a", 5, 4))
	source.End()
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		source.Feed(at("a", 6, 8), at("b", 6, 1))
		c.RollBack()
		c.WaitEnded()
		wantAll(t, results.All(), Result{"a", 0, 10000, 4}, Result{"b", 0, 10000, 1})
		if r := c.Rejected(); len(r) != 1 || r[0].Component != "results" || !strings.Contains(r[0].Cause, "revision 1") || !strings.Contains(string(r[0].Tuple), `"sum":12`) {
			t.Errorf("rejected: %+v", r)
		}
	})
}

func TestAStragglerBehindTheHorizonIsLateAndReplacesNothing(t *testing.T) {
	const windows, keys = 40, 500
	topo := topology.New("test").Set(conf.KeyArchive, 1)
	source, name := tt.AddRewindingFeeder[Event](topo, "source"), func(key int) string { return fmt.Sprintf("%060d", key) }
	spec := window.Spec{Size: time.Second, Time: "time", By: []string{"key"}}
	tb := addTable(topo, must(window.AddFields(topo, "windows", 2, spec, fields("n=sum(n)"), topology.As[tuple](source).Fields("key"))), "start", "n")
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for i := range windows * keys {
			if source.Feed(at(name(i%keys), float64(i/keys), 1000)); i%keys == 0 {
				c.Commit()
			}
		}
		c.Commit()
		c.Rebalance(map[string]int{"windows": 3})
		source.Feed(at(name(0), 0, 1), at(name(0), windows-3, 1))
		source.End()
		c.WaitEnded()
		if r := c.Rejected(); len(r) != 1 || !strings.Contains(r[0].Cause, "it is late") {
			t.Errorf("rejected: %+v", r)
		}
		if rows := tb.all(); len(rows) != windows*keys || tb.revisions != 1 || !slices.Contains(rows, fmt.Sprintln(windows-3, 1001)) {
			t.Errorf("there are %d rows after %d revisions", len(rows), tb.revisions)
		}
		if stored := c.StoredBytes(); stored > 3<<19 {
			t.Errorf("%d bytes are stored, with a budget of 1 MiB", stored)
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

func TestARollBackMakesNoSlowPartitionLate(t *testing.T) {
	topo, feeders, results, _ := windowed(window.Spec{Size: 10 * time.Second, Time: "time", Lag: time.Second}, 2)
	feeders[0].Feed(at("slow", 100, 4))
	feeders[1].Feed(at("fast", 5000, 8))
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Commit()
		c.RollBack()
		feeders[1].Feed(at("fast", 5001, 0))
		c.Advance(time.Second)
		feeders[0].Feed(at("slow", 105, 4), at("slow", 111, 4))
		c.Commit()
		wantAll(t, results.All(), Result{"slow", 100_000, 110_000, 8})
	})
}

func TestAnEarlyWindowIsRevisedUntilItCloses(t *testing.T) {
	topo := topology.New("test")
	source := tt.AddRewindingFeeder[Event](topo, "source")
	spec := window.Spec{Size: time.Minute, Time: window.Arrival, Early: 10 * time.Second}
	tb := addTable(topo, must(window.AddFields(topo, "windows", 1, spec, fields("n=sum(n)"), topology.As[tuple](source).Global())), "n")
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		source.Feed(at("a", 0, 1))
		c.Advance(9 * time.Second)
		wantAll(t, tb.all())
		c.KillWorker(1)
		c.Advance(3 * time.Second)
		wantAll(t, tb.all(), "1\n")
		source.Feed(at("a", 0, 2), at("a", 0, 4))
		c.Advance(43 * time.Second)
		source.Feed(at("a", 0, 8))
		c.Advance(time.Minute)
		if wantAll(t, tb.all(), "15\n"); tb.revisions != 2 {
			t.Errorf("it was revised %d times, want once early and once as it closed", tb.revisions)
		}
	})
}
