// Package worker puts a worker together from a description, runs it on the orders of its Host, and is the whole life of a worker process.
package worker

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/blackbox"
	"github.com/gale/gale/exec/internal/combine"
	"github.com/gale/gale/exec/internal/cycle"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/delivery"
	"github.com/gale/gale/exec/internal/delivery/acked"
	"github.com/gale/gale/exec/internal/delivery/checkpointed"
	"github.com/gale/gale/exec/internal/eventtime"
	"github.com/gale/gale/exec/internal/keyed"
	"github.com/gale/gale/exec/internal/observe"
	"github.com/gale/gale/exec/internal/order"
	"github.com/gale/gale/exec/internal/revise"
	"github.com/gale/gale/exec/internal/rpc"
	"github.com/gale/gale/exec/internal/subscribe"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/trees"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/transport/link"
)

// Config is all that a worker needs from outside.
type Config struct {
	Topology conf.Topology
	Program  task.Program
	Worker   int
	Node     string
	Host     control.Host
	Network  link.Network
	Log      *slog.Logger
	// Box is nil for a worker that is not restarted when its process dies.
	Box *blackbox.Box
}

// Worker runs one share of a topology. Any goroutine may use it.
type Worker struct {
	*task.Worker
	delivery delivery.Delivery
	// switched is that of the last orders to have been carried out.
	switched atomic.Uint64
}

// New starts a worker with no executors. It owns the network.
func New(c Config) *Worker {
	c.Topology = c.Topology.GroupedForRevisions()
	shared := &task.Worker{Topology: &c.Topology, Settings: c.Topology.Settings(), Program: c.Program, Node: c.Node, Host: c.Host, Log: c.Log}
	shared.Flow = dataflow.NewWorker(shared.Topology, c.Worker, c.Network, c.Log)
	shared.Acker = trees.New(shared.Flow)
	shared.Features = []task.Feature{newHooks(shared), subscribe.New(shared), rpc.New(shared), cycle.New(shared), revise.New(shared), order.New(shared), keyed.Feature{}, new(eventtime.Feature)}
	if c.Box != nil {
		shared.Features = append(shared.Features, c.Box)
	}
	shared.Features = append(shared.Features, combine.Feature{}, observe.New(shared))
	w := &Worker{Worker: shared}
	if c.Topology.Transactional() {
		w.delivery = checkpointed.New(shared)
	} else {
		w.delivery = acked.New(shared, func() bool { r := w.Report(); return r.Ended || !r.Active })
	}
	w.Flow.Listen(dataflow.LinkListener{Up: func(*dataflow.Peer) { w.remind() }})
	if w.Settings.TimeoutsOn {
		w.Background.Go(w.sweep)
	}
	return w
}

func (w *Worker) remind() {
	for _, f := range w.Features {
		if r, ok := f.(task.Reminder); ok {
			r.Remind()
		}
	}
}

func (w *Worker) sweep() {
	ticker := time.NewTicker(w.SweepPeriod())
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			w.delivery.Sweep()
		case <-w.Flow.Context().Done():
			return
		}
	}
}

// Apply carries out orders whose assignment includes this worker.
func (w *Worker) Apply(orders control.Orders) {
	w.Changing.Lock()
	defer w.Changing.Unlock()
	before := w.Flow.View()
	if w.Flow.Context().Err() != nil || orders.Assignment.Generation < before.Assignment.Generation {
		return
	}
	task.FeatureOf[subscribe.Feature](w.Worker).Knobs.Set(orders.Knobs)
	w.Resending.Store(orders.Resending)
	if epoch, taken := w.delivery.Apply(orders); taken {
		w.switched.Store(orders.Switched)
		if w.Flow.View() != before {
			w.remind()
		}
		w.Flow.Join(epoch, orders.Endpoints)
	}
}

// Stop closes every task without draining, saves positions and leaves the network.
func (w *Worker) Stop() error {
	w.Changing.Lock()
	defer w.Changing.Unlock()
	w.Flow.Stop()
	w.Background.Wait()
	task.FeatureOf[hooks](w.Worker).shutDown()
	return w.Flow.Close()
}

// Report returns the worker's state and figures. The caller sets PID and Sequence.
func (w *Worker) Report() stats.Report {
	switched := w.switched.Load() // first, so that all else is at least as new
	return w.Flow.Report(func(r *stats.Report, x *dataflow.Executor) {
		if x != nil {
			task.Of(x).AddTo(r)
			return
		}
		r.Active, r.Switched = r.Active || w.Active.Load(), switched
		w.delivery.AddTo(r)
		if own := w.Flow.View().Assignment.Worker(w.Flow.ID); own != nil && own.Acker != 0 {
			r.Tasks = append(r.Tasks, stats.TaskReport{Task: own.Acker, Component: conf.Acker, State: stats.TaskRunning, Counts: w.Acker.Counts()})
		}
	})
}

// Measures returns the worker's own, and then that of each task that it has ever run.
func (w *Worker) Measures() []stats.Measure {
	all := task.FeatureOf[observe.Feature](w.Worker).Measures()
	w.delivery.Measure(&all[0].Tally)
	return all
}

// Serve has the tasks of a component answer requests in turn.
func (w *Worker) Serve(ctx context.Context, component string, body []byte) ([]byte, error) {
	return task.FeatureOf[rpc.Feature](w.Worker).Serve(ctx, component, body)
}

// Watch calls send with the events of a tap or a trace, until that fails or ctx ends.
func (w *Worker) Watch(ctx context.Context, watch tracing.Watch, send func(tracing.Event) error) error {
	return task.FeatureOf[observe.Feature](w.Worker).Watch(ctx, watch, send)
}
