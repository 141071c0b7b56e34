package record

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

// Misfit is the error for a value that is not of a type.
func Misfit(v tuple.Value, typ string) error {
	switch kind := v.Kind(); kind {
	case tuple.Nil:
		return fmt.Errorf("null does not fit the type %s", typ)
	case tuple.List, tuple.Map, tuple.Bytes:
		return fmt.Errorf("a value of type %s does not fit the type %s", kind, typ)
	default:
		return fmt.Errorf("the %s %.40q does not fit the type %s", kind, v.String(), typ)
	}
}

// Bool returns a boolean, or the one that text reads as.
func Bool(v tuple.Value) (truth, ok bool) {
	if text, isText := v.Text(); isText {
		return tuple.ReadBool(text)
	}
	return v.Bool()
}

// Int returns a whole number that fits so many bits, or the one that text reads as.
func Int(v tuple.Value, bits int) (n int64, ok bool) {
	if n, ok = v.Int(); v.Kind() == tuple.String {
		d, err := v.Number()
		n, ok = d.Int()
		ok = ok && err == nil
	}
	return n, ok && (bits == 64 || n == int64(int32(n)))
}

// Uint is Int for numbers from 0.
func Uint(v tuple.Value, bits int) (n uint64, ok bool) {
	if n, ok = v.Uint(); v.Kind() == tuple.String {
		d, notNumber := v.Number()
		parsed, err := strconv.ParseUint(d.Trim().String(), 10, 64)
		n, ok = parsed, notNumber == nil && err == nil
	}
	return n, ok && (bits == 64 || n <= math.MaxUint32)
}

// Float returns the float nearest to a number that is in the range of so many bits. Text may also be JSON's names for NaN and the infinities.
func Float(v tuple.Value, bits int) (f float64, ok bool) {
	if f, ok = v.Float(); v.Kind() == tuple.String {
		if special, named := specialFloats[v.String()]; named {
			return special, true
		}
		d, err := v.Number()
		f = d.Float()
		ok = err == nil && !math.IsInf(f, 0)
	}
	return f, ok && (bits == 64 || math.IsInf(f, 0) == math.IsInf(float64(float32(f)), 0))
}

var specialFloats = map[string]float64{"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

// Widen returns the float that prints as a float of 32 bits does, so that 0.1 stays 0.1.
func Widen(f float32) float64 {
	wide, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'g', -1, 32), 64) // it has just been printed
	return wide
}

// Text returns text or bytes that are UTF-8, or a time as RFC 3339.
func Text(v tuple.Value) (string, bool) {
	if at, ok := v.Time(); ok {
		return at.Format(time.RFC3339Nano), true
	}
	text, ok := v.Text()
	return text, ok && utf8.ValidString(text)
}

// Time returns a time, or the one that text names. A number is none, since its unit would be a guess.
func Time(v tuple.Value) (time.Time, bool) {
	if v.Kind() != tuple.String {
		return v.Time()
	} else if at, ok := v.Note().Time(); ok && v.IsUntyped() {
		return at, true
	} else if v.IsUntyped() && v.Note().Kind() == tuple.String || !instant.Resembles(v.String()) { // such a note says why it names no time
		return time.Time{}, false
	}
	at, err := (&instant.Parser{Zone: time.UTC}).Parse(v.String())
	return at, err == nil
}

// Clock returns the time since midnight that a time has, or text such as 14:30:00.5.
func Clock(v tuple.Value) (since time.Duration, ok bool) {
	at, ok := v.Time()
	if text, isText := v.Text(); isText {
		parsed, err := time.Parse(time.TimeOnly, text)
		at, ok = parsed, err == nil
	}
	hour, minute, second := at.Clock()
	return time.Duration((hour*60+minute)*60+second)*time.Second + time.Duration(at.Nanosecond()), ok
}

// ClockText returns a time since midnight as Clock takes it.
func ClockText(since time.Duration) string {
	return time.Time{}.Add(since).Format("15:04:05.999999999")
}

// maxUnscaled bytes hold the most digits that a decimal may have.
const maxUnscaled = 420

// Decimal returns the number that some bytes of two's complement are, with that many of its digits after the point.
func Decimal(unscaled string, scale int64) (tuple.Decimal, error) {
	for len(unscaled) > maxUnscaled && unscaled[0] == byte(int8(unscaled[1])>>7) { // a fixed size is padded with the sign
		unscaled = unscaled[1:]
	}
	if len(unscaled) > maxUnscaled || scale < -tuple.MaxDigits || scale > tuple.MaxDigits {
		return tuple.Decimal{}, errors.New("the decimal has more than the limit of 1,000 digits")
	}
	n := new(big.Int).SetBytes([]byte(unscaled))
	if unscaled != "" && unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	if n.IsInt64() {
		return Scaled(n.Int64(), scale)
	}
	return tuple.ParseDecimal(fmt.Sprintf("%de%d", n, -scale))
}

// Scaled is Decimal for digits that are an integer.
func Scaled(units, scale int64) (tuple.Decimal, error) {
	if scale >= 0 && scale <= math.MaxUint8 {
		return tuple.NewDecimal(units, uint8(scale)), nil
	}
	return tuple.ParseDecimal(fmt.Sprintf("%de%d", units, -scale))
}

// Unscaled returns a decimal's digits as the fewest bytes of two's complement, and how many digits those are.
func Unscaled(d tuple.Decimal) (unscaled []byte, digits int) {
	n, _ := new(big.Int).SetString(strings.Replace(d.String(), ".", "", 1), 10) // it has only a sign and digits
	digits = len(strings.TrimPrefix(n.String(), "-"))
	negative := n.Sign() < 0
	if negative {
		n.Not(n)
	}
	unscaled = n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := 0; negative && i < len(unscaled); i++ {
		unscaled[i] = ^unscaled[i]
	}
	return unscaled, digits
}

// Instant refuses a time that other systems, and JSON, cannot show.
func Instant(at time.Time) (time.Time, error) {
	if year := at.UTC().Year(); year < 0 || year > 9999 {
		return at, errors.New("the time is not within the years 0 to 9999")
	}
	return at.UTC(), nil
}
