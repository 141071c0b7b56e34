package tuple

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
)

// SortKey is a list of values, encoded so that keys compare with < as their values do by Ordered, the first value first.
// A key comes before those that it begins. Values that have one place, as 1, 1.0 and "01" have, give one key,
// so a key cannot be decoded. The zero SortKey has no values. The encoding is part of the stored format.
type SortKey string

// Each value begins with one of these, and no value's encoding begins another's. So inverting its bytes reverses its order.
const (
	sortNull = iota + 1 // 0 and 0xff are left for Next and End
	sortFalse
	sortTrue
	sortMinusInfinity
	sortNegative // what its magnitude would have, inverted
	sortZero
	sortPositive // the place of the point(2), then digits in pairs from 1 to 100, then 0
	sortInfinity
	sortTime // seconds(8) nanoseconds(4)
	sortText // bytes, with 0xff after each 0, then 0 1
)

// With returns the key with one more value. It fails where Value.Ordered does.
func (k SortKey) With(v Value) (SortKey, error) {
	place, err := v.Ordered()
	return k + SortKey(place.appendSortKey(nil)), err
}

// WithDescending is With for a value that sorts from the highest down.
func (k SortKey) WithDescending(v Value) (SortKey, error) {
	place, err := v.Ordered()
	return k + SortKey(invertFrom(place.appendSortKey(nil), 0)), err
}

// WithInts is With for some integers.
func (k SortKey) WithInts(numbers ...int64) SortKey {
	var room [64]byte
	buf := append(room[:0], k...)
	for _, n := range numbers {
		buf = AppendSortInt(buf, n)
	}
	return SortKey(buf)
}

// WithText adds text that sorts as text, whatever it reads as.
func (k SortKey) WithText(text string) SortKey {
	var room [64]byte
	return SortKey(appendSortText(append(room[:0], k...), text))
}

// Next returns the least bound that is above the key.
func (k SortKey) Next() SortKey { return k + "\x00" }

// End returns a bound above all the keys that begin with this one, and below all others that are greater.
func (k SortKey) End() SortKey { return k + "\xff" }

func (o Ordered) appendSortKey(buf []byte) []byte {
	switch {
	case o.rank == rankNull:
		return append(buf, sortNull)
	case o.rank == rankBool && o.text == "true":
		return append(buf, sortTrue)
	case o.rank == rankBool:
		return append(buf, sortFalse)
	case o.rank == rankTime:
		buf = binary.BigEndian.AppendUint64(append(buf, sortTime), uint64(o.time.Unix())^1<<63)
		return binary.BigEndian.AppendUint32(buf, uint32(o.time.Nanosecond()))
	case o.rank == rankText:
		return appendSortText(buf, o.text)
	case math.IsInf(o.float, -1):
		return append(buf, sortMinusInfinity)
	case math.IsInf(o.float, 1):
		return append(buf, sortInfinity)
	}
	return appendSortNumber(buf, []byte(first(o.Number()).String()))
}

func appendSortText(buf []byte, text string) []byte {
	return append(append(append(buf, sortText), strings.ReplaceAll(text, "\x00", "\x00\xff")...), 0, 1)
}

// appendSortNumber takes a number written with no exponent, and overwrites it.
func appendSortNumber(buf, written []byte) []byte {
	digits, negative := bytes.CutPrefix(written, []byte("-"))
	point := bytes.IndexByte(digits, '.')
	if point < 0 {
		point = len(digits)
	} else {
		digits = append(digits[:point], digits[point+1:]...)
	}
	significant := bytes.TrimLeft(digits, "0")
	point -= len(digits) - len(significant)
	if significant = bytes.TrimRight(significant, "0"); len(significant) == 0 {
		return append(buf, sortZero)
	}
	tag := len(buf)
	buf = binary.BigEndian.AppendUint16(append(buf, sortPositive), uint16(point+1<<15))
	for i, digit := range significant {
		if i%2 == 0 {
			buf = append(buf, 1+10*(digit-'0'))
		} else {
			buf[len(buf)-1] += digit - '0'
		}
	}
	if buf = append(buf, 0); negative {
		invertFrom(buf, tag)[tag] = sortNegative
	}
	return buf
}

// AppendSortInt appends what WithInts adds for one.
func AppendSortInt(buf []byte, n int64) []byte {
	if n == 0 {
		return append(buf, sortZero)
	}
	rest, digits := uint64(max(n, -n)), 1 // the lowest is its own negative, which converts rightly
	for power := uint64(10); digits < 19 && rest >= power; power *= 10 {
		digits++
	}
	var room [10]byte
	pairs := room[:(digits+1)/2]
	at := len(pairs) - 1
	if digits%2 == 1 {
		pairs[at], rest, at = 1+10*byte(rest%10), rest/10, at-1
	}
	for ; at >= 0; at-- {
		pairs[at], rest = 1+byte(rest%100), rest/100
	}
	for pairs[len(pairs)-1] == 1 {
		pairs = pairs[:len(pairs)-1]
	}
	tag := len(buf)
	if buf = append(append(append(buf, sortPositive, 1<<7, byte(digits)), pairs...), 0); n < 0 {
		invertFrom(buf, tag)[tag] = sortNegative
	}
	return buf
}

func invertFrom(buf []byte, start int) []byte {
	for i := start; i < len(buf); i++ {
		buf[i] = ^buf[i]
	}
	return buf
}
