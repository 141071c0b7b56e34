// Package acked delivers at least once: each tuple of a spout is the root of a tree, which is replayed unless all of it is acked.
// With acking off it delivers at most once.
package acked

import (
	"context"
	"fmt"
	"time"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/resend"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/trees"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
)

// Delivery is a worker's.
type Delivery struct {
	worker   *task.Worker
	resender *resend.Resender
	resent   *resentTrees
	// stuck and acks belong to Sweep.
	stuck map[*task.Executor]*stuckCall
	acks  trees.Outbox
}

// New must precede the worker's first assignment. Ended reports whether the worker has done all its work.
func New(w *task.Worker, ended func() bool) *Delivery {
	d := &Delivery{worker: w, resent: &resentTrees{worker: w}}
	d.resender = resend.New(w, d.resent)
	d.resent.wake = d.resender.Wake
	w.Tracking = w.Tracking || w.Settings.Acking
	w.Flow.Listen(dataflow.LinkListener{Down: func(p *dataflow.Peer, boot uint64, cause error) {
		var components []string
		for _, x := range w.Flow.View().Assignment.Worker(p.ID).Executors {
			components = append(components, x.Component)
		}
		message := fmt.Sprintf("the link from worker %d to worker %d ended: %v", w.Flow.ID, p.ID, cause)
		if !ended() {
			w.Log.Warn(message)
		}
		w.Acker.FailEverywhere(w.Flow.Layout.SpoutsFeeding(components...), failure.Cause{Reason: failure.Lost, Message: message}, p.ID, boot)
	}})
	if forks := findForks(w.Topology, w.Flow.Layout); w.Settings.Acking && len(forks) > 0 {
		w.Background.Go((&backlogs{worker: w, forks: forks}).run)
	}
	return d
}

func (d *Delivery) Apply(orders control.Orders) (epoch uint64, taken bool) {
	w := d.worker
	if w.Active.Store(orders.Active); orders.Assignment.Generation != w.Flow.View().Assignment.Generation {
		w.Flow.Reassign(orders.Assignment, dataflow.Change{
			Keeps: func(*dataflow.Executor) bool { return true },
			Build: func(_ *dataflow.View, x, _ *dataflow.Executor) { task.NewExecutor(w, x, deliver) },
			Moved: func(lost []string) {
				w.Acker.FailEverywhere(w.Flow.Layout.SpoutsFeeding(lost...), failure.Cause{Reason: failure.Lost, Message: "a task moved to another worker"}, 0, 0)
			},
		})
	}
	d.resender.Order(orders.Resend)
	return orders.Assignment.Generation, true
}

func (d *Delivery) AddTo(r *stats.Report) { d.resender.AddTo(r) }
func (d *Delivery) Measure(*stats.Tally)  {}

func deliver(x *task.Executor) task.Delivery {
	if x.IsSpout() {
		return newSpouts(x)
	}
	return newBolts(x)
}

// executor is what those of spouts and of bolts have in common.
type executor struct{ *task.Executor }

func (executor) Attempt() uint64                  { return 0 }
func (executor) Hurry()                           {}
func (executor) Restarted(*task.Task, error) bool { return false }

// Store waits for as long as the store refuses, which pauses the topology.
func (executor) Store(t *task.Task, records []rejects.Record) bool {
	return t.StoreNow(records, func(call func(context.Context) error) error { return t.CallHost("store rejected tuples", call) }) == nil
}

const never time.Duration = dataflow.Never
