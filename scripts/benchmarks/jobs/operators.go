package main

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/window"
	"github.com/gale/gale/scripts/benchmarks/round"
)

type keyedEvent struct {
	Key int64
	At  time.Time
}

// passes emits every key a number of times, in an order of its own each time, and all within one hour.
type passes struct {
	clock
	rewinding
	first, count int64
}

func newPasses(first, count int64) func() *passes {
	return func() *passes {
		s := &passes{first: first, count: count}
		s.at, s.began = &s.next, time.Now()
		return s
	}
}

func (s *passes) Next(_ context.Context, out *topology.SpoutOut[keyedEvent]) error {
	total := s.count * *keys
	if s.next == total {
		s.result = round.Source{Total: total, Measured: total, Took: time.Since(s.began)}
		return io.EOF
	}
	stride := [...]int64{1, 7_368_787}[s.first + s.next / *keys] // a prime
	out.Emit(uint64(s.next), keyedEvent{s.next * stride % *keys, time.UnixMilli(s.next * 3_000_000 / total)})
	s.next++
	return nil
}

// manyKeys gives a built-in each of -keys keys twice, and sums the keys of its output.
func manyKeys(operator string) (_ *topology.Topology, err error) {
	t, by := topology.New("keys"), []string{"key"}
	input := func(id string, first, count int64) topology.Input[topology.Tuple] {
		return topology.As[topology.Tuple](topology.AddSpout(t, id, 1, newPasses(first, count)).Stream).Fields("key")
	}
	hourly := window.Spec{Size: time.Hour, Time: "at", By: by}
	var results *window.Bolt
	switch strings.TrimPrefix(operator, "keys-") {
	case "count":
		results = window.AddCount(t, "count", *tasks, by, input("events", 0, 2))
	case "window":
		count, _ := window.ParseField("count", "count()")
		results, err = window.AddFields(t, "window", *tasks, hourly, []window.Field{count}, input("events", 0, 2))
	case "dedupe":
		results, err = window.AddDedupe(t, "dedupe", *tasks, window.Dedupe{By: by, Within: time.Hour, Time: "at"}, by, input("events", 0, 2))
	default:
		side := func(id string) window.Side {
			return window.Side{Component: id, Stream: conf.DefaultStream, Fields: []string{"key", "at"}}
		}
		results, err = window.AddJoin(t, "join", *tasks, hourly, side("left"), side("right"),
			input("left", 0, 1), input("right", 1, 1))
	}
	if err == nil {
		topology.AddBolt(t, "sum", *tasks, func() *resultSum { return new(resultSum) }, topology.As[topology.Tuple](results.Stream).Grouped("none"))
	}
	return t, err
}

// resultSum adds up keys and counts.
type resultSum struct {
	totals
	rows, keys, counts int64
}

func (s *resultSum) Process(in topology.Tuple, _ *sink) error {
	key, _ := in.Field("key").Int()
	count, _ := in.Field("count").Int()
	s.rows, s.keys, s.counts = s.rows+1, s.keys+key, s.counts+count
	return nil
}

func (s *resultSum) Flush(reason topology.FlushReason, out *sink) error {
	s.Counts = map[string]int64{"rows": s.rows, "keys": s.keys, "counts": s.counts}
	return s.totals.Flush(reason, out)
}
