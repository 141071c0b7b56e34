package nimbus

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
)

const (
	// startLimit is how long a run may take to become ready.
	startLimit = 2 * time.Minute
	// workLimit is how much longer it may take while a task that is opening says what it is doing, such as installing packages.
	workLimit = 30 * time.Minute
	// crashLimit is how many deaths in a row of one worker fail a start.
	crashLimit = 3
)

// start activates a run that has been ready, without a break, for its start-up time.
func (v view) start(run fsm.Run, w *watch) fsm.Command {
	if failure := v.cannotStart(run); failure != "" {
		return fsm.Abandon{Run: run.ID, Failure: failure}
	}
	ready, startup := v.ready(run), run.Topology.Settings().StartupTime
	if !ready {
		w.readySince = time.Time{}
	} else if w.readySince.IsZero() {
		w.readySince = v.now
	}
	// A worker hears orders only from its daemon, so without that it cannot be drained.
	deaf := v.outlivesDaemon(v.state.Runs[run.Replaces])
	if slices.ContainsFunc(v.reports(run), isWorking) && v.now.Sub(w.since) < workLimit {
		w.worked = v.now.Sub(w.since)
	}
	switch late := v.now.Sub(w.since) >= w.worked+startLimit+startup; {
	case ready && !deaf && v.now.Sub(w.readySince) >= startup:
		return fsm.Activate{Run: run.ID}
	case late && !ready:
		return fsm.Abandon{Run: run.ID, Failure: fmt.Sprintf("it was not ready within %s: %s", startLimit, v.laggard(run))}
	case late && deaf:
		return fsm.Abandon{Run: run.ID, Failure: "the old version has a worker whose daemon is down; start the node that `gale nodes` shows as dead"}
	}
	return nil
}

func isWorking(report stats.Report) bool {
	return slices.ContainsFunc(report.Tasks, func(t stats.TaskReport) bool { return t.State == stats.TaskOpening && t.Note != "" })
}

// maxDetail bounds the text that a failure quotes from a worker, since it goes into the log.
const maxDetail = 8 << 10

func (v view) cannotStart(run fsm.Run) (failure string) {
	if waiting := run.Assignment.Waiting; len(waiting) > 0 {
		return fmt.Sprintf("%q cannot be placed: %s", waiting[0].Executor.Component, waiting[0].Reason)
	}
	for _, worker := range run.Assignment.Workers {
		f := v.figures.Of(run.ID, worker)
		if f == nil {
			continue
		}
		if f.Crashes >= crashLimit {
			return fmt.Sprintf("worker %d on node %s failed %d times: %.*s\n%s", worker.ID, worker.Node, f.Crashes, maxDetail, f.LastError, f.LogTail)
		}
		if task := findTask(f.Report, stats.TaskCannotOpen); task != nil && task.LastError != nil {
			return fmt.Sprintf("%q cannot open on node %s: %.*s\n%.*s", task.Component, worker.Node,
				maxDetail, strings.TrimPrefix(task.LastError.Message, "cannot open: "), maxDetail, task.LastError.Stack)
		}
	}
	return ""
}

// laggard names what a run that is not ready waits for.
func (v view) laggard(run fsm.Run) string {
	for _, worker := range run.Assignment.Workers {
		f := v.figures.Of(run.ID, worker)
		if f == nil || f.Report == nil {
			return fmt.Sprintf("worker %d on node %s has not reported", worker.ID, worker.Node)
		}
		if task := findTask(f.Report, stats.TaskOpening); task != nil {
			return fmt.Sprintf("%q is still opening on node %s", task.Component, worker.Node)
		}
	}
	return "its workers cannot reach each other; the UDP ports of --worker-ports must be open between the nodes"
}

func findTask(report *stats.Report, state stats.TaskState) *stats.TaskReport {
	if report == nil {
		return nil
	}
	i := slices.IndexFunc(report.Tasks, func(t stats.TaskReport) bool { return t.State == state })
	if i < 0 {
		return nil
	}
	return &report.Tasks[i]
}
