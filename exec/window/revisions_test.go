package window_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

// table is what a reader makes of a stream that revises: it takes each previous row out, and puts each new one in.
type table struct {
	mu        sync.Mutex
	fields    []string
	rows      map[string]int
	revisions int
	mistakes  []string
}

type tableTask struct {
	*table
	gathered topology.Bundle
}

func addTable(topo *topology.Topology, from *window.Bolt, fields ...string) *table {
	tb := &table{fields: fields, rows: map[string]int{}}
	topology.AddBolt(topo, "table", 2, func() *tableTask { return &tableTask{table: tb} }, from.Shuffle()).TakesRevisions()
	return tb
}

func (b *tableTask) Process(in tuple, out *topology.Out[topology.None]) error {
	b.gathered.Add(in.WithChange(out.Change()))
	return nil
}

func (b *tableTask) Prepare() ([]byte, error) { return b.gathered.Take(), nil }

func (b *tableTask) Commit(txn topology.Transaction, prepared []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	mark := fmt.Sprint("mark ", txn.Run, txn.Part)
	if b.rows[mark] >= int(txn.Number) {
		return nil
	}
	b.rows[mark] = int(txn.Number)
	for _, in := range must(topology.Unbundle(prepared)) {
		in, c := in.CutChange()
		if c.Retracts() {
			if b.rows[b.show(c.Previous)]--; b.rows[b.show(c.Previous)] < 0 {
				b.mistakes = append(b.mistakes, "took back what it never gave: "+c.Previous.String())
			}
		}
		if c.Kind != topology.Revoked {
			b.rows[b.show(in)]++
		}
		if c.Kind != topology.Added {
			b.revisions++
		}
	}
	return nil
}

func (tb *table) show(row tuple) string {
	var values []any
	for _, field := range tb.fields {
		if at, isTime := row.Field(field).Time(); isTime {
			values = append(values, at.Unix())
		} else {
			values = append(values, row.Get(field))
		}
	}
	return fmt.Sprintln(values...)
}

func (tb *table) all() (rows []string) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	for row, count := range tb.rows {
		if !strings.HasPrefix(row, "mark ") {
			rows = append(rows, slices.Repeat([]string{row}, max(count, 0))...)
		}
	}
	return append(rows, tb.mistakes...)
}

const disorder = 3 * time.Second

var eventFields = []string{"key", "time", "n"}

// trial deals events, whose numbers all differ, to two sources. In a timely one each is in order of time, give or take the disorder.
// In any other they come in any order, with pauses and wrong clocks, and over several runs.
type trial struct {
	*rand.Rand
	timely  bool
	topo    *topology.Topology
	feeders [2]*tt.Feeder[Event]
	events  [2][]Event
}

func newTrial(seed uint64) *trial {
	tr := &trial{Rand: rand.New(rand.NewPCG(seed, 0)), timely: seed%4 == 0, topo: topology.New("test").Set(conf.KeyWorkers, 2)}
	for side := range tr.feeders {
		tr.feeders[side] = tt.AddRewindingFeeder[Event](tr.topo, fmt.Sprint("source", side))
	}
	return tr
}

func eachTrial(t *testing.T, test func(t *testing.T, tr *trial)) {
	for seed := range seeds() {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			tr := newTrial(seed)
			for side := range tr.feeders {
				events, gaps := []Event(nil), 1+tr.IntN(3)
				for i := range 80 {
					events = append(events, at(fmt.Sprint("k", tr.IntN(3)), float64(1000+i*gaps/2-tr.IntN(4)), 1000*side+i))
				}
				for range tr.IntN(80) {
					if i, j := tr.IntN(80), tr.IntN(80); !tr.timely {
						events[i], events[j] = events[j], events[i]
					}
				}
				for i, wild := tr.IntN(77), tr.IntN(4); !tr.timely && wild > 0; i, wild = i+1, wild-1 {
					events[i].Time = events[i].Time.Add(time.Duration(1+seed%2*100*365*24) * time.Hour)
				}
				tr.events[side] = events
			}
			test(t, tr)
		})
	}
}

