package scale

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
)

// superviseInterval is how often a stand-in looks at the state. A worker takes one such round to start.
const superviseInterval = 100 * time.Millisecond

// supervisor stands in for the real one and its workers: it announces them, and reports as they would.
type supervisor struct {
	port *port
	log  *consensus.Log

	mu      sync.Mutex
	figures stats.NodeFigures
}

func (s *supervisor) run(ctx context.Context) {
	var announcing sync.WaitGroup
	defer announcing.Wait()
	for seen := uint64(0); ctx.Err() == nil; time.Sleep(superviseInterval) {
		state := s.log.State()
		if state.Index == seen {
			continue
		}
		seen = state.Index
		before, now := s.Figures(), stats.NodeFigures{Seen: seen}
		for _, run := range state.Runs {
			for _, w := range run.Assignment.Workers {
				if w.Node != s.port.id || run.Phase == fsm.Stopping {
					continue
				}
				report := s.report(run, w)
				now.Workers = append(now.Workers, stats.WorkerFigures{Run: run.ID, Worker: w.ID, PID: 1, Report: report})
				if (stats.Figures{w.Node: before}).Of(run.ID, w) != nil {
					continue
				}
				announce := fsm.Announce{Run: run.ID, Worker: w.ID, Endpoint: report.Endpoint}
				announcing.Go(func() {
					time.Sleep(superviseInterval)
					_ = s.log.Propose(ctx, announce) // without it the run is never ready, which fails the test
				})
			}
		}
		s.mu.Lock()
		s.figures = now
		s.mu.Unlock()
	}
}

// report has a worker ready once all of its run's have been announced.
func (s *supervisor) report(run fsm.Run, w conf.Worker) *stats.Report {
	r := &stats.Report{
		Worker: w.ID, Endpoint: conf.Endpoint{Address: s.port.address.String(), Boot: 1}, Generation: run.Assignment.Generation,
		Switched: run.Switched, Active: run.Emits(), Ready: len(run.Endpoints) == len(run.Assignment.Workers),
	}
	for _, e := range w.Executors {
		r.Tasks = append(r.Tasks, stats.TaskReport{Task: e.First, Component: e.Component, State: stats.TaskRunning})
	}
	return r
}

func (s *supervisor) Figures() stats.NodeFigures {
	s.mu.Lock()
	defer s.mu.Unlock()
	figures := s.figures
	figures.Workers = slices.Clone(figures.Workers)
	return figures
}

// savePosition does what the node of a run's spout does each time that it has moved on.
func (s *supervisor) savePosition(ctx context.Context, run fsm.Run, w conf.Worker, e conf.Executor) error {
	seen := s.log.State().Index
	return s.log.Propose(ctx, fsm.SavePositions{
		Run: run.ID, Worker: w.ID, Task: e.First, Component: e.Component, Seen: seen, Positions: conf.Positions{"": fmt.Append(nil, seen)},
	})
}

// noCode stands in for the exchange of code, which stand-ins do not need.
type noCode struct{}

func (noCode) Put(string, io.Reader) error                               { return nil }
func (noCode) Fetch(context.Context, string) (string, error)             { return "", nil }
func (noCode) Replicate(context.Context, string, string, []string) error { return nil }
