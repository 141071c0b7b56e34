package scalar

import (
	"regexp"
	"slices"

	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/tuple"
)

// Loop evaluates an expression for some rows of a batch's frame, and returns a column that has each result in its row.
// That is good until the next call, and is the Loop's own unless the expression is a Field or a Constant. A Loop belongs to one goroutine.
type Loop func(in *column.Batch, rows []int32) *tuple.Column

// Compile returns the loop for batches with these fields. Any other field is null.
func Compile(e Expr, fields []string) Loop {
	args := make([]Loop, len(e.Args))
	for i, arg := range e.Args {
		args[i] = Compile(arg, fields)
	}
	switch e.Op {
	case Field:
		field := slices.Index(fields, e.Name)
		return func(in *column.Batch, _ []int32) *tuple.Column { return in.Vector(field).Read() }
	case Constant:
		return constant(e.Value)
	case And:
		return logical(args[0], args[1], tuple.TrueCell)
	case Or:
		return logical(args[0], args[1], tuple.FalseCell)
	case If:
		return conditional(args[0], args[1], args[2])
	case Matches:
		if pattern, err := regexp.Compile(e.Args[1].Value.String()); err == nil {
			return each(onTexts(func(text, _ string) bool { return pattern.MatchString(text) }), args)
		}
	}
	if operation := operations[e.Op]; operation != nil {
		return each(operation, args)
	}
	return each(func(_, _, _ *tuple.Column, _ int) {}, []Loop{constant(tuple.Value{})})
}

// each applies an operation to each row of one or two arguments.
func each(apply operation, args []Loop) Loop {
	out := new(tuple.Column)
	return func(in *column.Batch, rows []int32) *tuple.Column {
		var operands [2]*tuple.Column
		for i, arg := range args {
			operands[i] = arg(in, rows)
		}
		out.Resize(len(in.Sizes))
		for _, row := range rows {
			out.Cells[row] = tuple.NoCell
			apply(out, operands[0], operands[1], int(row))
		}
		return out
	}
}

func constant(value tuple.Value) Loop {
	out := new(tuple.Column)
	return func(in *column.Batch, _ []int32) *tuple.Column {
		if had := len(out.Cells); had < len(in.Sizes) {
			out.Resize(len(in.Sizes))
			for row := had; row < len(in.Sizes); row++ {
				out.Set(row, value)
			}
		}
		return out
	}
}

// logical evaluates its right side for the rows whose left side is undecisive.
func logical(left, right Loop, undecisive tuple.Cell) Loop {
	out, open := new(tuple.Column), []int32(nil)
	return func(in *column.Batch, rows []int32) *tuple.Column {
		out.Resize(len(in.Sizes))
		first := left(in, rows)
		copyBools(out, first, rows)
		if open = rowsWith(open[:0], first, undecisive, rows); len(open) > 0 {
			copyBools(out, right(in, open), open)
		}
		return out
	}
}

func copyBools(out, from *tuple.Column, rows []int32) {
	for _, row := range rows {
		if out.Cells[row] = from.Cells[row]; !out.Cells[row].IsBool() {
			out.Cells[row] = tuple.NoCell
		}
	}
}

func rowsWith(found []int32, c *tuple.Column, cell tuple.Cell, rows []int32) []int32 {
	for _, row := range rows {
		if c.Cells[row] == cell {
			found = append(found, row)
		}
	}
	return found
}

func conditional(condition, then, otherwise Loop) Loop {
	out, some := new(tuple.Column), []int32(nil)
	return func(in *column.Batch, rows []int32) *tuple.Column {
		out.Resize(len(in.Sizes))
		for _, row := range rows {
			out.Cells[row] = tuple.NoCell
		}
		truths := condition(in, rows)
		branch := func(truth tuple.Cell, result Loop) {
			some = rowsWith(some[:0], truths, truth, rows)
			results := result(in, some)
			for _, row := range some {
				pass(out, results, int(row))
			}
		}
		branch(tuple.TrueCell, then)
		branch(tuple.FalseCell, otherwise)
		return out
	}
}
