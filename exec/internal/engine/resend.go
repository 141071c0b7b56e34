package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
)

// resender is the spout of tuples that were set aside and are ordered through again. It puts each straight into
// the inbox of its bolt's task, as the root of a tree, and replays it until it is acked or set aside anew.
type resender struct {
	engine *Engine
	wake   chan struct{}

	mu           sync.Mutex
	source, next uint64
	// A tree's id is its sequence.
	inFlight map[uint64]*resend
	queued   map[*tuple.Batch]*inbox
	waiting  []*resend
	listed   map[string]*resend
	finished map[string]string
}

type resend struct {
	acker.Record
	id      string
	route   tuple.Route
	encoded []byte
	due     time.Duration
	// under is the view that it was last sent by, and number the transaction that has processed it, if there is one.
	under  *view
	number uint64
}

// order takes the list of the latest orders. It needs Engine.applying.
func (r *resender) order(records []conf.Rejected) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := r.engine.view.Load()
	listed, finished := map[string]*resend{}, map[string]string{}
	for _, record := range records {
		s := r.listed[record.ID]
		if outcome, ok := r.finished[record.ID]; ok {
			finished[record.ID] = outcome
		} else if s == nil {
			s = &resend{id: record.ID}
			if err := s.address(r.engine, &record); err != nil {
				finished[record.ID] = err.Error()
			} else if v.task(int(s.route.To)) != nil {
				r.waiting = append(r.waiting, s)
			} else {
				continue
			}
		}
		listed[record.ID] = s
	}
	r.listed, r.finished = listed, finished
	if r.wake == nil && len(r.waiting) > 0 {
		r.wake = make(chan struct{}, 1)
		r.engine.keeper.Go(r.run)
	}
	signal(r.wake)
}

// address fits a stored tuple to the topology as it is now, which may have changed since.
func (s *resend) address(e *Engine, record *conf.Rejected) error {
	bolt := e.Topology.Component(record.Component)
	switch {
	case bolt == nil:
		return fmt.Errorf("there is no longer a component %q", record.Component)
	case record.Fields == nil:
		return fmt.Errorf("it is one that %q could not emit, so it never was a bolt's input", record.Component)
	}
	input := slices.IndexFunc(bolt.Inputs, func(in conf.Input) bool { return in.From == record.Source && in.Stream == record.Stream })
	if input < 0 {
		return fmt.Errorf("%q no longer reads stream %q of %q", bolt.ID, record.Stream, record.Source)
	}
	in := &bolt.Inputs[input]
	fields := e.Topology.Component(in.From).Stream(in.Stream).Fields
	stored := tuple.New(&tuple.Schema{Fields: record.Fields}, 0, string(record.Encoded))
	var row tuple.Row
	for _, field := range fields {
		if !stored.Has(field) {
			return fmt.Errorf("%s now has the field %q, which the tuple lacks", in.Source(), field)
		}
		row.Value(stored.Field(field))
	}
	s.encoded, _ = row.Encoded() // only Any can fail
	tasks := e.layout.tasks[bolt.ID]
	to := tasks[route.Owner(xxh3.HashString(record.ID), len(tasks))]
	switch in.Grouping {
	case conf.Fields, conf.PartialKey:
		to = tasks[route.Owner(tuple.NewKey(in.Fields, fields).Matching(e.attempt.Load().matchesKeys(bolt.ID)).Hash(s.encoded), len(tasks))]
	case conf.Global:
		to = tasks[0]
	case conf.All, conf.Direct, conf.Custom:
		if slices.Contains(tasks, record.Task) {
			to = record.Task
		}
	}
	s.route = tuple.Route{From: uint16(e.layout.tasks[in.From][0]), To: uint16(to), Input: uint16(input)}
	return nil
}

func (r *resender) run() {
	timer := time.NewTimer(never)
	defer timer.Stop()
	for {
		timer.Reset(r.turn() - r.engine.now())
		select {
		case <-r.wake:
		case <-timer.C:
		case <-r.engine.ctx.Done():
			return
		}
	}
}

