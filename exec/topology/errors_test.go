package topology_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

func rejectTens(in Num, _ *sink) error {
	if in.N%10 == 0 {
		return topology.Reject(fmt.Errorf("%d is round", in.N))
	}
	return nil
}

func TestARejectedTupleIsAckedOnlyOnceStored(t *testing.T) {
	topo := workers(2)
	source := tt.AddFeeder[Num](topo, "source")
	topology.AddFunc(topo, "picky", 1, rejectTens, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.RefuseWrites(errors.New("the store is full"))
		source.Feed(numbers(30)...)
		c.Advance(10 * time.Minute)
		want(t, "acked unstored", slices.Contains(source.Acked(), Num{0}), false)
		want(t, "state", c.Tasks("picky")[0].State, stats.TaskWaiting)
		c.RefuseWrites(nil)
		c.Wait()
		wantEach(t, "acked", source.Acked(), 30)
		want(t, "failed", len(source.Failed()), 0)
		want(t, "counts", c.Counts("picky"), stats.Counts{Acked: 27, Rejected: 3})
		last := c.Rejected()[2]
		want(t, "record", last.Component+" "+last.Source+" "+string(last.Tuple)+" "+last.Cause, `picky source {"n":20} 20 is round`)
	})
}

func TestASubscriberGetsRejectedTuplesInsteadOfTheStore(t *testing.T) {
	topo := workers(2)
	source := tt.AddFeeder(topo, "source", numbers(5)...)
	picky := topology.AddFunc(topo, "picky", 1, rejectTens, source.Shuffle())
	got := tt.Capture(topo, "bin", 1, topology.Side(picky, topology.Rejected).Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		want(t, "stream", fmt.Sprint(got.All()), `[{source default {"n":0} 0 is round}]`)
		want(t, "stored", len(c.Rejected()), 0)
		wantEach(t, "acked", source.Acked(), 5)
	})
}

func TestWhatCannotBeSentOrReadIsSetAsideByName(t *testing.T) {
	type Any struct{ N any }
	loop := []any{nil}
	loop[0] = loop
	topo := workers(1)
	source := tt.AddFeeder(topo, "source", Any{1}, Any{"one"}, Any{make(chan int)}, Any{loop}, Any{2})
	relay := topology.AddFunc(topo, "relay", 1, func(in Num, o *topology.Out[Any]) error {
		if in.N == 2 {
			o.Emit(Any{strings.Repeat("x", 17<<20)})
		}
		return nil
	}, topology.As[Num](source).Shuffle())
	tt.Capture(topo, "sink", 1, relay.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		want(t, "acked", len(source.Acked()), 5)
		var causes []string
		for _, r := range c.Rejected() {
			causes = append(causes, r.Component+": "+r.Cause)
		}
		slices.Sort(causes)
		want(t, "causes", strings.Join(causes, "\n"), `relay: emit on stream "default": the tuple is larger than the limit of 16 MiB
relay: field "n": the string "one" does not fit a int
source: emit on stream "default": field "n": a chan int cannot travel in a tuple
source: emit on stream "default": field "n": the value is nested more than 64 deep, or contains itself`)
	})
}

func TestAnOutageOfAnyLengthFailsNothing(t *testing.T) {
	topo := workers(3).Set(conf.KeyTimeout, 2)
	source := tt.AddFeeder(topo, "source", numbers(3000)...)
	var up atomic.Bool
	topology.AddFunc(topo, "sink", 2, func(Num, *sink) error {
		if !up.Load() {
			return topology.Unavailable(errors.New("connection refused"))
		}
		return nil
	}, topology.AddFunc(topo, "relay", 2, pass, source.Shuffle()).Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(10 * time.Minute)
		task := c.Tasks("sink")[0]
		want(t, "status", string(task.State)+": "+task.LastError.Message, "waiting: connection refused")
		up.Store(true)
		c.Wait()
		wantEach(t, "acked", source.Acked(), 3000)
		want(t, "failed or rejected", len(source.Failed())+len(c.Rejected()), 0)
		want(t, "state", c.Tasks("sink")[0].State, stats.TaskRunning)
	})
}

type fragile struct {
	opens, closes *atomic.Int32
	panicked      *atomic.Bool
}

func (f fragile) Open(*topology.Task) error { f.opens.Add(1); return nil }
func (f fragile) Close() error              { f.closes.Add(1); return nil }

func (f fragile) Process(in Num, _ *sink) error {
	if in.N == 50 && !f.panicked.Swap(true) {
		panic("snap")
	}
	return nil
}

func TestAPanicRestartsItsTaskAlone(t *testing.T) {
	topo := workers(1)
	source := tt.AddFeeder(topo, "source", numbers(100)...)
	f := fragile{new(atomic.Int32), new(atomic.Int32), new(atomic.Bool)}
	topology.AddBolt(topo, "fragile", 1, func() fragile { return f }, source.Shuffle()).Tasks(3)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		wantEach(t, "acked", source.Acked(), 100)
		want(t, "failed", slices.Equal(source.Failed(), []Num{{50}}), true)
		want(t, "opens and closes", [2]int32{f.opens.Load(), f.closes.Load()}, [2]int32{4, 1})
		tasks := c.Tasks("fragile")
		crashed := tasks[slices.IndexFunc(tasks, func(r stats.TaskReport) bool { return r.Restarts == 1 })].LastError
		if crashed.Message != "panic: snap" || !strings.Contains(crashed.Stack, "fragile.Process") {
			t.Errorf("error: %+v", crashed)
		}
		c.Stop()
		want(t, "closes", f.closes.Load(), 4)
	})
}

