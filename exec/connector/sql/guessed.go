package sql

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// Databases convert a value to its column's type. Whoever declares a column asks for that, but gale's own types are
// a guess from the first rows, which must not change a later value. A constraint that always holds marks such a table.
const guessedPrefix = "gale_guessed_types_"

// guessedCheck is unique, as MySQL wants, even beside a renamed table of the same name.
func guessedCheck() string {
	return fmt.Sprintf("CONSTRAINT %s%.10s CHECK (1 = 1)", guessedPrefix, strings.ToLower(rand.Text()))
}

func (t *table) hasGuessedTypes(ctx context.Context) (bool, error) {
	checks, err := t.db.checks(ctx, t.db, t.name)
	return slices.ContainsFunc(checks, func(c column) bool { return strings.Contains(c.name, guessedPrefix) }), err
}

// survivesGuess fails if a column of a type that gale chose would give back another value.
func survivesGuess(v tuple.Value, c column) error {
	floats := c.typ == "real" || strings.HasPrefix(c.typ, "double")
	numbers := floats || c.typ == "integer" || c.typ == "boolean" || strings.HasSuffix(c.typ, "int")
	switch kind := v.Kind(); {
	case kind == tuple.Int && floats && !fitsFloat(v.String()):
	case kind == tuple.String && numbers && isRespelled(v.String(), floats):
	default:
		return nil
	}
	return fmt.Errorf("%.40q would be changed, because the first rows made its column of type %s; make the table yourself to choose the type", v, c.typ)
}

func fitsFloat(integer string) bool {
	f, _ := strconv.ParseFloat(integer, 64)
	return strconv.FormatFloat(f, 'f', 0, 64) == integer
}

// isRespelled tells text that reads as a number which is written otherwise, such as 007 or 1.10.
func isRespelled(text string, asFloat bool) bool {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && !asFloat {
		return strconv.FormatInt(n, 10) != text
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return errors.Is(err, strconv.ErrRange) || err == nil && strconv.FormatFloat(f, 'f', -1, 64) != text
}
