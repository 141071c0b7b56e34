package topology_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

type Keyed struct{ Key, N int }

var sumOf = topology.NewValue[int]("sum")

func byRemainder(keys int) func(Num, *topology.Out[Keyed]) error {
	return func(in Num, o *topology.Out[Keyed]) error {
		o.Emit(Keyed{in.N % keys, in.N})
		return nil
	}
}

func addUp(in Keyed, o *out) error {
	*sumOf.Edit(o) += in.N
	o.Emit(Num{in.N})
	return nil
}

// summing is source → key → sum → output. Work is called in sum, after it has changed its state and emitted.
func summing(topo *topology.Topology, source *tt.Feeder[Num], keys int, work func(Keyed) error) *tt.Captured[Num] {
	keyed := topology.AddFunc(topo, "key", 2, byRemainder(keys), source.Shuffle())
	sums := topology.AddFunc(topo, "sum", 3, func(in Keyed, o *out) error { return errors.Join(addUp(in, o), work(in)) }, keyed.Fields("key")).Keeps(sumOf)
	return tt.Capture(topo, "output", 2, sums.Shuffle())
}

func noWork(Keyed) error { return nil }

func wantSums(t *testing.T, c *tt.Cluster, keys int, of []Num) {
	t.Helper()
	sums := make([]int, keys)
	for _, n := range of {
		sums[n.N%keys] += n.N
	}
	for key, sum := range sums {
		if got, _ := tt.ValueOf(c, "sum", sumOf, key); got != sum {
			t.Fatalf("key %d has the sum %d, want %d", key, got, sum)
		}
	}
}

func TestNoFaultChangesAnExactlyOnceResult(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			topo, keys := workers(1+random.IntN(4)), 1+random.IntN(40)
			source := tt.AddRewindingFeeder[Num](topo, "source")
			var trouble atomic.Pointer[error]
			output := summing(topo, source, keys, func(in Keyed) error {
				time.Sleep(time.Duration(in.N%3) * time.Millisecond)
				if err := trouble.Swap(nil); err != nil {
					return *err
				}
				return nil
			})
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				for part := range slices.Chunk(numbers(1500), 50) {
					source.Feed(part...)
					c.Advance(time.Duration(random.IntN(200)) * time.Millisecond)
					switch workers := c.Workers(); random.IntN(10) {
					case 0:
						c.KillWorker(workers[random.IntN(len(workers))].ID)
					case 1:
						if len(workers) > 1 {
							c.LoseWorker(workers[random.IntN(len(workers))].ID)
						}
					case 2:
						c.RollBack()
					case 3:
						trouble.Store(new(errBad))
					case 4:
						trouble.Store(new(topology.Unavailable(errBad)))
					case 5:
						c.RefuseWrites(errBad)
						c.Advance(3 * time.Second)
						c.RefuseWrites(nil)
					}
				}
				source.End()
				c.WaitEnded()
				wantEach(t, "output", output.All(), 1500)
				wantSums(t, c, keys, numbers(1500))
				wantRejected(t, c)
			})
		})
	}
}

func TestNothingShowsBeforeItsCommit(t *testing.T) {
	topo := workers(2)
	source := tt.AddRewindingFeeder[Num](topo, "source")
	output := summing(topo, source, 1, noWork)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		tt.SeedValue(c, "sum", sumOf, 1000, 0)
		c.RefuseWrites(errBad)
		source.Feed(numbers(5)...)
		c.Advance(time.Minute)
		sum, _ := tt.ValueOf(c, "sum", sumOf, 0)
		want(t, "sum", sum, 1000)
		want(t, "output", len(output.All()), 0)
		c.RefuseWrites(nil)
		c.Commit()
		sum, _ = tt.ValueOf(c, "sum", sumOf, 0)
		want(t, "sum", sum, 1010)
		wantEach(t, "output", output.All(), 5)
	})
}

