package local

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/exec/stats"
)

type phase int

const (
	starting phase = iota
	running
	draining
	stopping
)

// maxCrashes is how many restarts of workers, which only a cluster makes, end a run.
const maxCrashes = 20

var errUndrained = errors.New("stopped with tuples still in flight; a run with --data-dir reads them again next time")

// controller decides, from workers' reports and the user's signals, when a run starts, drains and stops.
// It does no I/O and reads no clock.
type controller struct {
	phase     phase
	started   bool
	failure   error
	rollBacks int
	// latest holds each worker's last report, by id less one. Its Sequence is 0 until there is one.
	latest []stats.Report
	// crashed holds the last report of each start of a worker that a later one has replaced.
	crashed []stats.Report
	// resending keeps a run whose input has ended from stopping.
	resending bool
	// earlier is the first round of reports in which nothing was in flight, or nil.
	earlier []stats.Report
}

func newController(workers int) *controller {
	return &controller{latest: make([]stats.Report, workers)}
}

// expect sets the number of workers, if it is not yet known.
func (c *controller) expect(workers int) {
	if len(c.latest) == 0 {
		c.latest = make([]stats.Report, workers)
	}
}

func (c *controller) observe(report stats.Report) {
	if report.Worker < 1 || report.Worker > len(c.latest) ||
		slices.ContainsFunc(c.crashed, func(r stats.Report) bool { return r.Endpoint == report.Endpoint }) {
		return
	}
	if last := c.latest[report.Worker-1]; last.Sequence > 0 && last.Endpoint != report.Endpoint {
		if c.crashed, c.earlier = append(c.crashed, last), nil; len(c.crashed) >= maxCrashes {
			c.stop(fmt.Errorf("workers have crashed %d times; what they printed is above", maxCrashes))
		}
	} else if report.Sequence <= last.Sequence {
		return
	}
	c.latest[report.Worker-1] = report
	for _, task := range report.Tasks {
		if task.State == stats.TaskCannotOpen && task.LastError != nil {
			c.stop(fmt.Errorf("component %q: %s", task.Component, strings.TrimSpace(task.LastError.Message+"\n"+task.LastError.Stack)))
		}
	}
	if c.phase == starting && c.all(func(r stats.Report) bool { return r.Ready }) {
		c.phase, c.started = running, true
	}
	if c.phase == running && c.settled(func(r stats.Report) bool { return r.Ended && !c.resending }) ||
		c.phase == draining && c.settled(func(r stats.Report) bool { return !r.Active }) {
		c.stop(nil)
	}
}

// interrupt drains a run that has started, and stops one that has not or is already draining.
func (c *controller) interrupt() {
	switch c.phase {
	case starting:
		c.stop(errors.New("stopped before the topology had started"))
	case running:
		c.phase, c.earlier = draining, nil
	default:
		c.stop(errUndrained)
	}
}

// stop ends the run. The first reason stands.
func (c *controller) stop(failure error) {
	if c.phase != stopping {
		c.phase, c.failure = stopping, failure
	}
}

func (c *controller) all(holds func(stats.Report) bool) bool {
	return !slices.ContainsFunc(c.latest, func(r stats.Report) bool { return !holds(r) })
}

// settled reports whether every worker is done and has been quiet for two rounds. A worker's next report
// may have been made before the first round was complete, so only the one after it counts as the second.
func (c *controller) settled(done func(stats.Report) bool) bool {
	if !c.all(func(r stats.Report) bool { return r.Idle && done(r) }) {
		c.earlier = nil
		return false
	}
	if c.earlier != nil {
		if !c.all(func(r stats.Report) bool { return r.Sequence >= c.earlier[r.Worker-1].Sequence+2 }) {
			return false
		}
		if stats.Quiet(c.earlier, c.latest) {
			return true
		}
	}
	c.earlier = slices.Clone(c.latest)
	return false
}
