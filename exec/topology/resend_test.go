package topology_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// hoarder emits nothing until input has ended.
type hoarder struct{ kept []Num }

func (h *hoarder) Process(in Num, _ *out) error {
	h.kept = append(h.kept, in)
	return nil
}

func (h *hoarder) Flush(reason topology.FlushReason, o *out) error {
	for ; reason == topology.FlushEnded && len(h.kept) > 0; h.kept = h.kept[1:] {
		o.Emit(h.kept[0])
	}
	return nil
}

func TestTuplesResentAfterTheEndOfInputAreFlushedToo(t *testing.T) {
	for _, guarantee := range []string{"at-least-once", "exactly-once"} {
		t.Run(guarantee, func(t *testing.T) {
			topo := workers(2).Set(conf.KeyGuarantee, guarantee)
			source := tt.AddRewindingFeeder(topo, "source", numbers(50)...).End()
			var fixed atomic.Bool
			last := topology.AddFunc(topo, "check", 2, func(in Num, o *out) error {
				if in.N%10 == 0 && !fixed.Load() {
					return topology.Reject(errBad)
				}
				return pass(in, o)
			}, source.Shuffle())
			last = topology.AddBolt(topo, "fused", 2, func() *hoarder { return &hoarder{} }, last.None())
			last = topology.AddBolt(topo, "apart", 3, func() *hoarder { return &hoarder{} }, last.Shuffle())
			output := tt.Capture(topo, "output", 1, last.Global())
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.WaitEnded()
				want(t, "tuples before the resend", len(output.All()), 45)
				fixed.Store(true)
				want(t, "refused", len(c.Resend()), 0)
				c.WaitEnded()
				wantEach(t, "output", output.All(), 50)
			})
		})
	}
}

// ending notes that input has ended.
type ending struct{ ended *atomic.Bool }

func (ending) Process(Num, *sink) error { return nil }

func (e ending) Flush(reason topology.FlushReason, _ *sink) error {
	if reason == topology.FlushEnded {
		e.ended.Store(true)
	}
	return nil
}

func TestInputDoesNotEndDuringAResend(t *testing.T) {
	for _, guarantee := range []string{"at-least-once", "exactly-once"} {
		t.Run(guarantee, func(t *testing.T) {
			topo := workers(2).Set(conf.KeyGuarantee, guarantee)
			source := tt.AddRewindingFeeder(topo, "source", Num{1})
			var fixed, ended atomic.Bool
			topology.AddFunc(topo, "check", 1, func(Num, *sink) error {
				if !fixed.Load() {
					return topology.Reject(errBad)
				}
				time.Sleep(time.Second) // until the spout's worker too has the order to resend
				source.End()
				time.Sleep(time.Second)
				want(t, "ended during the resend", ended.Load(), false)
				return nil
			}, source.Shuffle())
			topology.AddBolt(topo, "beside", 1, func() ending { return ending{&ended} }, source.Shuffle())
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Wait()
				fixed.Store(true)
				want(t, "refused", len(c.Resend()), 0)
				c.WaitEnded()
				want(t, "ended after it", ended.Load(), true)
			})
		})
	}
}