func TestABadTupleLeavesNoTraceButItsRejection(t *testing.T) {
	for how, harm := range harms {
		t.Run(how, func(t *testing.T) {
			topo := workers(2).Set(conf.KeyTimeout, 5)
			source := tt.AddRewindingFeeder(topo, "source", numbers(200)...).End()
			var ctx context.Context
			output := summing(topo, source, 5, func(in Keyed) error {
				if in.N == 77 || in.N == 199 {
					return harm(ctx)
				}
				return nil
			})
			synctest.Test(t, func(t *testing.T) {
				ctx = t.Context()
				c := tt.Start(t, topo)
				c.WaitEnded()
				good := slices.DeleteFunc(numbers(200), func(n Num) bool { return n.N == 77 || n.N == 199 })
				want(t, "output", slices.Equal(sorted(output.All()), good), true)
				wantSums(t, c, 5, good)
				want(t, "rejected", len(c.Rejected()), 2)
			})
		})
	}
}

func TestAnOutageInTransactionsSetsNothingAside(t *testing.T) {
	for name, err := range map[string]error{"called one": topology.Unavailable(errBad), "not called one": errBad} {
		t.Run(name, func(t *testing.T) {
			topo := workers(2)
			source := tt.AddRewindingFeeder(topo, "source", numbers(100)...)
			var up atomic.Bool
			keyed := topology.AddFunc(topo, "key", 1, byRemainder(1), source.Shuffle())
			topology.AddFunc(topo, "sum", 1, func(in Keyed, o *out) error {
				if !up.Load() {
					return err
				}
				return addUp(in, o)
			}, keyed.Fields("key")).Keeps(sumOf)
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Advance(2 * time.Minute)
				want(t, "rollbacks", len(c.RollBacks()), 0)
				if name == "called one" {
					source.End()
					want(t, "state", c.Tasks("sum")[0].State, stats.TaskWaiting)
				} else {
					want(t, "state", c.Tasks("sum")[0].State, stats.TaskFailing)
				}
				up.Store(true)
				c.Advance(10 * time.Second)
				source.End()
				c.WaitEnded()
				wantSums(t, c, 1, numbers(100))
				wantRejected(t, c)
			})
		})
	}
}

func TestRejectedTuplesCommitOnceAndCanBeResent(t *testing.T) {
	topo := workers(2)
	source := tt.AddRewindingFeeder[Num](topo, "source")
	var fixed atomic.Bool
	keyed := topology.AddFunc(topo, "key", 1, byRemainder(3), source.Shuffle())
	topology.AddFunc(topo, "sum", 2, func(in Keyed, o *out) error {
		if in.N%10 == 0 && !fixed.Load() {
			return topology.Reject(errBad)
		}
		return addUp(in, o)
	}, keyed.Fields("key")).Keeps(sumOf)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		source.Feed(numbers(50)...)
		c.RollBack()
		c.RollBack()
		c.Commit()
		want(t, "rejected", len(c.Rejected()), 5)
		fixed.Store(true)
		want(t, "refused", len(c.Resend()), 0)
		wantSums(t, c, 3, numbers(50))
	})
}

func TestASpoutThatCannotRewindIsAckedOnCommitAndFailedOnRollback(t *testing.T) {
	topo := workers(2)
	source := tt.AddFeeder[Num](topo, "source")
	output := summing(topo, source, 2, noWork)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		source.Feed(numbers(10)...)
		c.Advance(0)
		want(t, "acked before the commit", len(source.Acked()), 0)
		c.RollBack()
		wantEach(t, "failed", source.Failed(), 10)
		source.End()
		c.WaitEnded()
		wantEach(t, "acked", source.Acked(), 10)
		wantEach(t, "output", output.All(), 10)
	})
}

type Total struct {
	Number uint64
	Count  int
}

type batchCounter struct{ count int }

func (b *batchCounter) Process(Num, *topology.Out[Total]) error {
	b.count++
	return nil
}

