package scalar

import (
	"cmp"
	"math"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/gale/gale/exec/tuple"
)

// operation sets a row of out from the same row of its operands, or leaves it undecided. One with a single operand has no b.
type operation func(out, a, b *tuple.Column, row int)

var operations = map[Op]operation{
	Equal: equal, Same: same,
	Less: ordered(-1, -1), LessOrEqual: ordered(-1, 0), More: ordered(1, 1), MoreOrEqual: ordered(0, 1),
	Not: not, Coalesce: coalesce,
	Add: add, Subtract: subtract, Multiply: multiply, Divide: divide, Remainder: remainder, Negate: negate, ToInt: toInt, ToFloat: toFloat,
	Contains: onTexts(strings.Contains), HasPrefix: onTexts(strings.HasPrefix), HasSuffix: onTexts(strings.HasSuffix),
	Length: length, Lower: onText(strings.ToLower), Upper: onText(strings.ToUpper), Trim: onText(strings.TrimSpace),
}

// floatOf returns an integer or a float that is no NaN.
func floatOf(c *tuple.Column, row int) (_ float64, ok bool) {
	switch c.Cells[row] {
	case tuple.IntCell:
		return float64(c.Int(row)), true
	case tuple.FloatCell:
		return c.Float(row), !math.IsNaN(c.Float(row))
	}
	return 0, false
}

func floatsOf(a, b *tuple.Column, row int) (x, y float64, ok bool) {
	x, okA := floatOf(a, row)
	y, okB := floatOf(b, row)
	return x, y, okA && okB
}

func areInts(a, b *tuple.Column, row int) bool {
	return a.Cells[row] == tuple.IntCell && b.Cells[row] == tuple.IntCell
}

// compare orders two numbers: as floats if one is that and the other an integer, and otherwise exactly.
func compare(a, b *tuple.Column, row int) (order int, ok bool) {
	if areInts(a, b, row) {
		return cmp.Compare(a.Int(row), b.Int(row)), true
	} else if x, y, ok := floatsOf(a, b, row); ok {
		return cmp.Compare(x, y), true
	} else if a.Cells[row].IsText() && b.Cells[row].IsText() { // they may be codes or times
		return 0, false
	}
	x, okA := a.Exact(row)
	y, okB := b.Exact(row)
	return x.Cmp(y), okA && okB
}

func ordered(least, most int) operation {
	return func(out, a, b *tuple.Column, row int) {
		if order, ok := compare(a, b, row); ok {
			out.SetBool(row, order >= least && order <= most)
		}
	}
}

func equal(out, a, b *tuple.Column, row int) {
	switch x, y := a.Cells[row], b.Cells[row]; {
	case x.IsText() && y.IsText():
		// Two cells that are untyped may be one value in two spellings.
		if alike := a.Text(row) == b.Text(row); alike || x == tuple.TextCell || y == tuple.TextCell {
			out.SetBool(row, alike)
		}
	case x.IsBool() && y.IsBool():
		out.SetBool(row, x == y)
	default:
		if order, ok := compare(a, b, row); ok {
			out.SetBool(row, order == 0)
		}
	}
}

func same(out, a, b *tuple.Column, row int) {
	if a.Cells[row] == tuple.NullCell {
		a, b = b, a
	}
	switch cell := a.Cells[row]; {
	case b.Cells[row] != tuple.NullCell:
		equal(out, a, b, row)
	case cell < tuple.EncodedCell || cell == tuple.EncodedCell && a.Value(row).Kind() != tuple.Nil:
		out.SetBool(row, cell == tuple.NullCell)
	}
}

func not(out, a, _ *tuple.Column, row int) {
	if a.Cells[row].IsBool() {
		out.SetBool(row, a.Cells[row] == tuple.FalseCell)
	}
}

// pass leaves an encoded value undecided, since an interpreter may drop its notes.
func pass(out, from *tuple.Column, row int) {
	if from.Cells[row] != tuple.EncodedCell {
		out.Copy(from, row)
	}
}

