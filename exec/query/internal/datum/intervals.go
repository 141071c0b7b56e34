package datum

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// In microseconds:
	oneSecond, oneMinute, oneHour, oneDay = 1_000_000, 60 * oneSecond, 60 * oneMinute, 24 * oneHour
)

// intervalOf carries the fractions of months, of 30 days, and of days down.
func intervalOf(months, days, micros float64) Datum {
	days += math.Round((months-math.Trunc(months))*30*oneSecond) / oneSecond
	micros += (days - math.Trunc(days)) * oneDay
	if !(max(math.Abs(months), math.Abs(days)/30, math.Abs(micros)/30/oneDay) < 1e6) {
		Fail("interval out of range")
	}
	return Datum{Kind: Interval, months: int32(months), days: int32(days), n: int64(math.RoundToEven(micros))}
}

// span is an interval's length in microseconds, for comparing it.
func (d Datum) span() int64 { return (int64(d.months)*30+int64(d.days))*oneDay + d.n }

// Duration returns an interval that has no months.
func (d Datum) Duration() time.Duration {
	if d = d.To(Interval); d.months != 0 || max(d.span(), -d.span()) > 200*365*oneDay {
		Fail("the interval %s has months or years, which differ in length; give it in days or less", d)
	}
	return time.Duration(d.span()) * time.Microsecond
}

func (d Datum) scaled(factor Datum) Datum {
	if f := factor.Float(); factor.Kind != Null {
		return intervalOf(float64(d.months)*f, float64(d.days)*f, float64(d.n)*f)
	}
	return Datum{}
}

// unitNames gives the unit for each of its spellings, less any final s.
var unitNames = map[string]string{"u": "microsecond", "usec": "microsecond", "msec": "millisecond", "sec": "second", "": "second", "m": "minute", "min": "minute",
	"h": "hour", "hr": "hour", "d": "day", "w": "week", "mon": "month", "y": "year", "yr": "year"}

func unitOf(name string) string {
	if name = strings.ToLower(name); name == "ms" {
		return "millisecond"
	}
	name = strings.TrimSuffix(name, "s")
	return cmp.Or(unitNames[name], name)
}

// unitLengths has months, days and microseconds.
var unitLengths = map[string][3]float64{"microsecond": {2: 1}, "millisecond": {2: 1000}, "second": {2: oneSecond}, "minute": {2: oneMinute}, "hour": {2: oneHour},
	"day": {1: 1}, "week": {1: 7}, "month": {1}, "year": {12}}

var intervalPart = regexp.MustCompile(`^\s*([+-]?)\s*(\d+\.?\d*|\.\d+)(?::(\d+)(?::(\d+\.?\d*))?|\s*([a-zA-Z]*))[\s,]*`)

func parseInterval(text string) Datum {
	var sum [3]float64
	rest, ago := strings.CutSuffix(strings.TrimSpace(text), "ago")
	for first := true; first || rest != ""; first = false {
		part := intervalPart.FindStringSubmatch(rest)
		if part == nil {
			return OfText(text).isNo(Interval)
		}
		number := func(i int) float64 { return must(strconv.ParseFloat(part[1]+"0"+part[i], 64)) }
		lengths, known := unitLengths[unitOf(part[5])]
		if rest = rest[len(part[0]):]; !known {
			return OfText(text).isNo(Interval)
		} else if part[3] != "" {
			sum[2] += number(2)*oneHour + number(3)*oneMinute + number(4)*oneSecond
			continue
		}
		for i := range sum {
			sum[i] += number(2) * lengths[i]
		}
	}
	if ago {
		return intervalOf(-sum[0], -sum[1], -sum[2])
	}
	return intervalOf(sum[0], sum[1], sum[2])
}

func (d Datum) intervalText() string {
	var parts []string
	plus := ""
	for i, count := range []int32{d.months / 12, d.months % 12, d.days} {
		if count == 0 {
			continue
		}
		part := fmt.Sprint(count, " ", []string{"year", "mon", "day"}[i])
		if count != 1 {
			part += "s"
		}
		if count > 0 {
			parts, plus = append(parts, plus+part), ""
		} else {
			parts, plus = append(parts, part), "+"
		}
	}
	if n := max(d.n, -d.n); n != 0 || parts == nil {
		if d.n < 0 {
			plus = "-"
		}
		parts = append(parts, fmt.Sprintf("%s%02d:%s", plus, n/oneHour, time.UnixMicro(n).UTC().Format("04:05.999999")))
	}
	return strings.Join(parts, " ")
}

func (d Datum) intervalField(unit string) (_ int64, places uint8) {
	seconds := d.n % oneMinute
	switch unit {
	case "epoch":
		return d.span() + int64(d.months/12)*(5*oneDay+6*oneHour), 6
	case "second":
		return seconds, 6
	case "millisecond":
		return seconds, 3
	}
	n, known := map[string]int64{"year": int64(d.months / 12), "month": int64(d.months % 12), "day": int64(d.days), "hour": d.n / oneHour, "minute": d.n / oneMinute % 60, "microsecond": seconds}[unit]
	if !known {
		Fail("unit %q not supported for type interval", unit)
	}
	return n, 0
}
