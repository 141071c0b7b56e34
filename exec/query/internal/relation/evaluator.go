package relation

import (
	"fmt"
	"slices"

	"github.com/gale/gale/exec/query/internal/datum"
)

// Evaluator works out an expression for a row. It belongs to one goroutine, and may panic with a datum.Failure.
// Its result must not be changed, and is good until the row changes.
type Evaluator func(row []datum.Datum) *datum.Datum

// Compile returns the evaluator for rows with these columns.
func (e *Expr) Compile(layout []*Column) Evaluator { return (&compiler{layout: layout}).compile(e) }

// compiler makes the evaluators of some expressions over one row. A call that they have several times is worked out once.
type compiler struct {
	layout []*Column
	// calls has each call that has been counted, also by its spelling.
	calls     map[*Expr]*sharedCall
	spellings map[string]*sharedCall
	// turn must be raised whenever the row's columns change.
	turn uint64
}

type sharedCall struct {
	uses     int
	evaluate Evaluator
}

// count must precede the compiling of all expressions whose calls are to be shared. It returns a name that only equal ones have.
func (c *compiler) count(e *Expr) string {
	if c.calls == nil {
		c.calls, c.spellings = map[*Expr]*sharedCall{}, map[string]*sharedCall{}
	}
	spelling := []string{e.Name}
	for _, arg := range e.Args {
		spelling = append(spelling, c.count(arg))
	}
	switch {
	case e.Column != nil:
		return fmt.Sprintf("%p", e.Column)
	case e.IsConstant():
		return fmt.Sprint(e.Constant.Kind, " ", e.Constant.Value().Encoded())
	case !e.Builtin:
		return fmt.Sprintf("%p", e)
	}
	key := fmt.Sprintf("%q", spelling)
	if c.spellings[key] == nil {
		c.spellings[key] = new(sharedCall)
	}
	c.calls[e] = c.spellings[key]
	c.calls[e].uses++
	return fmt.Sprintf("%p", c.calls[e])
}

func (c *compiler) compile(e *Expr) Evaluator {
	shared := c.calls[e]
	if shared == nil || shared.uses == 1 {
		return c.compileOwn(e)
	} else if shared.evaluate == nil {
		var result *datum.Datum
		var of uint64
		evaluate := c.compileOwn(e)
		shared.evaluate = func(row []datum.Datum) *datum.Datum {
			if of != c.turn {
				result, of = evaluate(row), c.turn
			}
			return result
		}
	}
	return shared.evaluate
}

func (c *compiler) compileOwn(e *Expr) Evaluator {
	args := make([]Evaluator, len(e.Args))
	for i, arg := range e.Args {
		args[i] = c.compile(arg)
	}
	switch at := slices.Index(c.layout, e.Column); {
	case e.Column != nil:
		return func(row []datum.Datum) *datum.Datum { return &row[at] }
	case e.IsConstant():
		return func([]datum.Datum) *datum.Datum { return &e.Constant }
	case e.Call != nil:
		return calling(e, args)
	case e.Name == Case:
		return firstCase(args, e.Kind)
	case e.Name == Coalesce:
		return firstValue(args, e.Kind)
	}
	return logical(args, e.Name == Or)
}

func calling(e *Expr, args []Evaluator) Evaluator {
	values, result := make([]datum.Datum, len(args)), new(datum.Datum)
	if shortcut := datum.NewShortcut(e.Name); e.Builtin && len(args) == 2 && shortcut != nil {
		first, second := args[0], args[1]
		return func(row []datum.Datum) *datum.Datum {
			a, b := first(row), second(row)
			if quick := shortcut(a, b); quick != nil {
				return quick
			}
			values[0], values[1] = *a, *b
			*result = e.Call(values)
			return result
		}
	}
	return func(row []datum.Datum) *datum.Datum {
		for i, arg := range args {
			values[i] = *arg(row)
		}
		*result = e.Call(values)
		return result
	}
}

var null, isFalse, isTrue = datum.Datum{}, datum.OfBool(false), datum.OfBool(true)

// truthOf returns one of those three.
func truthOf(d *datum.Datum) *datum.Datum {
	if d.Kind > datum.Bool {
		return truthOf(new(d.To(datum.Bool)))
	} else if d.Kind == datum.Null {
		return &null
	} else if d.IsTrue() {
		return &isTrue
	}
	return &isFalse
}

func holds(condition Evaluator, row []datum.Datum) bool { return truthOf(condition(row)) == &isTrue }

func logical(args []Evaluator, isOr bool) Evaluator {
	decisive, otherwise := &isFalse, &isTrue
	if isOr {
		decisive, otherwise = otherwise, decisive
	}
	return func(row []datum.Datum) *datum.Datum {
		result := otherwise
		for _, arg := range args {
			if d := truthOf(arg(row)); d == decisive {
				return d
			} else if d == &null {
				result = d
			}
		}
		return result
	}
}

// widened puts the value in some room if it has to change.
func widened(d *datum.Datum, kind datum.Kind, room *datum.Datum) *datum.Datum {
	if d.Kind == kind || d.Kind == datum.Null || kind == datum.Null {
		return d
	}
	*room = d.Widened(kind)
	return room
}

func firstCase(args []Evaluator, kind datum.Kind) Evaluator {
	room := new(datum.Datum)
	return func(row []datum.Datum) *datum.Datum {
		rest := args
		for ; len(rest) > 1; rest = rest[2:] {
			if holds(rest[0], row) {
				return widened(rest[1](row), kind, room)
			}
		}
		return widened(rest[0](row), kind, room)
	}
}

func firstValue(args []Evaluator, kind datum.Kind) Evaluator {
	room := new(datum.Datum)
	return func(row []datum.Datum) *datum.Datum {
		d := &null
		for i := 0; i < len(args) && d.Kind == datum.Null; i++ {
			d = widened(args[i](row), kind, room)
		}
		return d
	}
}
