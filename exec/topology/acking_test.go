package topology_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

func TestAFailureDeepInTheTreeIsReplayed(t *testing.T) {
	topo := workers(3)
	source := tt.AddFeeder(topo, "source", numbers(100)...)
	twice := topology.AddFunc(topo, "twice", 2, func(in Num, o *out) error {
		o.Emit(in)
		o.Emit(in)
		return nil
	}, source.Shuffle())
	var failed atomic.Bool
	topology.AddFunc(topo, "picky", 2, func(in Num, _ *sink) error {
		if in.N == 7 && !failed.Swap(true) {
			return errors.New("not yet")
		}
		return nil
	}, twice.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		wantEach(t, "acked", source.Acked(), 100)
		want(t, "failed", slices.Equal(source.Failed(), []Num{{7}}), true)
		want(t, "picky", c.Counts("picky"), stats.Counts{Acked: 201, Failed: 1})
		want(t, "acker", c.Counts(conf.Acker).Acked, 100)
	})
}

func TestAnUnanchoredEmitFailsNothing(t *testing.T) {
	topo := workers(2)
	source := tt.AddFeeder(topo, "source", numbers(10)...)
	loose := topology.AddFunc(topo, "loose", 1, func(in Num, o *out) error {
		o.EmitUnanchored(in)
		return nil
	}, source.Shuffle())
	topology.AddFunc(topo, "broken", 1, func(Num, *sink) error { return errors.New("no") }, loose.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		wantEach(t, "acked", source.Acked(), 10)
		want(t, "failed", len(source.Failed()), 0)
	})
}

// summer emits the sum of what it holds at each tick.
type summer struct {
	held []topology.Held
	sum  int
}

func (s *summer) Process(in Num, o *out) error {
	s.held, s.sum = append(s.held, o.Hold()), s.sum+in.N
	return nil
}

func (s *summer) Tick(_ time.Time, o *out) error {
	if len(s.held) > 0 {
		o.EmitFrom(Num{s.sum}, s.held...)
		o.Settle(nil, s.held...)
		o.Settle(errors.New("settling twice does nothing"), s.held...)
	}
	s.held, s.sum = s.held[:0], 0
	return nil
}

func TestAnEmitAnchoredToManyFailsThemAll(t *testing.T) {
	topo := workers(3)
	left, right := tt.AddFeeder(topo, "left", numbers(5)...), tt.AddFeeder(topo, "right", numbers(3)...)
	// Two held tuples of each left root: a root must count once in the sum's anchors.
	twice := topology.AddFunc(topo, "twice", 2, pass, left.All())
	sum := topology.AddBolt(topo, "sum", 1, func() *summer { return &summer{} }, twice.Shuffle(), right.Shuffle()).TickEvery(time.Second)
	var sums []int
	topology.AddFunc(topo, "sink", 1, func(in Num, _ *sink) error {
		time.Sleep(100 * time.Millisecond)
		if sums = append(sums, in.N); len(sums) == 1 {
			return errors.New("not yet")
		}
		return nil
	}, topology.AddFunc(topo, "relay", 1, pass, sum.Shuffle()).Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(1050 * time.Millisecond)
		want(t, "acked before the sink has finished", len(left.Acked())+len(right.Acked()), 0)
		c.Wait()
		want(t, "sums", slices.Equal(sums, []int{23, 23}), true)
		wantEach(t, "left failed", left.Failed(), 5)
		wantEach(t, "right failed", right.Failed(), 3)
		wantEach(t, "left acked", left.Acked(), 5)
		wantEach(t, "right acked", right.Acked(), 3)
	})
}

func TestAHoldThatIsNeverSettledTimesOut(t *testing.T) {
	topo := workers(2)
	source := tt.AddFeeder(topo, "source", numbers(3)...).NoReplay()
	topology.AddFunc(topo, "hoard", 1, func(_ Num, o *sink) error {
		o.Hold()
		return nil
	}, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(29 * time.Second)
		want(t, "failed early", len(source.Failed()), 0)
		c.Advance(6 * time.Second)
		wantEach(t, "failed", source.Failed(), 3)
		want(t, "error", strings.Contains(c.Tasks("hoard")[0].LastError.Message, "time-out of 30s"), true)
	})
}

