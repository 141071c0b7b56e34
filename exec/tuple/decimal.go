package tuple

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// MaxDigits is the most digits that a decimal may have, written out without an exponent.
const MaxDigits = 1000

// Decimal is an exact number. It keeps its trailing zeros, so 1.50 prints as it was written, and equals 1.5 by Cmp.
// The zero Decimal is 0.
type Decimal struct {
	// d is finite, has no positive exponent, and never changes, so copies may share its digits.
	d apd.Decimal
}

var (
	errDigits = fmt.Errorf("a decimal may have at most %d digits", MaxDigits)
	errByZero = errors.New("division by zero")

	// exact never rounds. Rounding has room for any operand, and quotients has the 34 digits of IEEE 754's decimal128.
	exact     = apd.BaseContext
	rounding  = apd.BaseContext.WithPrecision(3 * MaxDigits)
	quotients = apd.BaseContext.WithPrecision(34)
)

// NewDecimal returns units / 10^places: NewDecimal(1999, 2) is 19.99.
func NewDecimal(units int64, places uint8) (d Decimal) {
	d.d.SetFinite(units, -int32(places))
	return d
}

// ParseDecimal reads digits with an optional sign, point and exponent.
func ParseDecimal(text string) (d Decimal, _ error) {
	if units, places, ok := shortDecimal(text); ok {
		return NewDecimal(units, places), nil
	} else if !isPlainNumber(text) {
		return d, fmt.Errorf("%.40q is not a number such as 1234.5", text)
	} else if len(text) > 2*MaxDigits {
		return d, errDigits
	}
	_, _, err := d.d.SetString(text)
	return d.checked(err)
}

// shortDecimal reads the usual spelling, of up to 18 digits, without allocating.
func shortDecimal(text string) (units int64, places uint8, ok bool) {
	digits, point := strings.TrimPrefix(text, "-"), -1
	if len(digits) > 18 {
		return 0, 0, false
	}
	for i := range len(digits) {
		if c := digits[i]; c == '.' && point < 0 {
			point, places = i, uint8(len(digits)-i-1)
		} else if c-'0' > 9 {
			return 0, 0, false
		} else {
			units, ok = 10*units+int64(c-'0'), true
		}
	}
	if len(digits) < len(text) {
		units = -units
	}
	return units, places, ok
}

func isPlainNumber(text string) bool {
	unsigned := func(s string) string {
		if s != "" && (s[0] == '+' || s[0] == '-') {
			return s[1:]
		}
		return s
	}
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		if !allDigits(unsigned(text[e+1:])) {
			return false
		}
		text = text[:e]
	}
	whole, fraction, _ := strings.Cut(unsigned(text), ".")
	return (whole == "" || allDigits(whole)) && (fraction == "" || allDigits(fraction)) && len(whole)+len(fraction) > 0
}

func allDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return text != ""
}

// checked gives a result the form that every Decimal has. The library's only errors here are of range.
func (d Decimal) checked(err error) (Decimal, error) {
	digits, exponent := d.d.NumDigits(), int64(d.d.Exponent)
	if err != nil || max(digits, digits+exponent, -exponent) > MaxDigits {
		return Decimal{}, errDigits
	}
	if d.d.IsZero() {
		d.d.Negative = false
	}
	if exponent > 0 {
		return d.Round(0), nil
	}
	return d, nil
}

// DecimalOfFloat returns the shortest decimal that reads back as f, which is how JSON spells it. NaN and the infinities have none.
func DecimalOfFloat(f float64) (Decimal, bool) {
	if d, ok := ShortDecimalOf(f); ok {
		return d, true
	}
	d, err := ParseDecimal(strconv.FormatFloat(f, 'e', -1, 64))
	return d, err == nil
}

// ShortDecimalOf is DecimalOfFloat for a float of up to 15 digits, and is quick.
func ShortDecimalOf(f float64) (Decimal, bool) {
	// A float tells all numbers of 15 digits apart, so the first that gives f is the shortest.
	for places, scale := uint8(0), 1.0; places <= 15 && math.Abs(f*scale) < 1e15; places, scale = places+1, scale*10 {
		if units := math.Round(f * scale); units/scale == f {
			return NewDecimal(int64(units), places), true
		}
	}
	return Decimal{}, false
}

// String returns every digit, with no exponent.
func (d Decimal) String() string { return d.d.Text('f') }

// MarshalJSON gives a number with every digit.
func (d Decimal) MarshalJSON() ([]byte, error) { return d.d.Append(nil, 'f'), nil }

// UnmarshalJSON takes a number, or one in quotes.
func (d *Decimal) UnmarshalJSON(text []byte) (err error) {
	if string(text) != "null" {
		*d, err = ParseDecimal(strings.Trim(string(text), `"`))
	}
	return err
}

