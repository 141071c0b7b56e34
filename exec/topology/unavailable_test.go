package topology_test

import (
	"sync/atomic"
	"testing"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// shakyFinisher meets one outage in Finish, before or after it emits.
type shakyFinisher struct {
	kept       []Num
	met        *atomic.Bool
	emitsFirst bool
}

func (f *shakyFinisher) Process(in Num, _ *out) error {
	f.kept = append(f.kept, in)
	return nil
}

func (f *shakyFinisher) Finish(_ topology.Transaction, o *out) error {
	for _, in := range f.kept {
		if f.emitsFirst || f.met.Load() {
			o.Emit(in)
		}
	}
	if len(f.kept) > 0 && !f.met.Swap(true) {
		return topology.Unavailable(errBad)
	}
	f.kept = nil
	return nil
}

func TestAnOutageInFinishRollsBackOnlyIfItHasEmitted(t *testing.T) {
	for emitsFirst, rollBacks := range map[bool]int{false: 0, true: 1} {
		topo, met := workers(1), new(atomic.Bool)
		source := tt.AddRewindingFeeder(topo, "source", numbers(10)...).End()
		finisher := topology.AddBolt(topo, "finisher", 1, func() *shakyFinisher { return &shakyFinisher{met: met, emitsFirst: emitsFirst} }, source.Global())
		output := tt.Capture(topo, "output", 1, finisher.Global())
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			c.WaitEnded()
			wantEach(t, "output", output.All(), 10)
			want(t, "rollbacks", len(c.RollBacks()), rollBacks)
		})
	}
}
