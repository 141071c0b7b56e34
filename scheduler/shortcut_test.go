package scheduler

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/conf"
)

func TestPlacingAnewWouldNotChangeWhatIsLeftAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, topology := make([]Node, 6), Topology{ID: "t"}
		topology.Description.Config = conf.Config{}
		if workers := rapid.IntRange(0, 5).Draw(t, "workers"); workers > 0 {
			topology.Description.Config[conf.KeyWorkers] = workers
		}
		for i, parallelism := range rapid.SliceOfN(rapid.IntRange(1, 4), 1, 3).Draw(t, "parallelisms") {
			topology.Description.Components = append(topology.Description.Components,
				conf.Component{ID: fmt.Sprint("s", i), Kind: conf.Spout, Parallelism: parallelism, Stateless: rapid.Bool().Draw(t, "stateless")})
		}
		for range 12 {
			i := rapid.IntRange(0, len(nodes)-1).Draw(t, "node")
			status := rapid.IntRange(0, 5).Draw(t, "status")
			nodes[i], topology.MaySpread = Node{ID: fmt.Sprint("n", i), Alive: status > 0, Draining: status == 1}, rapid.Bool().Draw(t, "may spread")
			if status == 5 { // as for a run that was in reserve
				topology.Current.Workers = nil
			}
			c := survey(nodes, []Topology{topology})
			skipped, next := c.leavesAlone(&topology), place(c, &topology)
			if skipped && !same(next, topology.Current) {
				t.Fatalf("%+v would have become %+v", topology.Current, next)
			}
			next.Generation = topology.Current.Generation + 1
			topology.Current = next
		}
	})
}
