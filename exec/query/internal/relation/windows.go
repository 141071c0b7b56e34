package relation

import (
	"sync"

	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/window"
)

// AddWindows adds a window bolt with SQL's aggregates, none of which is distinct. Bounds are the columns of each window's start and end.
func AddWindows(s Stage, spec window.Spec, aggregates []Aggregate, bounds [2]*Column) (*Bolt, error) {
	// All of the bolt's tasks share these functions.
	scratch := sync.Pool{New: func() any { return newGrouping(&s, aggregates, bounds[:]...) }}
	change := func(t *totals, in topology.Tuple, sign int64) (sound bool) {
		g := scratch.Get().(*grouping)
		defer scratch.Put(g)
		g.count(t, in.Encoded(), sign)
		for i, a := range aggregates {
			if !t.Totals[i].add(a.Function, &g.in[g.places[i]], sign) {
				return false
			}
		}
		return t.Rows > 0
	}
	spec.By = s.Key
	c, err := window.Add(s.Topology, s.ID, s.Parallelism, spec, window.Aggregate[topology.Tuple, totals, topology.Tuple]{
		Meaning: groupMeaning(&s, aggregates),
		Add:     func(t *totals, in topology.Tuple) error { change(t, in, 1); return nil },
		Remove:  func(t *totals, in topology.Tuple) bool { return change(t, in, -1) },
		Merge: func(t *totals, later totals) {
			if t.Rows == 0 {
				t.Key, t.Totals = later.Key, make([]total, len(aggregates))
			}
			t.Rows += later.Rows
			for i := range later.Totals {
				t.Totals[i].merge(aggregates[i].Function, &later.Totals[i])
			}
		},
		Emit: func(w window.Window, t totals, out *out) error {
			g := scratch.Get().(*grouping)
			defer scratch.Put(g)
			g.load(&t)
			g.row[len(g.inputs)-2], g.row[len(g.inputs)-1] = datum.OfTime(w.Start), datum.OfTime(w.End)
			emitAll(g.rows(out), out)
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	return c.Outputs(s.Then.Fields...), nil
}
