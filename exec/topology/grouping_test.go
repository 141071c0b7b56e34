package topology_test

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

func TestGroupings(t *testing.T) {
	const n = 4000
	type Keyed struct{ N, Key int }
	topo := workers(3)
	source := tt.AddFeeder(topo, "source", numbers(n)...)
	keyed := topology.AddFunc(topo, "key", 1, func(in Num, o *topology.Out[Keyed]) error {
		o.Emit(Keyed{in.N, in.N % 50})
		return nil
	}, source.Shuffle())
	shuffle := tt.Capture(topo, "shuffle", 4, source.Shuffle())
	none := tt.Capture(topo, "none", 4, source.None())
	local := tt.Capture(topo, "local", 6, source.LocalOrShuffle())
	all := tt.Capture(topo, "all", 2, source.All())
	all.Tasks(5)
	global := tt.Capture(topo, "global", 3, source.Global())
	fields := tt.Capture(topo, "fields", 4, keyed.Fields("key"))
	partial := tt.Capture(topo, "partial", 4, keyed.PartialKey("key"))
	custom := tt.Capture(topo, "custom", 3, source.Custom(func(_ *topology.Task, targets []int) topology.Grouper {
		return func(chosen []int, in topology.Tuple) []int { return append(chosen, targets[:in.Get("n").(int64)%3]...) }
	}))

	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		wantEach(t, "acked", source.Acked(), n)
		wantEach(t, "shuffle", shuffle.All(), n)
		for task, got := range shuffle.ByTask() {
			if len(got) < n/4*9/10 || len(got) > n/4*11/10 {
				t.Errorf("shuffle gave task %d %d of %d", task, len(got), n)
			}
		}
		wantEach(t, "none", none.All(), n)
		wantEach(t, "local", local.All(), n)
		for task := range local.ByTask() {
			want(t, "worker of a local task", c.WorkerOf(task), c.WorkerOf(c.Tasks("source")[0].Task))
		}
		want(t, "tasks of all", len(all.ByTask()), 5)
		for _, got := range all.ByTask() {
			want(t, "all, in order", slices.Equal(got, numbers(n)), true)
		}
		wantEach(t, "global", global.ByTask()[c.Tasks("global")[0].Task], n)
		for limit, capture := range map[int]*tt.Captured[Keyed]{1: fields, 2: partial} {
			tasksOfKey := map[int]map[int]bool{}
			for task, got := range capture.ByTask() {
				for _, k := range got {
					if tasksOfKey[k.Key] == nil {
						tasksOfKey[k.Key] = map[int]bool{}
					}
					tasksOfKey[k.Key][task] = true
				}
			}
			most := 0
			for tasks := range maps.Values(tasksOfKey) {
				most = max(most, len(tasks))
			}
			want(t, "most tasks for one key", most, limit)
			want(t, "keyed tuples", len(capture.All()), n)
			want(t, "keyed tasks used", len(capture.ByTask()), 4)
		}
		first := c.Tasks("custom")[0].Task
		byTask := custom.ByTask()
		want(t, "custom", [3]int{len(byTask[first]), len(byTask[first+1]), len(byTask[first+2])}, [3]int{2666, 1333, 0})
	})
}

type dealer struct {
	t       *testing.T
	targets []int
}

func (d *dealer) Open(task *topology.Task) error {
	d.targets = task.TasksOf("hands")
	return nil
}

func (d *dealer) Process(in Num, o *out) error {
	switch in.N {
	case 30:
		o.Emit(in)
	case 31:
		o.EmitDirect(999, in)
	default:
		o.EmitDirect(d.targets[in.N%3], in)
		want(d.t, "SentTo", slices.Equal(o.SentTo(), d.targets[in.N%3:][:1]), true)
	}
	return nil
}

const called topology.Named[Num] = "called"

// caller names a task for both its tuples, of which only one is tracked.
type caller struct {
	task  *topology.Task
	acked *[]uint64
	done  bool
}

func (c *caller) Open(task *topology.Task) error { c.task = task; return nil }
func (c *caller) Ack(id uint64)                  { *c.acked = append(*c.acked, id) }
func (c *caller) Fail(uint64)                    {}

func (c *caller) Next(_ context.Context, o *topology.SpoutOut[Num]) error {
	if to := c.task.TasksOf("hold")[1]; !c.done {
		topology.SpoutTo(o, called).EmitDirect(to, 7, Num{N: 0})
		topology.SpoutTo(o, called).EmitDirectUntracked(to, Num{N: 1})
	}
	c.done = true
	return io.EOF
}

