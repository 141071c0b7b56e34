package relation

import (
	"slices"
	"sort"

	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/tuple"
)

// Lag takes a value from another row.
const Lag = "lag"

// Call is a window function: one that numbers rows, an aggregate of a frame, or Lag.
type Call struct {
	Function string
	Of       *Column
	Result   *Column
	// Offset is how many rows back Lag looks, and Otherwise, unless nil, what it gives if there is no such row.
	Offset    int64
	Otherwise *Column
	// Rows means that the frame is counted in rows, and not by the values of the order, in which peers go together.
	Rows bool
	// Preceding is how far back the frame begins. It is null for all the way.
	Preceding datum.Datum
	// ToEnd has the frame end with the partition, and not at the present row.
	ToEnd bool
}

func (c *Call) numbers() bool { return c.Of == nil }

// frames works out window functions over some rows in order.
type frames struct {
	calls  []Call
	layout []*Column
	order  Order
	width  int
	// whole means that any change may change every row. Otherwise a row's results depend on up to that many rows behind and ahead.
	whole         bool
	behind, ahead int64
	// sliding has each call's totals for the rows under way.
	sliding []sliding
}

// sliding adds up a frame that moves forward, at a cost for each row that does not depend on the frame's size.
// It has the rows from start up to end. The first of them each have a suffix: the total from that row to the last that has one. Rest is that of the others.
type sliding struct {
	start, end int
	suffixes   []total
	rest       total
}

// total is that of the rows from first to last, with both.
func (s *sliding) total(function string, first, last int, value func(int) datum.Datum) total {
	if first < s.start || first >= s.start+len(s.suffixes) || last+1 < s.end {
		*s = sliding{start: first, end: last + 1, suffixes: make([]total, last+1-first)}
		for i := len(s.suffixes) - 1; i >= 0; i-- {
			if s.suffixes[i].add(function, new(value(first+i)), 1); i+1 < len(s.suffixes) {
				s.suffixes[i].merge(function, &s.suffixes[i+1])
			}
		}
	}
	for ; s.end <= last; s.end++ {
		s.rest.add(function, new(value(s.end)), 1)
	}
	sum := s.suffixes[first-s.start]
	sum.merge(function, &s.rest)
	return sum
}

type framed struct {
	member
	key, order tuple.SortKey
	values     []datum.Datum
	// lastPeer is a place among the rows.
	lastPeer int
}

func newFrames(layout []*Column, order Order, calls []Call) *frames {
	f := &frames{calls: calls, layout: layout, order: order, width: len(layout), sliding: make([]sliding, len(calls))}
	for _, c := range calls {
		if f.whole, f.behind, f.ahead = f.whole || c.ToEnd, max(f.behind, c.Offset), max(f.ahead, -c.Offset); c.Rows {
			f.behind = max(f.behind, c.Preceding.Int())
		}
	}
	return f
}

func (f *frames) value(r *framed, c *Column) datum.Datum { return r.values[slices.Index(f.layout, c)] }

// inRange reports whether an earlier row is in a frame that goes by values.
func (f *frames) inRange(c *Call, r, earlier *framed) bool {
	if earlier.order == r.order || c.Preceding.Kind == datum.Int && c.Preceding.Int() == 0 {
		return earlier.order == r.order
	}
	own, other := f.value(r, f.order[0].Column), f.value(earlier, f.order[0].Column)
	if own.Kind == datum.Null || other.Kind == datum.Null {
		return false
	} else if f.order[0].Descending {
		order, _ := datum.Compare(other, datum.Add(own, c.Preceding), true)
		return order <= 0
	}
	order, _ := datum.Compare(other, datum.Subtract(own, c.Preceding), true)
	return order >= 0
}

// reaches reports whether any such frame of a row has an earlier one.
func (f *frames) reaches(r, earlier *framed) (reaches bool) {
	_ = datum.Try(func() { // the row is set aside when it is evaluated
		reaches = slices.ContainsFunc(f.calls, func(c Call) bool { return !c.Rows && c.Preceding.Kind != datum.Null && f.inRange(&c, r, earlier) })
	})
	return reaches
}

// accumulate brings the numbering and the running totals up to date from the first row on.
func (f *frames) accumulate(rows []framed, first int) {
	clear(f.sliding)
	for i := first; i < len(rows); i++ {
		before := framed{member: member{Totals: make([]total, len(f.calls))}}
		if i > 0 {
			before = rows[i-1]
		}
		r := &rows[i]
		r.Numbering, r.Totals = before.Numbering.next(i > 0 && before.order == r.order), slices.Clone(before.Totals)
		for j, c := range f.calls {
			if !c.numbers() && c.Function != Lag && c.Preceding.Kind == datum.Null {
				r.Totals[j].add(c.Function, new(f.value(r, c.Of)), 1)
			}
		}
	}
	for i := len(rows) - 1; i >= first; i-- {
		if rows[i].lastPeer = i; i+1 < len(rows) && rows[i+1].order == rows[i].order {
			rows[i].lastPeer = rows[i+1].lastPeer
		}
	}
}

// evaluate sets a row's results.
func (f *frames) evaluate(rows []framed, at int, results []datum.Datum) {
	r := &rows[at]
	for i := range f.calls {
		switch c := &f.calls[i]; {
		case c.numbers():
			results[i] = datum.OfInt(r.Numbering.of(c.Function))
		case c.Function != Lag:
			sum := f.total(i, rows, at)
			results[i] = sum.result(c.Function)
		case int64(at)-c.Offset >= 0 && int64(at)-c.Offset < int64(len(rows)):
			results[i] = f.value(&rows[int64(at)-c.Offset], c.Of)
		case c.Otherwise != nil:
			results[i] = f.value(r, c.Otherwise)
		default:
			results[i] = datum.Datum{}
		}
	}
}

func (f *frames) total(call int, rows []framed, at int) total {
	c, last := &f.calls[call], rows[at].lastPeer
	if c.ToEnd {
		last = len(rows) - 1
	} else if c.Rows {
		last = at
	}
	if c.Preceding.Kind == datum.Null {
		return rows[last].Totals[call]
	}
	first := int(max(int64(at)-c.Preceding.Int(), 0))
	if !c.Rows {
		first = sort.Search(at, func(i int) bool { return f.inRange(c, &rows[at], &rows[i]) })
	}
	return f.sliding[call].total(c.Function, first, last, func(i int) datum.Datum { return f.value(&rows[i], c.Of) })
}
