package figures

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

var (
	noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	run  = fsm.Run{ID: "run", Origin: "origin", Topology: conf.Topology{Name: "t", Components: []conf.Component{{ID: "bolt", Kind: conf.Bolt, Parallelism: 2}}}}
)

// worker has one task, which acks ten tuples a second and is busy half of the time.
type worker struct {
	store     *Store
	task      int
	boot      uint64
	started   time.Time
	inactive  bool
	lastError *stats.TaskError
}

func (w *worker) report(now time.Time) {
	up := float64(now.Sub(w.started))
	own := stats.Tally{Sums: map[stats.Figure]float64{stats.Elapsed: up}}
	task := stats.Tally{Sums: map[stats.Figure]float64{stats.Elapsed: up, stats.Busy: up / 2, stats.Acked: 10 * now.Sub(w.started).Seconds()}}
	w.store.Record(run, "node", &stats.Report{
		Worker: w.task, Endpoint: conf.Endpoint{Boot: w.boot}, Active: !w.inactive,
		Tasks:    []stats.TaskReport{{Task: w.task, Component: "bolt", State: stats.TaskRunning, LastError: w.lastError}},
		Measures: []stats.Measure{{Tally: own}, {Task: w.task, Component: "bolt", Tally: task, Levels: map[stats.Figure]float64{stats.Pending: 1}}},
	}, strings.NewReplacer("secret", "${X}").Replace, now)
}

func (w *worker) reportUntil(from, to, every time.Duration) {
	for at := from + every; at <= to; at += every {
		w.report(noon.Add(at))
	}
}

func boltOf(p snapshot) api.ComponentFigures {
	return p.topology(run, api.View{Window: api.AllTime}).Components[0]
}

func ackedIn(c api.ComponentFigures) string {
	return fmt.Sprint(c.Windows[api.TenMinutes].Acked, c.Windows[api.ThreeHours].Acked, c.Windows[api.OneDay].Acked, c.Acked)
}

var whole = query{Origin: run.Origin, Run: run.ID}

func TestWindowsMoveOnAndOutlastAWorker(t *testing.T) {
	w := &worker{store: NewStore(), task: 1, boot: 1, started: noon}
	w.reportUntil(0, time.Hour, 10*time.Second)
	w.boot, w.started = 2, noon.Add(time.Hour)
	w.reportUntil(time.Hour, time.Hour+time.Minute, time.Second)
	now := noon.Add(time.Hour + time.Minute)
	if c := boltOf(w.store.answer(whole, now)); ackedIn(c) != "6000 36600 36600 36600" || c.Now.Acked != 10 || c.Now.Capacity != 0.5 || c.Now.Pending != 1 {
		t.Errorf("the windows have %s, and now is %+v", ackedIn(c), c.Now)
	}
	if c := boltOf(w.store.answer(whole, now.Add(4*time.Hour))); ackedIn(c) != "0 0 36600 36600" || c.Now != (api.Current{Silent: true}) {
		t.Errorf("later the windows have %s, and now is %+v", ackedIn(c), c.Now)
	}
	if steps := len(w.store.topologies[run.Origin].Components["bolt"].Steps[api.TenMinutes]); steps > componentSteps {
		t.Errorf("a window keeps %d steps", steps)
	}
}

func TestASavedStoreCatchesUpWithItsWorkers(t *testing.T) {
	w, path := &worker{store: NewStore(), task: 1, boot: 1, started: noon}, filepath.Join(t.TempDir(), "figures")
	w.reportUntil(0, time.Minute, time.Second)
	if err := w.store.Save(path); err != nil {
		t.Fatal(err)
	}
	w.store = LoadStore(path)
	w.report(noon.Add(2 * time.Minute))
	if c := boltOf(w.store.answer(whole, noon.Add(2*time.Minute))); ackedIn(c) != "1200 1200 1200 1200" || c.Now.Acked != 10 {
		t.Errorf("the windows have %s, and now is %+v", ackedIn(c), c.Now)
	}
	if w.store.Prune(new(fsm.State)); len(w.store.topologies) > 0 {
		t.Error("a topology that has ended is kept")
	}
}

func TestALostNodeStaysInTheTotalsButNotInTheRates(t *testing.T) {
	var snapshots []snapshot
	for task := range 2 {
		w := &worker{store: NewStore(), task: task + 1, boot: 1, started: noon}
		w.reportUntil(0, time.Minute, time.Second)
		snapshots = append(snapshots, w.store.answer(whole, noon.Add(time.Minute)))
	}
	for age, want := range map[time.Duration]string{0: "1200 1200 1200 1200 20 2", time.Minute: "1200 1200 1200 1200 10 1", time.Hour: "600 1200 1200 1200 10 1"} {
		var merged snapshot
		merged.merge(snapshots[0], 0)
		merged.merge(snapshots[1], age)
		if c := boltOf(merged); fmt.Sprint(ackedIn(c), " ", c.Now.Acked, c.States[stats.TaskRunning]) != want {
			t.Errorf("with a page that is %s old: %s, %+v, %v; want %s", age, ackedIn(c), c.Now, c.States, want)
		}
	}
}

