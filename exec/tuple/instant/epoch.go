package instant

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Units has the names by which a type gives the unit of a number since the Unix epoch.
var Units = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

// A number's size gives its unit only between these bounds, in seconds. Below them lie dates such as 20260331,
// spreadsheets' day numbers, and Windows's and .NET's ticks.
const (
	leastSeconds = 1e8 // 1973
	leastFiner   = 7e8 // 1992
	mostSeconds  = 7e9 // 2191
)

// FromEpoch reads digits, with an optional sign and fraction, as that many units since the Unix epoch. With unit 0 their size gives it.
func FromEpoch(digits string, unit time.Duration) (time.Time, error) {
	whole, fraction, _ := strings.Cut(digits, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	billionths, fractionErr := strconv.ParseUint((fraction + "000000000")[:9], 10, 32)
	if err == nil && unit == 0 {
		unit = unitOf(n)
	}
	if err != nil || fractionErr != nil || unit == 0 {
		return time.Time{}, fmt.Errorf("%.40q is not a Unix time whose size tells its unit; give it the type `time s`, `time ms`, `time us` or `time ns`, or a layout such as `time 20060102`", digits)
	}
	perSecond, rest := int64(time.Second/unit), int64(billionths)*int64(unit)/1e9
	if whole[0] == '-' {
		rest = -rest
	}
	const yearOne, yearTenThousand = -62135596800, 253402300800
	if seconds := n / perSecond; seconds >= yearOne && seconds < yearTenThousand {
		return time.Unix(seconds, n%perSecond*int64(unit)+rest).UTC(), nil
	}
	return time.Time{}, fmt.Errorf("%.40q, in units of %s, is not between the years 1 and 9999", digits, unit)
}

func unitOf(n int64) time.Duration {
	if n >= leastSeconds && n < mostSeconds {
		return time.Second
	}
	for unit := time.Millisecond; unit > 0; unit /= 1000 {
		if seconds := n / int64(time.Second/unit); seconds >= leastFiner && seconds < mostSeconds {
			return unit
		}
	}
	return 0
}
