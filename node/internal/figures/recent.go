package figures

import (
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
)

// Recent returns a run's rates, which the caller must not change, and whether all its nodes have answered.
func (cl *Cluster) Recent(state *fsm.State, run fsm.Run) (_ stats.Recent, complete bool) {
	p, silent := cl.askForTopology(state, run)
	recent := stats.Recent{}
	for id, l := range p.Components {
		recent[id] = stats.Rates{Sums: l.in(recently).Sums, Levels: l.Levels, Busiest: l.Capacity[recently]}
	}
	return recent, len(silent) == 0
}
