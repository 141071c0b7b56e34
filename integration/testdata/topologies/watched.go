package main

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gale/gale/exec/topology"
)

// addWatched sends numbers through a check, a slow bolt and a relay that is fused with it, to both tasks of a sink.
func addWatched(t *topology.Topology) {
	source := topology.AddSpout(t, "numbers", 3, func() *numbers { return &numbers{open: map[uint64]bool{}} })
	checked := topology.AddBolt(t, "check", 3, func() *checker { return new(checker) }, source.Shuffle())
	relay := topology.AddFunc(t, "relay", 2, func(in number, out *topology.Out[number]) error {
		out.Emit(in)
		return nil
	}, checked.Shuffle())
	slow := topology.AddFunc(t, "slow", 2, func(in number, out *topology.Out[number]) error {
		time.Sleep(20 * time.Millisecond)
		out.Emit(in)
		return nil
	}, relay.None())
	topology.AddBolt(t, "sink", 2, func() *hoarder { return new(hoarder) }, slow.All())
}

// checker rejects every fiftieth number, and panics the first time that it sees 11.
type checker struct {
	task  *topology.Task
	seen  *topology.Counter
	sizes *topology.Histogram
}

func (c *checker) Open(task *topology.Task) error {
	c.task, c.seen, c.sizes = task, task.Counter("seen"), task.Histogram("sizes")
	task.Gauge("open").Set(1)
	task.Log().Info("ready \x1b[31mto check")
	return nil
}

func (c *checker) Process(in number, out *topology.Out[number]) error {
	if in.N == 11 && os.Mkdir(filepath.Join(c.task.Config().String("out"), "panicked"), 0o700) == nil {
		panic("eleven")
	}
	c.seen.Add(1)
	if c.sizes.Observe(float64(in.N)); in.N%50 == 7 {
		c.task.Log().Warn("unlucky", "n", in.N)
		return topology.Reject(errors.New("unlucky"))
	}
	out.Emit(in)
	return nil
}

// hoarder holds every tenth number that comes while the file "hoard" exists.
type hoarder struct{ path string }

func (h *hoarder) Open(task *topology.Task) error {
	h.path = filepath.Join(task.Config().String("out"), "hoard")
	return nil
}

func (h *hoarder) Process(in number, out *topology.Out[topology.None]) error {
	if _, err := os.Stat(h.path); err == nil && in.N%10 == 0 {
		out.Hold()
	}
	return nil
}

// addMerged gives a bolt of three tasks each number twice by a custom grouping, and each even one directly too.
func addMerged(t *topology.Topology) {
	source := topology.AddSpout(t, "numbers", 1, func() *numbers { return &numbers{open: map[uint64]bool{}} })
	evens := topology.AddBolt(t, "evens", 1, func() *dealer { return new(dealer) }, source.Shuffle())
	topology.AddFunc(t, "merge", 3, func(in number, out *topology.Out[topology.None]) error {
		if in.N == 0 && out.Source().Component == "evens" {
			return topology.Reject(errors.New("nought"))
		}
		return nil
	}, evens.DeclareDirect().Direct(), source.Custom(firstTwo))
}

func firstTwo(_ *topology.Task, targets []int) topology.Grouper {
	return func(chosen []int, _ topology.Tuple) []int { return append(chosen, targets[:2]...) }
}

type dealer struct{ to int }

func (d *dealer) Open(task *topology.Task) error {
	d.to = task.TasksOf("merge")[2]
	return nil
}

func (d *dealer) Process(in number, out *topology.Out[number]) error {
	if in.N%2 == 0 {
		out.EmitDirect(d.to, in)
	}
	return nil
}
