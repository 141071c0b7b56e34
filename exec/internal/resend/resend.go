// Package resend puts tuples that were set aside, and are ordered through again, straight into the inboxes of their bolts.
package resend

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tuple"
)

// lateRejection is how long after a resend its tuples may yet be rejected: by a committer, or on their last attempt in a transaction.
const lateRejection = time.Minute

// Carrier is a delivery's way to see a tuple through. Its calls never overlap.
type Carrier interface {
	// MatchesKeys reports the form of a bolt's keys.
	MatchesKeys(bolt string) bool
	Send(t *Tuple, to *task.Task)
	// Collect tells of each tuple that has been through, or must be sent again at a time.
	Collect(done func(*Tuple), again func(*Tuple, time.Duration))
}

// Resender sends each tuple until it has been through. Any goroutine may use it.
type Resender struct {
	worker  *task.Worker
	carrier Carrier
	wake    chan struct{}
	started sync.Once

	mu      sync.Mutex
	waiting []*Tuple
	// listed has the tuples of the latest orders that are this worker's, and finished those of them that are done, with any reason why they could not be sent.
	listed   map[string]*Tuple
	finished map[string]string
	// busyAt is when the last report had any listed.
	busyAt time.Duration
}

// Tuple is one that is being resent.
type Tuple struct {
	failure.Record
	ID, encoded string
	route       dataflow.Route
	due         time.Duration
}

// Batch returns the tuple as a new batch.
func (t *Tuple) Batch(tag dataflow.Tag) *dataflow.Batch {
	return &dataflow.Batch{Seed: rand.Uint64() | 1, Bytes: len(t.encoded), Rows: &dataflow.Encoded{Items: []string{t.encoded}},
		Runs: []dataflow.Run{{Tag: tag, Route: t.route, Count: 1}}}
}

// New returns one with nothing to send.
func New(w *task.Worker, carrier Carrier) *Resender {
	return &Resender{worker: w, carrier: carrier, wake: make(chan struct{}, 1)}
}

// Wake has the carrier's Collect called soon.
func (r *Resender) Wake() { dataflow.Signal(r.wake) }

// Order takes the list of the latest orders. The worker's executors must not be changing.
func (r *Resender) Order(records []rejects.Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	listed, finished := map[string]*Tuple{}, map[string]string{}
	for _, record := range records {
		t := r.listed[record.ID]
		if outcome, ok := r.finished[record.ID]; ok {
			finished[record.ID] = outcome
		} else if t == nil {
			t = &Tuple{ID: record.ID}
			if err := r.address(t, &record); err != nil {
				finished[record.ID] = err.Error()
			} else if to := r.worker.Task(int(t.route.To)); to != nil {
				r.waiting = append(r.waiting, t)
				r.worker.Resent.Add(record.Component, tuple.New(to.Inputs[t.route.Input], 0, t.encoded))
			} else {
				continue
			}
		}
		listed[record.ID] = t
	}
	if r.listed, r.finished = listed, finished; len(r.waiting) > 0 {
		r.started.Do(func() { r.worker.Background.Go(r.run) })
	}
	r.Wake()
}

func (r *Resender) address(t *Tuple, record *rejects.Record) (err error) {
	if t.encoded, t.route, err = r.worker.Fit(record); err != nil {
		return err
	}
	layout := r.worker.Flow.Layout
	tasks, in := layout.Tasks(record.Component), &layout.Component(record.Component).Inputs[t.route.Input]
	to := tasks[dataflow.Owner(xxh3.HashString(record.ID), len(tasks))]
	grouping := in.Grouping
	if in.Chosen {
		grouping = conf.Custom
	}
	switch grouping {
	case conf.Fields, conf.PartialKey:
		key := tuple.NewKey(in.Fields, layout.Component(in.From).Stream(in.Stream).Fields).Matching(r.carrier.MatchesKeys(record.Component))
		to = tasks[dataflow.Owner(key.Hash([]byte(t.encoded)), len(tasks))]
	case conf.Global:
		to = tasks[0]
	case conf.All, conf.Direct, conf.Custom:
		if slices.Contains(tasks, record.Task) {
			to = record.Task
		}
	}
	t.route.To = uint16(to)
	return nil
}

func (r *Resender) run() {
	flow := r.worker.Flow
	timer := time.NewTimer(dataflow.Never)
	defer timer.Stop()
	for {
		timer.Reset(r.turn() - flow.Now())
		select {
		case <-r.wake:
		case <-timer.C:
		case <-flow.Context().Done():
			return
		}
	}
}

// turn takes outcomes, sends what is due, and returns when more will be.
func (r *Resender) turn() (until time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.carrier.Collect(func(t *Tuple) {
		if r.listed[t.ID] == t {
			r.finished[t.ID] = ""
			r.worker.Flow.NoteChange()
		}
	}, func(t *Tuple, due time.Duration) { t.due, r.waiting = due, append(r.waiting, t) })
	now := r.worker.Flow.Now()
	until = dataflow.Never
	r.waiting = slices.DeleteFunc(r.waiting, func(t *Tuple) bool {
		switch to := r.worker.Task(int(t.route.To)); {
		case r.listed[t.ID] != t:
		case to == nil:
			delete(r.listed, t.ID)
		case t.due > now:
			until = min(until, t.due)
			return false
		default:
			r.carrier.Send(t, to)
		}
		return true
	})
	return until
}

// AddTo adds what has been through to a report.
func (r *Resender) AddTo(report *stats.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := r.worker.Flow.Now(); len(r.listed) > 0 {
		r.busyAt = now
	} else if now-r.busyAt > lateRejection {
		r.worker.Resent.Clear()
	}
	report.Idle = report.Idle && len(r.listed) == len(r.finished)
	if len(r.finished) > 0 {
		report.Resent = maps.Clone(r.finished)
	}
}
