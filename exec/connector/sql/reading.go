package sql

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

// argumentFor reads text for a column of numbers or times before the database sees it.
// A database knows nothing of the text's file, and would take 1.200 for 1.2 and 01.07.2026 for a day in January.
func (d *database) argumentFor(v tuple.Value, c column) (_ any, err error) {
	if v.IsUntyped() && c.holdsNumbers() {
		v, err = readNumber(v)
	} else if v.Kind() == tuple.String && d.file == nil && c.holdsTimes() {
		v, err = readTime(v, c)
	}
	if err != nil {
		return nil, err
	}
	return d.argument(v, c)
}

var numberTypes = strings.Fields("tinyint smallint mediumint int integer bigint decimal numeric money real float double")

func (c column) holdsNumbers() bool { return slices.Contains(numberTypes, c.base()) && !c.isArray() }

func (c column) holdsTimes() bool {
	base := c.base()
	return (base == "date" || base == "datetime" || base == "timestamp") && !c.isArray()
}

// holdsInstants tells PostgreSQL's TIMESTAMPTZ and MySQL's TIMESTAMP from the types that hold what a clock shows.
func (c column) holdsInstants() bool {
	return c.typ == "timestamp with time zone" || c.typ == "timestamp"
}

func (c column) isArray() bool { return strings.HasSuffix(c.declared, "[]") }

// readNumber leaves text that is no number, such as NaN, to the database.
func readNumber(v tuple.Value) (tuple.Value, error) {
	number, err := v.Number()
	if errors.Is(err, tuple.ErrNotNumber) {
		return v, nil
	} else if err != nil {
		return v, err
	}
	return tuple.ValueOf(number)
}

var (
	// noZone marks a time that named none, which the session's zone then places.
	noZone        = time.FixedZone("none", 0)
	startsWithDay = regexp.MustCompile(`^\s*\d\d?[-/.]\d\d?[-/.]`)
)

// readTime spells a time as every server reads it. It leaves other spellings to the server, unless that would guess which number is the day.
func readTime(v tuple.Value, c column) (tuple.Value, error) {
	if v.IsUntyped() && v.Note().Kind() != tuple.Nil && c.holdsInstants() {
		reading, err := v.Reading(time.UTC)
		if at, ok := reading.(time.Time); ok {
			return tuple.ValueOf(at)
		} else if err != nil {
			return v, err
		}
	}
	text, _ := v.Text()
	at, err := (&instant.Parser{Zone: noZone}).Parse(text)
	switch {
	case errors.Is(err, instant.ErrNotTime) && !startsWithDay.MatchString(text):
		return v, nil
	case err != nil:
		return v, fmt.Errorf("its column is of type %s, and %w", c.typ, err)
	case at.Location() == noZone:
		return tuple.ValueOf(at.Format(time.DateTime + ".999999999"))
	}
	return tuple.ValueOf(at.Format(time.RFC3339Nano))
}
