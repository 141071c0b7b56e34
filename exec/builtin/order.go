package builtin

import (
	"slices"

	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/topology"
)

func (b *builder) isAdded(id string) bool {
	_, added := b.added[id]
	return added
}

// awaited lists c and all upstream of it that is not yet added, the furthest first.
func (b *builder) awaited(c *flux.Component) (found []*flux.Component) {
	seen := map[string]bool{}
	var visit func(*flux.Component)
	visit = func(c *flux.Component) {
		if seen[c.ID] || b.isAdded(c.ID) {
			return
		}
		seen[c.ID] = true
		for _, in := range c.Inputs {
			visit(b.declared[in.From].Component)
		}
		found = append(found, c)
	}
	visit(c)
	return found
}

// nextFor returns what to add next on the way to c. A cycle begins where tuples enter it, since only there are fields known.
func (b *builder) nextFor(c *flux.Component) *flux.Component {
	awaited := b.awaited(c)
	for _, each := range awaited {
		if len(b.awaited(each)) == 1 {
			return each
		}
	}
	for _, each := range awaited {
		outsideItsCycle := func(other *flux.Component) bool { return !slices.Contains(b.awaited(other), each) }
		if len(b.knownInputFields(each)) > 0 && !slices.ContainsFunc(b.awaited(each), outsideItsCycle) {
			return each
		}
	}
	return awaited[0]
}

func (b *builder) knownInputFields(c *flux.Component) (known [][]string) {
	for _, in := range c.Inputs {
		if from := b.added[in.From].emitter; from != nil && !b.carriesRecords(in.Input) {
			if fields := topology.StreamOf(from, in.Stream).FieldNames(); len(fields) > 0 {
				known = append(known, fields)
			}
		}
	}
	return known
}
