package topology_test

import (
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

// addLoop adds a cycle of two bolts.
func addLoop(topo *topology.Topology, in topology.Input[Num], step func(Num, *out) error) {
	first := topology.AddFunc(topo, "step", 2, step, in)
	first.From(topology.AddFunc(topo, "relay", 2, func(in Num, out *out) error {
		out.Emit(in)
		return nil
	}, first.Shuffle()).Shuffle())
}

func wantSetAside(t *testing.T, c *topologytest.Cluster, most int, cause string) {
	t.Helper()
	rejected := c.Rejected()
	if len(rejected) == 0 || len(rejected) > most || !strings.Contains(rejected[0].Cause, cause) {
		t.Errorf("%d are set aside, want up to %d for %q: %v", len(rejected), most, cause, rejected[:min(len(rejected), 3)])
	}
}

func TestALoopIsStoppedAfterItsLaps(t *testing.T) {
	for name, emit := range map[string]func(*out, Num){"anchored": (*out).Emit, "unanchored": (*out).EmitUnanchored} {
		t.Run(name, func(t *testing.T) {
			topo := topology.New("test").Set(conf.KeyWorkers, 2).Set(conf.KeyMaxLaps, 20)
			feeder := topologytest.AddFeeder(topo, "in", Num{20}, Num{21}, Num{20}, Num{3})
			addLoop(topo, feeder.Shuffle(), func(in Num, out *out) error {
				if in.N > 0 {
					emit(out, Num{in.N - 1})
				}
				return nil
			})
			topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
				c.Wait()
				wantSetAside(t, c, 1, "did not end within topology.max.laps, which is 20")
				if len(feeder.Acked()) != 4 || len(feeder.Failed()) > 0 {
					t.Errorf("acked %v, failed %v", feeder.Acked(), feeder.Failed())
				}
			})
		})
	}
}

// breed doubles a tuple N times, or for ever if N is negative.
func breed(in Num, out *out) error {
	if in.N != 0 {
		out.Emit(Num{in.N - 1})
		out.Emit(Num{in.N - 1})
	}
	return nil
}

func TestOnlyTheTreeThatOutgrowsTheMemoryIsHalted(t *testing.T) {
	topo := topology.New("test").Set(conf.KeyWorkers, 2).Set(conf.KeyCycleMemory, 1)
	feeder := topologytest.AddFeeder(topo, "in", Num{6}, Num{-1}, Num{6})
	var leaves atomic.Int64
	addLoop(topo, feeder.Shuffle(), func(in Num, out *out) error {
		if in.N == 0 {
			leaves.Add(1)
		}
		return breed(in, out)
	})
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.Wait()
		wantSetAside(t, c, 2, "outgrew topology.cycle.memory.mb")
		if leaves.Load() != 128 || len(feeder.Acked()) != 3 {
			t.Errorf("%d leaves, acked %v", leaves.Load(), feeder.Acked())
		}
	})
}

func TestASlowTaskInACycleHoldsBackWhatEnters(t *testing.T) {
	type load struct {
		Laps int
		Text string
	}
	topo := topology.New("test").Set(conf.KeyWorkers, 2).Set(conf.KeyCycleMemory, 1)
	feeder := topologytest.AddFeeder[load](topo, "in")
	for range 3000 {
		feeder.Feed(load{0, strings.Repeat("x", 1000)})
	}
	byLaps := func(_ *topology.Task, targets []int) topology.Grouper {
		return func(chosen []int, t topology.Tuple) []int {
			laps, _ := t.At(0).Int()
			return append(chosen, targets[laps])
		}
	}
	var done atomic.Int64
	loop := topology.AddFunc(topo, "loop", 2, func(in load, out *topology.Out[load]) error {
		if in.Laps == 0 {
			out.Emit(load{1, in.Text})
		} else if done.Add(1)%10 == 0 {
			time.Sleep(time.Millisecond)
		}
		return nil
	}, feeder.Custom(byLaps))
	loop.From(loop.Custom(byLaps))
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		if c.Wait(); done.Load() != 3000 || len(c.Rejected()) > 0 {
			t.Errorf("%d went round, and %d are set aside", done.Load(), len(c.Rejected()))
		}
	})
}

func TestARequestThatCirclesForEverFailsAlone(t *testing.T) {
	inEachMode(t, func(t *testing.T, topo *topology.Topology) {
		topo.Set(conf.KeyCycleMemory, 1).Set(conf.KeyMaxLaps, 500)
		nums := topology.AddFunc(topo, "parse", 1, func(in topology.Request, out *out) error {
			n, err := strconv.Atoi(in.Args)
			out.Emit(Num{n})
			return err
		}, topology.AddFunction(topo, "calls", 1, "f").Shuffle())
		addLoop(topo, nums.Shuffle(), func(in Num, out *out) error {
			switch in.N {
			case 0:
				out.Reply("done")
			case 99:
				out.Emit(in)
				return nil
			case -1: // it outgrows the memory in two laps, so no line of tuples can run out of laps first
				for range 1000 {
					out.Emit(in)
				}
				return nil
			}
			return breed(in, out)
		})
		c := topologytest.Start(t, topo)
		wantRefusal(t, c, "99", conf.KeyMaxLaps)
		wantRefusal(t, c, "-1", conf.KeyCycleMemory)
		wantAnswer(t, c, "8", "done")
		c.Wait()
	})
}