// turn takes outcomes, sends what is due, and returns when more will be.
func (r *resender) turn() (until time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, now := r.engine, r.engine.now()
	v := e.view.Load()
	if r.inFlight == nil || !e.transactional && v.task(tuple.SourceTask(r.source)) == nil {
		r.startTrees(v)
	} else {
		outcomes := e.acker.collect(r.source, acker.Outcomes{})
		for _, id := range outcomes.Acked {
			r.finished[r.inFlight[id].id] = ""
			delete(r.inFlight, id)
			signal(e.changed)
		}
		for _, failed := range outcomes.Failed {
			s := r.inFlight[failed.ID]
			delete(r.inFlight, failed.ID)
			s.due, r.waiting = now+jittered(s.Note(failed.Cause, e.settings.Timeout)), append(r.waiting, s)
		}
	}
	until = never
	r.waiting = slices.DeleteFunc(r.waiting, func(s *resend) bool {
		t := v.task(int(s.route.To))
		switch {
		case r.listed[s.id] != s:
		case t == nil:
			delete(r.listed, s.id)
		case s.due > now:
			until = min(until, s.due)
			return false
		default:
			s.under = v
			r.send(s, t)
		}
		return true
	})
	return until
}

// startTrees takes a new source. Acks find their worker by the source's task, so that must be one that is here.
func (r *resender) startTrees(v *view) {
	r.engine.acker.retire(r.source)
	r.waiting = slices.AppendSeq(r.waiting, maps.Values(r.inFlight))
	r.source, r.next = tuple.NewSource(v.assignment.Worker(r.engine.Worker).Executors[0].First, rand.Uint64()), 0
	r.inFlight, r.queued = map[uint64]*resend{}, map[*tuple.Batch]*inbox{}
	r.engine.acker.register(r.source, anySpout, r.wake)
}

func (r *resender) send(s *resend, to *Task) {
	e := r.engine
	root := tuple.Root{Source: r.source | uint64(s.Mark(to.settings.MaxAttempts)), Sequence: r.next}
	if e.transactional {
		root.Source = 0
	}
	b := &tuple.Batch{Seed: rand.Uint64(), Count: 1, Data: string(tuple.AppendText(nil, string(s.encoded))),
		Runs: []tuple.Run{{Root: root, Route: s.route, Count: 1}}}
	if !e.transactional {
		e.acker.open(r.source, []acker.Opening{{ID: r.next, XOR: tuple.Edge(tuple.NextSeed(b.Seed))}}, e.now())
	}
	r.inFlight[r.next], r.next, r.queued[b] = s, r.next+1, to.x.inbox
	to.x.receive(delivery{batch: b})
}

// processed is told when a batch that send made has left its inbox.
func (r *resender) processed(b *tuple.Batch, by *transacting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.queued, b)
	if s := r.inFlight[b.Runs[0].Sequence]; s != nil && by.attempt != nil && !by.attempt.over() {
		s.number = by.number
	}
}

// settled finishes the tuples of transactions that have committed.
func (r *resender) settled(through uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, s := range r.inFlight {
		if s.number != 0 && s.number <= through {
			r.finished[s.id] = ""
			delete(r.inFlight, id)
			signal(r.engine.changed)
		}
	}
}

// rolledBack has the tuples of later transactions sent again, but for those that have already gone to the new view.
func (r *resender) rolledBack(base uint64) {
	r.settled(base)
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, s := range r.inFlight {
		if s.under != r.engine.view.Load() {
			s.number, r.waiting = 0, append(r.waiting, s)
			delete(r.inFlight, id)
		}
	}
}

// vouch says that trees in an inbox are still on their way.
func (r *resender) vouch(m *acker.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := r.engine.view.Load()
	maps.DeleteFunc(r.queued, func(b *tuple.Batch, in *inbox) bool {
		t := v.task(int(b.Runs[0].To))
		return t == nil || t.x.inbox != in
	})
	for b := range r.queued {
		vouchFor(m, b.Runs)
	}
}

func (r *resender) addTo(report *conf.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	report.Idle = report.Idle && len(r.inFlight)+len(r.waiting) == 0
	if len(r.finished) > 0 {
		report.Resent = maps.Clone(r.finished)
	}
}
