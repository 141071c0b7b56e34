package window

import (
	"iter"
	"time"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// join keeps each tuple in rows until it is due, and then in the archive. A left one is paired as it moves.
// So every pair of an archived left and any right has been emitted, and so has every archived tuple of an outer side that is not matched.
// A tuple that would upset that, as a straggler or a revision may, waits in changes for a timer to put it right.
type join struct {
	pairing
	nearness
	history[joinRow]
	keepsClosed bool
	// These are by side, time and id. A change has its row as it should now be.
	rows    *topology.SortedMap[joinRow]
	changes *topology.SortedMap[joinRow]
	cursor  *topology.Value[joinCursor]
	earlier *earlierJoin
}

type joinRow struct {
	Side int    `gale:"s" omit:"zero"`
	At   int64  `gale:"a"`
	ID   string `gale:"i"`
	// Tuple is a map, since a later version may have other fields.
	Tuple    tuple.Value `gale:"t"`
	Revision int         `gale:"r" omit:"zero"`
	Matched  bool        `gale:"m" omit:"zero"`
	Revoked  bool        `gale:"x" omit:"zero"`
}

func (r *joinRow) key() topology.SortKey { return intsKey(int64(r.Side), r.At).WithText(r.ID) }

func newJoin(spec *Spec, near nearness, left, right Side) (*join, error) {
	p, err := newPairing(spec.By, left, right)
	j := &join{pairing: p, nearness: near, history: newHistory[joinRow](), keepsClosed: spec.Time != Arrival,
		rows: topology.NewSortedMap[joinRow]("rows"), changes: topology.NewSortedMap[joinRow]("changes"), cursor: topology.NewValue[joinCursor]("cursor")}
	shown := displayOf("join", Spec{Size: time.Duration(near.size)}, nil)
	if shown.Sides = []string{left.Component, right.Component}; left.Component == right.Component {
		shown.Sides = []string{left.Stream, right.Stream}
	}
	shown.keepIn(j.rows)
	return j, err
}

func (j *join) states() (states []topology.State) {
	if j.earlier != nil {
		states = append(states, j.earlier.counts, j.earlier.kept)
	}
	return append(states, j.rows, j.changes, j.cursor, j.archive, j.reopened)
}

func (j *join) add(in topology.Tuple, at int64, out *tupleOut) error {
	side, err := j.sideOf(in.Source())
	if err != nil {
		return err
	}
	fields, err := tuple.ValueOf(in)
	if err != nil {
		return err
	}
	return j.addRow(side, fields, at, out)
}

// addRow takes a map of the input's fields.
func (j *join) addRow(side int, fields tuple.Value, at int64, out *tupleOut) error {
	needed := j.needed(side, at)
	straggler, err := j.judge(out, needed, needed)
	if err != nil {
		return err
	}
	c := out.Change()
	row := joinRow{Side: side, At: at, ID: rowID(&c), Tuple: fields, Revision: c.Revision, Revoked: c.Kind == topology.Revoked}
	out.WithKey(out.Key(), func() { // a matching key is slow to work out, so do that once
		if straggler = straggler || j.isReopened(out, needed); !straggler && c.Kind == topology.Added && c.Revision == 0 {
			err = j.hold(&row, out)
			return
		}
		if err = j.changes.Set(out, row.key(), row); err == nil {
			out.SetTimer(timeOf(needed))
			j.reopen(out, needed)
		}
	})
	return err
}

// hold keeps a row until it is due.
func (j *join) hold(row *joinRow, out *tupleOut) error {
	err := j.rows.Set(out, row.key(), *row)
	if err == nil {
		out.SetTimer(timeOf(j.due(row.Side, row.At)))
	}
	return err
}

// placed is a row, and whether it is in the archive.
type placed struct {
	joinRow
	archived bool
}

// place says how far a search for partners has come.
type place struct {
	// Open means that it is past the archive.
	Open bool
	Next topology.SortKey
}

// partnersOf yields the rows that a row is paired with if their keys meet: for a left all rights that are near, and for a right only archived lefts.
func (j *join) partnersOf(row *joinRow, from place, out *tupleOut) iter.Seq2[place, placed] {
	side := 1 - row.Side
	first, last := j.partners(row.Side, row.At)
	start, end := intsKey(int64(side), first), intsKey(int64(side), last+1)
	return func(yield func(place, placed) bool) {
		for at := j.archiveTime(side, first); !from.Open && at <= j.archiveTime(side, last); at += j.width() {
			for k, partner := range j.archive.Range(out, at, max(start, from.Next), end) {
				if !yield(place{Next: k}, placed{partner, true}) {
					return
				}
			}
		}
		if from.Open {
			start = max(start, from.Next)
		}
		for k, partner := range j.rows.Range(out, start, end) {
			if side == leftSide || !yield(place{true, k}, placed{partner, false}) {
				return
			}
		}
	}
}

// find returns the row that a change is of, or nil.
func (j *join) find(change *joinRow, out *tupleOut) *placed {
	if row, ok := j.rows.Get(out, change.key()); ok {
		return &placed{row, false}
	} else if row, ok := j.archive.Get(out, j.archiveTime(change.Side, change.At), change.key()); ok {
		return &placed{row, true}
	}
	return nil
}

func (j *join) store(row *placed, isNew bool, out *tupleOut) error {
	if !row.archived {
		return j.rows.Set(out, row.key(), row.joinRow)
	} else if j.keepsClosed {
		j.keep(out, j.archiveTime(row.Side, row.At), row.key(), row.joinRow, isNew)
	}
	return nil
}
