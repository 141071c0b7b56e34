package tuple

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
)

// Ordered is a value's place in the one order by which gale sorts: null, booleans, numbers, times, and then text.
// Text that reads as a number or a time has that one's place.
type Ordered struct {
	rank rank
	// A number is in float if isFloat is set.
	isFloat bool
	float   float64
	number  Decimal
	time    time.Time
	text    string
}

type rank uint8

const (
	rankNull rank = iota
	rankBool
	rankNumber
	rankTime
	rankText
)

// Ordered fails for NaN, a list, a map, and text that has two readings.
func (v Value) Ordered() (Ordered, error) {
	switch v.Kind() {
	case Nil:
		return Ordered{}, nil
	case Bool:
		return Ordered{rank: rankBool, text: v.String()}, nil
	case Time:
		return Ordered{rank: rankTime, time: first(v.Time())}, nil
	case String, Bytes:
		reading, err := v.Reading(time.UTC)
		switch reading := reading.(type) {
		case Decimal:
			return Ordered{rank: rankNumber, number: reading}, nil
		case time.Time:
			return Ordered{rank: rankTime, time: reading}, nil
		}
		return Ordered{rank: rankText, text: first(v.Text())}, err
	}
	if v.Kind() == Float && !math.IsNaN(first(v.Float())) {
		return Ordered{rank: rankNumber, isFloat: true, float: first(v.Float())}, nil
	} else if d, ok := v.Decimal(); ok {
		return Ordered{rank: rankNumber, number: d}, nil
	}
	return Ordered{}, fmt.Errorf("%.40q is not a number, a time or text", v.String())
}

// Number returns the finite number whose place it is.
func (o Ordered) Number() (Decimal, bool) {
	if o.isFloat {
		return DecimalOfFloat(o.float)
	}
	return o.number, o.rank == rankNumber
}

// Compare returns -1, 0 or 1.
func (o Ordered) Compare(other Ordered) int {
	if c := cmp.Compare(o.rank, other.rank); c != 0 {
		return c
	}
	switch o.rank {
	case rankNumber:
		if o.isFloat && other.isFloat || math.IsInf(o.float, 0) || math.IsInf(other.float, 0) {
			return cmp.Compare(o.float, other.float)
		}
		return first(o.Number()).Cmp(first(other.Number()))
	case rankTime:
		return o.time.Compare(other.time)
	}
	return strings.Compare(o.text, other.text)
}
