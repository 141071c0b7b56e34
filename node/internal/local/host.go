package local

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
)

// host is the node of every worker of a run. It turns the course into orders.
type host struct {
	records  *records
	state    *store.DB
	rejected *rejectedFile
	conceal  func(string) string
	warn     func(error)
	// record is nil for a run that nobody can look into.
	record func(*conf.Report)

	// committing orders commits and rollbacks, and comes before mu.
	committing sync.Mutex
	swept      time.Time
	sweeping   sync.WaitGroup

	mu     sync.Mutex
	course *course
	resend *resending
	orders control.Orders // its Endpoints map is replaced, never changed
	// nodesAttempt is the latest attempt that any real node has ordered.
	nodesAttempt uint64
	changed      chan struct{} // closed when orders change
}

func newHost(assignment conf.Assignment, records *records, rejected *rejectedFile, resend *resending, conceal func(string) string) *host {
	h := &host{
		records:  records,
		swept:    time.Now(),
		rejected: rejected,
		conceal:  conceal,
		resend:   resend,
		course:   newCourse(len(assignment.Workers)),
		orders:   control.Orders{Version: 1, Assignment: assignment, Endpoints: map[int]conf.Endpoint{}, Knobs: records.stored.Knobs},
		changed:  make(chan struct{}),
	}
	h.orders.Resending = !resend.finished()
	h.nextAttempt()
	return h
}

func (h *host) current() (orders control.Orders, changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.orders, h.changed
}

func (h *host) Orders(ctx context.Context, seen uint64) (control.Orders, error) {
	for {
		orders, changed := h.current()
		if orders.Version != seen {
			return orders, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return control.Orders{}, ctx.Err()
		}
	}
}

func (h *host) Report(_ context.Context, report conf.Report) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.orders.Assignment.Worker(report.Worker) == nil {
		return fmt.Errorf("this run has no worker %d", report.Worker)
	}
	if known, ok := h.orders.Endpoints[report.Worker]; !ok || known != report.Endpoint {
		h.orders.Endpoints = maps.Clone(h.orders.Endpoints)
		h.orders.Endpoints[report.Worker] = report.Endpoint
		h.announce()
	}
	if h.record != nil {
		h.record(&report)
	}
	h.observe(report)
	h.follow()
	return nil
}

// observe needs mu. Resending starts once every worker is active, and a drain lets only the present chunk finish.
func (h *host) observe(report conf.Report) {
	h.course.resending = !h.resend.finished()
	h.course.observe(report)
	h.resend.note(report.Resent)
	if h.course.phase == running && h.course.all(func(r conf.Report) bool { return r.Active }) && h.resend.advance() {
		h.orders.Resend, h.orders.Resending = h.resend.chunk, !h.resend.finished()
		h.announce()
	}
}

func (h *host) Positions(_ context.Context, component string) (conf.Positions, error) {
	return h.records.of(component), nil
}

func (h *host) SavePositions(_ context.Context, change control.PositionChange) error {
	return h.records.save(change.Component, change.Positions)
}

func (h *host) StoreRejected(_ context.Context, tuples []conf.Rejected) error {
	for i := range tuples {
		tuples[i].Cause = h.conceal(tuples[i].Cause)
	}
	return h.rejected.store(tuples)
}

func (h *host) setKnob(key, value string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	knobs := conf.WithKnob(h.orders.Knobs, key, value)
	err := h.records.saveKnobs(knobs)
	if err == nil {
		h.orders.Knobs = knobs
		h.announce()
	}
	return err
}

// steer lets change read or alter the course, and returns the phase that results
// with a channel that is closed when that may have changed again.
func (h *host) steer(change func(*course)) (phase, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(h.course)
	h.follow()
	return h.course.phase, h.changed
}

func (h *host) follow() {
	active, stop := h.course.phase == running, h.course.phase == stopping
	if h.orders.Active != active || h.orders.Stop != stop {
		h.orders.Active, h.orders.Stop = active, stop
		h.announce()
	}
}

func (h *host) announce() {
	h.orders.Version++
	close(h.changed)
	h.changed = make(chan struct{})
}
