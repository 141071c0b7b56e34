package tuple

import (
	"math"
	"slices"
)

// Cell says what a column has in one row, and so in which of its vectors.
type Cell uint8

// The cells. Null and the booleans are in no vector, and have the numbers of their tags.
const (
	NullCell Cell = iota
	FalseCell
	TrueCell
	IntCell
	FloatCell
	TextCell
	UntypedCell
	// EncodedCell is any other value, such as a time, a decimal, a list or text with a note.
	EncodedCell
	// NoCell is a value that has yet to be worked out. It is never in a tuple.
	NoCell
)

// IsText reports whether the cell is text with no note, typed or not.
func (c Cell) IsText() bool { return c == TextCell || c == UntypedCell }

// IsBool reports whether the cell is true or false.
func (c Cell) IsBool() bool { return c == FalseCell || c == TrueCell }

// Column is one field of many rows. Cells is its null mask, and also lets a field that mostly has one type have others too.
// Its strings never change, so a reader may keep them.
type Column struct {
	Cells []Cell
	// Each vector is empty until it is needed, and from then on as long as Cells.
	numbers []uint64
	texts   []string
}

// Resize keeps the rows so far. Any new ones must be set before they are read.
func (c *Column) Resize(rows int) {
	c.Cells = resized(c.Cells, rows)
	if c.numbers != nil {
		c.numbers = resized(c.numbers, rows)
	}
	if c.texts != nil {
		c.texts = resized(c.texts, rows)
	}
}

func resized[T any](vector []T, length int) []T {
	return slices.Grow(vector, max(length-len(vector), 0))[:length]
}

// Int returns the number in an IntCell.
func (c *Column) Int(row int) int64 { return int64(c.numbers[row]) }

// Float returns the number in a FloatCell.
func (c *Column) Float(row int) float64 { return math.Float64frombits(c.numbers[row]) }

// Text returns the text in a cell that IsText.
func (c *Column) Text(row int) string { return c.texts[row] }

// Value returns any cell. It allocates, unless that is an EncodedCell.
func (c *Column) Value(row int) Value {
	if c.Cells[row] == EncodedCell {
		return Value{c.texts[row]}
	}
	var room [64]byte
	return Value{string(c.Append(room[:0], row))}
}

// Exact returns the finite number that a cell is or, if it is untyped, reads as.
func (c *Column) Exact(row int) (_ Decimal, ok bool) {
	switch c.Cells[row] {
	case IntCell:
		return NewDecimal(c.Int(row), 0), true
	case FloatCell:
		return DecimalOfFloat(c.Float(row))
	case UntypedCell:
		d, isNumber, err := readNumber(c.texts[row], LikelyPoint)
		return d, isNumber && err == nil
	case EncodedCell:
		if v := c.Value(row); v.raw[0] == tagDecimal {
			return v.Decimal()
		}
	}
	return Decimal{}, false
}

// SetBool sets a row.
func (c *Column) SetBool(row int, b bool) {
	cell := FalseCell
	if b {
		cell = TrueCell
	}
	c.Cells[row] = cell
}

// SetInt sets a row.
func (c *Column) SetInt(row int, n int64) { c.setNumber(row, IntCell, uint64(n)) }

// SetFloat sets a row.
func (c *Column) SetFloat(row int, f float64) { c.setNumber(row, FloatCell, math.Float64bits(f)) }

func (c *Column) setNumber(row int, cell Cell, bits uint64) {
	if c.numbers == nil {
		c.numbers = make([]uint64, len(c.Cells))
	}
	c.Cells[row], c.numbers[row] = cell, bits
}

// SetText sets a row to a TextCell or an UntypedCell.
func (c *Column) SetText(row int, cell Cell, text string) {
	if c.texts == nil {
		c.texts = make([]string, len(c.Cells))
	}
	c.Cells[row], c.texts[row] = cell, text
}

// Cell returns the value as a column would have it: with the bits of a number, or with text, which for an EncodedCell is the encoding.
func (v Value) Cell() (_ Cell, bits uint64, text string) {
	if v.raw == "" {
		return NullCell, 0, ""
	}
	switch tag := v.raw[0]; {
	case tag >= tagShortString:
		return TextCell, 0, v.raw[1:]
	case tag >= tagSmallInt:
		return IntCell, uint64(tag - tagSmallInt), ""
	case tag == tagInt:
		zigzag, _ := Uvarint(v.raw[1:])
		return IntCell, uint64(unzigzag(zigzag)), ""
	case tag <= tagTrue:
		return Cell(tag), 0, ""
	case tag == tagFloat:
		return FloatCell, math.Float64bits(first(v.Float())), ""
	case tag == tagString:
		return TextCell, 0, first(v.Text())
	case tag == tagUntyped:
		if cell, _, text := (Value{v.raw[1:]}).Cell(); cell == TextCell {
			return UntypedCell, 0, text
		}
	}
	return EncodedCell, 0, v.raw
}

