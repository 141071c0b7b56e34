package figures

import (
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// saturated is the capacity from which a bolt is taken to limit its topology.
const saturated = 0.8

// load is how a bolt has lately spent its time. Waiting for room downstream is not being busy,
// so the bolts above a slow one do not look slow themselves.
type load struct {
	component string
	executors int
	// busiest and mean are its executors' capacity. Own is its share of that, which is less than 1 if others are fused with it.
	busiest, mean, own float64
	// stalled means that it has executed nothing, and silent that none of its tasks is reporting.
	keyed, stalled, silent bool
	states                 map[stats.TaskState]int
}

func loadOf(c placed, l *metrics) load {
	rates, tasks := l.in(recently), 0
	for _, x := range c.executors {
		tasks += x.Count
	}
	one := load{component: c.ID, executors: len(c.executors), busiest: l.Capacity[recently], mean: share(rates, stats.Busy), states: l.States, silent: len(l.States) == 0,
		stalled: rate(rates, stats.Executed) == 0, own: ratio(rates.Sums[stats.OwnBusy]*float64(tasks)/float64(len(c.executors)), rates.Sums[stats.Busy])}
	for _, in := range c.Inputs {
		one.keyed = one.keyed || in.Grouping == conf.Fields || in.Grouping == conf.Global
	}
	return one
}

// bottleneck names the saturated bolt that is itself the busiest. Failing that it names one that passes nothing, which need not be busy.
func bottleneck(loads []load) *api.Bottleneck {
	var worst *load
	for i := range loads {
		l := &loads[i]
		if l.busiest >= saturated && !l.silent && l.states[stats.TaskOpening] == 0 && (worst == nil || l.busiest*l.own > worst.busiest*worst.own) {
			worst = l
		}
	}
	if worst == nil {
		failing := slices.IndexFunc(loads, func(l load) bool { return l.states[stats.TaskFailing] > 0 })
		if failing < 0 {
			return nil
		}
		worst = &loads[failing]
	}
	return &api.Bottleneck{Component: worst.component, Reason: worst.reason()}
}

func (l *load) reason() string {
	busy := fmt.Sprintf("busy %.0f%% of the time", 100*l.busiest)
	switch {
	case l.states[stats.TaskWaiting]+l.states[stats.TaskCannotOpen] > 0:
		return "it is waiting for something outside; its last error says what"
	case l.states[stats.TaskRestarting]+l.states[stats.TaskFailing] > 0:
		return "it keeps failing; its last error says why"
	case l.stalled:
		return "it is at work but finishes nothing; a trace shows what it is stuck on, and a goroutine profile where"
	case l.executors > 1 && l.mean < 0.6*l.busiest && l.keyed:
		return fmt.Sprintf("one executor is %s and the mean is %.0f%%, so a few keys have most of the work", busy, 100*l.mean)
	case l.executors > 1 && l.mean < 0.6*l.busiest:
		return fmt.Sprintf("one executor is %s and the mean is %.0f%%; look at its node", busy, 100*l.mean)
	case l.own < saturated:
		return fmt.Sprintf("the executors that it shares with fused bolts are %s, and it takes the most of that", busy)
	}
	return fmt.Sprintf("it is %s; make it faster or give it more executors", busy)
}
