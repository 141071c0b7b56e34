package scheduler

import (
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
)

// demand is executors of one component and size that need a worker, and the nodes where they may run.
type demand struct {
	executors []conf.Executor
	hosts     []*host
}

// demands works out where the executors that have no worker may go. It records their pins,
// and sets those aside that can go nowhere.
func (p *placement) demands(homeless []conf.Executor) []demand {
	var all []demand
	for len(homeless) > 0 {
		first := homeless[0]
		n := slices.IndexFunc(homeless, func(e conf.Executor) bool { return e.Component != first.Component || e.Count != first.Count })
		if n < 0 {
			n = len(homeless)
		}
		alike := homeless[:n]
		homeless = homeless[n:]

		c := p.components[first.Component]
		if c.On.EveryNode {
			all = append(all, p.onEveryNode(c, alike)...)
		} else if hosts, reason := p.hostsFor(c, alike); len(hosts) > 0 {
			all = append(all, demand{alike, hosts})
		} else {
			p.wait(reason, alike...)
		}
	}
	return all
}

// hostsFor keeps a pinned component together on one node: its tasks share out that node's files.
func (p *placement) hostsFor(c *conf.Component, executors []conf.Executor) (hosts []*host, whyNone string) {
	node := c.On.Node
	if pinned := p.pinnedNodes(c); len(pinned) > 0 {
		node = pinned[0]
	}
	if node == "" {
		hosts = p.cluster.matching(c.On.Labels)
		switch {
		case len(p.cluster.byID) == 0:
			return nil, "no node is alive"
		case len(p.cluster.hosts) == 0 && p.cluster.foreign:
			return nil, "its program was not built for the platform of any node in service; `gale swap` builds it anew"
		case len(p.cluster.hosts) == 0:
			return nil, "every live node is draining"
		case len(hosts) == 0:
			return nil, "no node in service has the labels " + labelText(c.On.Labels)
		}
		need := p.loadOf(executors[0])
		if c.Pinned() {
			need = load{}.plus(len(executors), need)
		}
		if hosts = withRoom(hosts, need); len(hosts) == 0 {
			return nil, noRoom(need)
		} else if !c.Pinned() {
			return hosts, ""
		}
		node = slices.MinFunc(hosts, lighter).ID
	}
	for _, e := range executors {
		p.pins[e.First] = node
	}
	return p.pinnedHost(node)
}

func (p *placement) pinnedHost(node string) (hosts []*host, whyNone string) {
	switch h := p.cluster.byID[node]; {
	case h == nil:
		return nil, fmt.Sprintf("it is pinned to node %s, which is not alive", node)
	case h.Draining:
		return nil, fmt.Sprintf("it is pinned to node %s, which is draining", node)
	default:
		return []*host{h}, ""
	}
}

// withRoom may return hosts itself.
func withRoom(hosts []*host, l load) []*host {
	if l.reserved == (conf.Resources{}) {
		return hosts
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return !h.fits(l) })
}

func (p *placement) onEveryNode(c *conf.Component, executors []conf.Executor) []demand {
	taken := map[string]bool{}
	for _, node := range p.pinnedNodes(c) {
		taken[node] = true
	}
	free := slices.DeleteFunc(slices.Clone(p.cluster.hosts), func(h *host) bool { return taken[h.ID] })
	var all []demand
	for i, e := range executors {
		if p.pins[e.First] == "" && len(free) > 0 {
			p.pins[e.First], free = free[0].ID, free[1:]
		}
		if node := p.pins[e.First]; node == "" {
			p.wait("every node in service already runs one of its tasks", e)
		} else if hosts, reason := p.pinnedHost(node); len(hosts) == 0 {
			p.wait(reason, e)
		} else {
			all = append(all, demand{executors[i : i+1], hosts})
		}
	}
	return all
}

func (p *placement) pinnedNodes(c *conf.Component) []string {
	var nodes []string
	for _, e := range p.layout[c.ID] {
		if node, ok := p.pins[e.First]; ok {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (p *placement) wait(reason string, executors ...conf.Executor) {
	for _, e := range executors {
		p.waiting = append(p.waiting, conf.Waiting{Executor: e, Reason: reason})
		p.wait(reason, p.fused[e.First]...)
	}
}
