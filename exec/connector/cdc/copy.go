package cdc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// sweepStep is how many rows one timer looks at.
const sweepStep = 4096

// stored is a row that has been emitted.
type stored struct {
	Row      string `gale:"v"`
	Layout   int    `gale:"l"`
	Revision int    `gale:"r"`
	// Emitted counts its copies, of which a table with no key may have several. Seen counts those that the table has had since Reading began.
	Emitted int `gale:"e"`
	Seen    int `gale:"s"`
	Reading int `gale:"n"`
}

type progress struct {
	// Reading counts the times that the table has been read or emptied.
	Reading int `gale:"reading"`
	// Layouts has each list of fields that rows have come with. Layout is the index of the present one.
	Layouts []string `gale:"layouts"`
	Layout  int      `gale:"layout"`
	// While Sweeping, rows from Cursor on may be left from an earlier reading.
	Sweeping bool   `gale:"sweeping"`
	Cursor   string `gale:"cursor"`
}

type out = topology.Out[topology.Tuple]

// tableCopy keeps the rows under one key of one task, so a row whose own key changes finds its old values.
type tableCopy struct {
	rows     *topology.SortedMap[stored]
	progress *topology.Value[progress]
	root     tuple.Identity
	fields   []string
	layout   string

	now, previous tuple.Row
}

func addCopy(t *topology.Topology, id string, fields []string, in topology.Input[Change]) *topology.Component[Change, topology.Tuple] {
	c := tableCopy{rows: topology.NewSortedMap[stored]("rows"), progress: topology.NewValue[progress]("progress"),
		root: tuple.Identity{}.With(id), fields: fields, layout: strings.Join(fields, "\x00")}
	return topology.AddBolt(t, id, 1, func() *tableCopy { return new(c) }, in).Outputs(fields...).Keeps(c.rows, c.progress).Revises(conf.Always).Stateless()
}

func (c *tableCopy) Process(in Change, out *out) error {
	switch in.Op {
	case opBegin:
		p := c.progress.Edit(out)
		if !slices.Contains(p.Layouts, in.Row) {
			p.Layouts = append(p.Layouts, strings.Clone(in.Row))
		}
		p.Reading, p.Layout, p.Sweeping = p.Reading+1, slices.Index(p.Layouts, in.Row), false
	case opEnd:
		if p := c.progress.Edit(out); p.Reading > 1 {
			p.Sweeping, p.Cursor = true, ""
			out.SetTimer(time.Unix(0, 0))
		}
	case opRow:
		p, _ := c.progress.Get(out)
		return c.change(in, &p, out)
	}
	return nil
}

func (c *tableCopy) change(in Change, p *progress, out *out) error {
	var old stored
	if in.Was != "" {
		old, _ = c.rows.Get(out, tuple.SortKey(in.Was))
	}
	row, err := withUnchanged(in, old, p)
	if err != nil {
		out.SetAside(tuple.New(&tuple.Schema{Fields: fieldsOf(p, p.Layout)}, 0, in.Row).String(), err)
		in.Key = ""
	}
	if old.Emitted > 0 && in.Key == in.Was {
		if row == old.Row && old.Layout == p.Layout {
			return nil
		}
		c.replace(in.Key, &old, row, p, out)
		return c.rows.Set(out, tuple.SortKey(in.Key), old)
	}
	if old.Emitted > 0 {
		old.Seen--
		if err := c.revoke(in.Was, old, old.Emitted-1, p, out); err != nil {
			return err
		}
	}
	if in.Key == "" {
		return nil
	}
	return c.add(in.Key, row, p, out)
}

var errNoValues = errors.New("the row has large values that the server's log leaves out, and that were too large to keep")

// withUnchanged returns the whole of a change's new row.
func withUnchanged(in Change, old stored, p *progress) (string, error) {
	if in.Unchanged == "" {
		return in.Row, nil
	} else if old.Emitted == 0 || old.Layout != p.Layout {
		return "", errNoValues
	}
	var whole tuple.Row
	schema := &tuple.Schema{Fields: fieldsOf(p, p.Layout)}
	was, now := tuple.New(schema, 0, old.Row), tuple.New(schema, 0, in.Row)
	for i := range schema.Fields {
		if i < len(in.Unchanged) && in.Unchanged[i] == 'u' {
			whole.Value(was.At(i))
		} else {
			whole.Value(now.At(i))
		}
	}
	encoded, err := whole.Encoded()
	if err != nil || len(encoded) > maxRow {
		return "", errTooLarge
	}
	return string(encoded), nil
}

