package main

import (
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

func TestOneBolt(t *testing.T) {
	topologytest.Drive(t, func() counter { return counter{} }, func(t *testing.T, d *topologytest.Driver[Word, Total]) {
		got := d.Send(Word{"wind"}, Word{"rain"}, Word{"wind"})
		if !slices.Equal(got, []Total{{"wind", 1}, {"rain", 1}, {"wind", 2}}) {
			t.Errorf("emitted %v", got)
		}
	})
}

func TestNoLineIsLostWithAWorker(t *testing.T) {
	topo := topology.New("test").Set("topology.workers", 3)
	feeder := topologytest.AddFeeder(topo, "lines", Line{"the wind"})
	words := topologytest.Capture(topo, "words", 1, topology.AddFunc(topo, "split", 1, split, feeder.Shuffle()).Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.Wait()
		c.KillWorker(c.WorkerOf(c.Tasks("split")[0].Task))
		feeder.Feed(Line{"the rain"})
		c.Wait()
		if got := words.All(); !slices.Contains(got, Word{"rain"}) || len(feeder.Acked()) != 2 {
			t.Errorf("got %v, with %v acked", got, feeder.Acked())
		}
	})
}

func TestALineThatIsNeverSettledTimesOut(t *testing.T) {
	topo := topology.New("test")
	feeder := topologytest.AddFeeder(topo, "lines", Line{"the wind"}).NoReplay()
	topology.AddFunc(topo, "forget", 1, func(_ Line, out *topology.Out[topology.None]) error {
		out.Hold()
		return nil
	}, feeder.Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		if c.Advance(35 * time.Second); len(feeder.Failed()) != 1 {
			t.Errorf("failed: %v", feeder.Failed())
		}
	})
}