// Float returns the nearest float, which is infinite beyond a float's range.
func (d Decimal) Float() float64 {
	if units := &d.d.Coeff; units.BitLen() <= 53 && d.Places() <= 22 { // both are floats exactly, so only the division rounds
		return float64(d.Sign()) * float64(units.Int64()) / math.Pow10(d.Places())
	}
	f, _ := d.d.Float64() // the error only says that it is infinite
	return f
}

// Int returns a whole number that fits an int64.
func (d Decimal) Int() (int64, bool) {
	if !d.IsWhole() {
		return 0, false
	}
	n, err := d.d.Int64()
	return n, err == nil
}

// IsWhole reports whether all digits after the point are zeros.
func (d Decimal) IsWhole() bool { return d.Places() == 0 || d.Trim().Places() == 0 }

// Places returns the number of digits after the point.
func (d Decimal) Places() int { return -int(d.d.Exponent) }

// Sign returns -1, 0 or 1.
func (d Decimal) Sign() int { return d.d.Sign() }

// Cmp returns -1, 0 or 1 as d is less than, equal to or more than other.
func (d Decimal) Cmp(other Decimal) int {
	if a, b, _, ok := aligned(&d, &other); ok {
		return cmp.Compare(a, b)
	}
	return d.d.Cmp(&other.d)
}

// Neg returns the negative.
func (d Decimal) Neg() (result Decimal) {
	result.d.Neg(&d.d)
	return result
}

// Add returns the exact sum. It and the other operations fail past MaxDigits.
func (d Decimal) Add(other Decimal) (result Decimal, err error) {
	if a, b, places, ok := aligned(&d, &other); ok {
		return NewDecimal(a+b, places), nil
	}
	_, err = exact.Add(&result.d, &d.d, &other.d)
	return result.checked(err)
}

// Sub returns the exact difference.
func (d Decimal) Sub(other Decimal) (Decimal, error) { return d.Add(other.Neg()) }

// Mul returns the exact product.
func (d Decimal) Mul(other Decimal) (result Decimal, err error) {
	if units, places, ok := shortProduct(&d, &other); ok {
		return NewDecimal(units, places), nil
	}
	_, err = exact.Mul(&result.d, &d.d, &other.d)
	return result.checked(err)
}

// Div returns the quotient to 34 significant digits or to the dividend's, whichever are more, without trailing zeros.
func (d Decimal) Div(other Decimal) (result Decimal, err error) {
	if other.Sign() == 0 {
		return result, errByZero
	}
	_, err = quotients.WithPrecision(max(quotients.Precision, uint32(d.d.NumDigits()))).Quo(&result.d, &d.d, &other.d)
	result, err = result.checked(err)
	return result.Trim(), err
}

// Rem returns the remainder, which has the sign of d.
func (d Decimal) Rem(other Decimal) (result Decimal, err error) {
	if other.Sign() == 0 {
		return result, errByZero
	}
	_, err = rounding.Rem(&result.d, &d.d, &other.d)
	return result.checked(err)
}

// Round returns the number with that many places, from 0 to MaxDigits. Halves go away from zero.
func (d Decimal) Round(places int) (result Decimal) {
	_, _ = rounding.Quantize(&result.d, &d.d, -int32(min(max(places, 0), MaxDigits))) // the precision has room for all
	result.d.Negative = result.d.Negative && !result.d.IsZero()
	return result
}

// Floor returns the greatest whole number that is not above d.
func (d Decimal) Floor() (result Decimal) {
	_, _ = exact.Floor(&result.d, &d.d) // it only drops digits
	return result.Round(0)
}

// Trim returns the number without the zeros that end its fraction.
func (d Decimal) Trim() (result Decimal) {
	if result.d.Reduce(&d.d); result.d.Exponent > 0 {
		return result.Round(0)
	}
	return result
}

func appendDecimal(buf []byte, d Decimal) []byte {
	var room [32]byte
	var digits []byte
	if units, places, ok := d.Units(); ok {
		digits = shortDigits(&room, units, places)
	} else {
		digits = d.d.Append(room[:0], 'f')
	}
	return append(appendCount(buf, tagDecimal, len(digits)), digits...)
}

// digits returns a decimal as it is written.
func (v Value) digits() (string, bool) {
	tag, payload := v.tag()
	if tag != tagDecimal {
		return "", false
	}
	_, width := Uvarint(payload)
	return payload[width:], true
}

// Decimal returns a decimal, an integer, or a finite float as DecimalOfFloat does.
func (v Value) Decimal() (Decimal, bool) {
	switch v.Kind() {
	case Int:
		if n, ok := v.Int(); ok {
			return NewDecimal(n, 0), true
		}
	case Float:
		return DecimalOfFloat(first(v.Float()))
	case DecimalKind:
	default:
		return Decimal{}, false
	}
	text, ok := v.digits()
	if !ok {
		text = v.String()
	}
	d, err := ParseDecimal(text)
	return d, err == nil
}