func fieldsOf(p *progress, layout int) []string { return strings.Split(p.Layouts[layout], "\x00") }

// add emits a row only as far as an earlier reading has not.
func (c *tableCopy) add(key, row string, p *progress, out *out) error {
	s, _ := c.rows.Get(out, tuple.SortKey(key))
	if s.Reading != p.Reading {
		s.Reading, s.Seen = p.Reading, 0
	}
	if s.Seen++; s.Seen <= s.Emitted {
		c.replace(key, &s, row, p, out)
	} else {
		s.Row, s.Layout, s.Emitted = row, p.Layout, s.Seen
		out.EmitChange(c.fill(&c.now, s, p), c.changeOf(key, s.Emitted-1, topology.Added, 0), nil)
	}
	return c.rows.Set(out, tuple.SortKey(key), s)
}

func (c *tableCopy) replace(key string, s *stored, row string, p *progress, out *out) {
	was, _ := c.fill(&c.previous, *s, p).Encoded() // both have been encoded before
	s.Row, s.Layout = row, p.Layout
	if now, _ := c.fill(&c.now, *s, p).Encoded(); string(now) != string(was) {
		s.Revision++
		out.EmitChange(&c.now, c.changeOf(key, 0, topology.Replaced, s.Revision), &c.previous)
	}
}

// revoke takes back all but some of a row's copies.
func (c *tableCopy) revoke(key string, s stored, keep int, p *progress, out *out) error {
	for c.fill(&c.now, s, p); s.Emitted > keep; s.Emitted-- {
		out.EmitChange(&c.now, c.changeOf(key, s.Emitted-1, topology.Revoked, s.Revision+1), nil)
	}
	if keep > 0 {
		return c.rows.Set(out, tuple.SortKey(key), s)
	}
	c.rows.Delete(out, tuple.SortKey(key))
	return nil
}

func (c *tableCopy) changeOf(key string, nth int, kind tuple.ChangeKind, revision int) topology.Change {
	return topology.Change{ID: c.root.With(key).OfKey(key).Nth(nth), Kind: kind, Revision: revision, Start: tuple.Timeless, End: tuple.Timeless}
}

// fill gives a row the bolt's own fields, by name. Those that it was stored without are null.
func (c *tableCopy) fill(row *tuple.Row, s stored, p *progress) *tuple.Row {
	row.Reset()
	if p.Layouts[s.Layout] == c.layout {
		for _, value := range tuple.New(&tuple.Schema{Fields: c.fields}, 0, s.Row).All() {
			row.Value(value)
		}
		return row
	}
	earlier := tuple.New(&tuple.Schema{Fields: fieldsOf(p, s.Layout)}, 0, s.Row)
	for _, field := range c.fields {
		row.Value(earlier.Field(field))
	}
	return row
}

// Timer revokes the next of the rows that the last reading did not have.
func (c *tableCopy) Timer(at time.Time, out *out) error {
	p, _ := c.progress.Get(out)
	if !p.Sweeping {
		return nil
	}
	count, next := 0, ""
	for key, s := range c.rows.Range(out, tuple.SortKey(p.Cursor), tuple.SortKey("").End()) {
		if count++; count > sweepStep {
			next = string(key)
			out.SetTimer(at.Add(1))
			break
		}
		if s.Reading != p.Reading {
			s.Seen = 0
		}
		if s.Emitted <= s.Seen {
			continue
		} else if err := c.revoke(string(key), s, s.Seen, &p, out); err != nil {
			return fmt.Errorf("revoke a row: %w", err)
		}
	}
	edited := c.progress.Edit(out)
	edited.Sweeping, edited.Cursor = next != "", strings.Clone(next)
	return nil
}
