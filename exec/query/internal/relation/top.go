package relation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// MaxTop is the longest ranking that AddTop is for.
const MaxTop = 1000

// AddTop adds a bolt that emits each key's rows whose number, by one of the functions, is at most n. If its input does not revise, it keeps no others.
func AddTop(s Stage, order Order, function string, n int64, result *Column) *Bolt {
	rankings, reserves := topology.NewValue[ranking]("rankings"), topology.NewSortedMap[candidate]("reserves")
	shelves := topology.NewSortedMap[shelf]("shelves")
	topology.Unshared(rankings)
	_, needs := s.Then.Pruned()
	showsNumber := slices.Contains(needs, result)
	return add(&s, func() *top {
		return &top{program: s.Then.compile(append(slices.Clone(s.In), result)), rankings: rankings, reserves: reserves, shelves: shelves,
			sorter: order.sorter(s.In), function: function, n: n, showsNumber: showsNumber, width: len(s.In)}
	}, conf.Always, fmt.Sprint(function, " up to ", n, " of ", meaningOf(s.In), " by ", order.Meaning(), " numbered ", showsNumber), rankings, reserves, shelves)
}

// ranking has a key's rows up to Cutoff, or all if that is empty. Those beyond are in the reserves or, if Trimmed, are gone.
type ranking struct {
	// The first Settled are in order, and have the ranking as it last was. The rest are changes to it.
	Rows    []ranked      `gale:"r"`
	Settled int           `gale:"n"`
	Cutoff  tuple.SortKey `gale:"c"`
	Slots   []slot        `gale:"s"`
	Trimmed bool          `gale:"t" omit:"zero"`
	// Shelves counts those that have more of its rows, and all of its slots. Added is the size of the rows that have come since it was measured.
	Shelves int64 `gale:"h" omit:"zero"`
	Added   int   `gale:"a" omit:"zero"`
	// Due, if set, means that the key has its timer.
	Due bool `gale:"-"`
}

// ranked is the copies of one row. Its key is its sort key and then its hash.
type ranked struct {
	Key tuple.SortKey `gale:"k"`
	// Row is left out once it has been published, if it cannot be needed again.
	Row    string `gale:"r" omit:"zero"`
	Copies int64  `gale:"n"`
}

func split(key tuple.SortKey) (order tuple.SortKey, hash string) {
	at := len(key) - len(rowHash{})
	return key[:at], string(key[at:])
}

// slot is one result. A row keeps its slot while it stays in the ranking, and one that enters replaces one that has left.
type slot struct {
	Holder    string             `gale:"h"`
	Number    int64              `gale:"n"`
	Published topology.Published `gale:"p"`
}

type top struct {
	*program
	rankings    *topology.Value[ranking]
	reserves    *topology.SortedMap[candidate]
	shelves     *topology.SortedMap[shelf]
	sorter      *sorter
	function    string
	n           int64
	showsNumber bool
	width       int

	// byHolder has the places of a ranking's slots, and taken says which have their row.
	byHolder []int
	taken    []bool
	entering []entrant
}

var errTrimmed = errors.New("it revises a row that was ranked before the input could revise; swap with --drop-state to start again")

func (t *top) Process(in topology.Tuple, out *out) error {
	if len(in.Encoded()) > tuple.MaxSize/4 {
		return topology.Reject(fmt.Errorf("a row that is ranked may have %d MiB", tuple.MaxSize/4>>20))
	} else if r, _ := t.rankings.Get(out); r.Trimmed && out.InputRevises() {
		return topology.Reject(errTrimmed)
	}
	for row, copies := range changes(in, out.Change()) {
		decode(t.row[:t.width], row)
		t.take(t.sorter.view(t.row), row, copies, out)
	}
	return nil
}

// take keeps no part of its arguments.
func (t *top) take(order tuple.SortKey, row string, copies int64, out *out) {
	hash := hashOf(row)
	both := string(order) + string(hash[:]) + row
	change := ranked{tuple.SortKey(both[:len(both)-len(row)]), both[len(both)-len(row):], copies}
	if r, _ := t.rankings.Get(out); t.beyond(change.Key, r.Cutoff) {
		t.reserve(change, out)
		return
	}
	r := t.rankings.Edit(out)
	dueAfterInput(&r.Due, out)
	if r.Rows = append(r.Rows, change); r.Shelves == 0 && len(r.Rows) > 2*r.Settled+2 {
		t.settle(r, out)
	}
	if r.Added += change.size(); r.Added > mostUnshelved {
		_ = t.shelve(r, out) // Process has checked each row's size, and the slots have fitted in the value
	}
}

// beyond never parts peers, but for a row_number.
func (t *top) beyond(key, cutoff tuple.SortKey) bool {
	if cutoff == "" || t.function == RowNumber {
		return cutoff != "" && key > cutoff
	}
	order, _ := split(key)
	last, _ := split(cutoff)
	return order > last
}

func (t *top) reserve(change ranked, out *out) {
	if !out.InputRevises() {
		return
	}
	if c, _ := t.reserves.Get(out, change.Key); c.Copies+change.Copies <= 0 {
		t.reserves.Delete(out, change.Key)
	} else {
		_ = t.reserves.Set(out, change.Key, candidate{change.Row, c.Copies + change.Copies}) // Process has checked its size
	}
}

