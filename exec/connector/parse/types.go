package parse

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

var typeNames = []string{"text", "int", "float", "decimal", "bool", "time"}

// Conversions say how a format's text is read.
type Conversions struct {
	// Types gives some fields one of text, int, float, decimal, bool and time. After time, a space and either a unit (s, ms, us or ns)
	// or a layout of package time may follow. Blank text, -, \N and NULL become nil.
	Types map[string]string
	// Zone is that of times which name none. It is UTC if nil.
	Zone *time.Location
	// Mark, if it is tuple.Point or tuple.Comma, overrules the decimal mark that a file shows.
	Mark tuple.DecimalMark
}

// Typed is Conversions.Apply for types and a zone.
func Typed(format Format, types map[string]string, zone *time.Location) (Format, error) {
	return Conversions{Types: types, Zone: zone}.Apply(format)
}

// Apply returns a format that converts another's values.
func (c Conversions) Apply(format Format) (Format, error) {
	t := newConverter(format, cmp.Or(c.Zone, time.UTC))
	t.mark, t.converts = c.Mark, len(c.Types) > 0 || t.zone != time.UTC
	for _, field := range slices.Sorted(maps.Keys(c.Types)) {
		i := slices.Index(format.Fields(), field)
		if i < 0 {
			return nil, errors.New(conf.NoSuchField("the format", field, format.Fields()))
		}
		if err := t.targets[i].set(c.Types[field]); err != nil {
			return nil, err
		}
		if f, ok := format.(*jsonFormat); ok {
			f.wanted[i] = t.targets[i].typ
		}
	}
	return t, nil
}

// target is the type that one field is to have, if any.
type target struct {
	typ  conf.Type
	unit time.Duration
	instant.Parser
}

func (t *target) set(declared string) error {
	name, detail, _ := strings.Cut(strings.TrimSpace(declared), " ")
	if t.typ = conf.Type(name); !slices.Contains(typeNames, name) || detail != "" && t.typ != conf.TimeType {
		return fmt.Errorf("there is no type %q; %s", declared, conf.Suggest(declared, typeNames))
	}
	if t.unit = instant.Units[detail]; t.unit != 0 || detail == "" {
		return nil
	}
	t.Layout = detail
	return instant.CheckLayout(detail)
}

type converter struct {
	Format
	clock
	mark    tuple.DecimalMark
	targets []target // of each field
	// converts is false while there is nothing to do, unless a file's decimal mark asks for it.
	converts bool
	schema   tuple.Schema
	parsed   tuple.Row
	arena    tuple.Arena
}

func newConverter(format Format, zone *time.Location) *converter {
	return &converter{Format: format, clock: clock{zone: zone}, targets: make([]target, len(format.Fields())), schema: tuple.Schema{Fields: format.Fields()}}
}

// converting lets a file's decimal mark reach a format that has no conversions of its own.
func converting(format Format) *converter {
	if c, ok := format.(*converter); ok {
		return c
	}
	return newConverter(format, time.UTC)
}

func innermost(format Format) Format {
	if c, ok := format.(*converter); ok {
		return c.Format
	}
	return format
}

func (c *converter) types() conf.Types {
	types := typesOf(c.Format)
	for i, field := range c.schema.Fields {
		types[field] = cmp.Or(c.targets[i].typ, types[field])
	}
	return types
}

func (c *converter) from(o origin) {
	c.clock.from(o)
	if inner, ok := c.Format.(located); ok {
		inner.from(o)
	}
}

func (c *converter) hasTimes() bool {
	_, inner := c.Format.(timed)
	return inner || c.zone != time.UTC || slices.ContainsFunc(c.targets, func(t target) bool { return t.typ == conf.TimeType })
}

func (c *converter) localTime() localTime {
	if inner, ok := c.Format.(timed); ok {
		return inner.localTime()
	}
	return c.first
}

