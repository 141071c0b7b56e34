package topology_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// checkedSums adds up numbers in two tasks, apart from those for which check gives an error.
func checkedSums(count int, check func(n int) error) *topology.Topology {
	topo := workers(2)
	source := tt.AddRewindingFeeder(topo, "source", numbers(count)...).End()
	keyed := topology.AddFunc(topo, "key", 1, byRemainder(7), source.Shuffle())
	topology.AddFunc(topo, "sum", 2, func(in Keyed, o *out) error {
		if err := check(in.N); err != nil {
			return err
		}
		return addUp(in, o)
	}, keyed.Fields("key")).Keeps(sumOf)
	return topo
}

func TestAnOutageThatBeginsWithinATransactionSetsNothingAside(t *testing.T) {
	for name, fail := range map[string]func() error{"errors": func() error { return errBad }, "panics": func() error { panic(errBad) }} {
		t.Run(name, func(t *testing.T) {
			var up atomic.Bool
			topo := checkedSums(100, func(n int) error {
				if n >= 50 && !up.Load() {
					return fail()
				}
				return nil
			})
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Advance(5 * time.Minute)
				wantRejected(t, c)
				up.Store(true)
				c.WaitEnded()
				wantSums(t, c, 7, numbers(100))
				wantRejected(t, c)
			})
		})
	}
}

func TestScatteredBadTuplesShareTheirRollBacks(t *testing.T) {
	bad := func(n int) bool { return n%101 == 50 }
	topo := checkedSums(5050, func(n int) error {
		if bad(n) {
			return errBad
		}
		return nil
	})
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		wantSums(t, c, 7, slices.DeleteFunc(numbers(5050), func(n Num) bool { return bad(n.N) }))
		want(t, "rejected", len(c.Rejected()), 50)
		if rollBacks := len(c.RollBacks()); rollBacks > 15 {
			t.Errorf("it took %d rollbacks", rollBacks)
		}
	})
}
