package main

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/gale/gale/exec/topology"
)

type number struct{ N uint64 }

// addNumbers sends the numbers from 0 up to the config key "count", through a slow bolt, to a sink. Nothing is pinned.
func addNumbers[S topology.Bolt[number, topology.None]](t *topology.Topology, newSink func() S) {
	addNumbersFrom(t, "numbers", newSink)
}

func addNumbersFrom[S topology.Bolt[number, topology.None]](t *topology.Topology, spout string, newSink func() S) {
	source := topology.AddSpout(t, spout, 3, func() *numbers { return &numbers{open: map[uint64]bool{}} })
	slow := topology.AddFunc(t, "slow", 3, func(in number, out *topology.Out[number]) error {
		time.Sleep(8 * time.Millisecond) // so that there are always tuples in flight, and the cores stay free
		out.Emit(in)
		return nil
	}, source.Shuffle())
	topology.AddBolt(t, "sink", 3, newSink, slow.Fields("n"))
}

// maxOpen is how many numbers a task has in flight.
const maxOpen = 15

// numbers gives each task a partition: the numbers that leave its index as remainder.
type numbers struct {
	partition         string
	next, step, count uint64
	open              map[uint64]bool
	failed            []uint64
}

func (s *numbers) Open(task *topology.Task) error {
	count, err := task.Config().Int("count", 1_000_000)
	s.partition, s.next, s.step, s.count = strconv.Itoa(task.Index()), uint64(task.Index()), uint64(task.Count()), uint64(count)
	return err
}

func (s *numbers) Seek(saved topology.Positions) (err error) {
	if position, ok := saved[s.partition]; ok {
		s.next, err = strconv.ParseUint(string(position), 10, 64)
	}
	return err
}

func (s *numbers) Positions() topology.Positions {
	oldest := s.next
	for n := range s.open {
		oldest = min(oldest, n)
	}
	return topology.Positions{s.partition: strconv.AppendUint(nil, oldest, 10)}
}

func (s *numbers) Next(_ context.Context, out *topology.SpoutOut[number]) error {
	switch {
	case len(s.failed) > 0:
		out.Emit(s.failed[0], number{s.failed[0]})
		s.failed = s.failed[1:]
	case s.next >= s.count:
		return io.EOF
	case len(s.open) < maxOpen:
		s.open[s.next] = true
		out.Emit(s.next, number{s.next})
		s.next += s.step
	}
	return nil
}

func (s *numbers) Ack(n uint64)  { delete(s.open, n) }
func (s *numbers) Fail(n uint64) { s.failed = append(s.failed, n) }

type sink struct{ output }

func (s *sink) Process(in number, _ *topology.Out[topology.None]) error {
	_, err := fmt.Fprintln(s.file, in.N)
	return err
}
