package relation

import (
	"strings"

	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/tuple"
)

// The functions that number rows.
const (
	RowNumber = "row_number"
	Rank      = "rank"
	DenseRank = "dense_rank"
)

// Term is one of an ORDER BY's.
type Term struct {
	Column                 *Column
	Descending, NullsFirst bool
}

// Direction is what follows the column's name.
func (t Term) Direction() (text string) {
	if t.Descending {
		text = " desc"
	}
	if t.NullsFirst != t.Descending {
		text += map[bool]string{true: " nulls first", false: " nulls last"}[t.NullsFirst]
	}
	return text
}

// Order is an ORDER BY.
type Order []Term

func (o Order) String() string { return o.write(func(c *Column) string { return c.Name }) }

// Meaning writes it in terms of the inputs' fields.
func (o Order) Meaning() string { return o.write(func(c *Column) string { return c.Meaning }) }

func (o Order) write(name func(*Column) string) string {
	var terms []string
	for _, t := range o {
		terms = append(terms, name(t.Column)+t.Direction())
	}
	return strings.Join(terms, ", ")
}

// sorter gives the sort keys of rows. Peers have the same one.
type sorter struct {
	terms  Order
	places []int
	key    []byte
}

func (o Order) sorter(layout []*Column) *sorter {
	s := &sorter{terms: o}
	for _, t := range o {
		s.places = append(s.places, placesOf([]*Column{t.Column}, layout)...)
	}
	return s
}

// view returns a key that is good until the next call.
func (s *sorter) view(row []datum.Datum) tuple.SortKey {
	if s.key = s.key[:0]; len(s.terms) == 0 { // what follows an empty key could make it a bound
		s.key = null.AppendSortKey(s.key, false, true)
	}
	for i, t := range s.terms {
		s.key = row[s.places[i]].AppendSortKey(s.key, t.Descending, t.NullsFirst)
	}
	return bounded(tuple.SortKey(view.String(s.key)))
}

func (s *sorter) keyOf(row []datum.Datum) tuple.SortKey {
	return tuple.SortKey(strings.Clone(string(s.view(row))))
}

func withHash(k tuple.SortKey, row string) tuple.SortKey {
	hash := hashOf(row)
	return k + tuple.SortKey(hash[:])
}

// numbering counts rows as they go by in order.
type numbering struct {
	Rows  int64 `gale:"n"`
	Rank  int64 `gale:"r"`
	Dense int64 `gale:"d"`
}

func (n numbering) next(isPeer bool) numbering {
	if n.Rows++; !isPeer {
		n.Rank, n.Dense = n.Rows, n.Dense+1
	}
	return n
}

func (n numbering) of(function string) int64 {
	switch function {
	case Rank:
		return n.Rank
	case DenseRank:
		return n.Dense
	}
	return n.Rows
}
