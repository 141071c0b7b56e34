package relation

import (
	"testing"

	"github.com/gale/gale/exec/query/internal/datum"
)

func TestASlidingFrameReadsEachRowAtMostTwice(t *testing.T) {
	const rows, behind = 500, 40
	value := func(i int) datum.Datum {
		if i%7 == 0 {
			return datum.Datum{}
		}
		return datum.OfInt(i * 37 % 101)
	}
	for _, function := range []string{Count, Sum, Avg, Min, Max, FirstValue, LastValue} {
		var s sliding
		reads := 0
		for last := range rows {
			var want total
			first := max(last-behind, 0)
			for i := first; i <= last; i++ {
				want.add(function, new(value(i)), 1)
			}
			got := s.total(function, first, last, func(i int) datum.Datum { reads++; return value(i) })
			if got, want := got.result(function).String(), want.result(function).String(); got != want {
				t.Fatalf("the %s up to row %d is %s, and not %s", function, last, got, want)
			}
		}
		if reads > 2*rows {
			t.Errorf("%s made %d reads of %d rows", function, reads, rows)
		}
	}
}
