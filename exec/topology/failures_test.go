package topology_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

var failings = map[string]func() error{"errors": func() error { return errBad }, "panics": func() error { panic(errBad) }}

// checkedSums adds up numbers in two tasks, which then give check's error, if any.
func checkedSums(count int, check func(n int) error) (*topology.Topology, *tt.Feeder[Num]) {
	topo := workers(2)
	source := tt.AddRewindingFeeder(topo, "source", numbers(count)...)
	keyed := topology.AddFunc(topo, "key", 1, byRemainder(7), source.Shuffle())
	topology.AddFunc(topo, "sum", 2, func(in Keyed, o *out) error {
		_ = addUp(in, o)
		return check(in.N)
	}, keyed.Fields("key")).Keeps(sumOf)
	return topo, source
}

func TestInputsWaitOutAnOutageAsStateThatOutlivesTheirWorker(t *testing.T) {
	for name, fail := range failings {
		t.Run(name, func(t *testing.T) {
			var up atomic.Bool
			topo, source := checkedSums(100, func(n int) error {
				if n >= 50 && !up.Load() {
					return fail()
				}
				return nil
			})
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Advance(5 * time.Minute)
				wantSums(t, c, 7, numbers(50))
				want(t, "rollbacks", len(c.RollBacks()), 0)
				c.KillWorker(c.WorkerOf(c.Tasks("sum")[0].Task))
				c.Advance(time.Minute)
				up.Store(true)
				c.Advance(10 * time.Second)
				source.End()
				c.WaitEnded()
				wantSums(t, c, 7, numbers(100))
				want(t, "rejected", len(c.Rejected()), 0)
			})
		})
	}
}

func TestWhatAnOutageLeavesAtTheEndOfInputCanBeResent(t *testing.T) {
	var up atomic.Bool
	topo, source := checkedSums(100, func(n int) error {
		if n >= 50 && !up.Load() {
			return errBad
		}
		return nil
	})
	source.End()
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		want(t, "rejected", len(c.Rejected()), 50)
		up.Store(true)
		c.Resend()
		c.WaitEnded()
		wantSums(t, c, 7, numbers(100))
		want(t, "rejected", len(c.Rejected()), 0)
	})
}

var badOnes = map[string]func(n int) bool{
	"five in a row":       func(n int) bool { return n >= 100 && n < 105 },
	"a thousand in a row": func(n int) bool { return n >= 100 && n < 1100 },
	"one in a hundred":    func(n int) bool { return n%100 == 50 },
}

func TestABadTupleCostsNoOtherAnything(t *testing.T) {
	const n = 2000
	for pattern, bad := range badOnes {
		for name, fail := range failings {
			t.Run(pattern+" "+name, func(t *testing.T) {
				topo, good := workers(2), slices.DeleteFunc(numbers(n), func(n Num) bool { return bad(n.N) })
				source := tt.AddRewindingFeeder(topo, "source", numbers(n)...)
				checked := topology.AddFunc(topo, "check", 1, func(in Num, o *out) error {
					if o.Emit(in); bad(in.N) {
						return fail()
					}
					return nil
				}, source.Shuffle())
				var seen []Num
				topology.AddFunc(topo, "remember", 1, func(in Num, o *topology.Out[Keyed]) error {
					seen = append(seen, in)
					return nil
				}, checked.Shuffle())
				keyed := topology.AddFunc(topo, "key", 1, byRemainder(3), source.Shuffle())
				topology.AddFunc(topo, "sum", 2, func(in Keyed, o *out) error {
					if _ = addUp(in, o); bad(in.N) {
						return fail()
					}
					return nil
				}, keyed.Fields("key")).Keeps(sumOf)
				tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
					c.Advance(3 * time.Second) // input has not ended
					wantSums(t, c, 3, good)
					want(t, "rejected", len(c.Rejected()), 2*(n-len(good)))
					want(t, "rollbacks", len(c.RollBacks()), 0)
					c.Stop()
					want(t, "each good one came once, in order", slices.Equal(seen, good), true)
				})
			})
		}
	}
}

func TestAnInputThatFailsAtFirstIsNotOvertaken(t *testing.T) {
	history := topology.NewList[int]("history")
	topo, tries := workers(1), map[int]int{}
	source := tt.AddRewindingFeeder(topo, "source", numbers(300)...).End()
	keyed := topology.AddFunc(topo, "key", 1, byRemainder(3), source.Shuffle())
	appended := topology.AddFunc(topo, "append", 1, func(in Keyed, o *out) error {
		history.Append(o, in.N)
		o.Emit(Num{history.Len(o)*3 - 3 + in.Key})
		if tries[in.N]++; in.N%10 < 2 && tries[in.N] < 3 {
			return errBad
		}
		return nil
	}, keyed.Fields("key")).Keeps(history)
	got := tt.Capture(topo, "sink", 1, appended.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		want(t, "in order", slices.Equal(got.All(), numbers(300)), true)
		want(t, "rollbacks", len(c.RollBacks()), 0)
	})
}

