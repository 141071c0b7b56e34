package scheduler

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/conf"
)

// worthwhile is the part of its load that a topology's busiest node must be left with, at most, to be worth a restart.
const worthwhile = 0.8

// Rebalance says how placing the topology with that id afresh would do better, or returns "" if it would not.
func Rebalance(nodes []Node, topologies []Topology, id string) string {
	i := slices.IndexFunc(topologies, func(t Topology) bool { return t.ID == id })
	if i < 0 {
		return ""
	}
	t, now := topologies[i], topologies[i].Current
	t.Current = conf.Assignment{Pins: now.Pins}
	c := survey(nodes, slices.Concat(topologies[:i], topologies[i+1:]))
	fresh := place(c, &t)
	nodesNow, peakNow := c.footprint(&t.Description, now)
	nodesThen, peakThen := c.footprint(&t.Description, fresh)
	switch {
	case len(fresh.Waiting) < len(now.Waiting):
		return "it would place executors that now wait"
	case len(fresh.Waiting) > len(now.Waiting) || peakThen > worthwhile*peakNow:
		return ""
	case nodesThen > nodesNow:
		return fmt.Sprintf("it would use %d nodes, where it now uses %d", nodesThen, nodesNow)
	}
	return fmt.Sprintf("its busiest node would carry %.0f%% less", 100*(1-peakThen/peakNow))
}

// footprint returns how many live nodes an assignment uses, and the largest share that it takes of one.
func (c cluster) footprint(t *conf.Topology, a conf.Assignment) (nodes int, peak float64) {
	loads, onHost := taskLoads(t), map[*host]load{}
	for _, w := range a.Workers {
		if h := c.byID[w.Node]; h != nil {
			for _, e := range w.Executors {
				onHost[h] = onHost[h].plus(e.Count, loads[e.Component])
			}
			peak = max(peak, h.share(onHost[h]))
		}
	}
	return len(onHost), peak
}

// Outdated lists the every-node components that no longer match the nodes: one in service has no task, or a task is
// pinned to one that is draining or no longer listed. A node that is merely dead keeps its task, as it may come back.
// Task ids depend on the count, so the cure is a new run of what Resolve now makes of the description.
func Outdated(nodes []Node, t Topology) (components []string) {
	serving, staying := map[string]bool{}, map[string]bool{}
	for _, n := range nodes {
		if staying[n.ID] = !n.Draining; n.serves() && t.runsOn(n) {
			serving[n.ID] = true
		}
	}
	if len(serving) == 0 || !t.Description.OnEveryNode() {
		return nil
	}
	executors := t.Description.Executors()
	for _, c := range t.Description.Components {
		if !c.On.EveryNode {
			continue
		}
		uncovered, unpinned, stranded := maps.Clone(serving), 0, false
		for _, e := range executors {
			if e.Component != c.ID {
				continue
			}
			if node, pinned := t.Current.Pins[e.First]; pinned {
				delete(uncovered, node)
				stranded = stranded || !staying[node]
			} else {
				unpinned++
			}
		}
		if stranded || len(uncovered) != unpinned {
			components = append(components, c.ID)
		}
	}
	return components
}
