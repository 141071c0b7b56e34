package topologytest

import (
	"context"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/gale/gale/exec/topology"
)

// Feeder is a reliable spout that emits what the test gives it. It replays what fails, and after a restart
// all that was not acked, as a durable queue would.
type Feeder[T any] struct {
	*topology.Component[topology.None, T]

	mu sync.Mutex
	// An id is an index of values.
	values        []T
	isAcked       []bool
	due           []uint64
	acked, failed []T
	noReplay      bool
	ended         bool
	wake          func()
}

// AddFeeder adds a feeder with one task, holding the first values.
func AddFeeder[T any](t *topology.Topology, id string, values ...T) *Feeder[T] {
	f := &Feeder[T]{wake: func() {}}
	f.Component = topology.AddSpout(t, id, 1, func() feederTask[T] { return feederTask[T]{f} })
	f.Feed(values...)
	return f
}

// AddRewindingFeeder adds a feeder that keeps a position, as a log would, so that a topology in transactions gets
// exactly once. Acked then has a value again for each time that it was replayed.
func AddRewindingFeeder[T any](t *topology.Topology, id string, values ...T) *Feeder[T] {
	f := &Feeder[T]{wake: func() {}}
	f.Component = topology.AddSpout(t, id, 1, func() *rewindingTask[T] { return &rewindingTask[T]{feederTask: feederTask[T]{f}} })
	f.Feed(values...)
	return f
}

// Feed queues values to be emitted.
func (f *Feeder[T]) Feed(values ...T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, v := range values {
		f.due = append(f.due, uint64(len(f.values)))
		f.values, f.isAcked = append(f.values, v), append(f.isAcked, false)
	}
	f.wake()
}

// End ends the source once what is queued has been emitted.
func (f *Feeder[T]) End() *Feeder[T] {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	f.wake()
	return f
}

// Reopen undoes End, as a later run over a file that has grown does. It takes effect at the next rollback.
func (f *Feeder[T]) Reopen() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = false
}

// NoReplay makes the feeder only record failures.
func (f *Feeder[T]) NoReplay() *Feeder[T] {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.noReplay = true
	return f
}

// Acked returns a value for each call of Ack so far, in order.
func (f *Feeder[T]) Acked() []T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.acked)
}

// Failed returns a value for each call of Fail so far, in order.
func (f *Feeder[T]) Failed() []T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.failed)
}

type feederTask[T any] struct{ f *Feeder[T] }

func (s feederTask[T]) Open(task *topology.Task) error {
	f := s.f
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wake, f.due = task.Wake, nil
	for id, acked := range f.isAcked {
		if !acked {
			f.due = append(f.due, uint64(id))
		}
	}
	return nil
}

func (s feederTask[T]) Next(_ context.Context, out *topology.SpoutOut[T]) error {
	f := s.f
	f.mu.Lock()
	if len(f.due) == 0 {
		defer f.mu.Unlock()
		if f.ended {
			return io.EOF
		}
		return nil
	}
	id := f.due[0]
	value := f.values[id]
	f.due = f.due[1:]
	f.mu.Unlock() // an emit may wait for credit
	out.Emit(id, value)
	return nil
}

func (s feederTask[T]) Ack(id uint64) {
	f := s.f
	f.mu.Lock()
	defer f.mu.Unlock()
	f.acked, f.isAcked[id] = append(f.acked, f.values[id]), true
}

func (s feederTask[T]) Fail(id uint64) {
	f := s.f
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failed = append(f.failed, f.values[id]); !f.noReplay {
		f.due = append(f.due, id)
	}
}

type rewindingTask[T any] struct {
	feederTask[T]
	position int
}

func (s *rewindingTask[T]) Seek(saved topology.Positions) error {
	f := s.f
	f.mu.Lock()
	defer f.mu.Unlock()
	s.position, _ = strconv.Atoi(string(saved["values"])) // with none, it is 0
	f.due = nil
	for id := s.position; id < len(f.values); id++ {
		f.due, f.isAcked[id] = append(f.due, uint64(id)), false
	}
	return nil
}

func (s *rewindingTask[T]) Positions() topology.Positions {
	f := s.f
	f.mu.Lock()
	defer f.mu.Unlock()
	for s.position < len(f.values) && f.isAcked[s.position] {
		s.position++
	}
	return topology.Positions{"values": []byte(strconv.Itoa(s.position))}
}
