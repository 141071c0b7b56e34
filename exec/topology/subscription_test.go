package topology_test

import (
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
		if e, exists := s.records[id]; exists && id%s.task.Count() == s.task.Index() {
			out.Add(fmt.Sprint(id), e)
		} else {
			out.Remove(fmt.Sprint(id))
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

func addLedger(topo *topology.Topology, parallelism int) (*ledger, *topology.Component[topology.None, entry]) {
	l := &ledger{records: map[int]entry{}}
	return l, topology.AddStateSpout(topo, "ledger", parallelism, func() *ledgerSpout { return &ledgerSpout{ledger: l} })
}

// watcher is a bolt that emits how many of its records have its input's number, or else a spout that emits nothing.
type watcher struct {
	topology.Unreliable
	views *sync.Map
	index *topology.Index[int, entry]
}

func (w *watcher) Open(task *topology.Task) error {
	view, err := topology.Watch[entry](task, "ledger")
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

func checkShares(t *testing.T, seed uint64) {
	random, views := rand.New(rand.NewPCG(seed, 9)), new(sync.Map)
	topo := topology.New("test").Set(conf.KeyWorkers, 4).Set(conf.KeySyncPoll, 3600)
	if seed%2 == 1 {
		topo.Set(conf.KeyGuarantee, string(conf.ExactlyOnce))
	}
	l, records := addLedger(topo, 2)
	probes, watch := topologytest.AddRewindingFeeder[Num](topo, "probes"), func() *watcher { return &watcher{views: views} }
	counts := topologytest.Capture(topo, "counts", 1,
		topology.AddBolt(topo, "keyed", 2, watch, probes.Fields("n")).Tasks(3).Subscribes(records.Fields("n")).Shuffle())
	topology.AddBolt[*watcher, Num, Num](topo, "dealt", 3, watch).Subscribes(records.Shuffle())
	topology.AddBolt[*watcher, Num, Num](topo, "all", 2, watch).Subscribes(records.All())
	c := topologytest.Start(t, topo)

	for step := range 150 {
		workers := c.Workers()
		switch dice := random.IntN(40); {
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
	for bolt, copies := range map[string]int{"keyed": 1, "dealt": 1, "all": 2} {
		got, total := map[string]entry{}, 0
		for _, task := range c.Tasks(bolt) {
			view, _ := views.Load(task.Task)
			maps.Insert(got, view.(*topology.View[entry]).All())
			total += view.(*topology.View[entry]).Len()
		}
		if !maps.Equal(got, want) || total != copies*len(want) {
			t.Errorf("%s has %d records: %v, want %v", bolt, total, got, want)
		}
	}
	probes.Feed(numbers(8)...)
	if c.Wait(); !slices.Equal(sorted(counts.All()), sorted(perKey)) {
		t.Errorf("tuples met %v records with their keys, want %v", counts.All(), perKey)
	}
}

func TestInputAndStatusesWaitForATaskThatLacksItsShare(t *testing.T) {
	topo, views := topology.New("test").Set(conf.KeyWorkers, 2), new(sync.Map)
	l, records := addLedger(topo, 1)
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
	_, records := addLedger(topo, 1)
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
