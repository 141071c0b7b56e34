package dataflow

import (
	"slices"

	"github.com/gale/gale/conf"
)

// Graph answers questions about which components feed which.
type Graph struct {
	byID      map[string]*conf.Component
	consumers map[string][]string
	back      map[[2]string]bool
}

// NewGraph reads a valid topology. Every worker finds the same back edges.
func NewGraph(t *conf.Topology) *Graph {
	g := &Graph{consumers: map[string][]string{}, back: map[[2]string]bool{}, byID: map[string]*conf.Component{}}
	for i, c := range t.Components {
		g.byID[c.ID] = &t.Components[i]
		for _, in := range c.Inputs {
			if !slices.Contains(g.consumers[in.From], c.ID) {
				g.consumers[in.From] = append(g.consumers[in.From], c.ID)
			}
		}
	}
	onPath := map[string]bool{}
	for _, kind := range []conf.Kind{conf.Spout, conf.Bolt} {
		for _, c := range t.Components {
			if c.Kind == kind {
				g.findBackEdges(c.ID, onPath)
			}
		}
	}
	return g
}

// findBackEdges walks depth first. A component is in onPath once seen, and true while the walk is below it.
func (g *Graph) findBackEdges(id string, onPath map[string]bool) {
	if _, seen := onPath[id]; seen {
		return
	}
	onPath[id] = true
	for _, next := range g.consumers[id] {
		if onPath[next] {
			g.back[[2]string{id, next}] = true
		}
		g.findBackEdges(next, onPath)
	}
	onPath[id] = false
}

// Component returns a component's description.
func (g *Graph) Component(id string) *conf.Component { return g.byID[id] }

// Cyclic reports whether any edge closes a cycle.
func (g *Graph) Cyclic() bool { return len(g.back) > 0 }

// Consumers lists the bolts that read any stream of a component.
func (g *Graph) Consumers(id string) []string { return g.consumers[id] }

// Back reports whether the edge closes a cycle. Without these edges the graph has none.
func (g *Graph) Back(from, to string) bool { return g.back[[2]string{from, to}] }

// SpoutsFeeding lists the spouts that are among the components, or whose tuples can reach one.
func (g *Graph) SpoutsFeeding(components ...string) []string {
	var spouts []string
	seen := map[string]bool{}
	for queue := slices.Clone(components); len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		c := g.Component(queue[0])
		if c.Kind == conf.Spout {
			spouts = append(spouts, c.ID)
		}
		for _, in := range c.Inputs {
			queue = append(queue, in.From)
		}
	}
	return spouts
}