func (tr *trial) inputs() (inputs []topology.Input[tuple]) {
	for _, f := range tr.feeders {
		inputs = append(inputs, topology.As[tuple](f).Fields("key"))
	}
	return inputs
}

// inOrder returns the events of both sources.
func (tr *trial) inOrder() []Event {
	return slices.SortedFunc(slices.Values(slices.Concat(tr.events[:]...)), func(a, b Event) int { return cmp.Or(a.Time.Compare(b.Time), a.N-b.N) })
}

// run feeds the sources at uneven speeds, with crashes, and returns some fields of the rows that a bolt's output comes to.
func (tr *trial) run(t *testing.T, c *window.Bolt, fields ...string) []string {
	tb := addTable(tr.topo, c, fields...)
	bolt, described := c.Source().Component, must(tr.topo.Describe())
	tt.Run(t, tr.topo, func(t *testing.T, c *tt.Cluster) {
		for left := tr.events; len(left[0])+len(left[1]) > 0; {
			for side := range left {
				count := min(len(left[side]), 1+tr.IntN(20))
				tr.feeders[side].Feed(left[side][:count]...)
				left[side] = left[side][count:]
			}
			switch c.Advance(time.Duration(tr.IntN(300)) * time.Millisecond); tr.IntN(8) {
			case 0:
				c.KillWorker(1 + tr.IntN(2))
			case 1:
				if !tr.timely {
					c.Advance(6 * time.Second)
				}
			case 2:
				c.Rebalance(map[string]int{bolt: 1 + tr.IntN(4), "table": 1 + tr.IntN(3)})
			case 3:
				if !tr.timely {
					tr.end(c)
					tr.feeders[0].Reopen()
					tr.feeders[1].Reopen()
					c.RollBack()
				}
			}
		}
		tr.end(c)
		wantAll(t, c.Rejected())
	})
	if tr.timely && tb.revisions > 0 && !slices.Contains(slices.Collect(maps.Values(described.Revising())), conf.Always) {
		t.Errorf("timely input gave %d revisions", tb.revisions)
	}
	return tb.all()
}

func (tr *trial) end(c *tt.Cluster) {
	tr.feeders[0].End()
	tr.feeders[1].End()
	c.WaitEnded()
}

// shape returns a random kind of window.
func (tr *trial) shape(by ...string) window.Spec {
	spec := []window.Spec{{Size: 4 * time.Second, Slide: 4 * time.Second}, {Size: 6 * time.Second, Slide: 2 * time.Second},
		{Size: 5 * time.Second, Slide: 3 * time.Second}, {Gap: 2 * time.Second}, {Gap: 3 * time.Second}}[tr.IntN(5)]
	if spec.Time, spec.Lag, spec.By = "time", disorder, by; tr.IntN(4) == 0 {
		spec.Early = 50 * time.Millisecond
	}
	return spec
}

func fields(calls ...string) (parsed []window.Field) {
	for _, call := range calls {
		name, call, _ := strings.Cut(call, "=")
		parsed = append(parsed, must(window.ParseField(name, call)))
	}
	return parsed
}

// sums adds a window, and a function that makes its results events again, at their starts or ends. It drops those whose sum is a multiple of 5.
// It returns that, and what a batch job would make of the events.
func (tr *trial) sums(id string, events []Event, inputs ...topology.Input[tuple]) (*window.Bolt, []Event) {
	spec, bound := tr.shape("key"), []string{"start", "end"}[tr.IntN(2)]
	c := must(window.AddFields(tr.topo, id, 2, spec, fields("n=sum(n)"), inputs...))
	mapped := topology.AddFunc(tr.topo, id+"-events", 2, func(in tuple, out *topology.Out[tuple]) error {
		if n, _ := in.Field("n").Int(); n%5 != 0 {
			out.EmitValues(fmt.Sprint("k", n%2), in.Get(bound), n)
		}
		return nil
	}, c.Shuffle()).Outputs(eventFields...).PassesRevisions()
	var results []Event
	for _, r := range plainly(spec, slices.Clone(events)) {
		if ms := map[string]int64{"start": r.Start, "end": r.End}[bound]; r.Sum%5 != 0 {
			results = append(results, Event{fmt.Sprint("k", r.Sum%2), time.UnixMilli(ms), int(r.Sum)})
		}
	}
	slices.SortFunc(results, func(a, b Event) int { return cmp.Or(a.Time.Compare(b.Time), a.N-b.N) })
	return mapped, results
}

