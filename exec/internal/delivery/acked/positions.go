package acked

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
)

// positionPeriod spaces the writes of a spout's positions.
const positionPeriod = 500 * time.Millisecond

// positionsPart is about the most bytes in one write. Even escaped as JSON they fit one Raft entry.
const positionsPart = 64 << 10

// positionSaver writes an executor's positions from a goroutine of its own,
// so spouts carry on while the cluster cannot take them.
type positionSaver struct {
	x *task.Executor
	// known is the latest that each task has reported. It is newer than what the Host has.
	known map[*task.Task]conf.Positions
	next  time.Duration
	wake  chan struct{}
	// last is closed after the last collect.
	last    chan struct{}
	writing sync.WaitGroup

	mu      sync.Mutex
	unsaved map[*task.Task]conf.Positions
	// saving is true while some positions have left unsaved and the Host may not have them.
	saving bool
}

func newPositionSaver(x *task.Executor) *positionSaver {
	s := &positionSaver{x: x, known: map[*task.Task]conf.Positions{}, unsaved: map[*task.Task]conf.Positions{},
		next: never, wake: make(chan struct{}, 1), last: make(chan struct{})}
	s.writing.Go(s.write)
	return s
}

// load returns where a task's component should resume.
func (s *positionSaver) load(t *task.Task) (conf.Positions, error) {
	positions, err := t.SavedPositions()
	maps.Copy(positions, s.known[t])
	maps.DeleteFunc(positions, func(_ string, position []byte) bool { return position == nil })
	s.next = min(s.next, s.x.Now+positionPeriod)
	return positions, err
}

// collect asks the spouts for their positions, if it is time, and queues those that moved.
func (s *positionSaver) collect(now time.Duration) {
	if now < s.next {
		return
	}
	s.next = s.x.Now + positionPeriod
	for _, t := range s.x.Tasks {
		if !t.Opened() || !t.Spout.Sought {
			continue
		}
		var positions conf.Positions
		t.Recover(task.Guarded(func() error {
			positions = t.Instance.Positions()
			return nil
		}))
		s.pruneForgotten(t, positions)
		moved := conf.Positions{}
		for partition, position := range positions {
			if was, ok := s.known[t][partition]; !ok || !bytes.Equal(was, position) {
				moved[partition] = bytes.Clone(position)
			}
		}
		if len(moved) > 0 {
			s.known[t] = merged(s.known[t], moved)
			s.mu.Lock()
			s.unsaved[t] = merged(s.unsaved[t], moved)
			s.mu.Unlock()
			dataflow.Signal(s.wake)
		}
	}
}

// pruneForgotten drops the partitions that the Host has forgotten and the spout no longer names, so that they do not pile up.
func (s *positionSaver) pruneForgotten(t *task.Task, reported conf.Positions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.saving && len(s.unsaved[t]) == 0 {
		maps.DeleteFunc(s.known[t], func(partition string, position []byte) bool {
			_, named := reported[partition]
			return position == nil && !named
		})
	}
}

func merged(older, newer conf.Positions) conf.Positions {
	if older == nil {
		older = conf.Positions{}
	}
	maps.Copy(older, newer)
	return older
}

func (s *positionSaver) write() {
	var retry <-chan time.Time
	for stopping := false; !stopping; {
		select {
		case <-s.wake:
		case <-retry:
		case <-s.last:
			stopping = true
		}
		if retry = nil; !s.saveAll(stopping) {
			retry = time.After(positionPeriod)
		}
	}
}

func (s *positionSaver) saveAll(lastTry bool) (saved bool) {
	s.mu.Lock()
	unsaved := s.unsaved
	s.unsaved, s.saving = map[*task.Task]conf.Positions{}, true
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.saving = false
	}()
	saved = true
	for t, positions := range unsaved {
		err := s.save(t, positions)
		if err == nil {
			continue
		}
		if noted := t.PublishError(fmt.Errorf("positions are not saved yet: %w", err)); lastTry {
			t.Log.Error(noted)
		}
		s.mu.Lock()
		s.unsaved[t], saved = merged(positions, s.unsaved[t]), false
		s.mu.Unlock()
	}
	return saved
}

// save writes positions in parts that the cluster takes, and deletes from them those that it has saved.
func (s *positionSaver) save(t *task.Task, positions conf.Positions) error {
	for len(positions) > 0 {
		part, size := conf.Positions{}, 0
		for partition, position := range positions {
			if size += len(partition) + len(position) + 16; size > positionsPart && len(part) > 0 {
				break
			}
			part[partition] = position
		}
		err := task.CallWithin(s.x.Context(), func(ctx context.Context) error {
			return s.x.Shared.Host.SavePositions(ctx, control.PositionChange{Component: s.x.Component, Task: t.ID, Positions: part})
		})
		if err != nil {
			return err
		}
		for partition := range part {
			delete(positions, partition)
		}
	}
	return nil
}

// close makes one last try to save.
func (s *positionSaver) close() {
	close(s.last)
	s.writing.Wait()
}
