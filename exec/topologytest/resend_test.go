package topologytest

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
)

func TestATupleThatIsResentTwiceCountsOnce(t *testing.T) {
	type number struct{ N int }
	var mended atomic.Bool
	var latest atomic.Int64
	topo, sum := topology.New("sum"), topology.NewValue[int]("sum")
	source := AddRewindingFeeder(topo, "source", number{1}, number{10}, number{100})
	topology.AddFunc(topo, "sum", 1, func(in number, out *topology.Out[topology.None]) error {
		if in.N < 1000 && !mended.Load() {
			return topology.Reject(errors.New("not yet"))
		}
		*sum.Edit(out) += in.N
		latest.Store(int64(*sum.Edit(out)))
		return nil
	}, source.Global()).Keeps(sum)
	Run(t, topo, func(t *testing.T, c *Cluster) {
		c.Advance(time.Second)
		stored := c.Rejected()
		mended.Store(true)
		for round := range 3 {
			c.plane.locked(func() { c.plane.rejected = append(stored[:0:0], stored...) }) // as if each resend were cut short before it removed them
			if c.Resend(); round == 1 {
				c.KillWorker(1)
			}
			c.Advance(10 * time.Second)
		}
		if got := latest.Load(); got != 111 || len(c.Rejected()) != 0 {
			t.Errorf("the sum is %d, and %d are still stored", got, len(c.Rejected()))
		}
	})
}
