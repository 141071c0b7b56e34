package window_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/window"
)

// seeds has each property test run on more of them if SEEDS says how many.
func seeds() uint64 {
	if n, err := strconv.ParseUint(os.Getenv("SEEDS"), 10, 64); err == nil {
		return n
	} else if testing.Short() {
		return 4
	}
	return 16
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
		got := tr.run(t, must(window.AddDedupe(tr.topo, "dedupe", 3, spec, eventFields, tr.inputs()...)), "key", "time")
		if tr.timely {
			wantAll(t, got, wanted...)
		}
		// It never revises, so stragglers may change which tuples pass. Still none that pass are near, and every tuple is near one.
		for _, e := range tr.inOrder() {
			near := 0
			for _, row := range got {
				var key string
				var seconds int64
				if must(fmt.Sscan(row, &key, &seconds)); key == e.Key && e.Time.Sub(time.Unix(seconds, 0)).Abs() < within {
					near++
				}
			}
			if near == 0 || near > 1 && slices.Contains(got, fmt.Sprintln(e.Key, e.Time.Unix())) {
				t.Errorf("%d that passed are within %s of %v", near, within, e)
			}
		}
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
		all, inputs := tr.source()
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
		spec := window.Sequence{By: []string{"key"}, Steps: steps, Within: within, Time: "time", Lag: disorder, Fields: []window.Field{must(window.ParseField("firsts", "count(step0)"))}}
		wantAll(t, tr.run(t, must(window.AddSequence(tr.topo, "sequence", 3, spec, inputs...)), "key", "start", "end", "firsts"), wanted...)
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

func TestAnIntervalJoinOfAHotKeyGoesInSteps(t *testing.T) {
	const each = 200
	tr := newTrial(0)
	for side := range tr.feeders {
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
