package parse

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

var typeNames = []string{"text", "int", "float", "bool", "time"}

// Typed converts some of a format's fields. Each type is text, int, float, bool or time, which a space and a
// layout of package time may follow. A time with no zone is in the one given. Blank text and "-" become nil.
func Typed(format Format, types map[string]string, zone *time.Location) (Format, error) {
	t := &typed{Format: format, zone: zone, types: make([]string, len(format.Fields()))}
	t.schema.Fields = format.Fields()
	for _, field := range slices.Sorted(maps.Keys(types)) {
		i := slices.Index(format.Fields(), field)
		if i < 0 {
			return nil, errors.New(conf.NoSuchField("the format", field, format.Fields()))
		}
		if t.types[i] = types[field]; !slices.Contains(typeNames, t.types[i]) && !strings.HasPrefix(t.types[i], "time ") {
			return nil, fmt.Errorf("there is no type %q; %s", t.types[i], conf.Suggest(t.types[i], typeNames))
		}
	}
	return t, nil
}

type typed struct {
	Format
	zone    *time.Location
	types   []string // of each field
	schema  tuple.Schema
	untyped tuple.Row
}

func (t *typed) Parse(text string, row *tuple.Row) error {
	if err := t.Format.Parse(text, t.untyped.Reset()); err != nil {
		return err
	}
	encoded, err := t.untyped.Encoded()
	if err != nil {
		return err
	}
	i := 0
	for name, value := range tuple.New(&t.schema, 0, string(encoded)).All() {
		if err := t.convert(value, t.types[i], row); err != nil {
			return fmt.Errorf("field %q: %w", name, err)
		}
		i++
	}
	return nil
}

var truths = map[string]bool{"true": true, "yes": true, "1": true, "false": false, "no": false, "0": false}

func (t *typed) convert(value tuple.Value, typ string, row *tuple.Row) error {
	typ, layout, _ := strings.Cut(typ, " ")
	if typ == "" || value.Kind() == tuple.Nil || typ == "time" && value.Kind() == tuple.Time {
		row.Value(value)
		return nil
	}
	switch text := strings.TrimSpace(value.String()); {
	case typ == "text":
		row.Text(value.String())
	case text == "" || text == "-":
		row.Nil()
	case typ == "int":
		n, err := strconv.ParseInt(text, 10, 64)
		if row.Int(n); err != nil {
			return fmt.Errorf("%.40q is not a whole number of up to 64 bits, written with digits alone", text)
		}
	case typ == "float":
		f, err := strconv.ParseFloat(text, 64)
		if row.Float(f); err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Errorf("%.40q is not a number such as 1234.5", text)
		}
	case typ == "bool":
		truth, ok := truths[strings.ToLower(text)]
		if row.Bool(truth); !ok {
			return fmt.Errorf("%.40q is not true, false, yes, no, 1 or 0", text)
		}
	default:
		at, err := timeOf(text, layout, t.zone)
		row.Time(at)
		return err
	}
	return nil
}

// layouts leave out those such as 03/04/2026, which countries read differently.
var layouts = []string{
	time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04:05Z07",
	"2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04", "2006-1-2", "2006/1/2 15:04:05", "2006/1/2",
	stampLayout, time.RFC1123Z, "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006",
}

func timeOf(text, layout string, zone *time.Location) (time.Time, error) {
	if layout != "" {
		return time.ParseInLocation(layout, text, zone)
	}
	// Eight digits may be a date, and thirteen milliseconds, so only these count as seconds.
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 1e8 && seconds < 7e9 {
		return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC(), nil
	}
	for _, layout := range layouts {
		if at, err := time.ParseInLocation(layout, strings.ToUpper(text), zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not Unix seconds or a time such as 2026-03-31 14:30:00; give its layout, as in `time 02/01/2006`", text)
}
