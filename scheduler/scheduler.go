// Package scheduler places executors on workers, and workers on nodes. It is pure: it reads no clock,
// does no I/O, changes none of its arguments, and gives one answer whatever their order.
package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gale/gale/conf"
)

// Node is a machine that runs workers. One that is not listed counts as dead.
type Node struct {
	ID     string
	Labels map[string]string
	Alive  bool
	// Draining makes it take nothing new, and lose what is not pinned.
	Draining bool
	// Capacity bounds what components may declare in all. A zero field sets no bound.
	Capacity conf.Resources
}

func (n Node) serves() bool { return n.Alive && !n.Draining }

func (n Node) has(labels map[string]string) bool {
	for key, want := range labels {
		if got, ok := n.Labels[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// Topology is a resolved description and the assignment that it has now, which is zero at first.
type Topology struct {
	ID          string
	Description conf.Topology
	Current     conf.Assignment
	// MaySpread lets stateless executors move to nodes where the topology has no worker.
	MaySpread bool
	// Traffic, if known, holds the rate of each flow, in any one unit. Without it all streams count the same.
	Traffic map[Flow]float64
}

// Plan returns the assignments that must change, by topology id, each one generation on.
// An executor on a live node moves only to leave a draining one, or to spread.
func Plan(nodes []Node, topologies []Topology) map[string]conf.Assignment {
	cluster := survey(nodes, topologies)
	changes := map[string]conf.Assignment{}
	for _, t := range slices.SortedFunc(slices.Values(topologies), func(a, b Topology) int { return cmp.Compare(a.ID, b.ID) }) {
		next := place(cluster, &t)
		if t.Current.Generation == 0 || !same(next, t.Current) {
			next.Generation = t.Current.Generation + 1
			changes[t.ID] = next
		}
	}
	return changes
}

// host is a live node with the load that all topologies put on it.
type host struct {
	Node
	load load
}

// cluster holds the live nodes by id, and in hosts those that take new work, in order of id.
type cluster struct {
	hosts []*host
	byID  map[string]*host
}

func survey(nodes []Node, topologies []Topology) cluster {
	c := cluster{byID: map[string]*host{}}
	for _, n := range nodes {
		if n.Alive {
			c.byID[n.ID] = &host{Node: n}
		}
	}
	c.hosts = slices.SortedFunc(maps.Values(c.byID), func(a, b *host) int { return cmp.Compare(a.ID, b.ID) })
	c.hosts = slices.DeleteFunc(c.hosts, func(h *host) bool { return h.Draining })
	for _, t := range topologies {
		loads := taskLoads(&t.Description)
		for _, w := range t.Current.Workers {
			if h := c.byID[w.Node]; h != nil {
				for _, e := range w.Executors {
					h.load = h.load.plus(e.Count, loads[e.Component])
				}
			}
		}
	}
	return c
}

// matching returns the nodes in service that have the labels. The caller must not change the slice.
func (c cluster) matching(labels map[string]string) []*host {
	if len(labels) == 0 {
		return c.hosts
	}
	return slices.DeleteFunc(slices.Clone(c.hosts), func(h *host) bool { return !h.has(labels) })
}

func same(a, b conf.Assignment) bool {
	return maps.Equal(a.Pins, b.Pins) && slices.Equal(a.Waiting, b.Waiting) &&
		slices.EqualFunc(a.Workers, b.Workers, func(v, w conf.Worker) bool {
			return v.ID == w.ID && v.Node == w.Node && v.Acker == w.Acker && slices.Equal(v.Executors, w.Executors)
		})
}
