package datum

import "github.com/gale/gale/exec/tuple"

// Kinds that a tuple has no type for travel as text, with this note.
var notes = map[Kind]string{Stamp: "sql timestamp", Date: "sql date", Interval: "sql interval"}

// From reads a tuple's value. An empty cell of a format with no types is null, as it is to COPY.
func From(v tuple.Value) (d Datum) {
	d.Read(v)
	return d
}

// Read is From, in place.
func (d *Datum) Read(v tuple.Value) {
	switch cell, bits, text := v.Cell(); cell {
	case tuple.IntCell:
		*d = Datum{Kind: Int, n: int64(bits)}
	case tuple.FloatCell:
		*d = Datum{Kind: Float, n: int64(bits)}
	case tuple.EncodedCell:
		d.readEncoded(v)
	default:
		d.readPlain(cell, text)
	}
}

// Load is Read for a column's row.
func (d *Datum) Load(c *tuple.Column, row int) {
	switch cell := c.Cells[row]; cell {
	case tuple.IntCell:
		*d = Datum{Kind: Int, n: c.Int(row)}
	case tuple.FloatCell:
		*d = OfFloat(c.Float(row))
	case tuple.EncodedCell:
		d.readEncoded(c.Value(row))
	case tuple.TextCell, tuple.UntypedCell:
		d.readPlain(cell, c.Text(row))
	default:
		d.readPlain(cell, "")
	}
}

func (d *Datum) readPlain(cell tuple.Cell, text string) {
	switch *d = (Datum{text: text}); {
	case cell == tuple.TextCell:
		d.Kind = Text
	case cell == tuple.TrueCell:
		d.Kind, d.n = Bool, 1
	case cell == tuple.FalseCell:
		d.Kind = Bool
	case text != "":
		d.Kind = Untyped
	}
}

func (d *Datum) readEncoded(v tuple.Value) {
	if seconds, nanos, ok := v.Unix(); ok {
		*d = Datum{Kind: Time, n: seconds*1e6 + (nanos+500)/1000, raw: v}
		return
	}
	switch *d = (Datum{}); v.Kind() {
	case tuple.Bool:
		b, _ := v.Bool()
		*d = OfBool(b)
	case tuple.Int, tuple.DecimalKind:
		if n, fits := v.Int(); fits && v.Kind() == tuple.Int {
			*d = OfInt(n)
		} else {
			exact, _ := v.Decimal()
			*d = OfDecimal(exact)
		}
	case tuple.Float:
		f, _ := v.Float()
		*d = OfFloat(f)
	case tuple.String:
		*d = fromText(v)
	case tuple.Bytes:
		d.Kind = Bytes
		d.text, _ = v.Text()
	case tuple.List:
		d.Kind = Array
	case tuple.Map:
		d.Kind = JSON
	}
	if d.Kind != Null {
		d.raw = v
	}
}

// IsEmptyCell reports whether a column's row is text that From takes as null.
func IsEmptyCell(c *tuple.Column, row int) bool {
	if cell := c.Cells[row]; cell != tuple.EncodedCell {
		return cell == tuple.UntypedCell && c.Text(row) == ""
	}
	return c.Value(row).IsUntyped() && fromText(c.Value(row)).Kind == Null
}

func fromText(v tuple.Value) Datum {
	text, _ := v.Text()
	if v.IsUntyped() && text == "" {
		return Datum{}
	} else if v.IsUntyped() {
		return Datum{Kind: Untyped, text: text}
	}
	if note, noted := v.Note().Text(); noted {
		for kind, name := range notes {
			if note == name {
				return OfText(text).To(kind)
			}
		}
	}
	return Datum{Kind: Text, text: text}
}

// AppendTo adds the value to a row.
func (d *Datum) AppendTo(row *tuple.Row) {
	switch {
	case d.raw != tuple.Value{}:
		row.Value(d.raw)
	case d.Kind == Bool:
		row.Bool(d.n != 0)
	case d.Kind == Int:
		row.Int(d.n)
	case d.Kind == Float:
		row.Float(d.Float())
	case d.Kind == Decimal:
		row.Decimal(d.Decimal())
	case d.Kind == Text:
		row.Text(d.text)
	case d.Kind == Untyped:
		row.Untyped(d.text)
	case d.Kind == Time:
		row.Time(d.Time())
	case d.Kind == Stamp || d.Kind == Date || d.Kind == Interval:
		row.Noted(d.String(), notes[d.Kind])
	default:
		row.Nil()
	}
}

// Value returns it as a tuple would have it.
func (d Datum) Value() tuple.Value {
	if d.raw != (tuple.Value{}) {
		return d.raw
	}
	var row tuple.Row
	d.AppendTo(&row)
	return tuple.FieldOf(must(row.Encoded()), 0)
}
