package tuple

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendJSON appends the tuple as one JSON object, with its fields in order.
func (t Tuple) AppendJSON(buf []byte) []byte {
	buf = append(buf, '{')
	separator := ""
	for name, value := range t.All() {
		buf = appendQuoted(append(buf, separator...), name)
		buf = value.AppendJSON(append(buf, ':'))
		separator = ","
	}
	return append(buf, '}')
}

// MarshalJSON is AppendJSON for encoding/json.
func (t Tuple) MarshalJSON() ([]byte, error) { return t.AppendJSON(nil), nil }

// MarshalJSON is AppendJSON for encoding/json.
func (v Value) MarshalJSON() ([]byte, error) { return v.AppendJSON(nil), nil }

// AppendJSON appends the value as JSON. Times are RFC 3339 and bytes are base64. NaN and the infinities,
// which JSON lacks, are strings. In strings, bytes that are not UTF-8 become U+FFFD.
func (v Value) AppendJSON(buf []byte) []byte {
	switch v.Kind() {
	case Bool:
		return strconv.AppendBool(buf, first(v.Bool()))
	case Int:
		if n, ok := v.Int(); ok {
			return strconv.AppendInt(buf, n, 10)
		}
		return strconv.AppendUint(buf, first(v.Uint()), 10)
	case Float:
		return appendJSONFloat(buf, first(v.Float()))
	case DecimalKind:
		return append(buf, first(v.digits())...)
	case String:
		return appendQuoted(buf, first(v.Text()))
	case Bytes:
		return append(base64.StdEncoding.AppendEncode(append(buf, '"'), first(v.Bytes())), '"')
	case Time:
		return append(first(v.Time()).AppendFormat(append(buf, '"'), time.RFC3339Nano), '"')
	case List:
		buf = append(buf, '[')
		for i, item := range v.Items() {
			if i > 0 {
				buf = append(buf, ',')
			}
			buf = item.AppendJSON(buf)
		}
		return append(buf, ']')
	case Map:
		buf = append(buf, '{')
		separator := ""
		for key, value := range v.Entries() {
			buf = value.AppendJSON(append(key.appendJSONKey(append(buf, separator...)), ':'))
			separator = ","
		}
		return append(buf, '}')
	default:
		return append(buf, "null"...)
	}
}

func (v Value) appendJSONKey(buf []byte) []byte {
	if kind := v.Kind(); kind == String || kind == Bytes || kind == Time {
		return v.AppendJSON(buf)
	}
	return appendQuoted(buf, v.String())
}

func appendJSONFloat(buf []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(buf, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(buf, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(buf, `"-Infinity"`...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(buf, f, 'e', -1, 64)
	default:
		return strconv.AppendFloat(buf, f, 'f', -1, 64)
	}
}

func appendQuoted(buf []byte, s string) []byte {
	buf, _ = jsontext.AppendQuote(buf, s) // the error only says that bytes were replaced
	return buf
}

// FromJSON replaces each [json.Number] in a decoded value, in place, by an integer or a float.
// Whole numbers stay exact, so one that no integer can hold stays text, as does one beyond a float's range.
func FromJSON(value any) any { return replaceNumbers(value, plainNumber) }

// FromExactJSON is FromJSON for numbers that must keep every digit. One that no integer or float holds is a decimal.
func FromExactJSON(value any) any {
	return replaceNumbers(value, func(number json.Number) any {
		plain := plainNumber(number)
		held, _ := ValueOf(plain) // numbers and text always encode
		back, isNumber := held.Decimal()
		if d, err := ParseDecimal(string(number)); err == nil && (!isNumber || back.Cmp(d) != 0) {
			return d
		}
		return plain
	})
}

func plainNumber(number json.Number) any {
	if n, err := number.Int64(); err == nil {
		return n
	} else if n, err := strconv.ParseUint(string(number), 10, 64); err == nil {
		return n
	} else if f, err := number.Float64(); err == nil && strings.ContainsAny(string(number), ".eE") {
		return f
	}
	return string(number)
}

func replaceNumbers(value any, by func(json.Number) any) any {
	switch v := value.(type) {
	case json.Number:
		return by(v)
	case []any:
		for i := range v {
			v[i] = replaceNumbers(v[i], by)
		}
	case map[string]any:
		for key := range v {
			v[key] = replaceNumbers(v[key], by)
		}
	}
	return value
}
