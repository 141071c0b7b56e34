package datum

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// operator is one of the arithmetic ones, for each kind of number. Two numbers are taken as the wider one's kind.
type operator struct {
	ints     func(a, b int64) (_ int64, fits bool)
	decimals func(a, b tuple.Decimal) (tuple.Decimal, error)
	floats   func(a, b float64) float64
	divides  bool
}

var (
	add = operator{decimals: tuple.Decimal.Add, floats: func(a, b float64) float64 { return a + b },
		ints: func(a, b int64) (int64, bool) { return a + b, a+b > a == (b > 0) }}
	subtract = operator{decimals: tuple.Decimal.Sub, floats: func(a, b float64) float64 { return a - b },
		ints: func(a, b int64) (int64, bool) { return a - b, a-b < a == (b > 0) }}
	multiply = operator{decimals: tuple.Decimal.Mul, floats: func(a, b float64) float64 { return a * b },
		ints: func(a, b int64) (int64, bool) { return a * b, a == 0 || a*b/a == b && (a != -1 || b != math.MinInt64) }}
	divide = operator{decimals: Quotient, floats: func(a, b float64) float64 { return a / b }, divides: true,
		ints: func(a, b int64) (int64, bool) { return a / b, a != math.MinInt64 || b != -1 }}
	remainder = operator{decimals: tuple.Decimal.Rem, floats: math.Mod, divides: true, ints: func(a, b int64) (int64, bool) { return a % b, true }}
)

func (o *operator) apply(a, b Datum) Datum {
	if a.Kind != Int || b.Kind != Int {
		a, b = a.Number(), b.Number()
	}
	switch kind := max(a.Kind, b.Kind); {
	case a.Kind == Null || b.Kind == Null:
		return Datum{}
	case o.divides && b.Float() == 0 && (b.Kind != Decimal || b.Decimal().Sign() == 0):
		Fail("division by zero")
	case kind == Int:
		return ranged(o.ints(a.n, b.n))
	case kind == Decimal:
		return OfDecimal(must(o.decimals(a.Decimal(), b.Decimal())))
	case !math.IsInf(a.Float(), 0) && !math.IsInf(b.Float(), 0):
		return finite(o.floats(a.Float(), b.Float()))
	}
	return OfFloat(o.floats(a.Float(), b.Float()))
}

// Add adds two numbers, or a time and an interval.
func Add(a, b Datum) Datum {
	if isTemporal(a) || isTemporal(b) {
		return addTimes(a, b)
	}
	return add.apply(a, b)
}

// Subtract is Add's reverse, and also gives the interval between two times.
func Subtract(a, b Datum) Datum {
	if isTemporal(a) || isTemporal(b) || a.namesTime() && b.namesTime() {
		return subtractTimes(a, b)
	}
	return subtract.apply(a, b)
}

// Divide divides a number or an interval.
func Divide(a, b Datum) Datum {
	if a.Kind == Interval {
		return a.scaled(divide.apply(OfFloat(1), b))
	}
	return divide.apply(a, b)
}

func product(a, b Datum) Datum {
	if a.Kind == Interval {
		return a.scaled(b.Number())
	} else if b.Kind == Interval {
		return b.scaled(a.Number())
	}
	return multiply.apply(a, b)
}

// units returns a decimal's digits as a whole number.
func units(d tuple.Decimal) *big.Int {
	n, _ := new(big.Int).SetString(strings.Replace(d.String(), ".", "", 1), 10)
	return n
}

func tenTo(power int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(power)), nil)
}