// counting is a spout of numbers that keeps a position.
type counting struct {
	next, end int
	open      map[int]bool
	replay    []int
	panicAt   *atomic.Int64
}

func (s *counting) Seek(saved topology.Positions) (err error) {
	if position := saved["numbers"]; position != nil {
		s.next, err = strconv.Atoi(string(position))
	}
	return err
}

func (s *counting) Positions() topology.Positions {
	oldest := s.next
	for n := range s.open {
		oldest = min(oldest, n)
	}
	return topology.Positions{"numbers": []byte(strconv.Itoa(oldest))}
}

func (s *counting) Next(_ context.Context, o *spout) error {
	switch {
	case s.panicAt.CompareAndSwap(int64(s.next), -1):
		panic("snap")
	case len(s.replay) > 0:
		o.Emit(uint64(s.replay[0]), Num{s.replay[0]})
		s.replay = s.replay[1:]
	case s.next == s.end:
		return io.EOF
	default:
		o.Emit(uint64(s.next), Num{s.next})
		s.open[s.next] = true
		s.next++
	}
	return nil
}

func (s *counting) Ack(id uint64)  { delete(s.open, int(id)) }
func (s *counting) Fail(id uint64) { s.replay = append(s.replay, int(id)) }

func TestNothingIsLostToAFault(t *testing.T) {
	const n = 6000
	var panicAt atomic.Int64
	for name, fault := range map[string]func(c *tt.Cluster){
		"the spout panics":           func(*tt.Cluster) { panicAt.Store(n - 100) },
		"the spout's worker is lost": func(c *tt.Cluster) { c.LoseWorker(c.WorkerOf(c.Tasks("source")[0].Task)) },
		"each worker is killed": func(c *tt.Cluster) {
			for _, w := range c.Workers() {
				c.KillWorker(w.ID)
				c.Advance(50 * time.Millisecond)
			}
		},
		"two workers are lost": func(c *tt.Cluster) {
			c.LoseWorker(1)
			c.LoseWorker(3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			panicAt.Store(-1)
			// With time-outs off, only noticing the fault itself can bring the replays.
			topo := workers(3).Set(conf.KeyTimeouts, false)
			source := topology.AddSpout(topo, "source", 1, func() *counting { return &counting{end: n, open: map[int]bool{}, panicAt: &panicAt} })
			slow := topology.AddFunc(topo, "slow", 3, func(in Num, o *out) error {
				time.Sleep(2 * time.Millisecond)
				return pass(in, o)
			}, source.Shuffle())
			got := tt.Capture(topo, "sink", 3, slow.Fields("n"))
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Advance(2 * time.Second)
				fault(c)
				c.WaitEnded()
				wantEach(t, "distinct", slices.Compact(sorted(got.All())), n)
				if repeats := len(got.All()) - n; repeats > n/3 {
					t.Errorf("%d repeats: the spout did not resume from its position", repeats)
				}
				c.Stop()
				want(t, "position", string(c.Positions("source")["numbers"]), strconv.Itoa(n))
			})
		})
	}
}

func TestSpoutsCarryOnWhilePositionsCannotBeSaved(t *testing.T) {
	topo := workers(1)
	var never atomic.Int64
	never.Store(-1)
	source := topology.AddSpout(topo, "source", 1, func() *counting { return &counting{end: 100, open: map[int]bool{}, panicAt: &never} })
	got := tt.Capture(topo, "sink", 1, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.RefuseWrites(errors.New("no quorum"))
		c.Advance(time.Minute)
		wantEach(t, "received", got.All(), 100)
		want(t, "saved", len(c.Positions("source")), 0)
		c.RefuseWrites(nil)
		c.Advance(time.Second)
		want(t, "position", string(c.Positions("source")["numbers"]), "100")
	})
}

type totaller struct{ sum int }

func (b *totaller) Process(in Num, _ *out) error {
	b.sum += in.N
	return nil
}

func (b *totaller) Flush(reason topology.FlushReason, o *out) error {
	if reason == topology.FlushEnded {
		o.Emit(Num{b.sum})
	}
	return nil
}

func TestTheEndOfInputPassesDownInOrder(t *testing.T) {
	topo := workers(3)
	early, late := tt.AddFeeder(topo, "early", numbers(1000)...).End(), tt.AddFeeder(topo, "late", Num{500})
	total := func() *totaller { return &totaller{} }
	parts := topology.AddBolt(topo, "parts", 4, total, early.Shuffle(), late.Shuffle())
	got := tt.Capture(topo, "sink", 1, topology.AddBolt(topo, "whole", 1, total, parts.Global()).Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		want(t, "totals while a spout is open", len(got.All()), 0)
		late.End()
		c.WaitEnded()
		want(t, "total", slices.Equal(got.All(), []Num{{500000}}), true)
	})
}
