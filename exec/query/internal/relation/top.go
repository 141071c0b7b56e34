package relation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// The functions that number rows.
const (
	RowNumber = "row_number"
	Rank      = "rank"
	DenseRank = "dense_rank"
)

// MaxTop is the longest ranking that AddTop is for.
const MaxTop = 1000

// Term is one of an ORDER BY's.
type Term struct {
	Column                 *Column
	Descending, NullsFirst bool
}

// Order is an ORDER BY.
type Order []Term

func (o Order) String() string { return o.write(func(c *Column) string { return c.Name }) }

// Meaning writes it in terms of the inputs' fields.
func (o Order) Meaning() string { return o.write(func(c *Column) string { return c.Meaning }) }

func (o Order) write(name func(*Column) string) string {
	var terms []string
	for _, t := range o {
		term := name(t.Column)
		if t.Descending {
			term += " desc"
		}
		if t.NullsFirst != t.Descending {
			term += map[bool]string{true: " nulls first", false: " nulls last"}[t.NullsFirst]
		}
		terms = append(terms, term)
	}
	return strings.Join(terms, ", ")
}

// keyer returns a function that gives the sort key of a row with these columns. Peers have the same one.
func (o Order) keyer(layout []*Column) func(row []datum.Datum) tuple.SortKey {
	var places []int
	for _, t := range o {
		places = append(places, slices.Index(layout, t.Column))
	}
	return func(row []datum.Datum) (k tuple.SortKey) {
		if len(o) == 0 { // what follows an empty key could make it a bound
			return datum.SortKey(datum.Datum{}, false, true)
		}
		for i, t := range o {
			k += datum.SortKey(row[places[i]], t.Descending, t.NullsFirst)
		}
		return bounded(k)
	}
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

// AddTop adds a bolt that emits each key's rows whose number, by one of the functions, is at most n. If its input does not revise, it keeps no others.
func AddTop(s Stage, order Order, function string, n int64, result *Column) *Bolt {
	ranked, shown := topology.NewSortedMap[candidate]("ranked"), topology.NewValue[ranking]("shown")
	_, needs := s.Then.Pruned()
	return add(&s, func() *top {
		return &top{program: s.Then.compile(append(slices.Clone(s.In), result)), ranked: ranked, shown: shown,
			keyOf: order.keyer(s.In), function: function, n: n, showsNumber: slices.Contains(needs, result), width: len(s.In)}
	}, conf.Always, fmt.Sprint(function, " up to ", n, " of ", meaningOf(s.In), " by ", order.Meaning()), shown, ranked)
}

type ranking struct {
	Slots []slot `gale:"s"`
	// No row whose sort key is above Cutoff can enter it, unless that is empty. Trimmed means that some such row was not kept.
	Cutoff  tuple.SortKey `gale:"c"`
	Trimmed bool          `gale:"t" omit:"zero"`
}

// slot is one result. A row keeps its slot while it stays in the ranking, and one that enters replaces one that has left.
type slot struct {
	Holder    rowHash            `gale:"h"`
	Number    int64              `gale:"n"`
	Published topology.Published `gale:"p"`
}

type top struct {
	*program
	ranked      *topology.SortedMap[candidate]
	shown       *topology.Value[ranking]
	keyOf       func([]datum.Datum) tuple.SortKey
	function    string
	n           int64
	showsNumber bool
	width       int
}

var errTrimmed = errors.New("it revises a row that was ranked before the input could revise; swap with --drop-state to start again")

func (t *top) Process(in topology.Tuple, out *out) error {
	r, _ := t.shown.Get(out)
	if r.Trimmed && out.InputRevises() {
		return topology.Reject(errTrimmed)
	}
	for row, sign := range changes(in, out.Change()) {
		decode(t.row[:t.width], row)
		order := t.keyOf(t.row)
		if beyond := r.Cutoff != "" && order > r.Cutoff; !beyond {
			out.SetTimer(afterInput)
		} else if !out.InputRevises() {
			continue
		}
		k := withHash(order, row)
		if c, _ := t.ranked.Get(out, k); c.Copies+sign <= 0 {
			t.ranked.Delete(out, k)
		} else if err := t.ranked.Set(out, k, candidate{row, c.Copies + sign}); err != nil {
			return err
		}
	}
	return nil
}

type entrant struct {
	slot
	row string
}

// best returns the ranking as it is now, and where the rows that are not in it begin.
func (t *top) best(r *ranking, out *out) (best []entrant, rest tuple.SortKey) {
	var n numbering
	var last tuple.SortKey
	defer func() {
		if r.Cutoff = ""; n.next(false).of(t.function) > t.n {
			r.Cutoff = last
		}
	}()
	for k, c := range t.ranked.Range(out, "", tuple.SortKey("").End()) {
		order := k[:len(k)-len(rowHash{})]
		for i := range c.Copies {
			next := n.next(n.Rows > 0 && order == last)
			if next.of(t.function) > t.n && i == 0 {
				return best, k
			} else if next.of(t.function) > t.n {
				return best, k.Next()
			}
			n, last = next, order
			best = append(best, entrant{slot{Holder: hashOf(c.Value), Number: n.of(t.function)}, c.Value})
		}
	}
	return best, tuple.SortKey("").End()
}

func (t *top) Timer(_ time.Time, out *out) error {
	r := t.shown.Edit(out)
	best, rest := t.best(r, out)
	if !out.InputRevises() && r.Cutoff != "" {
		r.Trimmed = true
		t.ranked.DeleteRange(out, rest, tuple.SortKey("").End(), 1<<30)
	}
	held := map[rowHash][]int{}
	for i, s := range r.Slots {
		held[s.Holder] = append(held[s.Holder], i)
	}
	taken := make([]bool, len(r.Slots)+len(best))
	fill := func(i int, e entrant) {
		if taken[i] = true; i == len(r.Slots) {
			r.Slots = append(r.Slots, slot{})
		}
		if s := &r.Slots[i]; s.Holder != e.Holder || t.showsNumber && s.Number != e.Number {
			decode(t.row[:t.width], e.row)
			t.row[t.width] = datum.OfInt(e.Number)
			*s = slot{e.Holder, e.Number, t.publish(part(int64(i)), s.Published, out)}
		}
	}
	var entering []entrant
	for _, e := range best {
		if slots := held[e.Holder]; len(slots) > 0 {
			fill(slots[0], e)
			held[e.Holder] = slots[1:]
		} else {
			entering = append(entering, e)
		}
	}
	for i := 0; i < len(r.Slots) || len(entering) > 0; i++ {
		if !taken[i] && len(entering) > 0 {
			fill(i, entering[0])
			entering = entering[1:]
		} else if !taken[i] {
			r.Slots[i] = slot{Published: revoke(part(int64(i)), r.Slots[i].Published, out)}
		}
	}
	if len(best) == 0 {
		t.shown.Delete(out)
	}
	return nil
}
