package relation

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// AddOver adds a bolt that gives each row the results of some window functions. It keeps each key's rows, the last first,
// so that rows which come in order are worked out from only those just before them.
func AddOver(s Stage, order Order, calls []Call) *Bolt {
	rows, partitions := topology.NewSortedMap[member]("rows"), topology.NewValue[partition]("partitions")
	layout := slices.Clone(s.In)
	for _, c := range calls {
		layout = append(layout, c.Result)
	}
	return add(&s, func() *over {
		return &over{program: s.Then.compile(layout), frames: newFrames(s.In, order, calls), members: rows, partitions: partitions, keyOf: order.sorter(s.In).keyOf}
	}, conf.Always, fmt.Sprint(meaningOf(layout), " by ", order.Meaning()), partitions, rows)
}

type partition struct {
	Rows   int64 `gale:"n"`
	Serial int64 `gale:"s"`
	// From is the least sort key that the transaction has changed, if Changed.
	From    tuple.SortKey `gale:"f" omit:"zero"`
	Changed bool          `gale:"c" omit:"zero"`
}

// member is one copy of a row.
type member struct {
	Row    string `gale:"r"`
	Serial int64  `gale:"s"`
	// Numbering and Totals are those of all the rows up to this one.
	Numbering numbering          `gale:"n"`
	Totals    []total            `gale:"t"`
	Published topology.Published `gale:"p"`
}

type over struct {
	*program
	*frames
	members    *topology.SortedMap[member]
	partitions *topology.Value[partition]
	keyOf      func([]datum.Datum) tuple.SortKey
}

func (o *over) Process(in topology.Tuple, out *out) error {
	p := o.partitions.Edit(out)
	out.SetTimer(afterInput)
	for row, sign := range changes(in, out.Change()) {
		decode(o.row[:o.width], row)
		order := o.keyOf(o.row)
		if !p.Changed || order < p.From {
			p.From, p.Changed = order, true
		}
		copies := withHash(datum.Reversed(order), row)
		if sign > 0 {
			p.Rows, p.Serial = p.Rows+1, p.Serial+1
			if err := o.members.Set(out, copies.WithInts(p.Serial), member{Row: row, Serial: p.Serial}); err != nil {
				return err
			}
			continue
		}
		for k, m := range o.members.Range(out, copies, copies.End()) {
			p.Rows--
			revoke(part(m.Serial), m.Published, out)
			o.members.Delete(out, k)
			break
		}
	}
	return nil
}

func (o *over) Timer(_ time.Time, out *out) error {
	p := o.partitions.Edit(out)
	rows, first := o.affected(p.From, out)
	if p.From, p.Changed = "", false; p.Rows == 0 {
		o.partitions.Delete(out)
	}
	o.accumulate(rows, first)
	for i := first; i < len(rows); i++ {
		r := &rows[i]
		copy(o.row, r.values)
		if err := datum.Try(func() { o.evaluate(rows, i, o.row[o.width:]) }); err != nil {
			out.SetAside(o.String(), err)
			r.Published = revoke(part(r.Serial), r.Published, out)
		} else {
			r.Published = o.publish(part(r.Serial), r.Published, out)
		}
		if err := o.members.Set(out, r.key, r.member); err != nil {
			return err
		}
	}
	return nil
}

// affected returns, in order, the rows whose results may have changed, which begin at first, and before them those that their frames reach.
func (o *over) affected(from tuple.SortKey, out *out) (rows []framed, first int) {
	changed, ahead := 0, o.ahead
	for k, m := range o.members.Range(out, "", tuple.SortKey("").End()) {
		r := framed{member: m, key: k, values: make([]datum.Datum, o.width)}
		decode(r.values, m.Row)
		r.order = o.keyOf(r.values)
		rows = append(rows, r)
		switch isOpen := changed == len(rows)-1; {
		case o.whole || r.order >= from, isOpen && changed > 0 && r.order == rows[changed-1].order:
			changed++
		case isOpen && ahead > 0:
			changed, ahead = changed+1, ahead-1
		case changed == 0 || int64(len(rows)-changed) > o.behind && !o.reaches(&rows[changed-1], &r):
			slices.Reverse(rows)
			return rows, len(rows) - changed
		}
	}
	slices.Reverse(rows)
	return rows, len(rows) - changed
}
