package window_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

type (
	Event struct {
		Key  string
		Time time.Time
		N    int
	}
	Result struct {
		Key             string
		Start, End, Sum int64
	}
	tuple = topology.Tuple
)

// far is a time far from the epoch, and no multiple of any slide here.
var far = time.Date(2031, 5, 6, 7, 8, 9, 0, time.UTC)

func at(key string, seconds float64, n int) Event {
	return Event{key, time.Unix(0, int64(seconds*1e9)), n}
}

var sums = window.Aggregate[Event, int64, Result]{
	Add:   func(sum *int64, in Event) error { *sum += int64(in.N); return nil },
	Merge: func(sum *int64, later int64) { *sum += later },
	Emit: func(w window.Window, sum int64, out *topology.Out[Result]) error {
		out.Emit(Result{out.KeyTuple().Field("key").String(), w.Start.UnixMilli(), w.End.UnixMilli(), sum})
		return nil
	},
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pass(in Event, out *topology.Out[Event]) error {
	time.Sleep(time.Duration(in.N%4) * time.Millisecond)
	out.Emit(in)
	return nil
}

// windowed is sources → two hops of shuffled tasks → windows.
func windowed(spec window.Spec, sources int) (topo *topology.Topology, feeders []*tt.Feeder[Event], results *tt.Captured[Result], windows *topology.Component[Event, Result]) {
	topo = topology.New("test").Set(conf.KeyWorkers, 2)
	first := topology.AddFunc[Event, Event](topo, "first", 2, pass)
	for i := range sources {
		feeders = append(feeders, tt.AddRewindingFeeder[Event](topo, fmt.Sprint("source", i)))
		first.From(feeders[i].Shuffle())
	}
	spec.By = []string{"key"}
	windows = must(window.Add(topo, "windows", 3, spec, sums, topology.AddFunc(topo, "second", 2, pass, first.Shuffle()).Fields("key")))
	return topo, feeders, tt.Capture(topo, "results", 1, windows.Global()), windows
}

func wantAll[T any](t *testing.T, got []T, wanted ...T) {
	t.Helper()
	texts := func(all []T) (texts []string) {
		for _, v := range all {
			texts = append(texts, fmt.Sprint(v))
		}
		slices.Sort(texts)
		return texts
	}
	if !slices.Equal(texts(got), texts(wanted)) {
		t.Errorf("got  %.2000s\nwant %.2000s", fmt.Sprint(texts(got)), fmt.Sprint(texts(wanted)))
	}
}

// plainly computes windows with nothing but loops.
func plainly(spec window.Spec, events []Event) (results []Result) {
	slices.SortFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	size, slide, gap := spec.Size.Milliseconds(), spec.Slide.Milliseconds(), spec.Gap.Milliseconds()
	for _, e := range events {
		ms := e.Time.UnixMilli()
		if gap > 0 {
			if i := slices.IndexFunc(results, func(r Result) bool { return r.Key == e.Key && ms < r.End }); i >= 0 {
				results[i].End, results[i].Sum = ms+gap, results[i].Sum+int64(e.N)
			} else {
				results = append(results, Result{e.Key, ms, ms + gap, int64(e.N)})
			}
			continue
		}
		for start := ms / slide * slide; start+size > ms; start -= slide {
			if i := slices.IndexFunc(results, func(r Result) bool { return r.Key == e.Key && r.Start == start }); i >= 0 {
				results[i].Sum += int64(e.N)
			} else {
				results = append(results, Result{e.Key, start, start + size, int64(e.N)})
			}
		}
	}
	return results
}

func TestWindowsDependOnNeitherSpeedNorFaults(t *testing.T) {
	for name, spec := range map[string]window.Spec{
		"tumbling": {Size: 3 * time.Second, Slide: 3 * time.Second}, "sliding": {Size: 10 * time.Second, Slide: 2 * time.Second},
		"a slide of 700 ms": {Size: 2 * time.Second, Slide: 700 * time.Millisecond}, "sessions": {Gap: 1500 * time.Millisecond},
	} {
		for _, live := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", live ", live), func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(len(name)), 0))
				spec.Time, spec.Lag = "time", 2*time.Second
				topo, feeders, results, _ := windowed(spec, 2)
				var all []Event
				tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
					for step := range 300 {
						for source, feeder := range feeders { // the second runs three times as fast
							e := Event{fmt.Sprint(random.IntN(5)), far.Add(time.Duration(step*200*(1+2*source)-random.IntN(2000)) * time.Millisecond), step}
							all = append(all, e)
							feeder.Feed(e)
						}
						if live {
							c.Advance(20 * time.Millisecond)
						}
						if live && step%70 == 69 {
							c.KillWorker(1 + step/70%2)
						}
					}
					if c.Commit(); len(results.All()) == 0 {
						t.Error("no window closed before the end")
					}
					feeders[0].End()
					feeders[1].End()
					c.WaitEnded()
					wantAll(t, results.All(), plainly(spec, all)...)
					wantAll(t, c.Rejected())
				})
			})
		}
	}
}

