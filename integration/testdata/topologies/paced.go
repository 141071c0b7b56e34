package main

import (
	"context"
	"time"

	"github.com/gale/gale/exec/topology"
)

// addPaced gives twenty tuples a second to a bolt that takes 20 ms for each.
func addPaced(t *topology.Topology) {
	ticks := topology.AddSpout(t, "metronome", 1, func() *metronome { return new(metronome) })
	topology.AddFunc(t, "sleeper", 1, func(number, *topology.Out[topology.None]) error {
		time.Sleep(20 * time.Millisecond)
		return nil
	}, ticks.Shuffle())
}

type metronome struct {
	topology.Unreliable
	began time.Time
	count int64
}

func (m *metronome) Next(_ context.Context, out *topology.SpoutOut[number]) error {
	if m.began.IsZero() {
		m.began = time.Now()
	}
	if time.Since(m.began) >= time.Duration(m.count)*50*time.Millisecond {
		m.count++
		out.EmitUntracked(number{})
	}
	return nil
}
