package window_test

import (
	"cmp"
	"fmt"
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

const disorder = 3 * time.Second

var eventFields = []string{"key", "time", "n"}

// trial deals events, whose numbers all differ, to two sources. Each is in order of time, give or take the disorder.
type trial struct {
	*rand.Rand
	topo    *topology.Topology
	feeders [2]*tt.Feeder[Event]
	events  [2][]Event
}

func eachTrial(t *testing.T, test func(t *testing.T, tr *trial)) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			tr := &trial{Rand: rand.New(rand.NewPCG(seed, 0)), topo: topology.New("test").Set(conf.KeyWorkers, 2)}
			for side := range tr.feeders {
				tr.feeders[side] = tt.AddRewindingFeeder[Event](tr.topo, fmt.Sprint("source", side))
				for i := range 120 {
					tr.events[side] = append(tr.events[side], at(fmt.Sprint("k", tr.IntN(3)), float64(i/2-tr.IntN(4)), 1000*side+i))
				}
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

// run feeds the sources at uneven speeds, with crashes, and returns some fields of what a bolt emits.
func (tr *trial) run(t *testing.T, c *window.Bolt, fields ...string) (rows []string) {
	results := tt.Capture(tr.topo, "results", 1, c.Global())
	tt.Run(t, tr.topo, func(t *testing.T, c *tt.Cluster) {
		for left := tr.events; len(left[0])+len(left[1]) > 0; {
			for side := range left {
				count := min(len(left[side]), 1+tr.IntN(30))
				tr.feeders[side].Feed(left[side][:count]...)
				if left[side] = left[side][count:]; len(left[side]) == 0 {
					tr.feeders[side].End()
				}
			}
			if c.Advance(time.Duration(tr.IntN(300)) * time.Millisecond); tr.IntN(5) == 0 {
				c.KillWorker(1 + tr.IntN(2))
			}
		}
		c.WaitEnded()
		wantAll(t, c.Rejected())
		for _, result := range results.All() {
			var values []any
			for _, field := range fields {
				if at, isTime := result.Field(field).Time(); isTime {
					values = append(values, at.Unix())
				} else {
					values = append(values, result.Get(field))
				}
			}
			rows = append(rows, fmt.Sprintln(values...))
		}
	})
	return rows
}

func TestDedupeAgreesWithABatchJob(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		within, next := time.Duration(1+tr.IntN(8))*time.Second, map[string]time.Time{}
		var wanted []string
		for _, e := range tr.inOrder() {
			if !e.Time.Before(next[e.Key]) {
				wanted, next[e.Key] = append(wanted, fmt.Sprintln(e.Key, e.Time.Unix())), e.Time.Add(within)
			}
		}
		spec := window.Dedupe{By: []string{"key"}, Within: within, Time: "time", Lag: disorder}
		wantAll(t, tr.run(t, must(window.AddDedupe(tr.topo, "dedupe", 3, spec, eventFields, tr.inputs()...)), "key", "time"), wanted...)
	})
}

func TestAnIntervalJoinAgreesWithNestedLoops(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		from := time.Duration(tr.IntN(9)-5) * time.Second
		to, outer := from+time.Duration(tr.IntN(3))*time.Second, [2]bool{tr.IntN(2) == 0, tr.IntN(2) == 0}
		var wanted []string
		paired := map[int]bool{}
		for _, left := range tr.events[0] {
			for _, right := range tr.events[1] {
				if after := right.Time.Sub(left.Time); left.Key == right.Key && after >= from && after <= to {
					wanted, paired[left.N], paired[right.N] = append(wanted, fmt.Sprintln(left.Key, left.N, right.N)), true, true
				}
			}
		}
		for _, e := range tr.inOrder() {
			if row := []any{e.Key, nil, nil}; !paired[e.N] && outer[e.N/1000] {
				row[1+e.N/1000] = e.N
				wanted = append(wanted, fmt.Sprintln(row...))
			}
		}
		c := must(window.AddIntervalJoin(tr.topo, "join", 3, window.Interval{Key: []string{"key"}, From: from, To: to, Time: "time", Lag: disorder},
			window.SideOf(tr.feeders[0].Stream, outer[0]), window.SideOf(tr.feeders[1].Stream, outer[1]), tr.inputs()...))
		wantAll(t, tr.run(t, c, "key", "source0_n", "source1_n"), wanted...)
	})
}

// kindIs holds for a third of the events.
func kindIs(kind int) window.Condition {
	return window.Condition{Text: fmt.Sprint(kind), Holds: func(in tuple) (bool, error) { return in.Get("n").(int64)%3 == int64(kind), nil }}
}

// plainMatch reads a key's events one by one, for steps that each take one kind. It returns how many events the match uses up.
func plainMatch(events []Event, steps []window.Step, within time.Duration) (used int, end time.Time, firsts int) {
	deadline, step, taken := events[0].Time.Add(within), 0, 0
	for ; used < len(events) && !events[used].Time.After(deadline); used++ {
		kind, due := events[used].N%3, step
		if steps[step].Absent {
			if due++; kind == step {
				return 0, end, 0
			}
		}
		if kind == 0 && (step == 0 || steps[0].Times > 0 && (step == 1 || steps[1].Absent) && taken == 0 && slices.ContainsFunc(steps[1:], isPresent)) {
			firsts++
		}
		if kind != due || due == len(steps) {
			continue
		}
		if step, taken = due, taken+1; taken == max(steps[step].Times, 1) {
			if step, taken = step+1, 0; step == len(steps) {
				return used + 1, events[used].Time, firsts
			}
		}
	}
	if step == len(steps)-1 && steps[step].Absent {
		return used, deadline, firsts
	}
	return 0, end, 0
}

