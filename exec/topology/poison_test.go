package topology_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

var errBad = errors.New("bad tuple")

// victim is a sink whose work is a function. A call that hangs is let go when its task is given up.
type victim struct {
	ctx  context.Context
	work func(ctx context.Context, n int) error
}

func (v *victim) Open(task *topology.Task) error { v.ctx = task.Context(); return nil }
func (v *victim) Process(in Num, _ *sink) error  { return v.work(v.ctx, in.N) }

var harms = map[string]func(context.Context) error{
	"fails":  func(context.Context) error { return errBad },
	"panics": func(context.Context) error { panic(errBad) },
	"hangs": func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	},
}

func rejectedNumbers(c *tt.Cluster) (found []int) {
	for _, r := range c.Rejected() {
		var n int
		if _, err := fmt.Sscanf(string(r.Tuple), `{"n":%d`, &n); err != nil {
			panic(err)
		}
		found = append(found, n)
	}
	slices.Sort(found)
	return found
}

func wantRejected(t *testing.T, c *tt.Cluster, bad ...int) {
	t.Helper()
	if got := rejectedNumbers(c); !slices.Equal(got, bad) {
		t.Errorf("set aside %v, want %v", got, bad)
	}
}

func TestABadTupleIsSetAsideWhileTheRestFinish(t *testing.T) {
	const n = 1000
	places := map[string][]int{"in the middle": {500}, "last": {n - 1}, "scattered": {100, 300, 500, 700, 900, n - 1}}
	for how, harm := range harms {
		for where, bad := range places {
			for _, grouping := range []conf.Grouping{conf.Shuffle, conf.Global, conf.None} {
				t.Run(fmt.Sprint(how, " ", where, " by ", grouping), func(t *testing.T) {
					topo := workers(2)
					source := tt.AddFeeder(topo, "source", numbers(n)...).End()
					var passed sync.Map
					topology.AddBolt(topo, "victim", 2, func() *victim {
						return &victim{work: func(ctx context.Context, n int) error {
							if slices.Contains(bad, n) {
								return harm(ctx)
							}
							passed.Store(n, true)
							return nil
						}}
					}, topology.AddFunc(topo, "relay", 2, pass, source.Shuffle()).Grouped(grouping))
					tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
						c.WaitEnded()
						wantEach(t, "acked", source.Acked(), n)
						wantRejected(t, c, bad...)
						for i := range n {
							_, ok := passed.Load(i)
							want(t, fmt.Sprint("passed ", i), ok, !slices.Contains(bad, i))
						}
						r := c.Rejected()[0]
						if r.Component != "victim" || !strings.Contains(r.Cause, "bad tuple") && !strings.Contains(r.Cause, "hung") {
							t.Errorf("record: %+v", r)
						}
					})
				})
			}
		}
	}
}

func TestALongRunOfBadTuplesIsNoOutageIfGoodOnesFollow(t *testing.T) {
	topo := workers(1)
	source := tt.AddFeeder(topo, "source", numbers(400)...).End()
	topology.AddFunc(topo, "victim", 1, func(in Num, _ *sink) error {
		if in.N >= 100 && in.N < 300 {
			return errBad
		}
		return nil
	}, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		want(t, "set aside", len(c.Rejected()), 200)
	})
}

func TestTheFailedStreamTellsOfEachAttempt(t *testing.T) {
	for _, attempts := range []int{1, 3, 5} {
		topo := workers(2).Set(conf.KeyMaxAttempts, attempts)
		source := tt.AddFeeder(topo, "source", numbers(10)...).End()
		topology.AddFunc(topo, "victim", 1, func(in Num, _ *sink) error {
			if in.N == 7 {
				return errBad
			}
			return nil
		}, source.Shuffle())
		failures := tt.Capture(topo, "watch", 1, topology.Side(source, topology.Failed).Shuffle())
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			c.WaitEnded()
			wantRejected(t, c, 7)
			want(t, "failures before the last attempt", len(failures.All()), attempts-1)
			for i, f := range failures.All() {
				want(t, "failure", fmt.Sprint(f), fmt.Sprintf(`{7 default {"n":7} error victim bad tuple %d}`, i+1))
			}
		})
	}
}

func TestTheFailedStreamTellsTimeoutsFromDeadWorkers(t *testing.T) {
	topo := workers(3)
	source := tt.AddFeeder(topo, "source", Num{})
	topology.AddFunc(topo, "hoard", 1, func(_ Num, o *sink) error { o.Hold(); return nil }, source.Shuffle())
	failures := tt.Capture(topo, "watch", 1, topology.Side(source, topology.Failed).Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(40 * time.Second)
		c.KillWorker(c.WorkerOf(c.Tasks("hoard")[0].Task))
		c.Advance(time.Second)
		f := failures.All()
		want(t, "first", f[0].Reason+" in "+f[0].Component, "timeout in hoard")
		want(t, "second", fmt.Sprint(f[1].Reason, f[1].Attempt), "worker-lost2")
	})
}

// batcher writes all that it holds at once, and fails it all if any is bad.
type batcher struct {
	bad     int
	hang    bool
	ctx     context.Context
	batch   []Num
	held    []topology.Held
	written *sync.Map
}