// source returns, at random, the sources' events or those that a window makes of them, whose rows are revised.
func (tr *trial) source() ([]Event, []topology.Input[tuple]) {
	if tr.timely || tr.IntN(2) == 0 {
		return tr.inOrder(), tr.inputs()
	}
	c, events := tr.sums("first", tr.inOrder(), tr.inputs()...)
	return events, []topology.Input[tuple]{c.Fields("key")}
}

func TestWindowsAgreeWithABatchJob(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		events, inputs := tr.source()
		spec := tr.shape("key")
		var wanted []string
		for _, r := range plainly(spec, events) {
			wanted = append(wanted, fmt.Sprintln(r.Key, r.Start/1000, r.End/1000, r.Sum))
		}
		wantAll(t, tr.run(t, must(window.AddFields(tr.topo, "window", 3, spec, fields("n=sum(n)"), inputs...)), "key", "start", "end", "n"), wanted...)
	})
}

func TestAggregateAgreesWithABatchJob(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		events, inputs := tr.source()
		counts, highest := map[string]int{}, map[string]int{}
		for _, e := range events {
			counts[e.Key], highest[e.Key] = counts[e.Key]+1, max(highest[e.Key], e.N)
		}
		var wanted []string
		for key, count := range counts {
			wanted = append(wanted, fmt.Sprintln(key, count, highest[key]))
		}
		spec := window.Totals{By: []string{"key"}, Fields: fields("count=count()", "max=max(n)")}
		wantAll(t, tr.run(t, must(window.AddAggregate(tr.topo, "totals", 3, spec, inputs...)), "key", "count", "max"), wanted...)
	})
}

func TestJoinsAgreeWithNestedLoops(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		var sides [2]window.Side
		events, inputs := tr.events, tr.inputs()
		for i := range sides {
			if sides[i] = window.SideOf(tr.feeders[i].Stream, tr.IntN(2) == 0); !tr.timely && tr.IntN(2) == 0 {
				var c *window.Bolt
				c, events[i] = tr.sums(fmt.Sprint("sums", i), events[i], inputs[i])
				sides[i], inputs[i] = window.SideOf(c.Stream, sides[i].Outer), c.Fields("key")
			}
		}
		var c *window.Bolt
		from, size := int64(tr.IntN(9)-5), int64(tr.IntN(2)*3)
		to := from + int64(tr.IntN(3))
		if size > 0 {
			c = must(window.AddJoin(tr.topo, "join", 3, window.Spec{By: []string{"key"}, Size: time.Duration(size) * time.Second, Time: "time", Lag: disorder}, sides[0], sides[1], inputs...))
		} else {
			near := window.Interval{Key: []string{"key"}, From: time.Duration(from) * time.Second, To: time.Duration(to) * time.Second, Time: "time", Lag: disorder}
			c = must(window.AddIntervalJoin(tr.topo, "join", 3, near, sides[0], sides[1], inputs...))
		}
		var wanted []string
		paired := map[[2]int]bool{}
		for i, left := range events[0] {
			for j, right := range events[1] {
				l, r := left.Time.Unix(), right.Time.Unix()
				if left.Key == right.Key && (size > 0 && l/size == r/size || size == 0 && r-l >= from && r-l <= to) {
					wanted, paired[[2]int{0, i}], paired[[2]int{1, j}] = append(wanted, fmt.Sprintln(left.Key, left.N, right.N)), true, true
				}
			}
		}
		for side := range events {
			for i, e := range events[side] {
				if row := []any{e.Key, nil, nil}; !paired[[2]int{side, i}] && sides[side].Outer {
					row[1+side] = e.N
					wanted = append(wanted, fmt.Sprintln(row...))
				}
			}
		}
		wantAll(t, tr.run(t, c, "key", sides[0].Component+"_n", sides[1].Component+"_n"), wanted...)
	})
}

