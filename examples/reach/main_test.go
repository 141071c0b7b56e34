package main

import (
	"testing"

	"github.com/gale/gale/exec/topologytest"
)

func TestEachFollowerCountsOnce(t *testing.T) {
	topologytest.Run(t, build().Set("topology.workers", 3), func(t *testing.T, c *topologytest.Cluster) {
		for url, want := range map[string]string{"foo.com/blog/1": "16", "engineering.twitter.com/blog/5": "14", "unknown": "0"} {
			if got, err := c.Call("reach", url); got != want || err != nil {
				t.Errorf("the reach of %s is %q, %v; want %s", url, got, err, want)
			}
		}
	})
}
