// Package scalar is the typed form of an expression over one row, and compiles it to loops over columns.
//
// It is no language's evaluator. A loop decides only the rows on which Expr and SQL agree, and on which neither fails:
// a null, an overflow or an operand of another type leaves tuple.NoCell, and the language's own interpreter then has that row.
// Where the languages differ on plain values, as in dividing integers, each has its own Op.
package scalar

import "github.com/gale/gale/exec/tuple"

// Expr is a tree of operations. The zero Expr is Opaque.
type Expr struct {
	Op   Op
	Args []Expr
	// Name is that of a Field, and Value that of a Constant.
	Name  string
	Value tuple.Value
}

// Op is an operation.
type Op uint8

// The operations.
const (
	// Opaque is whatever has no other Op. It decides no row.
	Opaque Op = iota
	Field
	Constant

	// Equal takes two numbers, texts or booleans. Same is Equal, but for it null is a value like any other.
	Equal
	Same
	// Less and its like take two numbers. Untyped text beside a number is the one that it reads as.
	Less
	LessOrEqual
	More
	MoreOrEqual

	// And and Or look at their second argument only if the first does not decide.
	And
	Or
	Not
	// If takes a condition and two results, and Coalesce gives the first of two that is not null.
	If
	Coalesce

	// Add and its like take integers and floats, and Add also joins texts. Divide gives a float even for two integers.
	Add
	Subtract
	Multiply
	Divide
	Remainder
	Negate
	// ToInt and ToFloat also take untyped text.
	ToInt
	ToFloat

	// Contains and all after it take text. The second argument of Matches is a Constant with a regular expression, and Length counts characters.
	Contains
	HasPrefix
	HasSuffix
	Matches
	Length
	Lower
	Upper
	Trim
)

// Apply returns an operation on some arguments.
func Apply(op Op, args ...Expr) Expr { return Expr{Op: op, Args: args} }
