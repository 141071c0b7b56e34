package topologytest

import (
	"encoding/binary"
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
	// prepared holds what each transaction has for All, until it commits.
	prepared [][]T
}

// Capture adds a bolt that keeps and acks all that it gets. In transactions it keeps only what commits.
func Capture[T any](t *topology.Topology, id string, parallelism int, inputs ...topology.Input[T]) *Captured[T] {
	c := &Captured[T]{}
	c.Component = topology.AddBolt(t, id, parallelism, func() topology.Bolt[T, topology.None] {
		if description, _ := t.Describe(); description.Transactional() {
			return &committingTask[T]{captureTask: captureTask[T]{into: c}}
		}
		return &captureTask[T]{into: c}
	}, inputs...)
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

type committingTask[T any] struct {
	captureTask[T]
	gathered []T
}

func (b *committingTask[T]) Process(in T, _ *topology.Out[topology.None]) error {
	b.gathered = append(b.gathered, in)
	return nil
}

func (b *committingTask[T]) Prepare() ([]byte, error) {
	if len(b.gathered) == 0 {
		return nil, nil
	}
	c := b.into
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prepared, b.gathered = append(c.prepared, b.gathered), nil
	return binary.AppendUvarint(nil, uint64(len(c.prepared)-1)), nil
}

func (b *committingTask[T]) Commit(_ topology.Transaction, prepared []byte) error {
	c := b.into
	c.mu.Lock()
	defer c.mu.Unlock()
	index, _ := binary.Uvarint(prepared)
	c.values, c.tasks = append(c.values, c.prepared[index]...), append(c.tasks, slices.Repeat([]int{b.id}, len(c.prepared[index]))...)
	c.prepared[index] = nil
	return nil
}
