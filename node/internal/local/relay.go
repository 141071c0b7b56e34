package local

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// relay stands between a worker and its real node. The node says where tasks and peers are, and when to stop.
// The run hears every report, may hold spouts back, and keeps positions, state and rejected tuples, which outlive the nodes.
type relay struct {
	*host
	node control.Host
}

func relays(h *host, dir string) func(string, int) (control.Host, error) {
	var nodes sync.Map
	return func(run string, worker int) (control.Host, error) {
		node, known := nodes.Load(worker)
		if !known {
			node, _ = nodes.LoadOrStore(worker, control.Dial(nodeSocket(dir, worker), run, worker))
		}
		return relay{h, node.(control.Host)}, nil
	}
}

// nodeSocket is a link to the socket of a worker's node.
func nodeSocket(dir string, worker int) string {
	return filepath.Join(dir, fmt.Sprintf("worker-%d.sock", worker))
}

func (r relay) Orders(ctx context.Context, seen uint64) (control.Orders, error) {
	for nodeSeen := uint64(0); ; {
		own, changed := r.current()
		orders, err := r.nodeOrders(ctx, nodeSeen, changed)
		if errors.Is(err, errOvertaken) {
			nodeSeen = 0
			continue
		} else if err != nil {
			return orders, err
		}
		r.steer(func(c *course) { c.expect(len(orders.Assignment.Workers)) })
		if nodeSeen = orders.Version; !r.follows(&orders, own) {
			if latest, _ := r.current(); latest.Version != own.Version {
				nodeSeen = 0
			}
			continue
		}
		orders.Version = (orders.Version + 2*own.Version) | 1
		orders.Active, orders.Resend, orders.Resending = orders.Active && own.Active, own.Resend, own.Resending
		if orders.Version != seen {
			orders.Knobs = r.keepKnobs(own.Knobs, orders.Knobs)
			return orders, nil
		}
	}
}

// keepKnobs lays the knobs that were set on the cluster over those that the run began with, and stores them.
// A node that is behind may store older values, but catches up before it orders a stop.
func (r relay) keepKnobs(first, set map[string]string) map[string]string {
	if len(set) == 0 {
		return first
	}
	knobs := maps.Clone(set)
	for key, value := range first {
		if _, turned := set[key]; !turned {
			knobs[key] = value
		}
	}
	if err := r.records.saveKnobs(knobs); err != nil {
		r.steer(func(c *course) { c.stop(fmt.Errorf("store the knobs: %w", err)) })
	}
	return knobs
}

// follows gives the orders of a node the run's own attempt, which changes whenever the cluster's does.
// It reports false for those of a node that is behind, and if the run's own orders have changed since they were read.
func (r relay) follows(orders *control.Orders, own control.Orders) (current bool) {
	r.rollBackIf(func() bool {
		newer := orders.Attempt.ID > r.nodesAttempt
		current = orders.Stop || orders.Attempt.ID == r.nodesAttempt && own.Attempt.ID == r.orders.Attempt.ID
		r.nodesAttempt = max(r.nodesAttempt, orders.Attempt.ID)
		return newer
	})
	orders.Attempt = own.Attempt
	return current
}

var errOvertaken = errors.New("the run's own orders changed first")

func (r relay) nodeOrders(ctx context.Context, seen uint64, changed <-chan struct{}) (control.Orders, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-changed:
			cancel(errOvertaken)
		case <-ctx.Done():
		}
	}()
	orders, err := r.node.Orders(ctx, seen)
	if err != nil {
		err = errors.Join(err, context.Cause(ctx))
	}
	return orders, err
}

func (r relay) Report(ctx context.Context, report conf.Report) error {
	r.steer(func(*course) { r.observe(report) })
	return r.node.Report(ctx, report)
}
