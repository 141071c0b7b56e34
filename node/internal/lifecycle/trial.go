package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/scheduler/trial"
)

// fallbackLimit is how long a failed swap waits to see the old version's workers run again.
const fallbackLimit = 15 * time.Second

// trialFor measures the run that is to be replaced.
func (m *Manager) trialFor(ctx context.Context, state *fsm.State, old fsm.Run, next *conf.Topology) *fsm.Trial {
	figures := m.Gather(ctx)
	var workers []stats.WorkerFigures
	for _, w := range old.Assignment.Workers {
		if f := figures.Of(old.ID, w); f != nil {
			workers = append(workers, *f)
		}
	}
	recent, _ := m.Recent(state, old)
	stuck := old.Attempt.RollBacks > 1 && old.Attempt.Base == state.Kept[old.Topology.Name].Ledger.Number
	return &fsm.Trial{Baseline: trial.BaselineOf(&old.Topology, next, workers, recent, stuck)}
}

// failedTrial waits for the old run to be back, and says what the trial has cost.
func (m *Manager) failedTrial(ctx context.Context, old, next fsm.Run, cause string) error {
	name, state := old.Topology.Name, m.Log.State()
	lines := []string{fmt.Sprintf("the new version of %q failed its trial: %s", name, strings.TrimSpace(cause))}
	if back, running := state.Runs[old.ID]; !running || back.Replaces != "" {
		return failure(CannotStart, "%s", lines[0])
	}
	outcome := "is starting again"
	if m.awaitWorkers(ctx, old.ID) {
		outcome = "runs again"
	}
	lines = append(lines, fmt.Sprintf("Version %d %s. %s", state.StampOf(old).Number, outcome, whatReturns(&next.Topology)))
	if lost, _ := memoryFates(state.Kept[name].Ledger, &old.Topology, &old.Topology); len(lost) > 0 {
		lines = append(lines, fmt.Sprintf("These start without what they held in memory: %s.", strings.Join(lost, ", ")))
	}
	return failure(CannotStart, "%s\nIf the new version is right to fail those tuples, pass --no-trial.", strings.Join(lines, "\n"))
}

func (m *Manager) awaitWorkers(ctx context.Context, id string) (running bool) {
	for deadline := time.Now().Add(fallbackLimit); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(switchPoll) {
		state := m.Log.State()
		workers := describeRun(state.Runs[id], state, m.Gather(ctx)).Workers
		if len(workers) > 0 && !slices.ContainsFunc(workers, func(w api.Worker) bool { return w.State != api.WorkerRunning }) {
			return true
		}
	}
	return false
}

// whatReturns says which of the tuples that a version took in its trial come again.
func whatReturns(t *conf.Topology) string {
	if !t.Transactional() {
		return "The topology does not run in transactions, so only the tuples that were not acked come again. " +
			fmt.Sprintf("What the new version wrote stays, and `gale rejected %s --resend` brings back what it rejected.", t.Name)
	}
	var unwinding, repeating []string
	for _, c := range t.Components {
		if c.Kind == conf.Spout && !c.Rewinds && !c.Syncs {
			unwinding = append(unwinding, c.ID)
		} else if c.Repeats {
			repeating = append(repeating, c.ID)
		}
	}
	text := "Nothing of the new one was committed, and the old one gets the same tuples."
	if len(unwinding) > 0 {
		text = fmt.Sprintf("Nothing of the new one was committed. These spouts cannot rewind, so their tuples come again only if their source resends what was not acked: %s.",
			strings.Join(unwinding, ", "))
	}
	if len(repeating) > 0 {
		text += fmt.Sprintf(" These write outside the transactions, and what they wrote stays: %s.", strings.Join(repeating, ", "))
	}
	return text
}