func TestOnlyTheTupleThatTakesTooLongTimesOut(t *testing.T) {
	topo := workers(2).Set(conf.KeyTimeout, 2)
	source := tt.AddFeeder(topo, "source", numbers(500)...)
	stuck := false
	topology.AddFunc(topo, "slow", 1, func(in Num, _ *sink) error {
		if in.N == 250 && !stuck {
			stuck = true
			time.Sleep(3 * time.Second)
		}
		return nil
	}, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		want(t, "failed", slices.Equal(source.Failed(), []Num{{250}}), true)
		wantEach(t, "acked", source.Acked(), 500)
	})
}

func TestWaitingInAQueueIsNoTimeout(t *testing.T) {
	for name, fanOut := range map[string]int{"many trees": 1, "one wide tree": 2000} {
		t.Run(name, func(t *testing.T) {
			topo := workers(3).Set(conf.KeyTimeout, 2)
			source := tt.AddFeeder(topo, "source", numbers(2000/fanOut+1)...)
			fan := topology.AddFunc(topo, "fan", 1, func(in Num, o *out) error {
				for range fanOut {
					o.Emit(in)
				}
				return nil
			}, source.Shuffle())
			topology.AddFunc(topo, "slow", 1, func(Num, *sink) error {
				time.Sleep(10 * time.Millisecond)
				return nil
			}, fan.Shuffle())
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Wait()
				want(t, "failed", len(source.Failed()), 0)
				wantEach(t, "acked", source.Acked(), 2000/fanOut+1)
			})
		})
	}
}

func TestWithTimeoutsOffASlowTupleIsAckedInTheEnd(t *testing.T) {
	topo := workers(2).Set(conf.KeyTimeouts, false).Set(conf.KeyTimeout, 1)
	source := tt.AddFeeder(topo, "source", numbers(5000)...)
	topology.AddFunc(topo, "slow", 2, func(in Num, _ *sink) error {
		if in.N == 3 {
			time.Sleep(5 * time.Minute)
		}
		return nil
	}, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(time.Minute)
		if acked := len(source.Acked()); acked < 4900 {
			t.Errorf("only %d went round the slow task", acked)
		}
		c.Wait()
		wantEach(t, "acked", source.Acked(), 5000)
		want(t, "failed", len(source.Failed()), 0)
	})
}

func TestWithAckingOffAckComesAfterNext(t *testing.T) {
	topo := workers(2).Set(conf.KeyAckers, 0)
	recorded, acks := map[uint64]bool{}, 0
	source := topology.AddSpout(topo, "source", 1, func() *funcSpout {
		return &funcSpout{
			next: func(o *spout) error {
				id := uint64(len(recorded))
				if id == 1000 {
					return io.EOF
				}
				o.Emit(id, Num{})
				recorded[id] = true
				return nil
			},
			ack: func(id uint64) {
				want(t, "recorded before its ack", recorded[id], true)
				acks++
			},
			fail: func(uint64) { t.Error("Fail was called") },
		}
	})
	topology.AddFunc(topo, "broken", 1, func(Num, *sink) error { return errors.New("no") }, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		want(t, "acks", acks, 1000)
		want(t, "failed inputs", c.Counts("broken").Failed, 1000)
		want(t, "ackers", len(c.Tasks(conf.Acker)), 0)
	})
}

func TestTuplesInFlightAreBounded(t *testing.T) {
	for name, limit := range map[string]struct{ set, most int }{"by credit": {0, 100}, "by max.spout.pending": {5, 5}} {
		t.Run(name, func(t *testing.T) {
			topo := workers(2).Set(conf.KeyMaxPending, limit.set)
			pending, most := 0, 0
			source := topology.AddSpout(topo, "source", 1, func() *funcSpout {
				return &funcSpout{ack: func(uint64) { pending-- }, next: func(o *spout) error {
					o.Emit(0, Num{})
					pending++
					most = max(most, pending)
					return nil
				}}
			})
			topology.AddFunc(topo, "slow", 1, func(Num, *sink) error {
				time.Sleep(10 * time.Millisecond)
				return nil
			}, source.Shuffle())
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Advance(time.Minute)
				if done := c.Counts("slow").Acked; most > limit.most || done < 5990 {
					t.Errorf("%d were in flight and %d done, want at most %d and about 6,000", most, done, limit.most)
				}
			})
		})
	}
}