func (b *batcher) Open(task *topology.Task) error { b.ctx = task.Context(); return nil }

func (b *batcher) Process(in Num, o *sink) error {
	b.batch, b.held = append(b.batch, in), append(b.held, o.Hold())
	return nil
}

func (b *batcher) write(o *sink) error {
	batch, held := b.batch, b.held
	if b.batch, b.held = nil, nil; slices.Contains(batch, Num{b.bad}) {
		if b.hang {
			<-b.ctx.Done()
		}
		return errBad
	}
	for _, n := range batch {
		b.written.Store(n.N, true)
	}
	o.Settle(nil, held...)
	return nil
}

type flushing struct{ *batcher }

func (f flushing) Flush(_ topology.FlushReason, o *sink) error { return f.write(o) }

type ticking struct{ *batcher }

func (f ticking) Tick(_ time.Time, o *sink) error { return f.write(o) }

func TestTheCulpritIsFoundInABatch(t *testing.T) {
	for _, by := range []string{"flush", "flush that hangs", "tick"} {
		t.Run(by, func(t *testing.T) {
			topo := workers(2)
			source := tt.AddFeeder(topo, "source", numbers(300)...).End()
			var written sync.Map
			newBatcher := func() *batcher { return &batcher{bad: 150, hang: by == "flush that hangs", written: &written} }
			if by == "tick" {
				topology.AddBolt(topo, "store", 1, func() ticking { return ticking{newBatcher()} }, source.Shuffle()).TickEvery(time.Second)
			} else {
				topology.AddBolt(topo, "store", 1, func() flushing { return flushing{newBatcher()} }, source.Shuffle())
			}
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.WaitEnded()
				wantRejected(t, c, 150)
				for i := range 300 {
					_, ok := written.Load(i)
					want(t, fmt.Sprint("written ", i), ok, i != 150)
				}
			})
		})
	}
}

func TestAnOutageThatIsNotCalledOneSetsNothingAside(t *testing.T) {
	for how, harm := range harms {
		for name, each := range map[string]int{"busy": 10, "a tuple a second": 1} {
			t.Run(how+", "+name, func(t *testing.T) {
				topo := workers(2).Set(conf.KeyTimeout, 5)
				source := tt.AddFeeder[Num](topo, "source")
				var down atomic.Bool
				topology.AddBolt(topo, "store", 1, func() *victim {
					return &victim{work: func(ctx context.Context, _ int) error {
						if down.Load() {
							return harm(ctx)
						}
						return nil
					}}
				}, source.Shuffle())
				tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
					for second, values := range slices.Collect(slices.Chunk(numbers(30*each), each)) {
						down.Store(second >= 3 && second != 15)
						source.Feed(values...)
						c.Advance(time.Second)
					}
					c.Advance(2 * time.Minute)
					if how == "fails" {
						want(t, "state", c.Tasks("store")[0].State, stats.TaskFailing)
					}
					down.Store(false)
					c.Wait()
					wantRejected(t, c)
					wantEach(t, "acked", source.Acked(), 30*each)
					want(t, "state", c.Tasks("store")[0].State, stats.TaskRunning)
				})
			})
		}
	}
}

func TestASlowTupleMayPassOnItsLastAttempt(t *testing.T) {
	topo := workers(1)
	source := tt.AddFeeder(topo, "source", Num{}).End()
	topology.AddFunc(topo, "slow", 1, func(Num, *sink) error { time.Sleep(45 * time.Second); return nil }, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		wantRejected(t, c)
		want(t, "restarts", c.Counts("slow").Restarts, 0)
	})
}

func TestResendGivesEachTupleToItsOwnTaskAgain(t *testing.T) {
	for _, grouping := range []conf.Grouping{conf.Fields, conf.None} {
		topo := workers(3)
		source := tt.AddFeeder(topo, "source", numbers(100)...).End()
		relay := topology.AddFunc(topo, "relay", 3, pass, source.Fields("n"))
		input := relay.None()
		if grouping == conf.Fields {
			input = relay.Fields("n")
		}
		var fixed atomic.Bool
		picky := topology.AddFunc(topo, "picky", 3, func(in Num, o *out) error {
			switch {
			case in.N == 50 && fixed.Load():
				return errBad
			case in.N%10 == 0 && !fixed.Load():
				return topology.Reject(errBad)
			}
			return pass(in, o)
		}, input)
		got := tt.Capture(topo, "sink", 2, picky.Shuffle())
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			c.WaitEnded()
			fixed.Store(true)
			want(t, "refused", len(c.Resend()), 0)
			c.WaitEnded()
			wantRejected(t, c, 50)
			wantEach(t, "received", append(got.All(), Num{50}), 100)
			for i, task := range c.Tasks("picky") {
				if relayed := c.Tasks("relay")[i].Emitted; grouping == conf.Fields && task.Acked != relayed && task.Acked != relayed-1 {
					t.Errorf("task %d passed %d of its %d keys", task.Task, task.Acked, relayed)
				}
			}
		})
	}
}