func direct(spec window.Spec, events ...Event) (*topology.Topology, *tt.Feeder[Event], *topology.Component[Event, Result], *tt.Captured[Result]) {
	topo := topology.New("test")
	source := tt.AddRewindingFeeder(topo, "source", events...)
	spec.By = []string{"key"}
	windows := must(window.Add(topo, "windows", 2, spec, sums, source.Fields("key")))
	return topo, source, windows, tt.Capture(topo, "results", 1, windows.Global())
}

func TestATupleIsLateInABacklogJustAsItWouldBeLive(t *testing.T) {
	events := []Event{at("a", 1, 1), at("b", 16, 2), at("a", 2, 4), at("a", 8, 8), at("c", 12, 16)}
	for _, live := range []bool{false, true} {
		topo, source, windows, results := direct(window.Spec{Size: 10 * time.Second, Slide: 5 * time.Second, Time: "time", Lag: 3 * time.Second})
		late := tt.Capture(topo, "late", 1, topology.Side(windows, window.Late[Event]()).Global())
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			for _, e := range events {
				if source.Feed(e); live {
					c.Commit()
				}
			}
			source.End()
			c.WaitEnded()
			wantAll(t, results.All(), Result{"a", -5000, 5000, 1}, Result{"a", 0, 10000, map[bool]int64{false: 9, true: 1}[live]}, Result{"a", 5000, 15000, 8},
				Result{"b", 10000, 20000, 2}, Result{"b", 15000, 25000, 2}, Result{"c", 5000, 15000, 16}, Result{"c", 10000, 20000, 16})
			if revised := len(c.Rejected()); live != (revised == 1) { // a tuple that one window still takes counts in all
				t.Errorf("%d rows were revised", revised)
			}
			if got := late.All(); len(got) != 1 || got[0].N != 4 {
				t.Errorf("late: %v", got)
			}
		})
	}
}

func TestAWindowByArrivalOutlastsTheTimeoutAndAKill(t *testing.T) {
	topo, source, _, results := direct(window.Spec{Size: 5 * time.Minute, Time: window.Arrival})
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		start := time.Now().Truncate(time.Hour).UnixMilli()
		for minute := range 7 {
			source.Feed(at("a", 0, 1<<minute))
			if c.Advance(61 * time.Second); minute == 2 {
				c.KillWorker(1)
			}
		}
		wantAll(t, results.All(), Result{"a", start, start + 300_000, 31})
	})
}

func TestWindowsByCount(t *testing.T) {
	for spec, wanted := range map[[2]int][]int64{{3, 0}: {7, 56, 64}, {4, 2}: {3, 15, 60, 112}, {3, 2}: {3, 14, 56, 96}} {
		topo, source, _, results := direct(window.Spec{Count: spec[0], Every: spec[1], Time: window.Arrival})
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			for i := range 7 {
				source.Feed(at("a", 0, 1<<i))
			}
			source.End()
			c.WaitEnded()
			var got []int64
			for _, r := range results.All() {
				got = append(got, r.Sum)
			}
			wantAll(t, got, wanted...)
		})
	}
}