func TestNamedAndDirectEmitsOfSpoutsAndHeldInputs(t *testing.T) {
	topo, acked := workers(2), new([]uint64)
	source := topology.AddSpout(topo, "source", 1, func() *caller { return &caller{acked: acked} })
	const rows topology.Named[topology.Tuple] = "rows"
	const hand = 2 // ids go by name
	hold := topology.AddFunc(topo, "hold", 2, func(in Num, o *out) error {
		held := o.Hold()
		o.EmitDirectFrom(hand, in, held)
		topology.To(o, rows).EmitRowFrom(new(topology.Row).Int(int64(in.N)), held)
		o.Settle(nil, held)
		return nil
	}, topology.Side(source, called).DeclareDirect().Direct())
	hands := tt.Capture(topo, "hands", 2, hold.DeclareDirect().Direct())
	copies := tt.Capture(topo, "rows", 1, topology.As[struct{ N int }](topology.Side(hold, rows, "n")).Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		wantEach(t, "dealt", hands.ByTask()[hand], 2)
		want(t, "rows", len(copies.All()), 2)
		want(t, "acked", slices.Equal(*acked, []uint64{7}), true)
	})
}

func TestDirectEmitsReachTheNamedTaskOrAreSetAside(t *testing.T) {
	topo := workers(2)
	source := tt.AddFeeder(topo, "source", numbers(32)...)
	deal := topology.AddBolt(topo, "deal", 1, func() *dealer { return &dealer{t: t} }, source.Shuffle())
	hands := tt.Capture(topo, "hands", 3, deal.DeclareDirect().Direct())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		wantEach(t, "dealt", hands.All(), 30)
		for task, got := range hands.ByTask() {
			for _, n := range got {
				want(t, "task", task, c.Tasks("hands")[n.N%3].Task)
			}
		}
		rejected := c.Rejected()
		if len(rejected) != 2 || !strings.Contains(rejected[0].Cause, "must name a task") || !strings.Contains(rejected[1].Cause, "task 999") {
			t.Errorf("rejected: %+v", rejected)
		}
	})
}

func TestEqualKeysOfDifferentTypesMeet(t *testing.T) {
	type Any struct {
		Group int
		Key   any
	}
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	var values []Any
	for group, keys := range [][]any{
		{1, int8(1), uint64(1), 1.0, float32(1)},
		{[]byte("abc"), []byte("abc"), [3]byte{'a', 'b', 'c'}},
		{noon, noon.In(time.FixedZone("", 3600))},
		{[]int{1, 2}, []any{1.0, 2}},
		{map[string]int{"a": 1, "b": 2}, map[string]any{"b": 2.0, "a": 1}, struct{ B, A int }{2, 1}},
	} {
		for _, key := range keys {
			values = append(values, Any{group, key})
		}
	}
	topo := workers(2)
	got := tt.Capture(topo, "sink", 4, tt.AddFeeder(topo, "source", values...).Fields("key"))
	got.Tasks(64)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		want(t, "tuples", len(got.All()), len(values))
		taskOf := map[int]int{}
		for task, tuples := range got.ByTask() {
			for _, v := range tuples {
				if other, ok := taskOf[v.Group]; ok && other != task {
					t.Errorf("key %v went to tasks %d and %d", v.Key, other, task)
				}
				taskOf[v.Group] = task
			}
		}
	})
}

func TestNamedStreamsKeepTheirOrderAndSource(t *testing.T) {
	type Odd struct {
		Note string
		N    int
	}
	const Odds topology.Named[Odd] = "odd"
	const Unread topology.Named[Num] = "unread"
	topo := workers(3)
	source := tt.AddFeeder(topo, "source", numbers(3000)...)
	sorter := topology.AddFunc(topo, "sorter", 1, func(in Num, o *out) error {
		if topology.To(o, Unread).Emit(in); in.N%2 == 0 {
			o.Emit(in)
		} else {
			topology.To(o, Odds).Emit(Odd{"odd", in.N})
		}
		return nil
	}, source.Shuffle())
	var seen []Num
	topology.AddFunc(topo, "merge", 1, func(in Num, o *sink) error {
		seen = append(seen, in)
		want(t, "source", o.Source(), topology.Source{Component: "sorter", Stream: []string{"default", "odd"}[in.N%2], Task: 2})
		return nil
	}, sorter.Shuffle(), topology.As[Num](topology.Side(sorter, Odds)).Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		want(t, "in order", slices.Equal(seen, numbers(3000)), true)
	})
}

type sleeper struct {
	slowIndex int
	pause     time.Duration
}

