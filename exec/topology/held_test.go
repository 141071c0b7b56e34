package topology_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// holder holds each input that check passes. Once it has that many, and in Flush, it gives them all to finish.
type holder[I any] struct {
	check  func(in I, o *out) error
	finish func(in I, h topology.Held, o *out)
	most   int
	inputs []I
	held   []topology.Held
}

func (b *holder[I]) Process(in I, o *out) error {
	if b.most > 0 && len(b.held) == b.most {
		_ = b.Flush(topology.FlushIdle, o)
	}
	if b.check != nil {
		if err := b.check(in, o); err != nil {
			return err
		}
	}
	b.inputs, b.held = append(b.inputs, in), append(b.held, o.Hold())
	return nil
}

func (b *holder[I]) Flush(_ topology.FlushReason, o *out) error {
	for i, in := range b.inputs {
		b.finish(in, b.held[i], o)
	}
	b.inputs, b.held = nil, nil
	return nil
}

func addHolder[I any](topo *topology.Topology, b holder[I], input topology.Input[I]) (*topology.Component[I, Num], *tt.Captured[Num]) {
	held := topology.AddBolt(topo, "hold", 1, func() *holder[I] { return new(b) }, input)
	return held, tt.Capture(topo, "sink", 1, held.Shuffle())
}

func wantAllBut(t *testing.T, c *tt.Cluster, got *tt.Captured[Num], count, bad int) {
	t.Helper()
	if all := sorted(got.All()); !slices.Equal(all, slices.Delete(numbers(count), bad, bad+1)) {
		t.Errorf("got %v, want each below %d but %d", all, count, bad)
	}
	want(t, "rejected", len(c.Rejected()), 1)
}

func TestHeldInputsThatWereStoredBehindABadOnePassOnce(t *testing.T) {
	var up atomic.Bool
	topo := workers(1).Set("topology.guarantee", "exactly-once")
	source := tt.AddRewindingFeeder(topo, "source", numbers(20)...)
	_, got := addHolder(topo, holder[Num]{finish: func(in Num, h topology.Held, o *out) {
		if in.N == 10 || in.N > 10 && !up.Load() {
			o.Settle(errBad, h)
			return
		}
		o.EmitFrom(in, h)
		o.Settle(nil, h)
	}}, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(time.Minute)
		up.Store(true)
		c.RollBack()
		source.End()
		c.WaitEnded()
		wantAllBut(t, c, got, 20, 10)
		want(t, "rollbacks", len(c.RollBacks()), 0)
	})
}

func TestAHeldInputWithTheKeyOfABadOnePassesOnce(t *testing.T) {
	topo := workers(1)
	source := tt.AddRewindingFeeder(topo, "source", numbers(20)...).End()
	held, got := addHolder(topo, holder[Keyed]{check: func(in Keyed, o *out) error {
		if *sumOf.Edit(o)++; in.N == 10 {
			return errBad
		}
		return nil
	}, finish: func(in Keyed, h topology.Held, o *out) {
		o.EmitFrom(Num{in.N}, h)
		o.Settle(nil, h)
	}}, topology.AddFunc(topo, "key", 1, byRemainder(1), source.Shuffle()).Fields("key"))
	held.Keeps(sumOf)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		wantAllBut(t, c, got, 20, 10)
		count, _ := tt.ValueOf(c, "hold", sumOf, 0)
		want(t, "count", count, 19)
	})
}

func TestAPlainEmitForAHeldInputThatThenFailsIsNotRepeated(t *testing.T) {
	topo := workers(1).Set("topology.guarantee", "exactly-once")
	source := tt.AddRewindingFeeder(topo, "source", numbers(20)...).End()
	_, got := addHolder(topo, holder[Num]{finish: func(in Num, h topology.Held, o *out) {
		if o.Emit(in); in.N == 10 {
			o.Settle(errBad, h)
		}
		o.Settle(nil, h)
	}}, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		wantAllBut(t, c, got, 20, 10)
	})
}

func TestAFailedCallKeepsWhatItEmittedForInputsThatItAcked(t *testing.T) {
	topo := workers(1).Set("topology.guarantee", "exactly-once")
	source := tt.AddRewindingFeeder(topo, "source", numbers(20)...).End()
	_, got := addHolder(topo, holder[Num]{most: 1, check: func(in Num, _ *out) error {
		if in.N == 10 {
			return errBad
		}
		return nil
	}, finish: func(in Num, h topology.Held, o *out) {
		o.Emit(in)
		o.Settle(nil, h)
	}}, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		wantAllBut(t, c, got, 20, 10)
	})
}
