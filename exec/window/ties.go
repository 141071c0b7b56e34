package window

import (
	"cmp"
	"time"

	"github.com/gale/gale/exec/topology"
)

// tiedRanker keeps all of a window's results, in order, since any number of them may share the last rank.
type tiedRanker struct {
	Top
	fields []string
	ranked *topology.SortedMap[rankedTuple]
	cursor *topology.Value[rankCursor]
}

// rankedTuple says how much of its sort key is its window, and how much is that and what is ranked.
type rankedTuple struct {
	Window, Place int
	Tuple         topology.Tuple
}

// rankCursor has how many of a window's tuples have been emitted, with the rank and the place of the last.
type rankCursor struct {
	Window, Place []byte
	Emitted, Rank int
}

func (r tiedRanker) Process(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	start, startErr := in.Field("start").EventTime()
	end, endErr := in.Field("end").EventTime()
	window := intsKey(end, start)
	place, err := window.WithDescending(in.Field(r.Field))
	if err := cmp.Or(startErr, endErr, err); err != nil {
		return topology.Reject(err)
	}
	k := place
	for _, field := range r.fields {
		if longer, err := k.With(in.Field(field)); err == nil {
			k = longer
		}
	}
	out.SetTimer(time.Unix(0, 0)) // long past, so at the end of this transaction
	return r.ranked.Set(out, withValues(k, in), rankedTuple{len(window), len(place), in})
}

func (r tiedRanker) Timer(at time.Time, out *topology.Out[topology.Tuple]) error {
	var row topology.Row
	c, _ := r.cursor.Get(out)
	allowed := tuplesAtOnce
	for k, in := range r.ranked.Range(out, "", topology.SortKey("").End()) {
		if allowed--; allowed < 0 {
			r.cursor.Set(out, c)
			out.SetTimer(at)
			return nil
		}
		if r.ranked.Delete(out, k); k[:in.Window] != topology.SortKey(c.Window) {
			c = rankCursor{Window: []byte(k[:in.Window])}
		}
		if k[:in.Place] != topology.SortKey(c.Place) {
			if c.Emitted >= r.N {
				continue
			}
			c.Place, c.Rank = []byte(k[:in.Place]), c.Emitted+1
		}
		c.Emitted++
		emitFields(row.Reset().Int(int64(c.Rank)), in.Tuple, r.fields, out)
	}
	r.cursor.Delete(out)
	return nil
}
