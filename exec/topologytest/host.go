package topologytest

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
)

// host stands for the whole cluster's control plane.
type host struct {
	mu          sync.Mutex
	orders      control.Orders
	changed     chan struct{}
	positions   map[string]conf.Positions
	rejected    []rejects.Record
	rejectedIDs map[string]bool
	refusal     error
	committed
}

func newHost() *host {
	return &host{
		orders:  control.Orders{Endpoints: map[int]conf.Endpoint{}},
		changed: make(chan struct{}), positions: map[string]conf.Positions{}, rejectedIDs: map[string]bool{},
	}
}

func (h *host) change(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit()
	h.orders.Version++
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *host) current() (control.Orders, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	orders := h.orders
	orders.Endpoints = maps.Clone(orders.Endpoints)
	return orders, h.changed
}

func (h *host) assignment() conf.Assignment {
	orders, _ := h.current()
	return orders.Assignment
}

// workerHost is one start of one worker's control.Host.
type workerHost struct {
	*host
	worker int
	dead   atomic.Bool
}

func (h *workerHost) Orders(ctx context.Context, seen uint64) (control.Orders, error) {
	for {
		orders, changed := h.current()
		if orders.Version != seen {
			return orders, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return orders, ctx.Err()
		}
	}
}

func (h *workerHost) Report(_ context.Context, report stats.Report) error {
	if orders, _ := h.current(); orders.Endpoints[h.worker] != report.Endpoint && !h.dead.Load() {
		h.change(func() {
			if _, restarted := h.orders.Endpoints[h.worker]; restarted {
				h.nextAttempt()
			}
			h.orders.Endpoints[h.worker] = report.Endpoint
		})
	}
	return nil
}

func (h *workerHost) Positions(_ context.Context, component string) (conf.Positions, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.positions[component]), nil
}

func (h *workerHost) SavePositions(_ context.Context, change control.PositionChange) error {
	return h.write(func() { h.positions[change.Component] = h.positions[change.Component].Merged(change.Positions) })
}

func (h *workerHost) StoreRejected(_ context.Context, tuples []rejects.Record) error {
	return h.write(func() {
		for _, t := range tuples {
			if !h.rejectedIDs[t.ID] {
				h.rejected, h.rejectedIDs[t.ID] = append(h.rejected, t), true
			}
		}
	})
}

func (h *workerHost) write(edit func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.dead.Load() {
		return errors.New("the worker was killed")
	}
	if h.refusal == nil {
		edit()
	}
	return h.refusal
}