func TestAnErrorThatRepeatsLeavesRoomForOthers(t *testing.T) {
	w := &worker{store: NewStore(), task: 1, boot: 1, started: noon}
	for second := range 40 {
		now := noon.Add(time.Duration(second+1) * time.Second)
		if w.lastError = (&stats.TaskError{Time: now, Message: "again"}); second == 0 {
			w.lastError = &stats.TaskError{Time: now, Message: "a secret", Tuple: "secret"}
		}
		w.report(now)
	}
	errors := w.store.topologies[run.Origin].Errors["bolt"]
	if len(errors) != 2 || errors[0].Time != noon.Add(40*time.Second) || errors[1].Message+errors[1].Tuple != "a ${X}${X}" {
		t.Errorf("the errors are %+v", errors)
	}
}

func TestALostNodesTotalsOutlastThisDaemon(t *testing.T) {
	lost, path := &worker{store: NewStore(), task: 1, boot: 1, started: noon}, filepath.Join(t.TempDir(), "figures")
	lost.reportUntil(0, time.Minute, time.Second)
	store := NewStore()
	store.withCopies(run.Origin, "self", map[string]datedSnapshot{"lost": {lost.store.answer(whole, noon.Add(time.Minute)), noon.Add(time.Minute)}})
	if err := store.Save(path); err != nil {
		t.Fatal(err)
	}
	cluster := NewCluster(Options{Self: "self", Store: LoadStore(path)})
	if f := cluster.Topology(new(fsm.State), run, api.View{Window: api.AllTime}); f.Components[0].Acked != 600 {
		t.Errorf("the bolt has %+v", f.Components[0].Measured)
	}
}

func historyOf(window api.Window, now time.Time, workers ...*worker) string {
	var merged snapshot
	for _, w := range workers {
		merged.merge(w.store.answer(query{Origin: run.Origin, Component: "bolt", Window: window, History: true}, now), 0)
	}
	var rates []string
	for _, point := range merged.history(run, "bolt", window, now).Points {
		rates = append(rates, fmt.Sprintf("%.0f", point.Acked))
	}
	return strings.Join(rates, " ")
}

func TestHistoryCountsATaskThatMovesOnce(t *testing.T) {
	before, after := &worker{store: NewStore(), task: 1, boot: 1, started: noon}, &worker{store: NewStore(), task: 1, boot: 2, started: noon.Add(4 * time.Minute)}
	before.reportUntil(0, 4*time.Minute, time.Second)
	after.reportUntil(4*time.Minute, 8*time.Minute, time.Second)
	if got := historyOf(api.ThreeHours, noon.Add(8*time.Minute), before, after); got != "10 10 10" {
		t.Errorf("the rates are %s", got)
	}
}

func TestHistoryWaitsForEveryHeartbeatOfAStep(t *testing.T) {
	early, late := &worker{store: NewStore(), task: 1, boot: 1, started: noon}, &worker{store: NewStore(), task: 2, boot: 1, started: noon}
	early.reportUntil(0, 20*time.Second, time.Second)
	late.reportUntil(-time.Second/2, 20*time.Second, time.Second)
	if got := historyOf(api.TenMinutes, noon.Add(20*time.Second), early, late); got != "20 20" {
		t.Errorf("the rates are %s", got)
	}
}

func TestFiguresSettleAfterEachActivationAndRestart(t *testing.T) {
	w, placed, at := &worker{store: NewStore(), task: 1, boot: 1, started: noon}, run, time.Duration(0)
	placed.Phase, placed.Assignment.Workers = fsm.Active, []conf.Worker{{ID: 1}}
	expectAfter := func(more time.Duration, want bool) {
		t.Helper()
		w.reportUntil(at, at+more, time.Second)
		at += more
		var merged snapshot
		merged.merge(w.store.answer(whole, noon.Add(at)), 0)
		if f := merged.topology(placed, api.View{Window: api.AllTime}); f.Settling != want || f.Now.Silent {
			t.Errorf("after %s, settling is %v and silent is %v", at, f.Settling, f.Now.Silent)
		}
	}
	expectAfter(9*time.Second, true)
	expectAfter(2*time.Second, false)
	w.inactive, placed.Inactive = true, true
	expectAfter(3*time.Second, false)
	placed.Inactive = false // before the worker has heard of it
	expectAfter(time.Second, true)
	w.inactive = false
	expectAfter(9*time.Second, true)
	expectAfter(2*time.Second, false)
	w.boot, w.started = 2, noon.Add(at)
	expectAfter(time.Second, true)
}