func TestTopAgreesWithABatchJob(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		top, spec := window.Top{N: 1 + tr.IntN(2), Field: "n", Ties: tr.IntN(2) == 0}, tr.shape("key")
		events := tr.inOrder()
		for i := range events {
			events[i].N = 1
		}
		var wanted []string
		counts := plainly(spec, events)
		for _, r := range counts {
			rank := 1
			for _, other := range counts {
				if other.Start == r.Start && other.End == r.End && (other.Sum > r.Sum || !top.Ties && other.Sum == r.Sum && other.Key < r.Key) {
					rank++
				}
			}
			if rank <= top.N {
				wanted = append(wanted, fmt.Sprintln(r.Start/1000, r.End/1000, r.Key, rank))
			}
		}
		counted := must(window.AddFields(tr.topo, "window", 3, spec, fields("n=count()"), tr.inputs()...))
		wantAll(t, tr.run(t, must(window.AddTop(tr.topo, "top", 1, top, counted.FieldNames(), counted.Global())), "start", "end", "key", "rank"), wanted...)
	})
}

func TestTheLastCountOfRevisedRowsAgreesWithABatchJob(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		sums, events := tr.sums("sums", tr.inOrder(), tr.inputs()...)
		counts, last := map[string]int{"k0": 0, "k1": 0}, map[string]int{"k0": 0, "k1": 0}
		for _, e := range events {
			counts[e.Key]++
		}
		count := window.AddCount(tr.topo, "count", 2, []string{"key"}, sums.Fields("key"))
		latest := topology.NewValue[int64]("latest")
		// It gives how much each total differs from the one before, since the table has no order.
		steps := topology.AddFunc(tr.topo, "steps", 1, func(in tuple, out *topology.Out[tuple]) error {
			before, _ := latest.Get(out)
			latest.Set(out, in.Get("count").(int64))
			out.EmitValues(in.Get("key"), in.Get("count").(int64)-before)
			return nil
		}, count.Fields("key")).Outputs("key", "step").Keeps(latest)
		for _, row := range tr.run(t, steps, "key", "step") {
			var key string
			var step int
			must(fmt.Sscan(row, &key, &step))
			last[key] += step
		}
		if !maps.Equal(last, counts) {
			t.Errorf("the last totals are %v, want %v", last, counts)
		}
	})
}

// Each window closes at its own time, so a ranking may be out before the other's results come. Those must revise it.
func TestTopBehindTwoWindowsRanksEachWindowOnce(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		spec := window.Spec{Size: 4 * time.Second, Slide: 4 * time.Second, Time: "time", By: []string{"key"}}
		var sums []Result
		var windows []topology.Input[tuple]
		for side, input := range tr.inputs() {
			spec.Lag = disorder * time.Duration(1+3*side)
			windows = append(windows, must(window.AddFields(tr.topo, fmt.Sprint("window", side), 2, spec, fields("n=sum(n)"), input)).Shuffle())
			sums = append(sums, plainly(spec, slices.Clone(tr.events[side]))...)
		}
		var wanted []string
		for i, r := range sums {
			rank := 1
			for j, other := range sums {
				if other.Start == r.Start && (other.Sum > r.Sum || other.Sum == r.Sum && j < i) {
					rank++
				}
			}
			if rank <= 4 {
				wanted = append(wanted, fmt.Sprintln(r.Start/1000, rank, r.Sum))
			}
		}
		names := []string{"start", "end", "n"}
		merged := topology.AddFunc(tr.topo, "merge", 2, func(in tuple, out *topology.Out[tuple]) error {
			out.EmitValues(in.Get("start"), in.Get("end"), in.Get("n"))
			return nil
		}, windows...).Outputs(names...).PassesRevisions()
		top := must(window.AddTop(tr.topo, "top", 1, window.Top{N: 4, Field: "n"}, names, merged.Global()))
		tr.timely = false // even timely input revises
		wantAll(t, tr.run(t, top, "start", "rank", "n"), wanted...)
	})
}
