package tuple

import (
	"iter"
	"math"
	"reflect"
	"strconv"
	"time"
)

// Kind is the type of a value. Integers of every width are one kind, as are floats.
type Kind uint8

// The kinds.
const (
	Nil Kind = iota
	Bool
	Int
	Float
	String
	Bytes
	Time
	List
	Map
	DecimalKind
)

func (k Kind) String() string {
	return [...]string{"null", "boolean", "integer", "float", "string", "bytes", "time", "list", "map", "decimal"}[k]
}

// Value is one field of a tuple, not boxed. The zero Value is nil.
// Each accessor reports whether the value is, or converts exactly to, that type.
type Value struct {
	// raw is empty, or exactly one encoding that sizeOf has checked.
	raw string
}

// bare returns the value without the name of a registered type, a note, or the mark of untyped text.
func (v Value) bare() Value {
	for v.raw != "" && v.raw[0]-tagRegistered <= tagNoted-tagRegistered && v.raw[0] != tagDecimal {
		if v.raw[0] == tagUntyped {
			v.raw = v.raw[1:]
		} else {
			_, v.raw = cut(v.raw[1:])
		}
	}
	return v
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if v = v.bare(); v.raw == "" {
		return Nil
	}
	switch tag := v.raw[0]; {
	case tag >= tagShortString:
		return String
	case tag >= tagSmallInt:
		return Int
	default:
		return [...]Kind{Nil, Bool, Bool, Int, Int, Float, String, Bytes, Time, List, Map, tagDecimal: DecimalKind}[tag]
	}
}

func (v Value) tag() (tag byte, payload string) {
	if v = v.bare(); v.raw == "" {
		return tagNil, ""
	}
	return v.raw[0], v.raw[1:]
}

// Text returns a string, or bytes as a string. It shares memory with the tuple's batch:
// use strings.Clone on text that is kept for long.
func (v Value) Text() (string, bool) {
	switch tag, payload := v.tag(); {
	case tag >= tagShortString:
		return payload, true
	case tag == tagString, tag == tagBytes:
		_, width := Uvarint(payload)
		return payload[width:], true
	}
	return "", false
}

// Bytes returns a copy of bytes or of a string.
func (v Value) Bytes() ([]byte, bool) {
	if s, ok := v.Text(); ok {
		return []byte(s), true
	}
	return nil, false
}

// Bool returns a boolean.
func (v Value) Bool() (value, ok bool) {
	tag, _ := v.tag()
	return tag == tagTrue, tag == tagTrue || tag == tagFalse
}

// Int returns a whole number of any kind that fits an int64.
func (v Value) Int() (int64, bool) {
	switch tag, payload := v.tag(); {
	case tag&0xc0 == tagSmallInt:
		return int64(tag - tagSmallInt), true
	case tag == tagInt:
		u, _ := Uvarint(payload)
		return unzigzag(u), true
	case tag == tagFloat:
		if f, _ := v.Float(); f == math.Trunc(f) && f >= -(1<<63) && f < 1<<63 {
			return int64(f), true
		}
	case tag == tagDecimal:
		return first(v.Decimal()).Int()
	}
	return 0, false
}

// Uint returns a whole number of any kind that fits a uint64.
func (v Value) Uint() (uint64, bool) {
	if n, ok := v.Int(); ok {
		return uint64(max(n, 0)), n >= 0
	}
	switch tag, payload := v.tag(); tag {
	case tagUint:
		u, _ := Uvarint(payload)
		return u, true
	case tagFloat:
		if f, _ := v.Float(); f >= 1<<63 && f < 1<<64 {
			return uint64(f), true
		}
	case tagDecimal:
		if n, err := strconv.ParseUint(first(v.Decimal()).Trim().String(), 10, 64); err == nil {
			return n, true
		}
	}
	return 0, false
}

// Float returns a float, or the float nearest to an integer or a decimal.
func (v Value) Float() (float64, bool) {
	switch tag, payload := v.tag(); tag {
	case tagFloat:
		var bits uint64
		for i := range 8 {
			bits |= uint64(payload[i]) << (8 * i)
		}
		return math.Float64frombits(bits), true
	case tagUint:
		u, _ := Uvarint(payload)
		return float64(u), true
	case tagDecimal:
		f, err := strconv.ParseFloat(first(v.digits()), 64)
		return f, err == nil
	}
	n, ok := v.Int()
	return float64(n), ok
}

