package lifecycle

import (
	"cmp"
	"fmt"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

// keepByHand gives next each number that a rebalance has set for the running version, unless next declares another value
// than that version did. An automatic parallelism goes on from what runs. The notes say what became of each.
func keepByHand(running deployment, next conf.Topology) (_ conf.Topology, notes []string) {
	declared := running.asDeclared().Topology
	decide := func(what string, byHand int, declaredAnew string, options api.RebalanceOptions) {
		outcome := "is kept"
		if declaredAnew != "" {
			outcome = "gives way, since " + declaredAnew
		} else if kept, err := rebalanced(next, options); err != nil {
			outcome = fmt.Sprintf("gives way: %v", err)
		} else {
			next = kept
		}
		notes = append(notes, fmt.Sprintf("%s was set to %d by hand, which %s.", what, byHand, outcome))
	}
	changed := func(setting string, was, now int) string {
		if was == now {
			return ""
		}
		return fmt.Sprintf("the topology's own %s changes from %s to %s", setting, numberOrUnset(was), numberOrUnset(now))
	}
	if byHand, was := running.Topology.Settings().Workers, declared.Settings().Workers; byHand != was {
		decide(conf.KeyWorkers, byHand, changed("value", was, next.Settings().Workers), api.RebalanceOptions{Workers: byHand})
	}
	for _, c := range running.Topology.Components {
		was, now := declared.Component(c.ID), next.Component(c.ID)
		if now != nil && now.Auto {
			if kept, err := rebalanced(next, api.RebalanceOptions{Executors: map[string]int{c.ID: min(c.Parallelism, cmp.Or(now.Tasks, c.Parallelism))}}); err == nil {
				next = kept
				notes = append(notes, fmt.Sprintf("The parallelism of %q is automatic, and goes on from %d.", c.ID, kept.Component(c.ID).Parallelism))
			}
			continue
		}
		if c.Parallelism == was.Parallelism || c.On.EveryNode || now == nil || c.Auto {
			continue
		}
		anew := changed("value", was.Parallelism, now.Parallelism)
		if anew == "" {
			anew = changed("number of tasks", was.Tasks, now.Tasks)
		}
		decide(fmt.Sprintf("The parallelism of %q", c.ID), c.Parallelism, anew, api.RebalanceOptions{Executors: map[string]int{c.ID: c.Parallelism}})
	}
	return next, notes
}

func numberOrUnset(n int) string {
	if n == 0 {
		return "unset"
	}
	return fmt.Sprint(n)
}
