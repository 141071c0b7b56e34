// Package relation has the operators that a query needs beside those of package window: a join with no bound in time,
// groups with SQL's aggregates, and window functions. Each applies a Calc to its results, so no stage is spent on that.
//
// An input that revises is a multiset: a revision takes one row out and puts one in. An operator whose results can change
// emits them at the end of the transaction, so the next one never sees a row that was true of only half of its input.
package relation

import (
	"slices"
	"strings"

	"github.com/gale/gale/exec/query/internal/datum"
)

// Column is one value of a row, from where it is made to where it is last used. Columns are told apart by address.
type Column struct {
	Name string
	// Meaning says how it is made from the inputs' fields. State is kept across a swap only while that stays the same.
	Meaning string
	// Kind is Null where only the values tell. A number may turn out wider.
	Kind datum.Kind
	// Untyped means that it has the cells of a format with no types.
	Untyped bool
	// EventTime means that watermarks follow it.
	EventTime bool
}

// Expr is a column, a constant, or an operation on some arguments.
type Expr struct {
	Column   *Column
	Constant datum.Datum
	Name     string
	Args     []*Expr
	Call     func([]datum.Datum) datum.Datum
	Kind     datum.Kind
}

// The operations that have no Call, since they do not need all their arguments. Those of Case are conditions and results in turn, and then the last result.
const (
	And      = "and"
	Or       = "or"
	Case     = "case"
	Coalesce = "coalesce"
)

// Of returns a column as an expression.
func Of(c *Column) *Expr { return &Expr{Column: c, Kind: c.Kind} }

// Constant returns a value as an expression.
func Constant(d datum.Datum) *Expr { return &Expr{Constant: d, Kind: d.Kind} }

// IsConstant reports whether it is one.
func (e *Expr) IsConstant() bool { return e.Column == nil && e.Name == "" }

// Same reports whether two expressions are written alike, over the same columns.
func (e *Expr) Same(other *Expr) bool {
	return e.Column == other.Column && e.Name == other.Name && e.Constant.Kind == other.Constant.Kind && e.Constant.String() == other.Constant.String() &&
		slices.EqualFunc(e.Args, other.Args, (*Expr).Same)
}

// Columns adds those that it reads to a list that lacks them. E may be nil.
func (e *Expr) Columns(to []*Column) []*Column {
	if e == nil {
		return to
	} else if e.Column != nil && !slices.Contains(to, e.Column) {
		return append(to, e.Column)
	}
	for _, arg := range e.Args {
		to = arg.Columns(to)
	}
	return to
}

// Within reports whether it reads only these columns.
func (e *Expr) Within(columns []*Column) bool {
	return !slices.ContainsFunc(e.Columns(nil), func(c *Column) bool { return !slices.Contains(columns, c) })
}

// String writes it with its columns' names.
func (e *Expr) String() string { return e.write(func(c *Column) string { return c.Name }) }

// Meaning writes it in terms of the inputs' fields.
func (e *Expr) Meaning() string { return e.write(func(c *Column) string { return c.Meaning }) }

func (e *Expr) write(name func(*Column) string) string {
	var args []string
	for _, arg := range e.Args {
		if args = append(args, arg.write(name)); arg.isInfix() && e.isInfix() {
			args[len(args)-1] = "(" + args[len(args)-1] + ")"
		}
	}
	switch kind := e.Constant.Kind; {
	case e.Column != nil:
		return name(e.Column)
	case e.IsConstant() && kind > datum.Float:
		return "'" + e.Constant.String() + "'"
	case e.IsConstant():
		return e.Constant.String()
	case e.isInfix():
		return strings.Join(args, " "+e.Name+" ")
	}
	return e.Name + "(" + strings.Join(args, ", ") + ")"
}

func (e *Expr) isInfix() bool {
	return len(e.Args) > 1 && (e.Name == And || e.Name == Or || e.Name[0] < 'a' || e.Name[0] > 'z')
}

// Evaluator works out an expression for a row. It belongs to one goroutine, and may panic with a datum.Failure.
type Evaluator func(row []datum.Datum) datum.Datum

// Compile returns the evaluator for rows with these columns.
func (e *Expr) Compile(layout []*Column) Evaluator {
	args := make([]Evaluator, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.Compile(layout)
	}
	switch at, values := slices.Index(layout, e.Column), make([]datum.Datum, len(args)); {
	case e.Column != nil:
		return func(row []datum.Datum) datum.Datum { return row[at] }
	case e.IsConstant():
		return func([]datum.Datum) datum.Datum { return e.Constant }
	case e.Call != nil:
		return func(row []datum.Datum) datum.Datum {
			for i, arg := range args {
				values[i] = arg(row)
			}
			return e.Call(values)
		}
	case e.Name == Case:
		return firstCase(args, e.Kind)
	case e.Name == Coalesce:
		return firstValue(args, e.Kind)
	}
	return logical(args, e.Name == Or)
}

func holds(condition Evaluator, row []datum.Datum) bool {
	return condition(row).To(datum.Bool).IsTrue()
}

func logical(args []Evaluator, decisive bool) Evaluator {
	return func(row []datum.Datum) datum.Datum {
		result := datum.OfBool(!decisive)
		for _, arg := range args {
			if d := arg(row).To(datum.Bool); d.Kind == datum.Null {
				result = d
			} else if d.IsTrue() == decisive {
				return d
			}
		}
		return result
	}
}

func firstCase(args []Evaluator, kind datum.Kind) Evaluator {
	return func(row []datum.Datum) datum.Datum {
		rest := args
		for ; len(rest) > 1; rest = rest[2:] {
			if holds(rest[0], row) {
				return rest[1](row).Widened(kind)
			}
		}
		return rest[0](row).Widened(kind)
	}
}

func firstValue(args []Evaluator, kind datum.Kind) Evaluator {
	return func(row []datum.Datum) (d datum.Datum) {
		for i := 0; i < len(args) && d.Kind == datum.Null; i++ {
			d = args[i](row).Widened(kind)
		}
		return d
	}
}
