package topology_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// TestARebalanceKeepsTheOrderOfStoredInputs runs a chain of bolts, of which some are failing or slow while their numbers of tasks change.
func TestARebalanceKeepsTheOrderOfStoredInputs(t *testing.T) {
	for seed := range simulatedSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			topo := workers(1+random.IntN(2)).Set("topology.guarantee", "exactly-once")
			source := tt.AddRewindingFeeder[Keyed](topo, "source")
			var mended atomic.Bool
			var story []string
			stream, bolts := source.Stream, []string{"first", "second", "third"}[:1+random.IntN(3)]
			for _, id := range bolts {
				trouble, from, key := random.IntN(4), random.IntN(100), [][]string{nil, nil, {"key"}}[random.IntN(3)]
				tasks := 1 + random.IntN(3)
				story = append(story, fmt.Sprintf("%s: %d tasks by %v, trouble %d from %d", id, tasks, key, trouble, from))
				var task atomic.Int32 // the first to meet trouble
				stream = topology.AddBolt(topo, id, tasks, func() *troubled {
					return &troubled{func(self int, in Keyed) error {
						switch {
						case mended.Load() || in.N < from || trouble == 0:
						case trouble == 1:
							return errBad
						case trouble == 2 || task.CompareAndSwap(0, int32(self)) || task.Load() == int32(self):
							time.Sleep(time.Second)
						}
						return nil
					}, 0}
				}, stream.InOrder(key...)).Stream
			}
			regrouped := topology.AddFunc(topo, "regrouped", 1, func(in Keyed, o *topology.Out[Keyed]) error {
				o.Emit(in)
				return nil
			}, stream.Fields("n")).Key("n")
			got := tt.Capture(topo, "sink", 1, regrouped.Global())
			var input []Keyed
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				feed := func() {
					for range 20 {
						for range 1 + random.IntN(10) {
							input = append(input, Keyed{random.IntN(7), len(input)})
							source.Feed(input[len(input)-1])
						}
						c.Advance(20 * time.Millisecond)
					}
				}
				for range 1 + random.IntN(2) {
					feed()
					c.Advance(10 * time.Second)
					tasks := map[string]int{}
					for _, id := range bolts {
						tasks[id] = []int{1, 1, 2, 4}[random.IntN(4)]
					}
					story = append(story, fmt.Sprint("after ", len(input), ": ", tasks))
					c.Rebalance(tasks)
				}
				feed()
				mended.Store(true)
				feed()
				source.End()
				c.WaitEnded()
				output := got.All()
				want(t, "tuples", len(output)+len(c.Rejected()), len(input))
				for i := 1; i < len(output); i++ {
					if output[i].N <= output[i-1].N {
						t.Fatalf("%q\n%v came after %v", story, output[i], output[max(i-8, 0):i])
					}
				}
			})
		})
	}
}

// troubled passes on what its function lets through.
type troubled struct {
	check func(task int, in Keyed) error
	task  int
}

func (b *troubled) Open(task *topology.Task) error {
	b.task = task.ID()
	return nil
}

func (b *troubled) Process(in Keyed, o *topology.Out[Keyed]) error {
	o.Emit(in)
	return b.check(b.task, in)
}

// table is a server that is down for those parts which it refuses.
type table struct {
	refuses atomic.Pointer[func(part int) bool]
	mu      sync.Mutex
	written map[[2]uint64]bool
	rows    []Keyed
}

type tableWriter struct {
	*table
	gathered []Keyed
}

func (w *tableWriter) Process(in Keyed, _ *sink) error {
	w.gathered = append(w.gathered, in)
	return nil
}

func (w *tableWriter) Prepare() ([]byte, error) {
	if len(w.gathered) == 0 {
		return nil, nil
	}
	defer func() { w.gathered = nil }()
	return json.Marshal(w.gathered)
}

func (w *tableWriter) Commit(txn topology.Transaction, prepared []byte) error {
	if (*w.refuses.Load())(txn.Part) {
		return errBad
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var rows []Keyed
	err := json.Unmarshal(prepared, &rows)
	if id := [2]uint64{uint64(txn.Part), txn.Number}; !w.written[id] {
		w.rows, w.written[id] = append(w.rows, rows...), true
	}
	return err
}

func TestARebalanceKeepsTheOrderOfAKeyThatASinkOwes(t *testing.T) {
	for _, tasks := range [][]int{{3, 2}, {2, 3}, {1, 3}, {3, 1}, {4, 3, 2}, {2, 3, 2}, {3, 3}} {
		t.Run(fmt.Sprint(tasks), func(t *testing.T) {
			topo, server := workers(2), &table{written: map[[2]uint64]bool{}}
			server.refuses.Store(new(func(int) bool { return true }))
			source := tt.AddRewindingFeeder[Keyed](topo, "source")
			topology.AddBolt(topo, "writer", tasks[0], func() *tableWriter { return &tableWriter{table: server} }, source.Fields("key"))
			var input []Keyed
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				for i, count := range tasks {
					if i > 0 {
						c.Rebalance(map[string]int{"writer": count})
					}
					for key := range 60 {
						input = append(input, Keyed{key % 30, len(input)})
						source.Feed(input[len(input)-1])
						c.Advance(10 * time.Millisecond)
					}
					c.Advance(time.Second)
				}
				server.refuses.Store(new(func(part int) bool { return part == 0 }))
				c.Advance(time.Minute)
				if tasks[0] == tasks[1] && len(server.rows) == 0 {
					t.Error("tasks wait for each other although their keys have not moved")
				}
				c.KillWorker(1)
				server.refuses.Store(new(func(int) bool { return false }))
				source.End()
				c.WaitEnded()
				if got := byKey(server.rows, true, false); !maps.EqualFunc(got, byKey(input, true, false), slices.Equal) {
					t.Errorf("got %v", got)
				}
			})
		})
	}
}