func values(tuples []tuple, skip int) (rows []string) {
	for _, t := range tuples {
		rows = append(rows, fmt.Sprint(t.Values()[skip:]))
	}
	return rows
}

func TestAggregatesOfFields(t *testing.T) {
	type Reading struct {
		Time  float64
		Value any
	}
	var fields []window.Field
	for _, call := range []string{"count()", "COUNT(value)", "sum(value)", "min(value)", "max( value )", "mean(value)", "distinct(value)", "median(value)", "percentile(value, 99)"} {
		fields = append(fields, must(window.ParseField(call, call)))
	}
	topo := topology.New("test")
	source := tt.AddRewindingFeeder(topo, "source", Reading{0, 9}, Reading{0.5, "10"}, Reading{1, nil}, Reading{1, "ten"}, Reading{1.5, 9}, Reading{2, 0.5}, Reading{1e11, 1})
	spec := window.Spec{Size: 2 * time.Second, Slide: time.Second, Time: "time"}
	results := tt.Capture(topo, "results", 1, must(window.AddFields(topo, "w", 1, spec, fields, topology.As[tuple](source).Global())).Global())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Commit()
		c.KillWorker(1)
		source.End()
		c.WaitEnded()
		wantAll(t, values(results.All(), 2), "[2 2 19 9 10 9.5 2 9 10]", "[4 3 28 9 10 9.333333333333334 2 9 10]", "[3 2 9.5 0.5 9 4.75 2 0.5 9]", "[1 1 0.5 0.5 0.5 0.5 1 0.5 0.5]")
		if r := c.Rejected(); len(r) != 2 || !strings.Contains(r[0].Cause, `sum(value): "ten" is not a number`) || !strings.Contains(r[1].Cause, "tells its unit") {
			t.Errorf("rejected: %v", r)
		}
	})
}

func TestLargeAggregatesStayWithinTheirStatedError(t *testing.T) {
	var distinct, half window.Distinct
	var percentiles, more window.Percentiles
	const n = 300_000
	for i := range n {
		if i%2 == 0 {
			distinct.Add(fmt.Sprint(i))
			percentiles.Add(float64(i))
		} else {
			more.Add(float64(i))
		}
		half.Add(fmt.Sprint(i/2*2 + 1))
	}
	distinct.Merge(half)
	percentiles.Merge(more)
	for name, ratio := range map[string]float64{"distinct": float64(distinct.Count()) / n, "median": percentiles.At(50) / (n / 2), "p99": percentiles.At(99) / (0.99 * n)} {
		if math.Abs(ratio-1) > 0.01 {
			t.Errorf("%s is %v of the truth", name, ratio)
		}
	}
	var sum window.Sum
	sum.AddInt(math.MaxInt64)
	sum.AddInt(math.MaxInt64)
	if total, exact := sum.Decimal(); !exact || total.String() != "18446744073709551614" {
		t.Errorf("a sum that overflows is %+v", sum)
	}
}

func TestJoins(t *testing.T) {
	type Click struct {
		Key  any
		Time int
		Page string
	}
	for outer, wanted := range map[[2]bool][]string{
		{false, false}: {"[1 1 a 3 x]", "[1 2 b 3 x]"},
		{true, false}:  {"[1 1 a 3 x]", "[1 2 b 3 x]", "[2 9 c <nil> <nil>]", "[<nil> 9 d <nil> <nil>]"},
		{true, true}:   {"[1 1 a 3 x]", "[1 2 b 3 x]", "[2 9 c <nil> <nil>]", "[<nil> 9 d <nil> <nil>]", "[2 <nil> <nil> 10 y]", "[<nil> <nil> <nil> 9 z]"},
	} {
		topo := topology.New("test").Set(conf.KeyWorkers, 2)
		left := tt.AddRewindingFeeder(topo, "left", Click{1, 1, "a"}, Click{1, 2, "b"}, Click{2, 9, "c"}, Click{nil, 9, "d"}).End()
		right := tt.AddRewindingFeeder(topo, "right", Click{1.0, 3, "x"}, Click{nil, 9, "z"})
		spec := window.Spec{Size: 10 * time.Second, Time: "time", By: []string{"key"}}
		join := must(window.AddJoin(topo, "join", 3, spec, window.SideOf(left.Stream, outer[0]), window.SideOf(right.Stream, outer[1]),
			topology.As[tuple](left).Fields("key"), topology.As[tuple](right).Fields("key")))
		wantAll(t, join.FieldNames(), "start", "end", "key", "left_time", "left_page", "right_time", "right_page")
		results := tt.Capture(topo, "results", 1, join.Global())
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			c.Commit()
			c.LoseWorker(1)
			right.Feed(Click{2, 10, "y"})
			right.End()
			c.WaitEnded()
			wantAll(t, values(results.All(), 2), wanted...)
		})
	}
}

