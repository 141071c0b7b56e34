package window_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

type joined struct {
	Key     any
	Time, N int
	Padding string
}

// plainPairs joins with nothing but loops. Each key is 7 or null, and 0 stands for no tuple.
func plainPairs(sides [2][]joined, outer [2]bool) map[pair]int {
	pairs, matched := map[pair]int{}, map[int]bool{}
	for _, l := range sides[0] {
		for _, r := range sides[1] {
			if l.Time/10 == r.Time/10 && l.Key != nil && r.Key != nil && (l.Key == 7 || r.Key == 7 || l.Key == r.Key) {
				pairs[pair{l.N, r.N}], matched[l.N], matched[r.N] = 1, true, true
			}
		}
	}
	for side, all := range sides {
		for _, in := range all {
			if outer[side] && !matched[in.N] {
				pairs[pair{in.N * (1 - side), in.N * side}] = 1
			}
		}
	}
	return pairs
}

func TestAJoinOfAKeyThatIsLargerThanTheCache(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	for name, shape := range map[string]struct {
		counts [2]int
		keys   [2][]any
		outer  [2]bool
	}{
		"one left":       {[2]int{2, 4000}, [2][]any{{7}, {7}}, [2]bool{}},
		"one right":      {[2]int{4000, 2}, [2][]any{{7}, {7}}, [2]bool{true, false}},
		"no right":       {[2]int{4000, 0}, [2][]any{{7}, {7}}, [2]bool{false, true}},
		"no match":       {[2]int{2000, 2000}, [2][]any{{"07", nil}, {"7", "007", nil}}, [2]bool{true, true}},
		"some spellings": {[2]int{300, 300}, [2][]any{{"07", "7", "7.0"}, {"7", "007", 7}}, [2]bool{true, true}},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			var sides [2][]joined
			for side, count := range shape.counts {
				for i := range count {
					key := shape.keys[side][random.IntN(len(shape.keys[side]))]
					sides[side] = append(sides[side], joined{key, i % 2 * 10, 1 + side + 2*i, strings.Repeat("x", count/8)})
				}
			}
			topo := topology.New("test").Set(conf.KeyStateCache, 1)
			left, right := tt.AddRewindingFeeder(topo, "left", sides[0]...), tt.AddRewindingFeeder(topo, "right", sides[1]...)
			join := must(window.AddJoin(topo, "join", 2, window.Spec{Size: 10 * time.Second, Time: "time", Lag: time.Hour, By: []string{"key"}},
				window.SideOf(left.Stream, shape.outer[0]), window.SideOf(right.Stream, shape.outer[1]),
				topology.As[tuple](left).Fields("key"), topology.As[tuple](right).Fields("key")))
			numbers := topology.AddFunc(topo, "numbers", 1, func(in tuple, out *topology.Out[pair]) error {
				l, _ := in.Field("left_n").Int()
				r, _ := in.Field("right_n").Int()
				out.Emit(pair{int(l), int(r)})
				return nil
			}, join.Global())
			results := tt.Capture(topo, "results", 1, numbers.Global())
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Commit()
				left.End()
				right.End()
				for range 6 {
					c.Advance(110 * time.Millisecond)
					c.RollBack()
				}
				c.WaitEnded()
				got := map[pair]int{}
				for _, p := range results.All() {
					got[p]++
				}
				if want := plainPairs(sides, shape.outer); !maps.Equal(got, want) {
					t.Errorf("got %d rows, of which %d differ, want these %d: %.300s", len(results.All()), len(got), len(want), fmt.Sprint(want))
				}
				wantAll(t, c.Rejected())
			})
		})
	}
}

