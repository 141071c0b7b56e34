package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

const hops = 10

type number struct{ N int64 }

// chain adds one to a number in each of ten bolts, the last of which sums the results.
func chain() *topology.Topology {
	t := topology.New("chain")
	by := conf.Grouping(*grouping)
	stream := topology.AddSpout(t, "numbers", 1, func() *numbers { return &numbers{newClock()} }).Stream
	for i := 1; i < hops; i++ {
		stream = topology.AddFunc(t, fmt.Sprint("step-", i), 1, step, stream.Grouped(by)).Stream
	}
	topology.AddBolt(t, "sum", 1, func() *sum { return &sum{} }, stream.Grouped(by))
	return t
}

type numbers struct{ clock }

func (s *numbers) Next(_ context.Context, out *topology.SpoutOut[number]) error {
	if !s.due() {
		return io.EOF
	}
	out.Emit(uint64(s.next), number{s.next})
	s.next++
	return nil
}

func step(in number, out *topology.Out[number]) error {
	out.Emit(number{in.N + 1})
	return nil
}

type sum struct {
	tally
	total int64
}

func (s *sum) Process(in number, _ *sink) error {
	s.total += in.N + 1
	return nil
}

func (s *sum) Flush(reason topology.FlushReason, _ *sink) error {
	if reason != topology.FlushEnded {
		return nil
	}
	return s.write(map[string]int64{"sum": s.total})
}

//go:noinline
func increment(in number) number { return number{in.N + 1} }

// chainLoop makes ten plain function calls for each number.
func chainLoop() error {
	source, total := newClock(), sum{tally: tally{name: "tally-0"}}
	for ; source.due(); source.next++ {
		n := number{source.next}
		for range hops {
			n = increment(n)
		}
		total.total += n.N
	}
	return errors.Join(total.Flush(topology.FlushEnded, nil), source.Close())
}