func isPresent(s window.Step) bool { return !s.Absent }

func TestSequencesAgreeWithABatchJob(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		steps := [][]window.Step{{{Times: 3}}, {{Times: 2}, {}}, {{}, {Absent: true}}, {{}, {Absent: true}, {}}, {{}, {Times: 2}, {}}, {{Times: 2}, {}, {Absent: true}}}[tr.IntN(6)]
		for i := range steps {
			steps[i].Name, steps[i].Where = fmt.Sprint("step", i), kindIs(i)
		}
		within, byKey := time.Duration(2+tr.IntN(5))*time.Second, map[string][]Event{}
		all := tr.inOrder()
		slices.SortStableFunc(all, func(a, b Event) int { return cmp.Or(a.Time.Compare(b.Time), a.N%3-b.N%3) })
		for _, e := range all {
			byKey[e.Key] = append(byKey[e.Key], e)
		}
		var wanted []string
		for key, events := range byKey {
			for used := 1; len(events) > 0; events, used = events[max(used, 1):], 1 {
				var end time.Time
				var firsts int
				if events[0].N%3 != 0 {
					continue
				} else if used, end, firsts = plainMatch(events, steps, within); used > 0 {
					wanted = append(wanted, fmt.Sprintln(key, events[0].Time.Unix(), end.Unix(), firsts))
				}
			}
		}
		if len(wanted) == 0 {
			t.Error("there is no match to find")
		}
		spec := window.Sequence{By: []string{"key"}, Steps: steps, Within: within, Time: "time", Lag: disorder, Fields: []window.Field{must(window.ParseField("firsts", "count(step0)"))}}
		wantAll(t, tr.run(t, must(window.AddSequence(tr.topo, "sequence", 3, spec, tr.inputs()...)), "key", "start", "end", "firsts"), wanted...)
	})
}

func TestFirstLastAndFilteredAggregatesAgreeWithABatchJob(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		windows := map[string][]Event{}
		for _, e := range tr.inOrder() {
			for start := e.Time.Unix() - 5; start <= e.Time.Unix(); start++ {
				if start%2 == 0 {
					windows[fmt.Sprint(e.Key, " ", start)] = append(windows[fmt.Sprint(e.Key, " ", start)], e)
				}
			}
		}
		var wanted []string
		for name, events := range windows {
			some := slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.N%3 != 1 })
			wanted = append(wanted, fmt.Sprintln(name, events[0].N, events[len(events)-1].N, len(some)))
		}
		fields := []window.Field{must(window.ParseField("first", "first(n)")), must(window.ParseField("last", "last(n)")), must(window.ParseField("some", "count()"))}
		fields[2].Where = kindIs(1)
		spec := window.Spec{Size: 6 * time.Second, Slide: 2 * time.Second, Time: "time", Lag: disorder, By: []string{"key"}}
		wantAll(t, tr.run(t, must(window.AddFields(tr.topo, "window", 3, spec, fields, tr.inputs()...)), "key", "start", "first", "last", "some"), wanted...)
	})
}

func TestATopWithTiesAgreesWithABatchJob(t *testing.T) {
	eachTrial(t, func(t *testing.T, tr *trial) {
		n, counts := 1+tr.IntN(2), map[int64]map[string]int{}
		for _, e := range tr.inOrder() {
			if counts[e.Time.Unix()] == nil {
				counts[e.Time.Unix()] = map[string]int{}
			}
			counts[e.Time.Unix()][e.Key]++
		}
		var wanted []string
		for start, byKey := range counts {
			for key, count := range byKey {
				rank := 1
				for _, other := range byKey {
					if other > count {
						rank++
					}
				}
				if rank <= n {
					wanted = append(wanted, fmt.Sprintln(start, key, rank))
				}
			}
		}
		spec := window.Spec{Size: time.Second, Time: "time", Lag: disorder, By: []string{"key"}}
		counted := must(window.AddFields(tr.topo, "window", 3, spec, []window.Field{must(window.ParseField("n", "count()"))}, tr.inputs()...))
		top := must(window.AddTop(tr.topo, "top", 1, window.Top{N: n, Field: "n", Ties: true}, counted.FieldNames(), counted.Global()))
		wantAll(t, tr.run(t, top, "start", "key", "rank"), wanted...)
	})
}

func TestAnIntervalJoinOfAHotKeyGoesInSteps(t *testing.T) {
	const each = 200
	tr := &trial{Rand: rand.New(rand.NewPCG(1, 0)), topo: topology.New("test").Set(conf.KeyWorkers, 2)}
	for side := range tr.feeders {
		tr.feeders[side] = tt.AddRewindingFeeder[Event](tr.topo, fmt.Sprint("source", side))
		for i := range each {
			tr.events[side] = append(tr.events[side], at("hot", 0, i))
		}
	}
	c := must(window.AddIntervalJoin(tr.topo, "join", 1, window.Interval{Key: []string{"key"}, Time: "time"},
		window.SideOf(tr.feeders[0].Stream, true), window.SideOf(tr.feeders[1].Stream, true), tr.inputs()...))
	rows := tr.run(t, c, "source0_n", "source1_n")
	if slices.Sort(rows); len(rows) != each*each || len(slices.Compact(rows)) != each*each || strings.Contains(strings.Join(rows, ""), "nil") {
		t.Errorf("there are %d rows, want each of %d pairs", len(rows), each*each)
	}
}
