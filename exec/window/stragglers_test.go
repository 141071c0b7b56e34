package window_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

// addPairs matches an n of 1 with a later n of 2.
func addPairs(topo *topology.Topology, source *tt.Feeder[Event]) *window.Bolt {
	step := func(name string, n int64) window.Step {
		return window.Step{Name: name, Where: window.Condition{Text: name, Holds: func(in tuple) (bool, error) { return in.Get("n") == n, nil }}}
	}
	return must(window.AddSequence(topo, "pairs", 2, window.Sequence{By: []string{"key"}, Time: "time", Within: time.Minute,
		Steps: []window.Step{step("one", 1), step("two", 2)}}, topology.As[tuple](source).Fields("key")))
}

func TestAStragglerFromLongAgoCostsASequenceNoMoreThanARecentOne(t *testing.T) {
	const now = 900_000_000
	topo := topology.New("test")
	source := tt.AddRewindingFeeder[Event](topo, "source")
	tb := addTable(topo, addPairs(topo, source), "start", "end")
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for _, events := range [][]Event{
			{at("a", now, 1), at("a", now+10, 2), at("a", now+1000, 1), at("z", now+1010, 0)},
			{at("a", now+500, 1)}, {at("a", 0, 1), at("a", 5, 2), at("a", now+510, 2)}, {at("a", now+1020, 2), at("z", now+1200, 0)},
		} {
			source.Feed(events...)
			c.Commit()
		}
		c.Commit()
		wantAll(t, tb.all(), "0 5\n", "900000000 900000010\n", "900000500 900000510\n", "900001000 900001020\n")
	})
}

func TestABoltAfterOneWithRareResultsFollowsItsWatermark(t *testing.T) {
	for field, until := range map[string]int{"end": 13, "start": 63} {
		t.Run(field, func(t *testing.T) {
			topo := topology.New("test")
			source := tt.AddRewindingFeeder(topo, "source", at("a", 0, 1), at("a", 10, 2))
			first := must(window.AddDedupe(topo, "first", 2, window.Dedupe{By: []string{"key"}, Within: time.Hour, Time: field},
				[]string{"key", "start", "end"}, addPairs(topo, source).Fields("key")))
			tb := addTable(topo, first, "start", "end")
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				for second := 11; second <= until; second++ {
					source.Feed(at("z", float64(second), 0))
					c.Advance(time.Second)
				}
				wantAll(t, tb.all(), "0 10\n")
			})
		})
	}
}

// scaled has a window's sums multiplied by a factor, or rejected while that is 0.
func scaled(factor *atomic.Int64) (*topology.Topology, *tt.Feeder[Event], *table) {
	topo := topology.New("test")
	source := tt.AddRewindingFeeder(topo, "source", at("a", 1, 1), at("a", 20, 0))
	sums := must(window.AddFields(topo, "sums", 2, window.Spec{Size: 10 * time.Second, Time: "time", By: []string{"key"}}, fields("n=sum(n)"),
		topology.As[tuple](source).Fields("key")))
	return topo, source, addTable(topo, topology.AddFunc(topo, "scale", 2, func(in tuple, out *topology.Out[tuple]) error {
		if factor.Load() == 0 {
			return topology.Reject(errors.New("no factor"))
		}
		out.EmitValues(in.Get("n").(int64) * factor.Load())
		return nil
	}, sums.Shuffle()).Outputs("n").PassesRevisions(), "n")
}

func TestARevisionTakesBackWhatAnEarlierFunctionEmitted(t *testing.T) {
	var factor atomic.Int64
	factor.Store(10)
	topo, source, tb := scaled(&factor)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Commit()
		wantAll(t, tb.all(), "10\n")
		factor.Store(100)
		source.Feed(at("a", 2, 1))
		c.Commit()
		wantAll(t, tb.all(), "200\n")
	})
}

func TestARejectedRowThatHasSinceBeenRevisedIsNotResent(t *testing.T) {
	var factor atomic.Int64
	topo, source, tb := scaled(&factor)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitUntil("the first row is rejected", func() bool { return len(c.Rejected()) == 1 })
		factor.Store(10)
		source.Feed(at("a", 2, 1))
		c.Commit()
		c.Resend()
		c.Commit()
		wantAll(t, c.Rejected())
		wantAll(t, tb.all(), "20\n")
	})
}

func TestAShuffleKeepsTheResultsOfOneKeyTogether(t *testing.T) {
	topo := topology.New("test")
	source := tt.AddRewindingFeeder[Event](topo, "source")
	for i := range 20 {
		source.Feed(at("a", float64(100*i), 1), at("a", float64(100*i+1), 2))
	}
	source.End()
	addTable(topo, topology.AddFunc(topo, "pass", 4, func(in tuple, out *topology.Out[tuple]) error {
		out.EmitValues(in.Get("end"))
		return nil
	}, addPairs(topo, source).Shuffle()).Outputs("end").PassesRevisions(), "end")
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		var emitted []int
		for _, task := range c.Tasks("pass") {
			emitted = append(emitted, int(task.Emitted))
		}
		wantAll(t, emitted, 0, 0, 0, 20)
	})
}
