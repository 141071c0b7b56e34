package topology_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

type entry struct{ N, Version int }

// ledger is a source of records with a log of changes. Its spout's tasks share the ids.
type ledger struct {
	mu      sync.Mutex
	records map[int]entry
	log     []int
	down    bool
}

func (l *ledger) edit(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *ledger) set(id int, e *entry) {
	l.edit(func() {
		if delete(l.records, id); e != nil {
			l.records[id] = *e
		}
		l.log = append(l.log, id)
	})
}

type ledgerSpout struct {
	*ledger
	task *topology.Task
	read int
	// directTo, if set, is the bolt to whose tasks it deals the records by their number.
	directTo string
}

func (s *ledgerSpout) Open(task *topology.Task) error {
	s.task = task
	return nil
}

func (s *ledgerSpout) tell(out *topology.StateOut[entry], ids func() []int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		s.read = len(s.log)
		return topology.Unavailable(errors.New("the ledger is down"))
	}
	for _, id := range ids() {
		if e, exists := s.records[id]; !exists || id%s.task.Count() != s.task.Index() {
			out.Remove(fmt.Sprint(id))
		} else if s.directTo == "" {
			out.Add(fmt.Sprint(id), e)
		} else {
			tasks := s.task.TasksOf(s.directTo)
			out.AddDirect(tasks[e.N%len(tasks)], fmt.Sprint(id), e)
		}
	}
	s.read = len(s.log)
	return nil
}

func (s *ledgerSpout) List(_ context.Context, out *topology.StateOut[entry]) error {
	return s.tell(out, func() []int { return slices.Collect(maps.Keys(s.records)) })
}

func (s *ledgerSpout) Poll(_ context.Context, out *topology.StateOut[entry]) error {
	return s.tell(out, func() []int { return s.log[s.read:] })
}

func addLedger(topo *topology.Topology) (*ledger, *topology.Component[topology.None, entry]) {
	l := &ledger{records: map[int]entry{}}
	return l, topology.AddStateSpout(topo, "ledger", 1, func() *ledgerSpout { return &ledgerSpout{ledger: l} })
}

// watcher is a bolt that emits how many of its records have its input's number, or else a spout that emits nothing.
type watcher struct {
	topology.Unreliable
	views *sync.Map
	spout string
	index *topology.Index[int, entry]
}

func (w *watcher) Open(task *topology.Task) error {
	view, err := topology.Watch[entry](task, cmp.Or(w.spout, "ledger"))
	w.index = topology.IndexBy(view, func(e entry) int { return e.N })
	w.views.Store(task.ID(), view)
	return err
}

func (w *watcher) Process(in Num, out *out) error {
	out.Emit(Num{w.index.Count(in.N)})
	return nil
}

func (*watcher) Next(context.Context, *spout) error { return nil }

func TestEveryViewEqualsItsShareAfterAnyFaults(t *testing.T) {
	seeds := uint64(12)
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { checkShares(t, seed) }) })
	}
}

// sharing is one run of a topology that subscribes to a ledger by every grouping.
type sharing struct {
	*topologytest.Cluster
	views *sync.Map
	// meet sends a tuple with each number to the bolts that group by it, and returns how many records each met.
	meet func(probes []Num) []Num
}

// startSharing with the ledger of a stopped run is a rebalance: every task starts anew, in other numbers and places.
func startSharing(t *testing.T, l *ledger, random *rand.Rand, transactions bool) sharing {
	topo, views := topology.New("test").Set(conf.KeyWorkers, 2+random.IntN(3)).Set(conf.KeySyncPoll, 3600), new(sync.Map)
	if transactions {
		topo.Set(conf.KeyGuarantee, string(conf.ExactlyOnce))
	}
	some, watch := func() int { return 1 + random.IntN(3) }, func() *watcher { return &watcher{views: views} }
	records := topology.AddStateSpout(topo, "ledger", some(), func() *ledgerSpout { return &ledgerSpout{ledger: l} })
	aimed := topology.AddStateSpout(topo, "aimed", some(), func() *ledgerSpout { return &ledgerSpout{ledger: l, directTo: "direct"} })
	probes := topologytest.AddRewindingFeeder[Num](topo, "probes")
	counts := topologytest.Capture(topo, "counts", 1,
		topology.AddBolt(topo, "keyed", some(), watch, probes.Fields("n")).Tasks(2+some()).Subscribes(records.Fields("n")).Shuffle(),
		topology.AddBolt(topo, "partial", 1+some(), watch, probes.PartialKey("n")).Subscribes(records.PartialKey("n")).Shuffle())
	topology.AddBolt[*watcher, Num, Num](topo, "dealt", some(), watch).Subscribes(records.Shuffle())
	topology.AddBolt[*watcher, Num, Num](topo, "all", 2, watch).Subscribes(records.All())
	topology.AddBolt[*watcher, Num, Num](topo, "custom", some(), watch).Subscribes(records.Custom(func(_ *topology.Task, tasks []int) topology.Grouper {
		return func(chosen []int, record topology.Tuple) []int {
			n, _ := record.Field("n").Int()
			return append(chosen, tasks[int(n)%len(tasks)])
		}
	}))
	topology.AddBolt[*watcher, Num, Num](topo, "direct", some(), func() *watcher { return &watcher{views: views, spout: "aimed"} }).
		Subscribes(aimed.DeclareDirect().Direct())
	c := topologytest.Start(t, topo)
	return sharing{c, views, func(numbers []Num) []Num {
		probes.Feed(numbers...)
		c.Wait()
		return counts.All()
	}}
}

