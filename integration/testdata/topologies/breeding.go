package main

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gale/gale/exec/topology"
)

// addBreeding adds a cycle that doubles the number 1 for ever, and drops any other.
func addBreeding(t *topology.Topology) {
	source := topology.AddSpout(t, "seeds", 1, func() *seeds { return new(seeds) })
	breed := topology.AddFunc(t, "breed", 1, func(in number, out *topology.Out[number]) error {
		if in.N == 1 {
			out.Emit(in)
			out.Emit(in)
		}
		return nil
	}, source.Shuffle())
	breed.From(breed.Shuffle())
}

// seeds emits so seldom that a trace follows each tuple: 0 until there is a file "breed", and then one 1.
type seeds struct {
	file string
	last time.Time
	id   uint64
	done bool
}

func (s *seeds) Open(task *topology.Task) error {
	dir, _ := task.Config()["out"].(string)
	s.file = filepath.Join(dir, "breed")
	return nil
}

func (s *seeds) Next(_ context.Context, out *topology.SpoutOut[number]) error {
	if s.done || time.Since(s.last) < 200*time.Millisecond {
		return nil
	}
	var seed number
	if _, err := os.Stat(s.file); err == nil {
		seed.N, s.done = 1, true
	}
	s.id, s.last = s.id+1, time.Now()
	out.Emit(s.id, seed)
	return nil
}

func (*seeds) Ack(uint64)  {}
func (*seeds) Fail(uint64) {}
