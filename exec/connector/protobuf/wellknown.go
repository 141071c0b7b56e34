package protobuf

import (
	"cmp"
	"errors"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/tuple"
)

// fields are a message's, as a tuple has them.
type fields map[string]any

func (f fields) int(name string) int64 {
	n, _ := f[name].(int64)
	return n
}

// wellKnown is a message that stands for one value.
type wellKnown struct {
	typ   conf.Type
	read  func(fields) (any, error)
	write func(tuple.Value) (_ fields, fits bool)
}

func wellKnownAs(m protoreflect.MessageDescriptor) *wellKnown { return wellKnowns[m.FullName()] }

var wellKnowns = map[protoreflect.FullName]*wellKnown{
	"google.protobuf.Timestamp": {conf.TimeType, readTimestamp, writeTimestamp},
	"google.protobuf.Duration":  {conf.DecimalType, readDuration, writeDuration},
	"google.protobuf.Value":     {"", readValue, writeValue},
	"google.type.Date":          {conf.TimeType, readDate, writeDate},
	"google.type.TimeOfDay":     {conf.TextType, readClock, writeClock},
	"google.type.Decimal":       {conf.DecimalType, readDigits, writeDigits},
	"confluent.type.Decimal":    {conf.DecimalType, readUnscaled, writeUnscaled},

	"google.protobuf.Struct":      wrapper(conf.MapType, "fields"),
	"google.protobuf.ListValue":   wrapper(conf.ListType, "values"),
	"google.protobuf.BoolValue":   wrapper(conf.BoolType, "value"),
	"google.protobuf.Int32Value":  wrapper(conf.IntType, "value"),
	"google.protobuf.Int64Value":  wrapper(conf.IntType, "value"),
	"google.protobuf.UInt32Value": wrapper(conf.IntType, "value"),
	"google.protobuf.UInt64Value": wrapper(conf.IntType, "value"),
	"google.protobuf.FloatValue":  wrapper(conf.FloatType, "value"),
	"google.protobuf.DoubleValue": wrapper(conf.FloatType, "value"),
	"google.protobuf.StringValue": wrapper(conf.TextType, "value"),
	"google.protobuf.BytesValue":  wrapper(conf.BytesType, "value"),
}

func wrapper(typ conf.Type, name string) *wellKnown {
	return &wellKnown{typ, func(f fields) (any, error) { return f[name], nil },
		func(v tuple.Value) (fields, bool) { return fields{name: v}, v.Kind() != tuple.Nil }}
}

func readTimestamp(f fields) (any, error) {
	return record.Instant(time.Unix(f.int("seconds"), f.int("nanos")))
}

func writeTimestamp(v tuple.Value) (fields, bool) {
	at, fits := record.Time(v)
	return fields{"seconds": at.Unix(), "nanos": at.Nanosecond()}, fits
}

// readDuration gives seconds.
func readDuration(f fields) (any, error) {
	seconds, err := tuple.NewDecimal(f.int("seconds"), 0).Add(tuple.NewDecimal(f.int("nanos"), 9))
	return seconds.Trim(), err
}

func writeDuration(v tuple.Value) (fields, bool) {
	seconds, notNumber := v.Number()
	fraction, _ := seconds.Rem(tuple.NewDecimal(1, 0)) // none of these has more digits than a Duration that fits
	whole, _ := seconds.Sub(fraction)
	nanos, _ := fraction.Mul(tuple.NewDecimal(1e9, 0))
	_, fits := whole.Int()
	return fields{"seconds": whole, "nanos": nanos}, notNumber == nil && fits && nanos.IsWhole()
}

func readValue(f fields) (any, error) {
	for name, value := range f {
		if value != nil && name != "null_value" {
			return value, nil
		}
	}
	return nil, nil
}

// writeValue refuses a number that a float would change.
func writeValue(v tuple.Value) (fields, bool) {
	switch v.Kind() {
	case tuple.Nil:
		return fields{"null_value": 0}, true
	case tuple.Bool:
		return fields{"bool_value": v}, true
	case tuple.Float:
		return fields{"number_value": v}, true
	case tuple.Int, tuple.DecimalKind:
		exact, _ := v.Decimal()
		back, finite := tuple.DecimalOfFloat(exact.Float())
		return fields{"number_value": v}, finite && back.Cmp(exact) == 0
	case tuple.List:
		return fields{"list_value": v}, true
	case tuple.Map:
		return fields{"struct_value": v}, true
	}
	return fields{"string_value": v}, true
}

func readDate(f fields) (any, error) {
	at := time.Date(int(f.int("year")), time.Month(f.int("month")), int(f.int("day")), 0, 0, 0, 0, time.UTC)
	if f.int("year")|f.int("month")|f.int("day") == 0 {
		return nil, nil
	} else if at.Year() == 0 || int64(at.Month()) != f.int("month") || int64(at.Day()) != f.int("day") {
		return nil, errors.New("the date lacks its year, month or day, or is not in the calendar")
	}
	return record.Instant(at)
}

func writeDate(v tuple.Value) (fields, bool) {
	at, fits := record.Time(v)
	return fields{"year": at.Year(), "month": int(at.Month()), "day": at.Day()}, fits
}

func readClock(f fields) (any, error) {
	seconds, nanos := (f.int("hours")*60+f.int("minutes"))*60+f.int("seconds"), f.int("nanos")
	if seconds < 0 || seconds >= 24*60*60 || nanos < 0 || nanos >= 1e9 {
		return nil, errors.New("it is no time of day")
	}
	return record.ClockText(time.Duration(seconds*1e9 + nanos)), nil
}

func writeClock(v tuple.Value) (fields, bool) {
	since, fits := record.Clock(v)
	at := time.Time{}.Add(since)
	return fields{"hours": at.Hour(), "minutes": at.Minute(), "seconds": at.Second(), "nanos": at.Nanosecond()}, fits
}

func readDigits(f fields) (any, error) {
	digits, _ := f["value"].(string)
	return tuple.ParseDecimal(cmp.Or(digits, "0"))
}

func writeDigits(v tuple.Value) (fields, bool) {
	d, err := v.Number()
	return fields{"value": d.String()}, err == nil
}

func readUnscaled(f fields) (any, error) {
	unscaled, _ := f["value"].([]byte)
	return record.Decimal(string(unscaled), f.int("scale"))
}

func writeUnscaled(v tuple.Value) (fields, bool) {
	d, err := v.Number()
	unscaled, digits := record.Unscaled(d)
	return fields{"value": unscaled, "precision": digits, "scale": d.Places()}, err == nil
}
