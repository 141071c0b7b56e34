package datum

import (
	"math"
	"testing"
	"time"

	"github.com/gale/gale/exec/tuple"
)

func TestAShortcutGivesWhatItsFunctionDoes(t *testing.T) {
	values := []Datum{{}, OfBool(true), OfFloat(2), OfInt(7).AsCell()}
	for _, n := range []int64{0, 1, -1, 7, -2, 1e18, math.MaxInt64, math.MinInt64} {
		values = append(values, OfInt(n), OfDecimal(tuple.NewDecimal(n, 0)), OfDecimal(tuple.NewDecimal(n, 2)))
	}
	for _, text := range []string{"", "7", "hour", "second", "epoch", "dow", "YYYY-MM-DD HH24:MI", "mi:ss", "MS"} {
		values = append(values, OfText(text))
	}
	for _, text := range []string{"10 s", "-3 days 1 us", "1 month", "9000 days"} {
		values = append(values, OfText(text).To(Interval))
	}
	for _, at := range []time.Time{time.Unix(-61, 0), time.Unix(-1, 5e8), time.Unix(0, 0), time.Unix(59, 999_999_000), time.Unix(60, 0), time.UnixMicro(firstTime), time.UnixMicro(lastTime)} {
		values = append(values, OfTime(at.UTC()), OfTime(at.UTC()).To(Date))
	}
	for name, f := range Functions {
		shortcut, taken := NewShortcut(name), 0
		if shortcut == nil {
			continue
		}
		check := func(a, b Datum) {
			var got *Datum
			var want Datum
			err := Try(func() { want = f.With(2)([]Datum{a, b}) })
			if got = shortcut(&a, &b); got == nil {
				return
			} else if taken++; err != nil || got.Kind != want.Kind || got.Value() != want.Value() {
				t.Errorf("%s of the %s %s and the %s %s gives %s, and not %s (%v)", name, a.Kind, a, b.Kind, b, got, want, err)
			}
		}
		for _, a := range values {
			for _, b := range values {
				check(a, b)
			}
			for _, b := range values {
				check(b, a)
			}
		}
		if taken == 0 {
			t.Errorf("the shortcut of %s was never taken", name)
		}
	}
}