func (c *converter) Parse(text string, row *tuple.Row) error {
	if !c.converts && (c.mark == tuple.LikelyPoint && c.origin.marks == marks{} || !mayGroupThousands(text)) {
		return c.Format.Parse(text, row)
	}
	c.first = localTime{}
	if err := c.Format.Parse(text, c.parsed.Reset()); err != nil {
		return err
	}
	encoded, err := c.parsed.Encoded()
	if err != nil {
		return err
	}
	i := 0
	for name, value := range tuple.New(&c.schema, 0, c.arena.Keep(encoded)).All() {
		if t, mark := &c.targets[i], c.markOf(i); t.typ == "" {
			c.pass(value, t, mark, row)
		} else if err := c.convert(value, t, mark, row); err != nil {
			return fmt.Errorf("field %q: %w", name, err)
		}
		i++
	}
	return nil
}

// markOf returns the decimal mark of a field.
func (c *converter) markOf(field int) tuple.DecimalMark {
	if table, ok := c.Format.(*csvFormat); ok {
		field = table.columnOf(field)
	}
	return cmp.Or(c.mark, c.origin.marks.of(field))
}

// pass notes on text what only the parser can know about its reading. JSON's strings then become untyped, since JSON has no other way to write a time.
func (c *converter) pass(value tuple.Value, t *target, mark tuple.DecimalMark, row *tuple.Row) {
	text, _ := value.Text()
	_, isJSON := c.Format.(*jsonFormat)
	untyped := value.IsUntyped() || isJSON
	if untyped && c.zone != time.UTC && instant.Resembles(text) {
		if at, err := c.read(&t.Parser, text); err == nil {
			row.UntypedAs(text, at)
			return
		} else if !errors.Is(err, instant.ErrNotTime) {
			row.UntypedAs(text, err)
			return
		}
	}
	if untyped && mark != tuple.LikelyPoint && mayGroupThousands(text) {
		row.UntypedAs(text, mark)
	} else {
		row.Value(value)
	}
}

func (c *converter) convert(value tuple.Value, t *target, mark tuple.DecimalMark, row *tuple.Row) error {
	kind := value.Kind()
	if kind == tuple.Nil || kind == tuple.Time && t.typ == conf.TimeType || kind == tuple.Int && t.typ == conf.IntType {
		row.Value(value)
		return nil
	}
	text, isText := value.Text()
	if !isText {
		text, mark = value.String(), tuple.Point
	}
	switch trimmed := strings.TrimSpace(text); {
	case t.typ == conf.TextType:
		row.Text(text)
	case trimmed == "" || trimmed == "-" || trimmed == `\N` || strings.EqualFold(trimmed, "null"):
		row.Nil()
	case t.typ == conf.BoolType:
		truth, ok := tuple.ReadBool(trimmed)
		if row.Bool(truth); !ok {
			return fmt.Errorf("%.40q is not true, false, yes, no, 1 or 0", trimmed)
		}
	case t.typ == conf.TimeType:
		at, err := c.timeOf(trimmed, t, mark)
		row.Time(at)
		return err
	default:
		return addNumberAs(t.typ, trimmed, mark, row)
	}
	return nil
}

func addNumberAs(typ conf.Type, text string, mark tuple.DecimalMark, row *tuple.Row) error {
	if typ == conf.IntType && mark == tuple.LikelyPoint { // nobody writes the integer 1 as 1.000 without meaning to
		mark = tuple.EitherMark
	}
	d, err := tuple.ReadNumber(text, mark)
	switch {
	case err != nil:
		return err
	case typ == conf.DecimalType:
		row.Decimal(d)
	case typ == conf.IntType:
		n, fits := d.Int()
		if row.Int(n); !fits {
			return fmt.Errorf("%.40q is not a whole number of up to 64 bits", text)
		}
	default:
		f := d.Float()
		if row.Float(f); math.IsInf(f, 0) {
			return fmt.Errorf("%.40q is too large for a float", text)
		}
	}
	return nil
}

func (c *converter) timeOf(text string, t *target, mark tuple.DecimalMark) (time.Time, error) {
	if t.Layout != "" || t.unit == 0 && (strings.Contains(text[1:], "-") || strings.ContainsAny(text[1:], ":/")) {
		return c.read(&t.Parser, text)
	}
	d, err := tuple.ReadNumber(text, mark)
	if err == nil {
		return instant.FromEpoch(d.String(), t.unit)
	} else if t.unit != 0 {
		return time.Time{}, err
	}
	return c.read(&t.Parser, text)
}
