package tuple

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func mustDecimal(t interface{ Fatal(...any) }, text string) Decimal {
	d, err := ParseDecimal(text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func mustValue(t *testing.T, v any) Value {
	value, err := ValueOf(v)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestDecimalsAgreeWithFractions(t *testing.T) {
	digits := rapid.StringMatching(`-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,30})?`)
	rational := func(text string) *big.Rat {
		r, _ := new(big.Rat).SetString(text)
		return r
	}
	rapid.Check(t, func(t *rapid.T) {
		x, y := digits.Draw(t, "x"), digits.Draw(t, "y")
		a, b := mustDecimal(t, x), mustDecimal(t, y)
		sum, _ := a.Add(b)
		difference, _ := a.Sub(b)
		product, _ := a.Mul(b)
		for got, want := range map[string]*big.Rat{
			sum.String(): new(big.Rat).Add(rational(x), rational(y)), difference.String(): new(big.Rat).Sub(rational(x), rational(y)),
			product.String(): new(big.Rat).Mul(rational(x), rational(y)), a.Round(2).String(): rational(rational(x).FloatString(2)), a.Trim().String(): rational(x),
		} {
			if rational(got).Cmp(want) != 0 {
				t.Fatalf("got %s, want %s", got, want.FloatString(60))
			}
		}
		value, _ := ValueOf(a)
		if back := value.Any().(Decimal); back.String() != a.String() || a.Sign() != 0 && value.String() != x || a.Cmp(b) != rational(x).Cmp(rational(y)) {
			t.Fatalf("%s came back as %s", x, back)
		}
	})
}

func TestAFloatsDecimalIsItsShortestSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.OneOf(rapid.Float64(), rapid.Map(rapid.Int64(), func(n int64) float64 { return float64(n) / 100 })).Draw(t, "f")
		if d, ok := DecimalOfFloat(f); !ok || d.Cmp(mustDecimal(t, fmt.Sprint(f))) != 0 {
			t.Fatalf("%v gives %s", f, d)
		}
	})
}

func TestADecimalHasALimit(t *testing.T) {
	for _, text := range []string{"1e1000", "1e-1001", "1e99999999999", strings.Repeat("9", 1<<20), "NaN", "0x10", "1_0", "", "-", "."} {
		if d, err := ParseDecimal(text); err == nil {
			t.Errorf("%.20s gives %.20s", text, d)
		}
	}
	large := mustDecimal(t, "1e999")
	if _, err := large.Mul(large); !errors.Is(err, errDigits) || len(large.String()) != MaxDigits {
		t.Error(err)
	}
}

func TestKeysIgnoreHowANumberOrTextIsHeld(t *testing.T) {
	var noted Row
	encoded, _ := noted.UntypedAs("1.200", Comma).Encoded()
	for _, pair := range [][2]Value{
		{mustValue(t, mustDecimal(t, "3.00")), mustValue(t, 3)}, {mustValue(t, mustDecimal(t, "0.10")), mustValue(t, 0.1)},
		{mustValue(t, mustDecimal(t, "18446744073709551615")), mustValue(t, uint64(math.MaxUint64))},
		{mustValue(t, mustDecimal(t, "0.12345678901234567890")), mustValue(t, mustDecimal(t, "0.1234567890123456789"))},
		{mustValue(t, Untyped("01067")), mustValue(t, "01067")}, {FieldOf(encoded, 0), mustValue(t, "1.200")},
	} {
		key := NewKey([]string{"k"}, []string{"k"})
		if a, b := pair[0], pair[1]; key.Hash([]byte(a.raw)) != key.Hash([]byte(b.raw)) || strings.Clone(key.Of(a.raw)) != key.Of(b.raw) {
			t.Errorf("%s and %s are different keys", a, b)
		}
	}
}

func TestNumbersAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string][4]string{ // by LikelyPoint, Point, Comma and EitherMark
		"1.200": {"1.200", "1.200", "1200", "?"}, "1,200": {"?", "1200", "1.200", "?"}, "192.168.100.200": {"!", "!", "192168100200", "!"},
		"0.125": {"0.125"}, "12,5": {"12.5"}, "1,234.50": {"1234.50"}, "1.234,50": {"1234.50"}, "1\u00a0234,5": {"1234.5"}, "1'234.5": {"1234.5"},
		"12,34,567": {"1234567"}, "\u221220.25": {"-20.25"}, "(20.25)": {"-20.25"}, "20,25-": {"-20.25"}, "１２.５": {"12.5"}, " +1.5E3 ": {"1500"},
		"1,23,4": {"!"}, "$5": {"!"}, "1_000": {"!"}, "-": {"!"}, "2026-03-01": {"!"}, "1 2": {"!"}, "NaN": {"!"}, "--5": {"!"},
	} {
		for mark := LikelyPoint; mark <= EitherMark; mark++ {
			d, err := ReadNumber(text, mark)
			got := d.String()
			if errors.Is(err, ErrAmbiguous) {
				got = "?"
			} else if err != nil {
				got = "!"
			}
			if got != want[mark] && (want[mark] != "" || got != want[0]) {
				t.Errorf("%q by mark %d: got %s, want %q", text, mark, got, want)
			}
		}
	}
}

func TestUntypedTextFitsAFieldOfTheTypeThatItReadsAs(t *testing.T) {
	type order struct {
		Zip   string
		Count int32
		Price Decimal
		Rate  float64
		Paid  bool
		At    time.Time
	}
	decoder, _ := NewDecoder[order]("orders", []string{"zip", "count", "price", "rate", "paid", "at"})
	decode := func(cells ...string) string {
		var row Row
		for _, cell := range cells {
			row.Untyped(cell)
		}
		var o order
		if err := decoder.Decode(string(row.encoded), &o); err != nil {
			return err.Error()
		}
		return fmt.Sprint(o)
	}
	if got := decode("01067", "4.0", "19.90", "0.5", "Yes", "2026-03-01T10:00:00Z"); got != "{01067 4 19.90 0.5 true 2026-03-01 10:00:00 +0000 UTC}" {
		t.Error(got)
	}
	if got := decode("01067", "4.5"); got != `field "count": the text "4.5" does not fit a int32` {
		t.Error(got)
	}
}

func TestTheOrderIsTotal(t *testing.T) {
	ascending := []any{nil, false, true, math.Inf(-1), Untyped("-3"), 0.1, mustDecimal(t, "0.10000000000000000001"), Untyped("9"), "10", Untyped("12,5"),
		int64(1<<53 + 1), uint64(1 << 63), math.Inf(1), Untyped("2026-03-01T10:00:00+02:00"), time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC),
		Untyped("2.3.2026"), Untyped("1 Apr 2026"), "", "Ann", Untyped("n/a")}
	var places []Ordered
	for _, v := range ascending {
		place, err := mustValue(t, v).Ordered()
		if err != nil {
			t.Fatal(err)
		}
		places = append(places, place)
	}
	for i, a := range places {
		if j := slices.IndexFunc(places, func(b Ordered) bool { return a.Compare(b) <= 0 && b.Compare(a) >= 0 }); j != i {
			t.Errorf("%v is not above %v", ascending[i], ascending[j])
		}
	}
	for _, v := range []any{math.NaN(), Untyped("1,200"), Untyped("03/04/2026"), []int{1}} {
		if _, err := mustValue(t, v).Ordered(); err == nil {
			t.Errorf("%v has a place", v)
		}
	}
}

func TestAnEventTimeIsInAnyUnit(t *testing.T) {
	const nanos = 1782907200_123_000_000
	for _, v := range []any{1782907200.123, 1782907200123, "1782907200123000", Untyped("1782907200123000000"), mustDecimal(t, "1782907200.123"), "2026-07-01 14:00:00.123 CEST"} {
		if got, err := mustValue(t, v).EventTime(); got != nanos {
			t.Errorf("%v: got %d, %v", v, got, err)
		}
	}
	for _, v := range []any{202607011200, Untyped("20260701"), "2026-07-01 12:00:00", math.NaN(), nil, true} {
		if got, err := mustValue(t, v).EventTime(); err == nil {
			t.Errorf("%v: got %d", v, got)
		}
	}
}
