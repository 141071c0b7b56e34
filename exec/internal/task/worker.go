// Package task runs spouts and bolts as operators of the kernel: their instances, their inputs and emits, and what they set aside.
//
// It decides nothing about a guarantee, which is its Delivery's business. All else that a task can do is a part that a Feature adds.
package task

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/trees"
)

const (
	// SweepsPerTimeout is how often in one message time-out held inputs expire, and waiting trees are vouched for.
	SweepsPerTimeout = 8
	// HostLimit bounds one call to the Host, and lastCallLimit one made while stopping.
	HostLimit     = 15 * time.Second
	lastCallLimit = 2 * time.Second
	// SlowestPoll is the longest that an idle spout sleeps between calls of Next.
	SlowestPoll = 25 * time.Millisecond
	// flushPeriod is the longest that a bolt goes without Flush while its input keeps coming.
	flushPeriod = 250 * time.Millisecond

	never = dataflow.Never
)

// Worker is what a worker's tasks share.
type Worker struct {
	Topology *conf.Topology
	Settings conf.Settings
	Program  Program
	Node     string
	Host     control.Host
	Log      *slog.Logger
	Flow     *dataflow.Worker
	Acker    *trees.Acker
	// Tracking means that some tuples are in trees, so that acks must be posted.
	Tracking bool
	Features []Feature
	// Active means that spouts may emit, and Resending that input has not ended, whatever they say.
	Active, Resending atomic.Bool
	Resent            ResentInputs
	// Changing is held while executors are started or stopped. Background has the goroutines that a stop waits for.
	Changing   sync.Mutex
	Background sync.WaitGroup
}

// SweepPeriod is the time between two sweeps.
func (w *Worker) SweepPeriod() time.Duration { return w.Settings.Timeout / SweepsPerTimeout }

// Functions lists the spouts that take requests.
func (w *Worker) Functions() (spouts []string) {
	for _, c := range w.Topology.Components {
		if c.Function != "" {
			spouts = append(spouts, c.ID)
		}
	}
	return spouts
}

// Task returns one of the worker's tasks, or nil.
func (w *Worker) Task(id int) *Task {
	if x := w.Flow.View().ExecutorOf(id); x != nil {
		return Of(x).Task(id)
	}
	return nil
}

// Executors yields the worker's executors.
func (w *Worker) Executors(yield func(*Executor) bool) {
	for _, x := range w.Flow.View().Executors {
		if !yield(Of(x)) {
			return
		}
	}
}

// FeatureOf returns a worker's feature of a type.
func FeatureOf[T any](w *Worker) *T {
	for _, f := range w.Features {
		if found, ok := any(f).(*T); ok {
			return found
		}
	}
	return nil
}

// CallWithin bounds a call to the Host by HostLimit, and by a short time after running ends.
func CallWithin(running context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), HostLimit)
	defer cancel()
	defer context.AfterFunc(running, func() {
		select {
		case <-time.After(lastCallLimit):
			cancel()
		case <-ctx.Done():
		}
	})()
	return call(ctx)
}
