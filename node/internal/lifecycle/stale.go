package lifecycle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

// Going back to earlier state, by a rewind or a restore, leaves what has been written since. That comes right as its input comes again.
// A spout that catches up does not give it again: it skips to how its source is now. So every sink after such a spout may stay wrong.

// staleSinks says which sinks could stay wrong, and why, or returns "".
func staleSinks(t *conf.Topology) string {
	consumed := consumedIn(t)
	var sinks, spouts []string
	for i := range t.Components {
		c := &t.Components[i]
		if c.Kind == conf.Spout || !c.Commits && !c.Repeats && c.Revisions.Takes != conf.Upserts && (consumed[c.ID] || c.KeepsState()) {
			continue
		}
		upstream := t.Upstream(c.ID)
		for _, from := range t.Components {
			if from.CatchesUp && upstream[from.ID] {
				sinks, spouts = append(sinks, strconv.Quote(c.ID)), append(spouts, strconv.Quote(from.ID))
			}
		}
	}
	if sinks == nil {
		return ""
	}
	slices.Sort(spouts)
	return fmt.Sprintf("%s cannot go back, so %s could keep rows that are no longer true",
		strings.Join(slices.Compact(spouts), " and "), strings.Join(slices.Compact(sinks), " and "))
}

// consumedIn returns the components whose results another takes.
func consumedIn(t *conf.Topology) map[string]bool {
	consumed := map[string]bool{}
	for _, c := range t.Components {
		for _, in := range c.Inputs {
			consumed[in.From] = consumed[in.From] || conf.ResultStream(in.Stream)
		}
	}
	return consumed
}

// lastTopology returns that of the last version of a name to have run. It is empty if there is none that can be opened.
func (m *Manager) lastTopology(state *fsm.State, name string) *conf.Topology {
	if run, running := state.Named(name); running {
		return &run.Topology
	}
	latest, _ := fsm.RollbackTargets(state.History(name))
	secrets, _ := latest.Secrets(m.Keys())
	return &secrets.Topology
}