// Unix returns a time's seconds since the epoch, and its nanoseconds. It is quicker than Time.
func (v Value) Unix() (seconds, nanos int64, ok bool) {
	tag, payload := v.tag()
	if tag != tagTime {
		return 0, 0, false
	}
	zigzag, width := Uvarint(payload)
	fraction, _ := Uvarint(payload[width:])
	return unzigzag(zigzag), int64(fraction), true
}

// Time returns a time, with the zone offset that it was emitted with.
func (v Value) Time() (time.Time, bool) {
	tag, payload := v.tag()
	if tag != tagTime {
		return time.Time{}, false
	}
	secs, a := Uvarint(payload)
	nanos, b := Uvarint(payload[a:])
	offset, _ := Uvarint(payload[a+b:])
	return timeAt(unzigzag(secs), int64(nanos), int(unzigzag(offset))), true
}

func timeAt(seconds, nanos int64, offset int) time.Time {
	if offset == 0 {
		return time.Unix(seconds, nanos).UTC()
	}
	return time.Unix(seconds, nanos).In(time.FixedZone("", offset))
}

// Encoded returns the value as a tuple of just that would have it, or "" for the zero Value.
func (v Value) Encoded() string { return v.raw }

// Len returns the number of items in a list or entries in a map, and 0 for any other kind.
func (v Value) Len() int {
	n, _ := v.contents(tagList)
	m, _ := v.contents(tagMap)
	return n + m
}

func (v Value) contents(want byte) (count int, encoded string) {
	tag, payload := v.tag()
	if tag != want {
		return 0, ""
	}
	n, width := Uvarint(payload)
	return int(n), payload[width:]
}

// Items yields a list's items.
func (v Value) Items() iter.Seq2[int, Value] {
	_, encoded := v.contents(tagList)
	return values(encoded)
}

func values(encoded string) iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		rest := encoded
		for i := 0; ; i++ {
			var item Value
			if item, rest = cut(rest); item.raw == "" || !yield(i, item) {
				return
			}
		}
	}
}

// Entries yields a map's keys and values.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		count, rest := v.contents(tagMap)
		for range count {
			var key, value Value
			key, rest = cut(rest)
			if value, rest = cut(rest); !yield(key, value) {
				return
			}
		}
	}
}

// Any returns nil, a bool, an int64 (a uint64 above its range), a float64, a Decimal, a string, a []byte,
// a time.Time, a []any, a map[string]any (map[any]any for other keys), or a registered type.
func (v Value) Any() any {
	if typed, ok := v.registered(); ok {
		return typed
	}
	switch v.Kind() {
	case Bool:
		return first(v.Bool())
	case Int:
		if n, ok := v.Int(); ok {
			return n
		}
		return first(v.Uint())
	case Float:
		return first(v.Float())
	case DecimalKind:
		return first(v.Decimal())
	case String:
		return first(v.Text())
	case Bytes:
		return first(v.Bytes())
	case Time:
		return first(v.Time())
	case List:
		list := make([]any, v.Len())
		for i, item := range v.Items() {
			list[i] = item.Any()
		}
		return list
	case Map:
		return v.anyMap()
	default:
		return nil
	}
}

func (v Value) anyMap() any {
	byText := make(map[string]any, v.Len())
	for key, value := range v.Entries() {
		if key.Kind() != String {
			return v.mixedMap()
		}
		byText[first(key.Text())] = value.Any()
	}
	return byText
}

func (v Value) mixedMap() map[any]any {
	mixed := make(map[any]any, v.Len())
	for key, value := range v.Entries() {
		k := key.Any()
		if k != nil && !reflect.ValueOf(k).Comparable() || key.Kind() == DecimalKind {
			k = key.String()
		}
		mixed[k] = value.Any()
	}
	return mixed
}

// String returns a string as it is, and any other value as JSON.
func (v Value) String() string {
	if v.Kind() == String {
		return first(v.Text())
	}
	return string(v.AppendJSON(nil))
}

func first[T any](v T, _ bool) T { return v }
