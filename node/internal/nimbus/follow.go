package nimbus

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/scheduler"
)

// renewalRetry is how long after a failed renewal the next is tried, if the nodes stay as they are.
const renewalRetry = time.Minute

// renewable reports whether a run's every-node components no longer match the nodes,
// and a new run, which is the only cure, would lose nothing.
func (v view) renewable(run fsm.Run) bool {
	return run.Phase == fsm.Active && run.Topology.OnEveryNode() && len(run.Topology.WithMemory()) == 0 && len(scheduler.Outdated(v.nodes, topologyOf(run))) > 0
}

func (v view) awaitsRenewal(run fsm.Run) bool { return run.RenewalFailure == "" && v.renewable(run) }

// renewals returns the runs to swap for new ones of the same code. It must follow decide.
func (p *planner) renewals(v view) (due []fsm.Run) {
	if !p.steady(v) {
		return nil
	}
	for _, run := range sortedRuns(v.state) {
		w := p.watches[run.ID]
		if !v.renewable(run) {
			continue
		}
		if _, swapping := v.state.Successor(run.ID); swapping || run.Settling || v.onDeadNode(run) {
			continue
		}
		if w.renewed.Before(p.nodesSince) || v.now.Sub(w.renewed) >= renewalRetry {
			w.renewed, due = v.now, append(due, run)
		}
	}
	return due
}

// advice says what an operator could do for a run that Nimbus will not do by itself, or returns "".
func (v view) advice(run fsm.Run) string {
	if _, swapping := v.state.Successor(run.ID); swapping || run.Phase != fsm.Active || v.awaitsRenewal(run) {
		return ""
	}
	topologies := v.topologies(true)
	plan, changed := scheduler.Plan(v.nodes, topologies)[run.ID]
	if reason := tooLarge(run, plan); reason != "" {
		return fmt.Sprintf("Its tasks cannot move: %s.", reason)
	}
	command, cost := fmt.Sprintf("`gale rebalance %s`", run.Topology.Name), ""
	if ids := run.Topology.WithMemory(); len(ids) > 0 {
		cost = fmt.Sprintf(" These would lose what they hold in memory: %s.", strings.Join(ids, ", "))
	}
	if outdated := scheduler.Outdated(v.nodes, topologyOf(run)); len(outdated) > 0 {
		fact := fmt.Sprintf("%q is to run on every node in service, and those have changed.", outdated[0])
		if v.renewable(run) {
			return fmt.Sprintf("%s Following them failed, and will be tried again: %s", fact, run.RenewalFailure)
		}
		return fmt.Sprintf("%s %s makes it follow.%s", fact, command, cost)
	}
	if changed {
		topologies[slices.IndexFunc(topologies, func(t scheduler.Topology) bool { return t.ID == run.ID })].Current = plan
	}
	if gain := scheduler.Rebalance(v.nodes, topologies, run.ID); gain != "" {
		return fmt.Sprintf("%s would help: %s.%s", command, gain, cost)
	}
	return ""
}
