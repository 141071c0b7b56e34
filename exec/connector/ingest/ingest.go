// Package ingest is the http spout: it takes JSON lines on any node, and answers when they have been processed.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/exec/topology"
)

const (
	// maxHeld bounds the bytes of the requests that one task has not finished.
	maxHeld = 64 << 20
	// patience is how long a request waits for its turn before its caller is told to slow down.
	patience = time.Second
	// A tuple's id is its request's number, followed by indexBits of its place there.
	indexBits = 20
)

var (
	errBehind   = errors.New("the topology is behind, so none of the request was taken; send it again shortly")
	errInactive = errors.New("the spout was deactivated")
)

// Record is what the spout emits.
type Record struct {
	// Line is one JSON object, with no white space.
	Line string `gale:"line"`
}

// AddSpout adds a spout that takes POST /ingest/TOPOLOGY/ID.
func AddSpout(t *topology.Topology, id string, parallelism int) *topology.Component[topology.None, Record] {
	return topology.AddSpout(t, id, parallelism, func() *spout { return &spout{open: map[uint64]*request{}} }).Ingests().Stateless()
}

// request is emitted whole or not at all, so a caller who is told to slow down, or a drain, repeats nothing.
type request struct {
	lines   []string
	size    int
	unacked int
	done    chan error
}

type spout struct {
	wake func()

	mu       sync.Mutex
	waiting  []*request
	held     int
	inactive bool

	open   map[uint64]*request
	number uint64
	failed []uint64
}

func (s *spout) Open(task *topology.Task) error {
	s.wake = task.Wake
	task.Serve(s.serve)
	return nil
}

func (s *spout) serve(ctx context.Context, body []byte) ([]byte, error) {
	lines, err := split(body)
	if err != nil {
		return nil, topology.Refuse(err)
	}
	if len(lines) > 0 {
		err = s.process(ctx, &request{lines: lines, size: len(body), unacked: len(lines), done: make(chan error, 1)})
	}
	return fmt.Appendf(nil, "{\"lines\":%d}\n", len(lines)), err
}

func (s *spout) process(ctx context.Context, r *request) error {
	if err := s.enqueue(r); err != nil {
		return err
	}
	s.wake()
	for impatient := time.After(patience); ; {
		select {
		case err := <-r.done:
			return err
		case <-impatient:
			if s.withdraw(r) {
				return topology.Busy(errBehind)
			}
		case <-ctx.Done():
			s.withdraw(r) // one that has been emitted is finished, so that a line which always fails is set aside
			return ctx.Err()
		}
	}
}

func (s *spout) enqueue(r *request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inactive {
		return errInactive
	} else if s.held+r.size > maxHeld {
		return topology.Busy(errBehind)
	}
	s.waiting, s.held = append(s.waiting, r), s.held+r.size
	return nil
}

func (s *spout) withdraw(r *request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.waiting, r)
	if i >= 0 {
		s.waiting, s.held = slices.Delete(s.waiting, i, i+1), s.held-r.size
	}
	return i >= 0
}

func (s *spout) take() (r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) > 0 {
		r, s.waiting[0], s.waiting = s.waiting[0], nil, s.waiting[1:]
	}
	return r
}

func (s *spout) Next(_ context.Context, out *topology.SpoutOut[Record]) error {
	if last := len(s.failed) - 1; last >= 0 {
		id := s.failed[last]
		s.failed = s.failed[:last]
		out.Emit(id, Record{s.open[id>>indexBits].lines[id&(1<<indexBits-1)]})
	} else if r := s.take(); r != nil {
		s.number++
		s.open[s.number] = r
		for i, line := range r.lines {
			out.Emit(s.number<<indexBits|uint64(i), Record{line})
		}
	}
	return nil
}

func (s *spout) Ack(id uint64) {
	r := s.open[id>>indexBits]
	if r.unacked--; r.unacked > 0 {
		return
	}
	delete(s.open, id>>indexBits)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held -= r.size
	r.done <- nil
}

func (s *spout) Fail(id uint64) { s.failed = append(s.failed, id) }

func (s *spout) Activate() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inactive = false
	return nil
}

// Deactivate hands back the requests that wait, for another task or the next version.
func (s *spout) Deactivate() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.waiting {
		s.held -= r.size
		r.done <- errInactive
	}
	s.waiting, s.inactive = nil, true
	return nil
}