// settle takes the changes in, and moves rows to or from the reserves until it has just those that are ranked.
func (t *top) settle(r *ranking, out *out) {
	var n numbering
	var last tuple.SortKey
	enters := func(row ranked) bool {
		order, _ := split(row.Key)
		next := n.next(n.Rows > 0 && order == last)
		if next.of(t.function) > t.n {
			return false
		}
		n, last = next, order
		n.Rows += row.Copies - 1
		return true
	}
	r.Rows = folded(r.Rows)
	if kept := slices.IndexFunc(r.Rows, func(row ranked) bool { return !enters(row) }); kept >= 0 {
		for _, row := range r.Rows[kept:] {
			t.reserve(row, out)
		}
		r.Rows = slices.Delete(r.Rows, kept, len(r.Rows))
	} else if r.Cutoff != "" && n.next(false).of(t.function) <= t.n {
		for key, c := range t.reserves.Range(out, "", tuple.SortKey("").End()) {
			if !enters(ranked{key, c.Value, c.Copies}) {
				break
			}
			r.Rows = append(r.Rows, ranked{key, c.Value, c.Copies})
			t.reserves.Delete(out, key)
		}
	}
	if r.Settled, r.Cutoff, r.Trimmed = len(r.Rows), "", r.Trimmed || !out.InputRevises(); len(r.Rows) > 0 && n.next(false).of(t.function) > t.n {
		r.Cutoff = r.Rows[len(r.Rows)-1].Key
	}
}

// folded sorts rows, and adds up the copies of each.
func folded(rows []ranked) []ranked {
	slices.SortFunc(rows, func(a, b ranked) int { return cmp.Compare(a.Key, b.Key) })
	for i := 1; i < len(rows); i++ {
		if before := &rows[i-1]; before.Key == rows[i].Key {
			rows[i].Row, rows[i].Copies, before.Copies = cmp.Or(rows[i].Row, before.Row), rows[i].Copies+before.Copies, 0
		}
	}
	return slices.DeleteFunc(rows, func(row ranked) bool { return row.Copies <= 0 })
}

// entrant is one copy of a row that is ranked.
type entrant struct {
	holder, row string
	number      int64
}

func (t *top) Timer(_ time.Time, out *out) error {
	r := t.rankings.Edit(out)
	t.unshelve(r, out)
	t.settle(r, out)
	t.keepSlots(r, out)
	for i, entering := 0, t.entering; i < len(r.Slots) || len(entering) > 0; i++ {
		if i == len(r.Slots) {
			r.Slots, t.taken = append(r.Slots, slot{}), append(t.taken, false)
		}
		if !t.taken[i] && len(entering) > 0 {
			t.fill(r, i, entering[0], out)
			entering = entering[1:]
		} else if !t.taken[i] {
			r.Slots[i] = slot{Published: revoke(part(int64(i)), r.Slots[i].Published, out)}
		}
	}
	for i := 0; i < len(r.Rows) && r.Trimmed && !t.showsNumber; i++ {
		r.Rows[i].Row = ""
	}
	if r.Due = false; len(r.Rows) == 0 {
		t.rankings.Delete(out)
		return nil
	}
	return t.shelve(r, out)
}

// keepSlots gives each row the slot that it had, and lists those that had none.
func (t *top) keepSlots(r *ranking, out *out) {
	t.byHolder, t.taken, t.entering = t.byHolder[:0], t.taken[:0], t.entering[:0]
	for i := range r.Slots {
		t.byHolder, t.taken = append(t.byHolder, i), append(t.taken, false)
	}
	slices.SortFunc(t.byHolder, func(a, b int) int { return cmp.Or(cmp.Compare(r.Slots[a].Holder, r.Slots[b].Holder), a-b) })
	var n numbering
	var last tuple.SortKey
	for _, row := range r.Rows {
		order, hash := split(row.Key)
		held, _ := slices.BinarySearchFunc(t.byHolder, hash, func(at int, hash string) int { return cmp.Compare(r.Slots[at].Holder, hash) })
		for range row.Copies {
			if n, last = n.next(n.Rows > 0 && order == last), order; n.of(t.function) > t.n {
				return
			}
			if e := (entrant{hash, row.Row, n.of(t.function)}); held < len(t.byHolder) && r.Slots[t.byHolder[held]].Holder == hash {
				t.fill(r, t.byHolder[held], e, out)
				held++
			} else {
				t.entering = append(t.entering, e)
			}
		}
	}
}

func (t *top) fill(r *ranking, at int, e entrant, out *out) {
	t.taken[at] = true
	if s := &r.Slots[at]; s.Holder != e.holder || t.showsNumber && s.Number != e.number {
		decode(t.row[:t.width], e.row)
		t.row[t.width] = datum.OfInt(e.number)
		*s = slot{e.holder, e.number, t.publish(part(int64(at)), s.Published, out)}
	}
}

// topLoop passes over a row that is beyond the cutoff by its sort key alone.
type topLoop struct {
	*top
	out     *out
	terms   loader
	frame   column.Frame
	encoded []byte
}

// Loop lets the bolt take an input by column.
func (t *top) Loop(_ []string, out *out) column.Loop {
	if out.InputRevises() {
		return nil
	}
	return &topLoop{top: t, out: out, terms: loader{places: t.sorter.places}}
}

func (l *topLoop) Begin(in *column.Batch) column.Frame {
	l.terms.begin(in)
	l.frame = column.Frame{Vectors: in.Vectors[:l.width], Sizes: in.Sizes}
	return column.Frame{}
}

func (l *topLoop) Row(row int) column.Outcome {
	if l.frame.Sizes[row] > tuple.MaxSize/8 {
		return column.Declined
	}
	l.terms.load(l.row, row)
	order := l.sorter.view(l.row)
	if r, _ := l.rankings.Get(l.out); r.Cutoff != "" {
		if last, _ := split(r.Cutoff); order > last {
			return column.Done
		}
	}
	l.encoded = l.frame.Append(l.encoded[:0], row)
	l.take(order, view.String(l.encoded), 1, l.out)
	return column.Done
}
