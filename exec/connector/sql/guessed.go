package sql

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/tuple"
)

// Databases convert a value to its column's type. Whoever declares a column asks for that, but gale's own types are
// a guess from the rows so far, which must not change a later value. A constraint that always holds marks such a table.
const guessedPrefix = "gale_guessed_types_"

// guessedCheck is unique, as MySQL wants, even beside a renamed table of the same name.
func guessedCheck() string {
	return fmt.Sprintf("CONSTRAINT %s%.10s CHECK (1 = 1)", guessedPrefix, strings.ToLower(rand.Text()))
}

// emptyCheck names the constraint that keeps a server's column empty while it has seen only nulls, and is text for want of a type.
// MySQL wants the name to be unique among all tables.
func emptyCheck(table, field string) string {
	return fmt.Sprintf("gale_untyped_%x", xxh3.HashString(table+"\x00"+field))
}

// profile is all that a column's type depends on. It is the same in whatever order values are added.
type profile struct {
	// kinds has a bit for each. Lists count as maps, and integers beyond an int64 as decimals.
	kinds uint16
	// large means that an integer is beyond those that a float holds exactly, and long that a float would change a decimal.
	large, long bool
	// The most digits that a number has before and after its point.
	whole, places int
}

func profileOfKinds(kinds ...tuple.Kind) (p profile) {
	for _, kind := range kinds {
		p.kinds |= 1 << kind
	}
	return p
}

func (p profile) only(kinds ...tuple.Kind) bool { return p.kinds&^profileOfKinds(kinds...).kinds == 0 }

func (p *profile) add(v tuple.Value) {
	kind := v.Kind()
	switch kind {
	case tuple.Nil:
		return
	case tuple.List:
		kind = tuple.Map
	case tuple.Int:
		n, fits := v.Int()
		if p.large = p.large || n > 1<<53 || n < -1<<53; !fits {
			kind = tuple.DecimalKind
		}
	}
	p.kinds |= 1 << kind
}

// addDigits is the costly part of add, which matters only to a column of decimals.
func (p *profile) addDigits(v tuple.Value) {
	if d, ok := v.Decimal(); ok {
		whole, _, _ := strings.Cut(strings.TrimPrefix(d.String(), "-"), ".")
		p.whole, p.places = max(p.whole, len(whole)), max(p.places, d.Places())
		_, isInt := d.Int()
		p.long = p.long || !isInt && !survivesFloat(d)
	}
}

func survivesFloat(d tuple.Decimal) bool {
	back, ok := tuple.DecimalOfFloat(d.Float())
	return ok && back.Cmp(d) == 0
}

func fitsFloat(v tuple.Value) bool {
	d, _ := v.Decimal()
	return survivesFloat(d)
}

// with adds a field's values to the profile of a column. A column of floats takes the decimals that a float does not change.
func (p profile) with(field string, rows []tuple.Tuple) profile {
	floats := p == profileOfKinds(tuple.Float)
	for _, row := range rows {
		v := row.Field(field)
		if !floats || v.Kind() != tuple.DecimalKind || !fitsFloat(v) {
			p.add(v)
		}
	}
	return p.withDigits(field, rows)
}

func (p profile) withDigits(field string, rows []tuple.Tuple) profile {
	if p.kind() == tuple.DecimalKind {
		for _, row := range rows {
			p.addDigits(row.Field(field))
		}
	}
	return p
}

// kind returns the narrowest that holds every value unchanged. Text holds all but bytes, and bytes hold all.
func (p profile) kind() tuple.Kind {
	for _, kind := range []tuple.Kind{tuple.Nil, tuple.Bool, tuple.Int, tuple.Time, tuple.Map} {
		if p.only(kind) {
			return kind
		}
	}
	switch {
	case p.only(tuple.Int, tuple.Float) && !p.large:
		return tuple.Float
	case p.only(tuple.Int, tuple.Float, tuple.DecimalKind):
		return tuple.DecimalKind
	case p.kinds&(1<<tuple.Bytes) != 0:
		return tuple.Bytes
	}
	return tuple.String
}

// profileAmong finds a column's type among those that gale gives to each kind.
func profileAmong(types map[tuple.Kind]string, declared string) (p profile, ok bool) {
	for kind, typ := range types {
		if strings.EqualFold(typ, declared) {
			return profileOfKinds(kind), true
		}
	}
	return p, false
}
