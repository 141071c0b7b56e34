package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

// converter adds a stored value to a row. If it fails, it adds nothing.
type converter func(row *tuple.Row, stored []byte) error

// always is for conversions that cannot fail.
func always(add func(row *tuple.Row, stored []byte) *tuple.Row) converter {
	return func(row *tuple.Row, stored []byte) error {
		add(row, stored)
		return nil
	}
}

func intOf(stored []byte) int64 {
	if len(stored) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(stored)))
	}
	return int64(binary.LittleEndian.Uint64(stored))
}

// logicalTypeOf also takes the older way to give one.
func logicalTypeOf(leaf *node) format.LogicalTypeValue {
	millis, micros := format.TimeUnit{Value: new(format.MilliSeconds)}, format.TimeUnit{Value: new(format.MicroSeconds)}
	if leaf.LogicalType.Value != nil || !leaf.ConvertedType.Valid {
		return leaf.LogicalType.Value
	}
	return map[deprecated.ConvertedType]format.LogicalTypeValue{
		deprecated.UTF8: new(format.StringType), deprecated.Enum: new(format.StringType), deprecated.Json: new(format.JsonType),
		deprecated.Decimal: &format.DecimalType{Scale: leaf.Scale.V}, deprecated.Date: new(format.DateType),
		deprecated.TimeMillis: &format.TimeType{Unit: millis}, deprecated.TimeMicros: &format.TimeType{Unit: micros},
		deprecated.TimestampMillis: &format.TimestampType{Unit: millis}, deprecated.TimestampMicros: &format.TimestampType{Unit: micros},
		deprecated.Uint32: new(format.IntType), deprecated.Uint64: new(format.IntType),
	}[leaf.ConvertedType.V]
}

func converterOf(leaf *node) converter {
	switch t := logicalTypeOf(leaf).(type) {
	case *format.StringType, *format.EnumType:
		return always(func(row *tuple.Row, stored []byte) *tuple.Row { return row.Text(view.String(stored)) })
	case *format.JsonType:
		return convertJSON
	case *format.UUIDType:
		return always(func(row *tuple.Row, b []byte) *tuple.Row {
			return row.Text(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
		})
	case *format.DecimalType:
		return decimalConverter(leaf.Type.V, t.Scale)
	case *format.DateType:
		return always(func(row *tuple.Row, stored []byte) *tuple.Row {
			return row.Time(time.Unix(intOf(stored)*86400, 0).UTC())
		})
	case *format.TimestampType:
		return always(func(row *tuple.Row, stored []byte) *tuple.Row { return row.Time(timeOf(intOf(stored), t.Unit)) })
	case *format.TimeType:
		return always(func(row *tuple.Row, stored []byte) *tuple.Row {
			return row.Text(timeOf(intOf(stored), t.Unit).Format("15:04:05.999999999"))
		})
	case *format.Float16Type:
		return always(func(row *tuple.Row, stored []byte) *tuple.Row {
			return row.Float(halfOf(binary.LittleEndian.Uint16(stored)))
		})
	case *format.IntType:
		if !t.IsSigned {
			return always(func(row *tuple.Row, stored []byte) *tuple.Row { return row.Any(bitsAt(stored, 0, uint(8*len(stored)))) })
		}
	}
	if leaf.converted(deprecated.Interval) {
		return always(func(row *tuple.Row, b []byte) *tuple.Row {
			return row.Any(map[string]uint64{"months": bitsAt(b, 0, 32), "days": bitsAt(b, 32, 32), "milliseconds": bitsAt(b, 64, 32)})
		})
	}
	return always(plainConverter(leaf.Type.V))
}

// julianEpoch is the number of the day on which Unix time began.
const julianEpoch = 2440588

func plainConverter(t format.Type) func(*tuple.Row, []byte) *tuple.Row {
	switch t {
	case format.Boolean:
		return func(row *tuple.Row, stored []byte) *tuple.Row { return row.Bool(stored[0] != 0) }
	case format.Int32, format.Int64:
		return func(row *tuple.Row, stored []byte) *tuple.Row { return row.Int(intOf(stored)) }
	case format.Int96:
		return func(row *tuple.Row, stored []byte) *tuple.Row {
			return row.Time(time.Unix((intOf(stored[8:])-julianEpoch)*86400, intOf(stored[:8])).UTC())
		}
	case format.Float:
		return func(row *tuple.Row, stored []byte) *tuple.Row {
			return row.Float(record.Widen(math.Float32frombits(binary.LittleEndian.Uint32(stored))))
		}
	case format.Double:
		return func(row *tuple.Row, stored []byte) *tuple.Row {
			return row.Float(math.Float64frombits(uint64(intOf(stored))))
		}
	}
	return (*tuple.Row).Bytes
}

func timeOf(count int64, unit format.TimeUnit) time.Time {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.UnixMilli(count).UTC()
	case *format.MicroSeconds:
		return time.UnixMicro(count).UTC()
	}
	return time.Unix(0, count).UTC()
}

// halfOf returns a float of 16 bits: a sign, five bits of exponent, and ten of fraction.
func halfOf(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

func decimalConverter(t format.Type, scale int32) converter {
	return func(row *tuple.Row, stored []byte) error {
		var d tuple.Decimal
		var err error
		if t == format.Int32 || t == format.Int64 {
			d, err = record.Scaled(intOf(stored), int64(scale))
		} else {
			d, err = record.Decimal(view.String(stored), int64(scale))
		}
		if err == nil {
			row.Decimal(d)
		}
		return err
	}
}

func convertJSON(row *tuple.Row, stored []byte) error {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return fmt.Errorf("it is not JSON: %s", err.Error())
	}
	row.Any(tuple.FromExactJSON(value))
	return nil
}
