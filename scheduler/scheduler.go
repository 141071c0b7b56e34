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
}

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
}

// Plan returns the assignments that must change, by topology id, each one generation on.
// An executor on a live node never moves.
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
	tasks int
}

// cluster holds the live nodes, in order of id.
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
	for _, t := range topologies {
		for _, w := range t.Current.Workers {
			if h := c.byID[w.Node]; h != nil {
				for _, e := range w.Executors {
					h.tasks += e.Count
				}
			}
		}
	}
	return c
}

// matching returns the live nodes that have the labels. The caller must not change the slice.
func (c cluster) matching(labels map[string]string) []*host {
	if len(labels) == 0 {
		return c.hosts
	}
	return slices.DeleteFunc(slices.Clone(c.hosts), func(h *host) bool { return !h.has(labels) })
}

func lighter(a, b *host) int { return cmp.Or(cmp.Compare(a.tasks, b.tasks), cmp.Compare(a.ID, b.ID)) }

func same(a, b conf.Assignment) bool {
	return maps.Equal(a.Pins, b.Pins) && slices.Equal(a.Waiting, b.Waiting) &&
		slices.EqualFunc(a.Workers, b.Workers, func(v, w conf.Worker) bool {
			return v.ID == w.ID && v.Node == w.Node && v.Acker == w.Acker && slices.Equal(v.Executors, w.Executors)
		})
}
