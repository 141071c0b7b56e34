package main

import (
	"fmt"
	"sync"
	"testing"

	"github.com/gale/gale/examples/steps/graph"
	"github.com/gale/gale/exec/topologytest"
)

func TestAnswersAreThoseOfAPlainSearch(t *testing.T) {
	const people, edges = 300, 320
	friends := graph.Friends(people, edges, func(int) bool { return true })
	topo := build().Set("topology.workers", 3).Set("people", people).Set("edges", edges)
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		var calls sync.WaitGroup
		kinds := map[string]bool{}
		for from := range 40 {
			to, want := from*7%people, "not connected"
			if steps, connected := graph.Steps(friends, from, to); connected {
				want = fmt.Sprint(steps)
			}
			kinds[want] = true
			calls.Go(func() {
				if got, err := c.Call("steps", fmt.Sprint(from, to)); got != want || err != nil {
					t.Errorf("from %d to %d: %q, %v; want %s", from, to, got, err, want)
				}
			})
		}
		if calls.Wait(); !kinds["not connected"] || !kinds["0"] || len(kinds) < 6 {
			t.Errorf("the pairs cover too little: %v", kinds)
		}
	})
}