func coalesce(out, a, b *tuple.Column, row int) {
	if a.Cells[row] == tuple.NullCell {
		a = b
	}
	pass(out, a, row)
}

// longestJoin leaves longer text to an interpreter, which bounds the memory that a row may take.
const longestJoin = 4 << 10

func add(out, a, b *tuple.Column, row int) {
	if areInts(a, b, row) {
		if x, y := a.Int(row), b.Int(row); (x+y > x) == (y > 0) {
			out.SetInt(row, x+y)
		}
	} else if x, y, ok := floatsOf(a, b, row); ok {
		out.SetFloat(row, x+y)
	} else if x, y := a.Cells[row], b.Cells[row]; x.IsText() && y.IsText() && (x == tuple.TextCell || y == tuple.TextCell) && a.Size(row)+b.Size(row) <= longestJoin {
		out.SetText(row, tuple.TextCell, a.Text(row)+b.Text(row))
	}
}

func subtract(out, a, b *tuple.Column, row int) {
	if areInts(a, b, row) {
		if x, y := a.Int(row), b.Int(row); (x-y < x) == (y > 0) {
			out.SetInt(row, x-y)
		}
	} else if x, y, ok := floatsOf(a, b, row); ok {
		out.SetFloat(row, x-y)
	}
}

func multiply(out, a, b *tuple.Column, row int) {
	if areInts(a, b, row) {
		if x, y := a.Int(row), b.Int(row); width(x)+width(y) < 63 {
			out.SetInt(row, x*y)
		}
	} else if x, y, ok := floatsOf(a, b, row); ok {
		out.SetFloat(row, x*y)
	}
}

// width returns a number of bits such that n is between -2^bits and 2^bits.
func width(n int64) int { return bits.Len64(uint64(n ^ n>>63)) }

func divide(out, a, b *tuple.Column, row int) {
	if x, y, ok := floatsOf(a, b, row); ok && y != 0 {
		out.SetFloat(row, x/y)
	}
}

func remainder(out, a, b *tuple.Column, row int) {
	if areInts(a, b, row) && b.Int(row) != 0 {
		out.SetInt(row, a.Int(row)%b.Int(row))
	}
}

func negate(out, a, _ *tuple.Column, row int) {
	if cell := a.Cells[row]; cell == tuple.FloatCell {
		out.SetFloat(row, -a.Float(row))
	} else if cell == tuple.IntCell && a.Int(row) != math.MinInt64 {
		out.SetInt(row, -a.Int(row))
	}
}

// toInt leaves fractions undecided, since one language rounds them and another cuts them off.
func toInt(out, a, _ *tuple.Column, row int) {
	if cell := a.Cells[row]; cell != tuple.IntCell && cell != tuple.UntypedCell {
		return
	} else if d, ok := a.Exact(row); !ok {
		return
	} else if n, fits := d.Int(); fits {
		out.SetInt(row, n)
	}
}

func toFloat(out, a, _ *tuple.Column, row int) {
	if f, ok := floatOf(a, row); ok {
		out.SetFloat(row, f)
	} else if d, ok := a.Exact(row); ok {
		out.SetFloat(row, d.Float())
	}
}

func onTexts(holds func(a, b string) bool) operation {
	return func(out, a, b *tuple.Column, row int) {
		if a.Cells[row].IsText() && b.Cells[row].IsText() {
			out.SetBool(row, holds(a.Text(row), b.Text(row)))
		}
	}
}

// onText keeps untyped text untyped.
func onText(change func(string) string) operation {
	return func(out, a, _ *tuple.Column, row int) {
		if cell := a.Cells[row]; cell.IsText() {
			out.SetText(row, cell, change(a.Text(row)))
		}
	}
}

func length(out, a, _ *tuple.Column, row int) {
	if a.Cells[row].IsText() {
		out.SetInt(row, int64(utf8.RuneCountInString(a.Text(row))))
	}
}