// fraction returns a quotient to some places, which may be negative. It is cut short, or rounded with halves away from zero.
func fraction(a, b tuple.Decimal, places int, round bool) tuple.Decimal {
	above, below := units(a), units(b)
	if shift := places + b.Places() - a.Places(); shift >= 0 {
		above.Mul(above, tenTo(shift))
	} else {
		below.Mul(below, tenTo(-shift))
	}
	whole, rest := new(big.Int).QuoRem(above, below, new(big.Int))
	if round && rest.Lsh(rest, 1).CmpAbs(below) >= 0 {
		whole.Add(whole, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return must(tuple.ParseDecimal(whole.String() + "e" + strconv.Itoa(-places))).Round(max(places, 0))
}

func roundTo(d tuple.Decimal, places int64, round bool) tuple.Decimal {
	return fraction(d, tuple.NewDecimal(1, 0), int(min(max(places, -tuple.MaxDigits), tuple.MaxDigits)), round)
}

// leadingGroup returns the place and value of a number's first group of four digits, counted from the point, that is not zero.
func leadingGroup(d tuple.Decimal) (weight, group int) {
	digits := strings.TrimLeft(units(d).String(), "-0")
	if digits == "" {
		return 0, 0
	}
	exponent := len(digits) - d.Places() - 1
	group, _ = strconv.Atoi((digits + "000")[:exponent&3+1])
	return exponent >> 2, group
}

// Quotient has as many places as PostgreSQL gives it: enough for 16 digits, by its estimate in groups of four, and no fewer than either operand.
func Quotient(a, b tuple.Decimal) (tuple.Decimal, error) {
	above, first := leadingGroup(a)
	below, second := leadingGroup(b)
	weight := above - below
	if first <= second {
		weight--
	}
	return fraction(a, b, min(max(16-4*weight, a.Places(), b.Places()), tuple.MaxDigits), true), nil
}

// rounding takes an integer as a float, as PostgreSQL does.
func rounding(takes string, ofFloat func(float64) float64, ofDecimal func(d tuple.Decimal, places int64) tuple.Decimal) Function {
	return Function{Takes: takes, Call: func(a []Datum) Datum {
		if len(a) == 1 && a[0].Kind != Decimal {
			return OfFloat(ofFloat(a[0].Float()))
		}
		return OfDecimal(ofDecimal(a[0].Decimal(), optional(a, 1, OfInt(0)).n))
	}}
}

func ofFloat(name string, f func(float64) float64) Function {
	return Function{"f", Float, func(a []Datum) Datum { return defined(name, f(a[0].Float()), a) }}
}

func defined(name string, result float64, a []Datum) Datum {
	if math.IsNaN(result) || math.IsInf(result, 0) {
		Fail("%s of %s has no finite value", name, a[0])
	}
	return OfFloat(result)
}

func bitwise(f func(a, b int64) int64) Function {
	return Function{"ii", Int, func(a []Datum) Datum { return OfInt(f(a[0].n, a[1].n)) }}
}

var numberFunctions = map[string]Function{
	"+": {"**", Null, func(a []Datum) Datum { return Add(a[0], a[1]) }},
	"-": {"*|*", Null, func(a []Datum) Datum {
		if len(a) == 1 {
			return product(a[0], OfInt(-1))
		}
		return Subtract(a[0], a[1])
	}},
	"*": {"**", Null, func(a []Datum) Datum { return product(a[0], a[1]) }},
	"/": {"**", Null, func(a []Datum) Datum { return Divide(a[0], a[1]) }},
	"%": {"nn", Null, func(a []Datum) Datum { return remainder.apply(a[0], a[1]) }},
	"^": {"ff", Float, func(a []Datum) Datum { return defined("a power", math.Pow(a[0].Float(), a[1].Float()), a) }},
	"&": bitwise(func(a, b int64) int64 { return a & b }), "|": bitwise(func(a, b int64) int64 { return a | b }), "#": bitwise(func(a, b int64) int64 { return a ^ b }),
	"<<": bitwise(func(a, b int64) int64 { return a << (b & 63) }), ">>": bitwise(func(a, b int64) int64 { return a >> (b & 63) }),
	"abs": {"n", Null, func(a []Datum) Datum {
		if order, _ := Compare(a[0], OfInt(0), true); order < 0 {
			return product(a[0], OfInt(-1))
		}
		return a[0]
	}},
	"div": {"dd", Decimal, func(a []Datum) Datum {
		return OfDecimal(fraction(Subtract(a[0], remainder.apply(a[0], a[1])).Decimal(), a[1].Decimal(), 0, false))
	}},
	"round": rounding("n|i", math.RoundToEven, func(d tuple.Decimal, places int64) tuple.Decimal { return roundTo(d, places, true) }),
	"trunc": rounding("n|i", math.Trunc, func(d tuple.Decimal, places int64) tuple.Decimal { return roundTo(d, places, false) }),
	"floor": rounding("n", math.Floor, func(d tuple.Decimal, _ int64) tuple.Decimal { return d.Floor() }),
	"ceil":  rounding("n", math.Ceil, func(d tuple.Decimal, _ int64) tuple.Decimal { return d.Neg().Floor().Neg() }),
	"sign": rounding("n", func(f float64) float64 { return f / max(math.Abs(f), math.SmallestNonzeroFloat64) },
		func(d tuple.Decimal, _ int64) tuple.Decimal { return tuple.NewDecimal(int64(d.Sign()), 0) }),
	"sqrt": ofFloat("sqrt", math.Sqrt), "cbrt": ofFloat("cbrt", math.Cbrt), "exp": ofFloat("exp", math.Exp), "ln": ofFloat("ln", math.Log), "log10": ofFloat("log", math.Log10),
	"log": {"f|f", Float, func(a []Datum) Datum {
		if len(a) == 2 {
			return defined("log", math.Log2(a[1].Float())/math.Log2(a[0].Float()), a[1:])
		}
		return defined("log", math.Log10(a[0].Float()), a)
	}},
	"sin": ofFloat("sin", math.Sin), "cos": ofFloat("cos", math.Cos), "asin": ofFloat("asin", math.Asin), "acos": ofFloat("acos", math.Acos),
	"atan2":   {"ff", Float, func(a []Datum) Datum { return OfFloat(math.Atan2(a[0].Float(), a[1].Float())) }},
	"radians": ofFloat("radians", func(f float64) float64 { return f * (math.Pi / 180) }),
	"pi":      {"", Float, func([]Datum) Datum { return OfFloat(math.Pi) }},
}