// Set sets a row to any value.
func (c *Column) Set(row int, v Value) {
	switch cell, bits, text := v.Cell(); cell {
	case IntCell, FloatCell:
		c.setNumber(row, cell, bits)
	case TextCell, UntypedCell, EncodedCell:
		c.SetText(row, cell, text)
	default:
		c.Cells[row] = cell
	}
}

// Cut sets a row to the first of some encoded values, or to null if there is none, and returns the rest.
func (c *Column) Cut(row int, encoded string) (rest string) {
	v, rest := cut(encoded)
	c.Set(row, v)
	return rest
}

// Copy sets a row to what another column has in it.
func (c *Column) Copy(from *Column, row int) {
	switch cell := from.Cells[row]; cell {
	case IntCell, FloatCell:
		c.setNumber(row, cell, from.numbers[row])
	case TextCell, UntypedCell, EncodedCell:
		c.SetText(row, cell, from.texts[row])
	default:
		c.Cells[row] = cell
	}
}

// Gather replaces all after the first so many rows with some rows of another column.
func (c *Column) Gather(kept int, from *Column, rows []int32) {
	c.Resize(kept + len(rows))
	gather(c.Cells[kept:], from.Cells, rows)
	if from.numbers != nil {
		c.numbers = resized(c.numbers, len(c.Cells))
		gather(c.numbers[kept:], from.numbers, rows)
	}
	if from.texts != nil {
		c.texts = resized(c.texts, len(c.Cells))
		gather(c.texts[kept:], from.texts, rows)
	}
}

func gather[T any](to, from []T, rows []int32) {
	to = to[:len(rows)]
	for i, row := range rows {
		to[i] = from[row]
	}
}

// Size returns about that of a cell's encoding.
func (c *Column) Size(row int) int {
	if cell := c.Cells[row]; cell.IsText() || cell == EncodedCell {
		return 2 + len(c.texts[row])
	}
	return 6
}

// Append appends a cell's encoding.
func (c *Column) Append(buf []byte, row int) []byte {
	switch cell := c.Cells[row]; cell {
	case FalseCell, TrueCell:
		return appendBool(buf, cell == TrueCell)
	case IntCell:
		return appendInt(buf, c.Int(row))
	case FloatCell:
		return appendFloat(buf, c.Float(row))
	case TextCell:
		return appendString(buf, c.texts[row])
	case UntypedCell:
		return appendString(append(buf, tagUntyped), c.texts[row])
	case EncodedCell:
		return append(buf, c.texts[row]...)
	default:
		return append(buf, tagNil)
	}
}

// MapOfCells returns a row of some columns as ValueOf would give a tuple with those fields.
func MapOfCells(fields []string, columns []*Column, row int) Value {
	var room [256]byte
	buf := appendCount(room[:0], tagMap, len(fields))
	for i, name := range fields {
		buf = columns[i].Append(appendString(buf, name), row)
	}
	return Value{string(buf)}
}

// Cell adds what a column has in a row.
func (r *Row) Cell(c *Column, row int) *Row { return r.added(c.Append(r.encoded, row)) }

// destination is where a Row puts its values in place of encoding them.
type destination struct {
	columns []*Column
	row     int
	arena   Arena
}

// Into empties the row, and has each later value put in a row of its column, or nowhere if that is nil. Encoded then gives only the error.
func (r *Row) Into(columns []*Column, row int) *Row {
	if r.into == nil {
		r.into = new(destination)
	}
	r.into.columns, r.into.row = columns, row
	return r.Reset()
}

func (r *Row) putText(cell Cell, text string) *Row {
	if c := r.into.columns[r.count]; c != nil {
		c.SetText(r.into.row, cell, text)
	}
	r.count++
	return r
}

func (r *Row) putInt(n int64) *Row {
	if c := r.into.columns[r.count]; c != nil {
		c.SetInt(r.into.row, n)
	}
	r.count++
	return r
}

func (r *Row) putCell(cell Cell) *Row {
	if c := r.into.columns[r.count]; c != nil {
		c.Cells[r.into.row] = cell
	}
	r.count++
	return r
}

// putEncoded moves the one value that the row has to its column.
func (r *Row) putEncoded() {
	if c := r.into.columns[r.count]; c != nil {
		c.Set(r.into.row, Value{r.into.arena.Keep(r.encoded)})
	}
	r.encoded = r.encoded[:0]
}
