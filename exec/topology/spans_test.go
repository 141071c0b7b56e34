package topology_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// Each tuple carries the number of its tree, so the sink's failures say which trees must fail.
func TestOnlyItsOwnTreeFailsWithAnEmit(t *testing.T) {
	const count = 3000
	aside := topology.Named[Num]("aside")
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			// plan gives the kinds of a bolt's emits for a tuple. The unusual kinds are rare, so that spans grow long.
			rarity := 4 << random.IntN(8)
			plan := func(bolt, n int) (kinds []int) {
				r := rand.New(rand.NewPCG(seed<<8|uint64(bolt), uint64(n)))
				emits := r.IntN(3)
				if bolt == 0 && n%1000 == 500 {
					emits = 20_000 // more than can be undone
				}
				for range emits {
					kinds = append(kinds, r.IntN(rarity))
				}
				return kinds
			}
			topo := workers(1+random.IntN(2)).Set("topology.guarantee", "at-least-once")
			source := tt.AddFeeder(topo, "source", numbers(count)...).NoReplay()
			streams := []topology.Stream[Num]{source.Stream}
			inputs := func() (all []topology.Input[Num]) {
				for _, s := range streams {
					all = append(all, []topology.Input[Num]{s.Shuffle(), s.Fields("n"), s.None(), s.None()}[random.IntN(4)])
				}
				return all
			}
			const bolts = 2
			for i := range bolts {
				bolt := topology.AddFunc(topo, fmt.Sprint("bolt", i), 1+random.IntN(2), func(in Num, o *out) error {
					for _, kind := range plan(i, in.N) {
						switch kind {
						case 0:
							topology.To(o, aside).Emit(in)
						case 1:
							o.EmitValues(in.N)
						case 2:
							o.EmitFrom(in, o.Hold())
							defer o.Settle(nil, o.Hold())
						default:
							o.Emit(in)
						}
					}
					if in.N%211 == i {
						return errBad
					}
					return nil
				}, inputs()...)
				streams = []topology.Stream[Num]{bolt.Stream, topology.Side(bolt, aside)}
			}
			topology.AddFunc(topo, "sink", 2, func(in Num, _ *sink) error {
				if in.N%97 == 5 {
					return errBad
				}
				return nil
			}, inputs()...)
			fails := func(n Num) bool {
				for i := range bolts {
					kinds := plan(i, n.N)
					if n.N%211 == i && !slices.Contains(kinds, 2) {
						return true
					} else if len(kinds) == 0 {
						return false
					}
				}
				return n.N%97 == 5
			}
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Wait()
				acked := slices.DeleteFunc(numbers(count), fails)
				failed := slices.DeleteFunc(numbers(count), func(n Num) bool { return !fails(n) })
				if got := sorted(source.Failed()); !slices.Equal(got, failed) {
					t.Errorf("failed %v, want %v", got, failed)
				}
				want(t, "the rest are acked", slices.Equal(sorted(source.Acked()), acked), true)
			})
		})
	}
}
