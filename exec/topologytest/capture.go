package topologytest

import (
	"slices"
	"sync"

	"github.com/gale/gale/exec/topology"
)

// Captured is what a capturing bolt has received. It outlives restarts of the bolt.
type Captured[T any] struct {
	*topology.Component[T, topology.None]

	mu     sync.Mutex
	values []T
	tasks  []int
}

// Capture adds a bolt that keeps and acks all that it gets.
func Capture[T any](t *topology.Topology, id string, parallelism int, inputs ...topology.Input[T]) *Captured[T] {
	c := &Captured[T]{}
	c.Component = topology.AddBolt(t, id, parallelism, func() *captureTask[T] { return &captureTask[T]{into: c} }, inputs...)
	return c
}

// All returns the tuples so far, in order of arrival.
func (c *Captured[T]) All() []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.values)
}

// ByTask returns the tuples so far, by the id of the task that got them.
func (c *Captured[T]) ByTask() map[int][]T {
	c.mu.Lock()
	defer c.mu.Unlock()
	byTask := map[int][]T{}
	for i, task := range c.tasks {
		byTask[task] = append(byTask[task], c.values[i])
	}
	return byTask
}

type captureTask[T any] struct {
	into *Captured[T]
	id   int
}

func (b *captureTask[T]) Open(task *topology.Task) error {
	b.id = task.ID()
	return nil
}

func (b *captureTask[T]) Process(in T, _ *topology.Out[topology.None]) error {
	c := b.into
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values, c.tasks = append(c.values, in), append(c.tasks, b.id)
	return nil
}
