package topologytest

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/topology"
)

type numbered struct{ Key, N int }

// The kit never leaves a task waiting for its node, so this test makes its own assignments.
func TestABoltOnEveryNodeKeepsOrderWhileItsTasksComeAndGo(t *testing.T) {
	topo := topology.New("test").Set(conf.KeyWorkers, 2)
	relay := func(in numbered, out *topology.Out[numbered]) error {
		time.Sleep(time.Duration(rand.IntN(300)) * time.Microsecond)
		out.Emit(in)
		return nil
	}
	source := AddFeeder[numbered](topo, "source")
	first := topology.AddFunc(topo, "first", 2, relay, source.InOrder())
	everywhere := topology.AddFunc(topo, "everywhere", 3, relay, first.InOrder()).On(conf.Placement{EveryNode: true})
	last := topology.AddFunc(topo, "last", 1, relay, everywhere.InOrder("key")).Key("key")
	got := Capture(topo, "sink", 1, last.Global())
	Run(t, topo, func(t *testing.T, c *Cluster) {
		var all []numbered
		whole := c.plane.run().Assignment
		for _, away := range []int{-1, 0, -1, 1, 2, -1} {
			next, index := whole, -1
			next.Workers = slices.Clone(whole.Workers)
			for _, x := range c.description.Executors() {
				if x.Component != "everywhere" {
					continue
				}
				for i, w := range next.Workers {
					next.Workers[i].Executors = slices.DeleteFunc(slices.Clone(w.Executors), func(other conf.Executor) bool { return other.First == x.First && index+1 == away })
				}
				index++
			}
			next.Generation = c.plane.run().Assignment.Generation + 1
			c.propose(fsm.Assign{Run: c.plane.run().ID, Replaces: next.Generation - 1, Assignment: next})
			c.Advance(time.Second)
			if running := len(c.Tasks("everywhere")); running != 3-min(away+1, 1) {
				t.Fatalf("with task %d away, %d are running", away, running)
			}
			for range 1000 {
				all = append(all, numbered{len(all) % 3, len(all)})
			}
			source.Feed(all[len(all)-1000:]...)
			if c.Advance(5 * time.Second); !slices.Equal(got.All(), all) {
				t.Fatalf("with task %d away, %d of %d have passed, or they are out of order", away, len(got.All()), len(all))
			}
		}
	})
}