func (b *batchCounter) Finish(txn topology.Transaction, o *topology.Out[Total]) error {
	o.Emit(Total{txn.Number, b.count})
	b.count = 0
	return nil
}

func TestEveryTaskOfABatchBoltIsToldOfEachTransactionWithInput(t *testing.T) {
	topo := workers(2)
	source := tt.AddRewindingFeeder[Num](topo, "source")
	totals := tt.Capture(topo, "totals", 1, topology.AddBolt(topo, "batch", 3, func() *batchCounter { return &batchCounter{} }, source.Global()).Global())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for _, size := range []int{4, 7} {
			source.Feed(numbers(size)...)
			c.RollBack()
			c.Advance(time.Minute)
		}
		got := totals.All()
		slices.SortStableFunc(got, func(a, b Total) int { return int(a.Number-b.Number)*100 + a.Count - b.Count })
		first, second := got[0].Number, got[len(got)-1].Number
		want(t, "totals", fmt.Sprint(got), fmt.Sprint([]Total{{first, 0}, {first, 0}, {first, 4}, {second, 0}, {second, 0}, {second, 7}}))
	})
}

// tickHolder settles what it holds only on a tick, and not at all if it is stubborn.
type tickHolder struct {
	held     []topology.Held
	values   []Num
	stubborn bool
}

func (h *tickHolder) Process(in Num, o *out) error {
	h.held, h.values = append(h.held, o.Hold()), append(h.values, in)
	return nil
}

func (h *tickHolder) Tick(_ time.Time, o *out) error {
	for i := 0; i < len(h.held) && !h.stubborn; i++ {
		o.EmitFrom(h.values[i], h.held[i])
		o.Settle(nil, h.held[i])
	}
	h.held, h.values = nil, nil
	return nil
}

func TestABarrierWaitsForHeldTuples(t *testing.T) {
	for _, stubborn := range []bool{false, true} {
		topo := workers(2).Set(conf.KeyGuarantee, "exactly-once")
		source := tt.AddRewindingFeeder(topo, "source", numbers(20)...).End()
		relay := topology.AddFunc(topo, "relay", 2, pass, source.Shuffle())
		holder := topology.AddBolt(topo, "holder", 2, func() *tickHolder { return &tickHolder{stubborn: stubborn} }, relay.None()).TickEvery(3 * time.Second)
		output := tt.Capture(topo, "output", 1, holder.Shuffle())
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			if stubborn {
				c.WaitUntil("it rolls back", func() bool { return len(c.RollBacks()) > 0 })
				want(t, c.RollBacks()[0], strings.Contains(c.RollBacks()[0], `bolt "holder": a tuple was held for more than the time-out`), true)
				return
			}
			c.Advance(time.Second)
			c.RollBack()
			c.WaitEnded()
			wantEach(t, "output", output.All(), 20)
		})
	}
}

// markedStore is an outside system that keeps a mark with its data.
type markedStore struct {
	mu    sync.Mutex
	marks map[int]uint64
	rows  []Num
	down  bool
}

type storeWriter struct {
	store    *markedStore
	gathered []byte
}

func (w *storeWriter) Process(in Num, _ *sink) error {
	w.gathered = append(w.gathered, byte(in.N))
	return nil
}

func (w *storeWriter) Prepare() (prepared []byte, _ error) {
	prepared, w.gathered = w.gathered, nil
	return prepared, nil
}

func (w *storeWriter) Commit(txn topology.Transaction, prepared []byte) error {
	s := w.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return errBad
	}
	if txn.Run == "" || txn.Number > s.marks[txn.Part] {
		for _, n := range prepared {
			s.rows = append(s.rows, Num{int(n)})
		}
		s.marks[txn.Part] = txn.Number
	}
	return nil
}