func TestStateThatRefersToOtherMemoryIsUndone(t *testing.T) {
	counts := topology.NewValue[map[string]int]("counts")
	for name, c := range map[string]struct {
		padding, rollbacks int
		edit               bool
	}{"edited": {0, 0, true}, "got and set": {0, 0, false}, "large and edited": {1000, 1, true}, "large, got and set": {1000, 1, false}} {
		t.Run(name, func(t *testing.T) {
			topo, padding := workers(1), strings.Repeat("x", c.padding)
			source := tt.AddRewindingFeeder(topo, "source", numbers(1000)...).End()
			keyed := topology.AddFunc(topo, "key", 1, byRemainder(1), source.Shuffle())
			topology.AddFunc(topo, "count", 1, func(in Keyed, o *sink) error {
				m, found := counts.Get(o)
				if !found {
					m = map[string]int{}
				} else if c.edit {
					m = *counts.Edit(o)
				}
				m[fmt.Sprint(padding, in.N%2)]++
				if counts.Set(o, m); in.N%100 == 51 {
					return errBad
				}
				return nil
			}, keyed.Fields("key")).Keeps(counts)
			tt.Run(t, topo, func(t *testing.T, cluster *tt.Cluster) {
				cluster.WaitEnded()
				got, _ := tt.ValueOf(cluster, "count", counts, 0)
				want(t, "counts", fmt.Sprint(got[padding+"0"], got[padding+"1"]), "500 490")
				want(t, "rollbacks", len(cluster.RollBacks()), c.rollbacks)
			})
		})
	}
}

func TestACallThatEmitsAGreatDealIsUndoneToo(t *testing.T) {
	const each = 40_000
	topo := workers(1).Set("topology.guarantee", "exactly-once")
	source := tt.AddRewindingFeeder(topo, "source", numbers(3)...).End()
	got := tt.Capture(topo, "sink", 1, topology.AddFunc(topo, "many", 1, func(in Num, o *out) error {
		for n := range each {
			o.Emit(Num{in.N/2*each + n})
		}
		if in.N == 1 {
			return errBad
		}
		return nil
	}, source.Shuffle()).Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		want(t, "each came once, in order", slices.Equal(got.All(), numbers(2*each)), true)
		want(t, "rejected", len(c.Rejected()), 1)
		want(t, "rollbacks", len(c.RollBacks()), 0)
	})
}

// inOrder is source → a bolt with four tasks, which are pinned → a bolt with another key.
func inOrder(process func(Keyed, *topology.Out[Keyed]) error, fields ...string) (*topology.Topology, *tt.Feeder[Keyed], *tt.Captured[Keyed]) {
	topo := workers(2).Set("topology.guarantee", "exactly-once")
	source := tt.AddRewindingFeeder[Keyed](topo, "source")
	relay := func(in Keyed, o *topology.Out[Keyed]) error {
		o.Emit(in)
		return nil
	}
	first := topology.AddFunc(topo, "first", 2, relay, source.InOrder())
	last := topology.AddFunc(topo, "last", 1, relay, topology.AddFunc(topo, "middle", 4, process, first.InOrder(fields...)).Reads("table").Fields("n")).Key("n")
	return topo, source, tt.Capture(topo, "sink", 1, last.Global())
}

func TestBadTuplesOfAQuietKeyDoNotHoldBackTheRest(t *testing.T) {
	topo, source, got := inOrder(func(in Keyed, o *topology.Out[Keyed]) error {
		if o.Emit(in); in.N < 0 {
			return errBad
		}
		return nil
	}, "key")
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for key := range 8 { // some of which are in other tasks than the good key
			source.Feed(Keyed{key, -1}, Keyed{key, -2}, Keyed{key, -3})
		}
		c.Advance(time.Minute)
		want(t, "rejected in what may be an outage", len(c.Rejected()), 0)
		source.Feed(Keyed{9, 1}, Keyed{9, 2})
		c.Advance(time.Second)
		want(t, "passed", len(got.All()), 2)
		want(t, "rejected", len(c.Rejected()), 24)
	})
}

func TestOutputGoesOnInOrderWhenParallelTasksTurnSlow(t *testing.T) {
	const fast = 5000
	for _, fields := range [][]string{nil, {"key"}} {
		topo, source, got := inOrder(func(in Keyed, o *topology.Out[Keyed]) error {
			if o.Emit(in); in.N >= fast {
				time.Sleep(time.Second)
			}
			return nil
		}, fields...)
		var all []Keyed
		for n := range 2 * fast {
			all = append(all, Keyed{n % 7, n})
		}
		source.Feed(all...)
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			for round := 1; round <= 3; round++ {
				c.Advance(20 * time.Second)
				if passed := got.All(); len(passed) < fast+5*round || !slices.Equal(passed, all[:len(passed)]) {
					t.Fatalf("by %v, after %d s, %d have passed, or they are out of order", fields, 20*round, len(passed))
				}
				c.KillWorker(1 + round%2)
			}
		})
	}
}