func TestOneKeyWithMorePiecesThanStayInMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	const bursts = 17_000
	// Burst n is a tuple at 10n seconds, and one at 10n+1 that comes after all of those.
	for name, shape := range map[string]struct {
		spec window.Spec
		of   func(ms, n int64) []Result
	}{
		"tumbling": {window.Spec{Size: 2 * time.Second}, func(ms, n int64) []Result { return []Result{{"k", ms, ms + 2000, 2*n + 1}} }},
		"sessions": {window.Spec{Gap: 1500 * time.Millisecond}, func(ms, n int64) []Result { return []Result{{"k", ms, ms + 2500, 2*n + 1}} }},
		"sliding": {window.Spec{Size: 4 * time.Second, Slide: 2 * time.Second}, func(ms, n int64) []Result {
			return []Result{{"k", ms - 2000, ms + 2000, 2*n + 1}, {"k", ms, ms + 4000, 2*n + 1}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var events []Event
			want := map[Result]int{}
			for i := range 2 * bursts {
				n, second := i%bursts, i/bursts
				events = append(events, at("k", float64(10*n+second), n+second))
				for _, r := range shape.of(10_000*int64(n), int64(n)) {
					want[r] = 1
				}
			}
			shape.spec.Time, shape.spec.Lag = "time", 1000*time.Hour
			topo, source, _, results := direct(shape.spec, events...)
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Commit()
				if shape.spec.Gap == 0 { // sessions take many reads, which are slow in the test kit
					c.RollBack()
				}
				source.End()
				c.WaitEnded()
				got := map[Result]int{}
				for _, r := range results.All() {
					got[r]++
				}
				if !maps.Equal(got, want) {
					t.Errorf("got %d windows, of which %d differ, want %d others", len(results.All()), len(got), len(want))
				}
			})
		})
	}
}

func TestTopRanksMoreWindowsThanStayInMemory(t *testing.T) {
	type total struct{ Start, End, N int }
	const windows = 100
	var totals []total
	var want []string
	for i := range 3 * windows {
		totals = append(totals, total{i % windows, i%windows + 1, i})
		want = append(want, fmt.Sprint([]int{i%3 + 1, i / 3, i/3 + 1, (2-i%3)*windows + i/3}))
	}
	topo := topology.New("test")
	source := tt.AddRewindingFeeder(topo, "source", totals...).End()
	top := must(window.AddTop(topo, "top", 1, window.Top{N: window.MaxTop, Field: "n"}, source.FieldNames(), topology.As[tuple](source).Global()))
	results := tt.Capture(topo, "ranks", 1, top.Global())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		if got := values(results.All(), 0); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	})
}

func TestSlowTimersLetTransactionsEnd(t *testing.T) {
	slow := sums
	slow.Emit = func(w window.Window, sum int64, out *topology.Out[Result]) error {
		time.Sleep(100 * time.Millisecond)
		return sums.Emit(w, sum, out)
	}
	topo := topology.New("test")
	source := tt.AddRewindingFeeder[Event](topo, "source")
	spec := window.Spec{Size: 200 * time.Second, Slide: time.Second, Time: "time", By: []string{"key"}}
	results := tt.Capture(topo, "results", 1, must(window.Add(topo, "windows", 1, spec, slow, source.Fields("key"))).Global())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		source.Feed(at("a", 0, 1))
		source.End()
		if c.Advance(5 * time.Second); len(results.All()) == 0 {
			t.Error("nothing has committed after five seconds")
		}
		if c.WaitEnded(); len(results.All()) != 200 {
			t.Errorf("got %d windows, want 200", len(results.All()))
		}
	})
}

func TestPercentilesSayWhenTheyAreApproximateAndCanStayExact(t *testing.T) {
	const count = 3 * window.ExactPercentiles
	var events []Event
	for i := range count {
		events = append(events, at("k", float64(i%3), 1_000_001+i))
	}
	for _, kind := range []string{"sliding", "sessions", "aggregate"} {
		for _, exact := range []bool{false, true} {
			topo := topology.New("test")
			source := topology.As[tuple](tt.AddRewindingFeeder(topo, "source", events...).End()).Global()
			spec, median := window.Spec{Size: time.Minute, Slide: 30 * time.Second, Time: "time", Lag: time.Minute, Exact: exact}, fields("median=median(n)")
			var c *window.Bolt
			if kind == "sessions" {
				spec.Size, spec.Slide, spec.Gap = 0, 0, 2*time.Second
			}
			if kind == "aggregate" {
				c = must(window.AddAggregate(topo, "bolt", 1, window.Totals{Fields: median, Exact: exact}, source))
			} else {
				c = must(window.AddFields(topo, "bolt", 1, spec, median, source))
			}
			tb := addTable(topo, c, "median")
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.WaitEnded()
				right, note := tb.all()[0] == fmt.Sprintln(float64(1_000_000+count/2)), c.Tasks("bolt")[0].Note
				if right != exact || strings.Contains(note, `"median" has had too many values`) == exact {
					t.Errorf("%s, exact %v: it gives %v, and says %q", kind, exact, tb.all(), note)
				}
			})
		}
	}
}
