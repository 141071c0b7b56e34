package worker

import (
	"context"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tuning"
)

const (
	// A worker reports every busyPeriod while its figures move, and every quietPeriod otherwise. While it
	// starts or winds down it reports every eagerPeriod, because its node is waiting for a few rounds.
	eagerPeriod = 5 * time.Millisecond
	eagerRounds = 4
	busyPeriod  = 100 * time.Millisecond
	quietPeriod = 500 * time.Millisecond

	reportLimit = 2 * time.Second
	redialPause = 100 * time.Millisecond
)

// Run runs one worker until it is ordered to stop, ctx ends, or orphaned returns true for an error of its Host.
func Run(ctx context.Context, w *Worker, orphaned func(error) bool) error {
	r := reporter{worker: w}
	reporting, stopReporting := context.WithCancel(context.Background())
	var reports sync.WaitGroup
	reports.Go(func() { r.run(reporting) })

	followOrders(ctx, w, orphaned)

	err := w.Stop()
	stopReporting()
	reports.Wait()
	r.measured = time.Time{}
	r.send()
	return err
}

func followOrders(ctx context.Context, w *Worker, orphaned func(error) bool) {
	for seen := uint64(0); ctx.Err() == nil; {
		orders, err := w.Host.Orders(ctx, seen)
		switch {
		case err != nil && orphaned(err):
			w.Log.Error("stopping, because the node is gone", "cause", err)
			return
		case err != nil:
			select {
			case <-time.After(redialPause):
			case <-ctx.Done():
			}
		case orders.Stop || orders.Assignment.Worker(w.Flow.ID) == nil:
			return
		default:
			tuning.SetShare(orders.Memory)
			w.Apply(orders)
			seen = orders.Version
		}
	}
}

type reporter struct {
	worker   *Worker
	sequence uint64
	measured time.Time
}

func (r *reporter) run(ctx context.Context) {
	var previous stats.Report
	for eager := 0; ; eager-- {
		report := r.send()
		period := quietPeriod
		if !reflect.DeepEqual(report, previous) {
			period = min(max(busyPeriod, time.Duration(len(report.Tasks))*time.Millisecond), quietPeriod) // each task adds to its cost
			if report.Idle {
				eager = eagerRounds
			}
		}
		if previous = report; eager > 0 && (report.Ended || !report.Active) {
			period = eagerPeriod
		}
		select {
		case <-time.After(period):
		case <-r.worker.Flow.Changed():
			eager = eagerRounds
			time.Sleep(time.Millisecond) // changes come in bursts
		case <-ctx.Done():
			return
		}
	}
}

// send returns the report as it was before it was numbered.
func (r *reporter) send() stats.Report {
	ctx, cancel := context.WithTimeout(context.Background(), reportLimit)
	defer cancel()
	report := r.worker.Report()
	numbered := report
	r.sequence++
	numbered.PID, numbered.Sequence = os.Getpid(), r.sequence
	if time.Since(r.measured) >= measurePeriod {
		numbered.Measures = r.measure()
	}
	_ = r.worker.Host.Report(ctx, numbered) // the next one replaces it
	return report
}
