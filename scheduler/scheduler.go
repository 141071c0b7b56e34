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
	Platform string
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
	// Platforms, unless empty, lists those that its program was built for.
	Platforms []string
	// Twin is the id of its other version during a swap. Only one of them works at a time, so they share their resources.
	Twin string
}

func (t *Topology) runsOn(n Node) bool {
	return len(t.Platforms) == 0 || slices.Contains(t.Platforms, n.Platform)
}

// Plan returns the assignments that must change, by topology id, each one generation on.
// An executor on a live node moves only to leave a draining one, or to spread.
func Plan(nodes []Node, topologies []Topology) map[string]conf.Assignment {
	cluster := survey(nodes, nil)
	changes := map[string]conf.Assignment{}
	if !slices.ContainsFunc(topologies, func(t Topology) bool { return !cluster.leavesAlone(&t) }) {
		return changes
	}
	cluster = survey(nodes, topologies)
	sorted := slices.SortedFunc(slices.Values(topologies), func(a, b Topology) int { return cmp.Compare(a.ID, b.ID) })
	for i, t := range sorted {
		if cluster.leavesAlone(&t) {
			continue
		}
		twin := &Topology{}
		if t.Twin != "" {
			if j := slices.IndexFunc(sorted, func(other Topology) bool { return other.ID == t.Twin }); j >= 0 {
				twin = &sorted[j]
			}
		}
		cluster.charge(-1, twin)
		next := place(cluster, &t)
		cluster.charge(1, twin)
		sorted[i].Current = next
		if t.Current.Generation == 0 || !same(next, t.Current) {
			next.Generation = t.Current.Generation + 1
			changes[t.ID] = next
		}
	}
	return changes
}

// leavesAlone reports whether a topology is sure to stay as it is, whatever the load. That spares placing it anew.
func (c cluster) leavesAlone(t *Topology) bool {
	now := t.Current
	if len(now.Workers) == 0 || len(now.Waiting) > 0 {
		return false
	}
	shares := false
	for _, w := range now.Workers {
		if h := c.byID[w.Node]; h == nil || h.Draining {
			return false
		}
		own := 0
		for _, e := range w.Executors {
			if e.Host == 0 {
				own++
			}
		}
		shares = shares || own > 1
	}
	if !t.MaySpread || !shares || len(now.Nodes()) == len(c.hosts) {
		return true
	}
	wanted := t.Description.Settings().Workers
	return wanted > 0 && len(now.Workers) >= wanted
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
	// foreign means that some were left out of hosts for their platform.
	foreign bool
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
	for i := range topologies {
		c.charge(1, &topologies[i])
	}
	return c
}

// charge adds a topology's load to its nodes, or with -1 takes it off.
func (c cluster) charge(sign int, t *Topology) {
	loads := taskLoads(&t.Description)
	for _, w := range t.Current.Workers {
		if h := c.byID[w.Node]; h != nil {
			for _, e := range w.Executors {
				h.load = h.load.plus(sign*e.Count, loads[e.Component])
			}
		}
	}
}

// usableBy returns the cluster in which only the nodes that can run a topology's program take new work.
func (c cluster) usableBy(t *Topology) cluster {
	if foreign := func(h *host) bool { return !t.runsOn(h.Node) }; slices.ContainsFunc(c.hosts, foreign) {
		c.hosts, c.foreign = slices.DeleteFunc(slices.Clone(c.hosts), foreign), true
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