func TestACommitterRunsUnderBothGuaranteesAndOutlastsAnOutage(t *testing.T) {
	for _, guarantee := range []string{"", "at-least-once"} {
		topo, store := workers(2).Set(conf.KeyGuarantee, guarantee), &markedStore{marks: map[int]uint64{}, down: true}
		source := tt.AddRewindingFeeder[Num](topo, "source")
		topology.AddBolt(topo, "store", 2, func() *storeWriter { return &storeWriter{store: store} }, source.Shuffle())
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			for part := range slices.Chunk(numbers(200), 20) {
				source.Feed(part...)
				c.Advance(time.Second)
			}
			if guarantee == "" {
				c.KillWorker(c.WorkerOf(c.Tasks("store")[0].Task))
			}
			c.Advance(time.Minute)
			store.mu.Lock()
			store.down = false
			store.mu.Unlock()
			source.End()
			c.WaitEnded()
			wantEach(t, "rows", store.rows, 200)
		})
	}
}

func TestTheGuaranteeIsNamedOrRefused(t *testing.T) {
	state := func(topo *topology.Topology, in topology.Input[Num]) *topology.Component[Num, Num] {
		return topology.AddFunc(topo, "sum", 2, pass, in).Keeps(sumOf)
	}
	for wanted, build := range map[string]func(*topology.Topology){
		"exactly-once": func(topo *topology.Topology) { state(topo, tt.AddRewindingFeeder[Num](topo, "log").Fields("n")) },
		`at-least-once spout "queue" cannot rewind`: func(topo *topology.Topology) { state(topo, tt.AddFeeder[Num](topo, "queue").Global()) },
		`can only get at-least-once: spout "queue" cannot rewind`: func(topo *topology.Topology) {
			state(topo.Set(conf.KeyGuarantee, "Exactly_Once"), tt.AddFeeder[Num](topo, "queue").Global())
		},
		`bolt "sum": it keeps state in several tasks`: func(topo *topology.Topology) { state(topo, tt.AddFeeder[Num](topo, "queue").Shuffle()) },
		`bolt "sum" is in a cycle`: func(topo *topology.Topology) {
			c := state(topo, tt.AddFeeder[Num](topo, "queue").Fields("n"))
			c.From(c.Fields("n"))
		},
		`state "lossy": topology_test.batchCounter has the unexported field count`: func(topo *topology.Topology) {
			state(topo, tt.AddFeeder[Num](topo, "queue").Global()).Keeps(topology.NewValue[batchCounter]("lossy"))
		},
	} {
		topo := workers(1)
		build(topo)
		description, err := topo.Describe()
		guarantee, limit := description.Guarantee()
		got := fmt.Sprint(guarantee, " ", limit)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, wanted) {
			t.Errorf("got %q, want %q", got, wanted)
		}
	}
}

// idleSpout reports the positions that it was given, and one more.
type idleSpout struct{ positions topology.Positions }

func (s *idleSpout) Seek(saved topology.Positions) error {
	s.positions = saved
	s.positions[strconv.Itoa(len(saved))] = []byte("position")
	return nil
}

func (s *idleSpout) Positions() topology.Positions                     { return s.positions }
func (*idleSpout) Next(context.Context, *topology.SpoutOut[Num]) error { return nil }
func (*idleSpout) Ack(uint64)                                          {}
func (*idleSpout) Fail(uint64)                                         {}

// A commit has a limit on its size, which all the positions of a spout may pass.
func TestACommitCarriesOnlyThePositionsThatMovedSinceSeek(t *testing.T) {
	topo := workers(1).Set(conf.KeyGuarantee, "exactly-once")
	topology.AddSpout(topo, "idle", 1, func() *idleSpout { return new(idleSpout) })
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitUntil("a position is committed", func() bool { return len(c.Positions("idle")) == 1 })
		first := c.Positions("idle")["0"]
		c.RollBack()
		c.WaitUntil("one more is committed", func() bool { return len(c.Positions("idle")) == 2 })
		// The cluster keeps the very bytes that a commit carries.
		want(t, "the first was committed again", &c.Positions("idle")["0"][0] != &first[0], false)
	})
}