func TestOneTupleIsNotHeldForATimer(t *testing.T) {
	topo := workers(3)
	source := tt.AddFeeder[Num](topo, "source")
	tt.Capture(topo, "sink", 2, topology.AddFunc(topo, "relay", 2, pass, source.Shuffle()).Fields("n"))
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(time.Minute)
		source.Feed(Num{})
		c.Advance(0)
		wantEach(t, "acked with no time passing", source.Acked(), 1)
	})
}

// Simulated time passes only while everything is parked, so an executor that spun would hang this test.
func TestAnIdleTopologyDoesNotSpin(t *testing.T) {
	topo := workers(2)
	var polls atomic.Int64
	source := topology.AddSpout(topo, "source", 1, func() *funcSpout {
		return &funcSpout{next: func(*spout) error {
			polls.Add(1)
			return nil
		}}
	})
	topology.AddFunc(topo, "sink", 2, func(Num, *sink) error { return nil }, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(time.Minute)
		if each := polls.Load() / 60; each < 1 || each > 50 {
			t.Errorf("an empty spout was polled %d times a second", each)
		}
	})
}

func TestASpoutThatBlocksInNextKeepsNothingBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := make(chan Num, 10)
		topo := workers(1)
		source := topology.AddSpout(topo, "source", 1, func() *funcSpout {
			return &funcSpout{next: func(o *spout) error {
				n, ok := <-queue
				if !ok {
					return io.EOF
				}
				o.EmitUntracked(n)
				return nil
			}}
		})
		got := tt.Capture(topo, "sink", 1, source.Shuffle())
		c := tt.Start(t, topo)
		for _, n := range numbers(5) {
			queue <- n
		}
		c.Advance(5 * time.Millisecond)
		wantEach(t, "received", got.All(), 5)
		close(queue)
	})
}

func TestReplaysBackOff(t *testing.T) {
	topo := workers(1)
	source := tt.AddFeeder(topo, "source", Num{})
	var tries []time.Time
	topology.AddFunc(topo, "picky", 1, func(Num, *sink) error {
		if tries = append(tries, time.Now()); len(tries) < 5 {
			return errors.New("not yet")
		}
		return nil
	}, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		want(t, "tries", len(tries), 5)
		for i := 2; i < len(tries); i++ {
			want(t, "a longer pause", tries[i].Sub(tries[i-1]) > tries[i-1].Sub(tries[i-2]), true)
		}
	})
}

func TestCyclesFinish(t *testing.T) {
	type Ball struct{ N, Hops int }
	for _, count := range []int{1, 2} {
		topo := workers(count)
		var balls []Ball
		for n := range 20000 {
			balls = append(balls, Ball{N: n})
		}
		source := tt.AddFeeder(topo, "source", balls...).End()
		var slept atomic.Bool
		bounce := func(in Ball, o *topology.Out[Ball]) error {
			if in.N == 100 && !slept.Swap(true) {
				time.Sleep(5 * time.Second)
			}
			if in.Hops < 10 {
				o.Emit(Ball{in.N, in.Hops + 1})
			}
			return nil
		}
		ping := topology.AddFunc(topo, "ping", 2, bounce, source.Shuffle())
		ping.From(topology.AddFunc(topo, "pong", 2, bounce, ping.Fields("n")).Shuffle())
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			c.WaitEnded()
			want(t, "acked", len(source.Acked()), len(balls))
			want(t, "failed", len(source.Failed()), 0)
			want(t, "hops", c.Counts("ping").Acked+c.Counts("pong").Acked, uint64(11*len(balls)))
		})
	}
}

func TestOnlyTuplesThatNoneHasOvertakenBackOffOnceInputHasEnded(t *testing.T) {
	for name, bad := range map[string]func(n int) bool{"scattered": func(n int) bool { return n%100 == 50 }, "last": func(n int) bool { return n >= 990 }} {
		topo := workers(2)
		source := tt.AddFeeder(topo, "source", numbers(1000)...).End()
		topology.AddFunc(topo, "picky", 1, func(in Num, _ *sink) error {
			if bad(in.N) {
				return errBad
			}
			return nil
		}, source.Shuffle())
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			began := time.Now() // on the simulated clock
			c.WaitEnded()
			want(t, name+" backed off", time.Since(began) > time.Second, name == "last")
			want(t, name, c.Counts("picky"), stats.Counts{Acked: 990, Failed: 40, Rejected: 10})
		})
	}
}