func checkShares(t *testing.T, seed uint64) {
	random, l := rand.New(rand.NewPCG(seed, 9)), &ledger{records: map[int]entry{}}
	c := startSharing(t, l, random, seed%2 == 1)
	for step := range 150 {
		workers := c.Workers()
		switch dice := random.IntN(40); {
		case dice == 39 && !l.down && step < 100:
			c.Stop()
			c = startSharing(t, l, random, seed%2 == 1)
		case dice == 0 && len(workers) > 1:
			c.LoseWorker(workers[random.IntN(len(workers))].ID)
		case dice < 3:
			c.KillWorker(workers[random.IntN(len(workers))].ID)
		case dice < 5:
			l.edit(func() { l.down = !l.down })
		case dice < 8 && !l.down && seed%2 == 0:
			c.Advance(0)
			tasks := c.Tasks([]string{"ledger", "keyed", "all"}[dice-5])
			c.KillTask(tasks[random.IntN(len(tasks))].Task)
		case dice < 14:
			c.Advance(time.Duration(random.IntN(60)) * time.Millisecond)
		case dice < 21:
			l.set(random.IntN(30), nil)
		default:
			l.set(random.IntN(30), &entry{random.IntN(8), step})
		}
	}
	l.edit(func() { l.down = false })
	c.Advance(20 * time.Second)

	want, perKey := map[string]entry{}, make([]Num, 8)
	for id, e := range l.records {
		want[fmt.Sprint(id)] = e
		perKey[e.N].N++
	}
	for bolt, copies := range map[string]int{"keyed": 1, "dealt": 1, "custom": 1, "direct": 1, "partial": 2, "all": 2} {
		got, total := map[string]entry{}, 0
		tasks := c.Tasks(bolt)
		for i, task := range tasks {
			view, _ := c.views.Load(task.Task)
			for id, e := range view.(*topology.View[entry]).All() {
				if (bolt == "custom" || bolt == "direct") && e.N%len(tasks) != i || e != want[id] {
					t.Errorf("task %d of %s has %v as record %s", i, bolt, e, id)
				}
				got[id], total = e, total+1
			}
		}
		if !maps.Equal(got, want) || total != copies*len(want) {
			t.Errorf("%s has %d records: %v, want %v", bolt, total, got, want)
		}
	}
	if met := c.meet(slices.Repeat(numbers(8), 3)); !slices.Equal(sorted(met), sorted(slices.Repeat(perKey, 6))) {
		t.Errorf("tuples met %v records with their keys, want each of %v six times", met, perKey)
	}
}

func TestInputAndStatusesWaitForATaskThatLacksItsShare(t *testing.T) {
	topo, views := topology.New("test").Set(conf.KeyWorkers, 2), new(sync.Map)
	l, records := addLedger(topo)
	l.records[1] = entry{N: 7}
	probes, watch := topologytest.AddFeeder[Num](topo, "probes"), func() *watcher { return &watcher{views: views} }
	counts := topologytest.Capture(topo, "counts", 1, topology.AddBolt(topo, "watch", 1, watch, probes.Shuffle()).Subscribes(records.Global()).Shuffle())
	topology.AddSpout(topo, "listener", 1, watch).Subscribes(records.All())
	statuses := topologytest.Capture(topo, "statuses", 1, topology.Side(records, topology.Synced).Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		l.set(1, nil)
		c.WaitUntil("the removal has arrived", func() bool { return len(statuses.All()) == 2 })
		if view, _ := views.Load(c.Tasks("listener")[0].Task); view.(*topology.View[entry]).Len() != 0 || !statuses.All()[1].Removed {
			t.Errorf("after %v, the spout has %v", statuses.All(), view)
		}

		l.edit(func() { l.down = true })
		l.set(2, &entry{N: 7})
		c.KillWorker(1)
		c.KillWorker(2)
		probes.Feed(Num{7})
		c.Advance(5 * time.Minute)
		if task := c.Tasks("watch")[0]; len(counts.All()) > 0 || len(statuses.All()) > 2 || !strings.Contains(task.Note, `records from "ledger"`) {
			t.Errorf("it emitted %v, with statuses %v, and is %+v", counts.All(), statuses.All(), task)
		}
		l.edit(func() { l.down = false })
		c.WaitUntil("all goes on", func() bool { return len(counts.All()) > 0 && len(statuses.All()) == 3 })
		if !slices.Equal(counts.All(), []Num{{1}}) || len(probes.Failed()) > 0 {
			t.Errorf("it emitted %v, and %v failed", counts.All(), probes.Failed())
		}
	})
}

func TestMistakesWithSubscriptionsAreNamed(t *testing.T) {
	topo := topology.New("test")
	_, records := addLedger(topo)
	topologytest.Capture(topo, "a", 1, records.All())
	topology.AddBolt[*watcher, Num, Num](topo, "b", 1, func() *watcher { return nil }).
		Subscribes(topologytest.AddFeeder[Num](topo, "in").All(), records.Fields("x"))
	_, err := topo.Describe()
	for _, want := range []string{"take them with Subscribes", "not the records of a state spout", `no field "x"`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