func TestAJoinOfAHotKeyEmitsOverSeveralTransactions(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	const each = 600
	var events []Event
	for n := range each {
		events = append(events, at("hot", 1, n))
	}
	topo := topology.New("test")
	left, right := tt.AddRewindingFeeder(topo, "left", events...).End(), tt.AddRewindingFeeder(topo, "right", events...).End()
	join := must(window.AddJoin(topo, "join", 1, window.Spec{Size: 10 * time.Second, Time: "time", By: []string{"key"}},
		window.SideOf(left.Stream, true), window.SideOf(right.Stream, true), topology.As[tuple](left).Fields("key"), topology.As[tuple](right).Fields("key")))
	results := tt.Capture(topo, "results", 1, topology.As[pair](join).Global())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for len(results.All()) == 0 {
			c.Advance(time.Millisecond)
		}
		if first := len(results.All()); first > each*each/2 {
			t.Errorf("one transaction had %d pairs", first)
		}
		c.KillWorker(1)
		c.WaitEnded()
		distinct := map[pair]bool{}
		for _, p := range results.All() {
			distinct[p] = true
		}
		if len(distinct) != each*each || len(results.All()) != each*each {
			t.Errorf("got %d pairs, of which %d differ, want %d", len(results.All()), len(distinct), each*each)
		}
	})
}

type pair struct {
	Left  int `gale:"left_n"`
	Right int `gale:"right_n"`
}

func TestARollingTopAndAWindowOfWindows(t *testing.T) {
	topo := topology.New("test").Set(conf.KeyWorkers, 2)
	source := tt.AddRewindingFeeder[Event](topo, "source")
	spec := window.Spec{Size: 2 * time.Second, Slide: time.Second, Time: "time", By: []string{"key"}}
	counts := must(window.AddFields(topo, "counts", 3, spec, []window.Field{must(window.ParseField("n", "sum(n)"))}, topology.As[tuple](source).Fields("key")))
	top := tt.Capture(topo, "ranks", 1, must(window.AddTop(topo, "top", 1, window.Top{N: 2, Field: "n"}, counts.FieldNames(), counts.Global())).Global())
	totals := tt.Capture(topo, "totals", 1, must(window.AddFields(topo, "total", 1, window.Spec{Size: 2 * time.Second, Time: "start"},
		[]window.Field{must(window.ParseField("n", "sum(n)"))}, counts.Global())).Global())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for _, e := range []Event{at("a", 0, 5), at("b", 0, 3), at("c", 0, 3), at("c", 1, 4), at("d", 1, 1), at("d", 2, 9)} {
			source.Feed(e)
			c.Commit()
		}
		source.End()
		c.WaitEnded()
		var ranks []string
		for _, r := range top.All() {
			ranks = append(ranks, fmt.Sprint(r.Get("end").(time.Time).Unix(), r.Get("rank"), " ", r.Get("key"), r.Get("n")))
		}
		wantAll(t, ranks, "1 1 a5", "1 2 b3", "2 1 c7", "2 2 a5", "3 1 d10", "3 2 c4", "4 1 d9")
		wantAll(t, values(totals.All(), 2), "[11]", "[30]", "[9]")
		wantAll(t, c.Rejected())
	})
}
