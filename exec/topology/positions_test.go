package topology_test

import (
	"context"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// bookmark only saves positions, and shows those that it is given.
type bookmark struct {
	saves  topology.Positions
	sought *topology.Positions
}

func (bookmark) Next(context.Context, *topology.SpoutOut[Num]) error { return nil }
func (bookmark) Ack(uint64)                                          {}
func (bookmark) Fail(uint64)                                         {}
func (b bookmark) Positions() topology.Positions                     { return b.saves }

func (b bookmark) Seek(saved topology.Positions) error {
	*b.sought = saved
	return nil
}

func TestAPartitionsNameMayBeAnyBytes(t *testing.T) {
	saves := topology.Positions{"plain": {1}, "caf\xe9": {2}, "caf\xe8": {3}, "\uFFFD": {4}, "\uFFFD\"caf\\xe9\"": {5}}
	var sought, carried topology.Positions
	topo := workers(1)
	topology.AddSpout(topo, "source", 1, func() bookmark { return bookmark{saves, &sought} })
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(time.Second)
		c.KillWorker(1)
		c.Advance(time.Second)
		if !reflect.DeepEqual(sought, saves) {
			t.Errorf("it was given %q", sought)
		}
		stored := c.Positions("source")
		encoded, _ := json.Marshal(stored)
		if err := json.Unmarshal(encoded, &carried); err != nil || !reflect.DeepEqual(carried, stored) {
			t.Errorf("a cluster, which stores JSON, would make %q of %q: %v", carried, stored, err)
		}
	})
}
