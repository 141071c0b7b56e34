// Package relation has the operators that a query needs beside those of package window: a join with no bound in time,
// groups with SQL's aggregates, and window functions. Each applies a Calc to its results, so no stage is spent on that.
//
// An input that revises is a multiset: a revision takes one row out and puts one in. An operator whose results can change
// emits them at the end of the transaction, so the next one never sees a row that was true of only half of its input.
package relation

import (
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
)

// Column is one value of a row, from where it is made to where it is last used. Columns are told apart by address.
type Column struct {
	Name string
	// Meaning says how it is made from the inputs' fields. State is kept across a swap only while that stays the same.
	Meaning string
	// Kind is Null where only the values tell. A number may turn out wider.
	Kind datum.Kind
	// Type, if set, is that of all its values in a tuple.
	Type conf.Type
	// Untyped means that some may be cells of a format with no types.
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
	// Builtin means that Call is that of datum.Functions for the name.
	Builtin bool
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
	return e.Column == other.Column && e.Name == other.Name && e.Constant.Kind == other.Constant.Kind && e.Constant.Value() == other.Constant.Value() &&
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
