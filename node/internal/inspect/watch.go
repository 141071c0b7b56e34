package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/tapfilter"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/node/api"
)

// lookPeriod is how often a watch checks which workers there are, and logs are read for new lines.
const lookPeriod = 250 * time.Millisecond

// line is a watch's connection to one worker.
type line struct {
	worker int
	hangUp context.CancelFunc
	open   bool
}

// heard is an event from a line or, with an error, its end.
type heard struct {
	line  *line
	event tracing.Event
	err   error
}

// watching is a tap or a trace of one run.
type watching struct {
	*Inspector
	watch tracing.Watch
	run   fsm.Run
	tell  func(api.Observation) error
	heard chan heard
	// lines is by worker. Warned holds those whose loss has been told.
	lines  map[int]*line
	warned map[int]bool
	// wanted is how many workers there are to watch, and told how many were last said to be.
	wanted, told int
	assembler    assembler
	// filter and due are for the tuples that workers leave undecided. Skipped counts those that the rate has dropped since the last count was told.
	filter   *tapfilter.Filter
	due      time.Time
	skipped  uint64
	failedAt time.Time
}

// Watch tells what a tap or a trace sees, until that fails, ctx ends or the topology does. It follows tasks that move, and swaps.
func (in *Inspector) Watch(ctx context.Context, origin string, watch tracing.Watch, tell func(api.Observation) error) error {
	for ctx.Err() == nil {
		run, running := in.State().Incumbent(origin)
		if !running {
			return tell(api.Observation{Warning: "the topology has ended"})
		}
		filter, err := tapfilter.Compile(watch, &run.Topology)
		if err != nil {
			return tell(api.Observation{Warning: "after the swap, " + err.Error()})
		}
		w := &watching{Inspector: in, watch: filter.Watch, run: run, tell: tell, heard: make(chan heard, 64), lines: map[int]*line{}, warned: map[int]bool{}, filter: filter}
		if err := w.follow(ctx); err != nil {
			return err
		}
	}
	return nil
}

// follow returns nil when the run is no longer the one in service.
func (w *watching) follow(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ticker := time.NewTicker(lookPeriod)
	defer ticker.Stop()
	for w.dial(ctx); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case h := <-w.heard:
			err = w.take(h)
		case now := <-ticker.C:
			run, _ := w.State().Incumbent(w.run.Origin)
			if run.ID != w.run.ID {
				return w.tellTrees(w.assembler.abandon(now)...)
			}
			w.run = run
			w.dial(ctx)
			err = w.tellTrees(w.assembler.age(now, 2*run.Topology.Settings().Timeout)...)
		}
	}
	return err
}

// dial opens a line to each worker that has something to tell, and hangs up on the rest.
func (w *watching) dial(ctx context.Context) {
	wanted := map[int]bool{}
	for _, worker := range w.run.Assignment.Workers {
		if !w.watch.Trace && !slices.ContainsFunc(worker.Executors, func(x conf.Executor) bool { return x.Component == w.watch.Component }) {
			continue
		}
		if wanted[worker.ID] = true; w.lines[worker.ID] == nil {
			ctx, cancel := context.WithCancel(ctx)
			w.lines[worker.ID] = &line{worker: worker.ID, hangUp: cancel}
			go w.listen(ctx, w.lines[worker.ID], worker.Node, workerRequest{Run: w.run.ID, Worker: worker.ID, Watch: &w.watch})
		}
	}
	for id, l := range w.lines {
		if !wanted[id] {
			l.hangUp()
			delete(w.lines, id)
		}
	}
	w.wanted = len(wanted)
}

func (w *watching) listen(ctx context.Context, l *line, node string, k workerRequest) {
	pass := func(h heard) {
		select {
		case w.heard <- h:
		case <-ctx.Done():
		}
	}
	events, err := w.callWorker(ctx, node, k)
	if err != nil {
		pass(heard{line: l, err: err})
		return
	}
	defer events.Close()
	for decoder := json.NewDecoder(events); ; {
		var event tracing.Event
		if decoder.Decode(&event) != nil {
			pass(heard{line: l, err: errors.New("it has stopped answering")})
			return
		}
		pass(heard{line: l, event: event})
	}
}

func (w *watching) take(h heard) error {
	id, event, now := h.line.worker, h.event, time.Now()
	if w.lines[id] != h.line {
		return nil
	}
	if h.err != nil {
		return w.lose(h.line, h.err, now)
	}
	if !h.line.open {
		h.line.open = true
		delete(w.warned, id)
		return w.tellCount()
	}
	if event.Undecided != nil {
		if passes, err := w.decide(event, now); !passes {
			return err
		}
	} else if !w.watch.Trace && event.Tapped == nil {
		event.Skipped, w.skipped = event.Skipped+w.skipped, 0
	}
	switch {
	case event.Tapped != nil, event.Stuck != nil, event.Skipped > 0 && !w.watch.Trace:
		return w.tell(api.Observation{Tapped: event.Tapped, Stuck: event.Stuck, Skipped: event.Skipped})
	case event.Skipped > 0:
		return w.tellTrees(w.assembler.abandon(now)...)
	}
	return w.tellTrees(w.assembler.take(event, now)...)
}

func (w *watching) lose(l *line, cause error, now time.Time) error {
	l.hangUp()
	if delete(w.lines, l.worker); w.warned[l.worker] {
		return nil
	}
	w.warned[l.worker] = true
	return errors.Join(w.tell(api.Observation{Warning: fmt.Sprintf("worker %d is not being watched: %v", l.worker, cause)}),
		w.tellTrees(w.assembler.abandon(now)...), w.tellCount())
}

// tellCount waits until every worker has answered or failed to.
func (w *watching) tellCount() error {
	open := 0
	for _, l := range w.lines {
		if l.open {
			open++
		}
	}
	if open+len(w.warned) < w.wanted || open == w.told {
		return nil
	}
	if w.told = open; open == 0 {
		return nil
	}
	return w.tell(api.Observation{Watching: open})
}

func (w *watching) tellTrees(trees ...api.Tree) error {
	if len(trees) == 0 {
		return nil
	}
	conceal, executors := w.Concealer(w.run.ID), w.run.Topology.Executors()
	place := func(task int) (worker conf.Worker) {
		if i := slices.IndexFunc(w.run.Assignment.Workers, func(w conf.Worker) bool { return w.Runs(task) }); i >= 0 {
			worker = w.run.Assignment.Workers[i]
		}
		return worker
	}
	for _, tree := range trees {
		tree.Node = place(tree.Root.Task).Node
		for i := range tree.Hops {
			hop := &tree.Hops[i]
			worker := place(hop.Task)
			hop.Worker, hop.Node, hop.Cause = worker.ID, worker.Node, conceal(hop.Cause)
			if x := slices.IndexFunc(executors, func(x conf.Executor) bool { return x.Has(hop.Task) }); x >= 0 {
				hop.Component = executors[x].Component
			}
		}
		if err := w.tell(api.Observation{Tree: &tree}); err != nil {
			return err
		}
	}
	return nil
}
