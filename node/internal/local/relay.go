package local

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/stats"
)

// relay stands between a worker and its real node. The node says where tasks and peers are, and when to stop.
// The run hears every report, may hold spouts back, and keeps positions, state and rejected tuples, which outlive the nodes.
type relay struct {
	// Host is the run's own, and cluster is that of the real node.
	control.Host
	cluster control.Host
	own     *node
}

func relays(own *node, dir string) control.Hosts {
	var clusterHosts sync.Map
	return func(run string, worker int) (control.Host, error) {
		cluster, known := clusterHosts.Load(worker)
		if !known {
			own.admit(worker)
			cluster, _ = clusterHosts.LoadOrStore(worker, control.Dial(nodeSocket(dir, worker), run, worker))
		}
		return relay{own.host(worker), cluster.(control.Host), own}, nil
	}
}

// admit makes a worker that the cluster has started one of the run's, so that its host serves it.
func (n *node) admit(worker int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.run.Assignment.Worker(worker) == nil {
		n.run.Assignment.Workers = append(slices.Clone(n.run.Assignment.Workers), conf.Worker{ID: worker})
	}
}

// nodeSocket is a link to the socket of a worker's node.
func nodeSocket(dir string, worker int) string {
	return filepath.Join(dir, fmt.Sprintf("worker-%d.sock", worker))
}

func (r relay) Orders(ctx context.Context, seen uint64) (control.Orders, error) {
	for nodeSeen, ownSeen := uint64(0), uint64(0); ; {
		_, changed := r.own.Watch()
		own, err := r.Host.Orders(ctx, 0)
		if err != nil {
			return own, err
		}
		if own.Version != ownSeen { // they may have changed since the last wait, which the next would then not notice
			nodeSeen, ownSeen = 0, own.Version
		}
		orders, err := r.nodeOrders(ctx, nodeSeen, changed)
		if errors.Is(err, errOvertaken) {
			nodeSeen = 0
			continue
		} else if err != nil {
			return orders, err
		}
		r.own.update(func(c *controller) { c.expect(len(orders.Assignment.Workers)) })
		if nodeSeen = orders.Version; !r.follows(&orders, own) {
			select {
			case <-changed:
				nodeSeen = 0
			default:
			}
			continue
		}
		orders.Version = (orders.Version + 2*own.Version) | 1
		orders.Active, orders.Resend, orders.Resending = orders.Active && own.Active, own.Resend, own.Resending
		if orders.Version != seen {
			orders.Knobs = r.keepKnobs(own.Knobs, orders.Knobs, orders.TurnedKnobs)
			return orders, nil
		}
	}
}

// keepKnobs lays the knobs that were set or reset on the cluster over those that the run began with, and stores them.
// A node that is behind may store older values, but catches up before it orders a stop.
func (r relay) keepKnobs(first, set map[string]string, turned []string) map[string]string {
	if len(turned) == 0 {
		return first
	}
	knobs := map[string]string{}
	maps.Copy(knobs, set)
	for key, value := range first {
		if !slices.Contains(turned, key) {
			knobs[key] = value
		}
	}
	if err := r.own.records.saveKnobs(knobs); err != nil {
		r.own.update(func(c *controller) { c.stop(fmt.Errorf("store the knobs: %w", err)) })
	}
	return knobs
}

// follows gives the orders of a node the run's own attempt, which changes whenever the cluster's does.
// It reports false for those of a node that is behind, and if the run's own orders have changed since they were read.
func (r relay) follows(orders *control.Orders, own control.Orders) (current bool) {
	r.own.rollBackIf(func() bool {
		newer := orders.Attempt.ID > r.own.nodesAttempt
		current = orders.Stop || orders.Attempt.ID == r.own.nodesAttempt && own.Attempt.ID == r.own.run.Attempt.ID
		r.own.nodesAttempt = max(r.own.nodesAttempt, orders.Attempt.ID)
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
	orders, err := r.cluster.Orders(ctx, seen)
	if err != nil {
		err = errors.Join(err, context.Cause(ctx))
	}
	return orders, err
}

func (r relay) Report(ctx context.Context, report stats.Report) error {
	r.own.update(func(*controller) { r.own.observe(report) })
	return r.cluster.Report(ctx, report)
}
