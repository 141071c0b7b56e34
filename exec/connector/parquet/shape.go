package parquet

import (
	"fmt"
	"math"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// precision is the most digits of a decimal that Parquet's readers take.
const precision = 38

// shape is all that a column's type depends on. It only grows, and is the same in whatever order values are added.
type shape struct {
	// Kinds has a bit for each. An integer beyond an int64 counts as a decimal.
	Kinds uint16 `json:"kinds"`
	// Large means that an integer is beyond those that a float holds exactly.
	Large bool `json:"large,omitempty"`
	// Whole and Places are the most digits that a number of a decimal column has before and after its point.
	Whole  int `json:"whole,omitempty"`
	Places int `json:"places,omitempty"`
	// Nanos means that a time is finer than microseconds, and Far that one is beyond the years which nanoseconds can count.
	Nanos bool `json:"nanos,omitempty"`
	Far   bool `json:"far,omitempty"`
	// Items is the shape of its lists' items.
	Items *shape `json:"items,omitempty"`
}

var declaredKinds = map[conf.Type]tuple.Kind{
	conf.BoolType: tuple.Bool, conf.IntType: tuple.Int, conf.FloatType: tuple.Float, conf.DecimalType: tuple.DecimalKind, conf.TextType: tuple.String,
	conf.UntypedType: tuple.String, conf.BytesType: tuple.Bytes, conf.TimeType: tuple.Time, conf.ListType: tuple.List, conf.MapType: tuple.Map,
}

func (s *shape) declare(t conf.Type) {
	if kind, known := declaredKinds[t]; known {
		s.Kinds |= 1 << kind
	}
}

func (s *shape) has(kind tuple.Kind) bool { return s.Kinds&(1<<kind) != 0 }

func (s *shape) only(kinds ...tuple.Kind) bool {
	rest := s.Kinds
	for _, kind := range kinds {
		rest &^= 1 << kind
	}
	return rest == 0
}

// add takes a value of a column or, if it is an item, of a list. With digits it counts those of every number, which is slow.
func (s *shape) add(v tuple.Value, item, digits bool) {
	kind := v.Kind()
	switch kind {
	case tuple.Nil:
		return
	case tuple.Int:
		n, fits := v.Int()
		if s.Large = s.Large || n > 1<<53 || n < -1<<53; !fits {
			kind = tuple.DecimalKind
		}
	case tuple.Time:
		at, _ := v.Time()
		s.Nanos, s.Far = s.Nanos || at.Nanosecond()%1000 != 0, s.Far || math.Abs(float64(at.Unix())) >= math.MaxInt64/1e9-1
		if math.Abs(float64(at.Unix())) >= math.MaxInt64/1e6-1 {
			s.Nanos = true // so that it is text
		}
	case tuple.List:
		if !item {
			s.addItems(v, digits)
		}
	}
	if s.Kinds |= 1 << kind; kind == tuple.DecimalKind || digits && (kind == tuple.Int || kind == tuple.Float) {
		s.addDigits(v)
	}
}

func (s *shape) addItems(list tuple.Value, digits bool) {
	if s.Items == nil {
		s.Items = new(shape)
	}
	for _, item := range list.Items() {
		s.Items.add(item, true, digits)
	}
}

func (s *shape) addDigits(v tuple.Value) {
	d, finite := v.Decimal()
	if !finite {
		s.Whole = precision + 1
		return
	}
	whole, fraction, _ := strings.Cut(strings.TrimLeft(d.String(), "-0"), ".")
	s.Whole, s.Places = max(s.Whole, len(whole)), max(s.Places, len(strings.TrimRight(fraction, "0")))
}

// needsDigits reports whether integers or floats may go into a column of decimals.
func (s *shape) needsDigits() bool {
	return s.Items != nil && s.Items.needsDigits() ||
		s.only(tuple.Int, tuple.Float, tuple.DecimalKind) && !s.only(tuple.DecimalKind) && (s.has(tuple.DecimalKind) || s.has(tuple.Float) && s.Large)
}

// storage is how a column's values, or its lists' items, are stored.
type storage uint8

const (
	asText storage = iota
	asBool
	asInt
	asFloat
	asDecimal
	asMicros
	asNanos
	asBytes
	asJSON
)

// columnType is a column's type in a file.
type columnType struct {
	storage storage
	scale   int
	list    bool
}

// columnType returns the narrowest that holds every value unchanged. Text holds all but bytes, and is also for want of any value.
func (s *shape) columnType() columnType {
	if s.Kinds != 1<<tuple.List {
		return s.itemType()
	}
	t := columnType{}
	if s.Items != nil {
		t = s.Items.itemType()
	}
	t.list = true
	return t
}

func (s *shape) itemType() columnType {
	switch {
	case s.Kinds == 0:
	case s.only(tuple.Bool):
		return columnType{storage: asBool}
	case s.only(tuple.Int):
		return columnType{storage: asInt}
	case s.only(tuple.Int, tuple.Float) && !s.Large:
		return columnType{storage: asFloat}
	case s.only(tuple.Int, tuple.Float, tuple.DecimalKind):
		for _, scale := range []int{9, 18, s.Places} { // few scales, so that it seldom changes
			if s.Places <= scale && s.Whole+scale <= precision {
				return columnType{storage: asDecimal, scale: scale}
			}
		}
	case s.only(tuple.Time) && !s.Nanos:
		return columnType{storage: asMicros}
	case s.only(tuple.Time) && !s.Far:
		return columnType{storage: asNanos}
	case s.only(tuple.List, tuple.Map):
		return columnType{storage: asJSON}
	case s.has(tuple.Bytes):
		return columnType{storage: asBytes}
	}
	return columnType{}
}

func (t columnType) String() string {
	name := [...]string{"text", "bool", "int", "float", fmt.Sprintf("decimal(%d,%d)", precision, t.scale), "time us", "time ns", "bytes", "JSON"}[t.storage]
	if t.list {
		return "list of " + name
	}
	return name
}
