package main

import (
	"context"
	"runtime"
	"time"

	"github.com/gale/gale/exec/topology"
)

// addFlood fills every queue: a spout with no limit feeds a bolt that takes 200 ms for each tuple.
func addFlood(t *topology.Topology) {
	source := topology.AddSpout(t, "flood", 1, func() *flood { return new(flood) })
	slow := topology.AddFunc(t, "slow", 2, func(in number, out *topology.Out[number]) error {
		time.Sleep(200 * time.Millisecond)
		out.Emit(in)
		return nil
	}, source.Fields("n"))
	topology.AddBolt(t, "sink", 1, func() *sink { return new(sink) }, slow.Shuffle())
}

// addSpin keeps every core busy many times over.
func addSpin(t *topology.Topology) {
	source := topology.AddSpout(t, "flood", 1, func() *flood { return new(flood) })
	spin := topology.AddFunc(t, "spin", 6*runtime.NumCPU(), func(in number, out *topology.Out[number]) error {
		for began := time.Now(); time.Since(began) < 20*time.Millisecond; {
		}
		out.Emit(in)
		return nil
	}, source.Shuffle())
	topology.AddBolt(t, "sink", 1, func() *sink { return new(sink) }, spin.Shuffle())
}

type flood struct{ next uint64 }

func (f *flood) Next(_ context.Context, out *topology.SpoutOut[number]) error {
	out.Emit(f.next, number{f.next})
	f.next++
	return nil
}

func (*flood) Ack(uint64)  {}
func (*flood) Fail(uint64) {}