func (s *sleeper) Open(task *topology.Task) error {
	if s.pause = time.Millisecond; task.Index() == s.slowIndex {
		s.pause *= 10
	}
	return nil
}

func (s *sleeper) Process(Num, *sink) error {
	time.Sleep(s.pause)
	return nil
}

func TestShuffleSteersRoundASlowTask(t *testing.T) {
	const n = 20000
	topo := workers(2)
	source := tt.AddFeeder(topo, "source", numbers(n)...)
	topology.AddBolt(topo, "sleep", 4, func() *sleeper { return &sleeper{slowIndex: 2} }, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(5 * time.Second)
		// In simulated time, four healthy tasks would finish exactly 20,000.
		if done := c.Counts("sleep").Acked; done < n*75/100 {
			t.Errorf("finished %d of %d, where 77.5%% is the ceiling", done, n)
		}
	})
}

func chosenBy(source topology.Stream[Num], grouping conf.Grouping, index func(n int) int) topology.Input[Num] {
	return source.ChosenBy(func(_ *topology.Task, targets []int) topology.Grouper {
		return func(chosen []int, in topology.Tuple) []int {
			return append(chosen, targets[index(int(in.Get("n").(int64)))%len(targets)])
		}
	}, grouping)
}

func TestEachOutletGetsTheTaskThatItsSenderChose(t *testing.T) {
	const n = 20000
	topo := workers(2)
	source := tt.AddFeeder(topo, "source", numbers(n)...)
	same, tenth := func(n int) int { return n }, func(n int) int { return n / 10 }
	few := tt.Capture(topo, "few", 3, chosenBy(source.Stream, conf.Shuffle, same))
	all := tt.Capture(topo, "all", 1, source.All())
	many := tt.Capture(topo, "many", 7, chosenBy(source.Stream, conf.Custom, tenth))
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		wantEach(t, "acked", source.Acked(), n)
		wantEach(t, "all", all.All(), n)
		for id, capture := range map[string]*tt.Captured[Num]{"few": few, "many": many} {
			tasks, index := c.Tasks(id), map[string]func(int) int{"few": same, "many": tenth}[id]
			for i, task := range tasks {
				own := slices.DeleteFunc(numbers(n), func(in Num) bool { return index(in.N)%len(tasks) != i })
				want(t, id+" got its own, in order", slices.Equal(capture.ByTask()[task.Task], own), true)
			}
		}
	})
}

func TestAShuffleThatItsSenderCarriesOutHoldsItBack(t *testing.T) {
	topo := workers(1)
	source := tt.AddFeeder(topo, "source", numbers(20000)...)
	topology.AddBolt(topo, "sleep", 2, func() *sleeper { return &sleeper{slowIndex: 1} }, chosenBy(source.Stream, conf.Shuffle, func(n int) int { return n }))
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(time.Second)
		if ahead := c.Counts("source").Emitted - c.Counts("sleep").Acked; ahead > 1000 {
			t.Errorf("the spout is %d tuples ahead", ahead)
		}
	})
}

type inspector struct{ inspect func(*topology.Task) }

func (i inspector) Open(task *topology.Task) error {
	i.inspect(task)
	return nil
}

func (inspector) Process(Num, *out) error { return nil }

func TestTheTaskKnowsItsTopology(t *testing.T) {
	topo := workers(2).Set("colour", "red").Set("size", 3)
	source := tt.AddFeeder[Num](topo, "source")
	var mu sync.Mutex
	var indexes []int
	topology.AddBolt(topo, "look", 2, func() inspector {
		return inspector{func(task *topology.Task) {
			mu.Lock()
			defer mu.Unlock()
			indexes = append(indexes, task.Index())
			want(t, "components", strings.Join(task.Components(), " "), "look source __acker")
			want(t, "ackers", slices.Equal(task.TasksOf(conf.Acker), []int{7, 8}), true)
			want(t, "owners", task.ComponentOf(6)+" "+task.ComponentOf(8)+" "+task.ComponentOf(9), "source __acker ")
			want(t, "count", task.Count(), 5)
			want(t, "config", task.Config().String("colour")+task.Config().String("size"), "blue3")
			want(t, "stream", task.Streams("source")[0].Fields[0], "n")
			want(t, "own worker", slices.Contains(task.WorkerTasks(), task.ID()), true)
		}}
	}, source.Shuffle()).Tasks(5).Set("colour", "blue")
	tt.Run(t, topo, func(t *testing.T, _ *tt.Cluster) {
		want(t, "indexes", slices.Equal(slices.Sorted(slices.Values(indexes)), []int{0, 1, 2, 3, 4}), true)
	})
}
