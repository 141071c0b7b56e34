package datum

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

func timeOf(kind Kind, t time.Time) Datum {
	if year := t.Year(); year < 1 || year > 9999 {
		Fail("%s out of range: years are from 1 to 9999", kind)
	}
	return Datum{Kind: kind, n: t.Round(time.Microsecond).UnixMicro()}
}

// wallClock returns what a clock reads at a time in its zone, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// inZone reverses wallClock. A reading that comes twice or never is taken at the lower of the offsets around it, as standard time.
func inZone(wall time.Time, zone *time.Location) time.Time {
	_, before := wall.Add(-day).In(zone).Zone()
	_, after := wall.Add(day).In(zone).Zone()
	for _, offset := range []int{min(before, after), max(before, after)} {
		if t := wall.Add(-time.Duration(offset) * time.Second); wallClock(t.In(zone)).Equal(wall) {
			return t
		}
	}
	return wall.Add(-time.Duration(before) * time.Second)
}

var zones sync.Map

func zoneOf(name Datum) *time.Location {
	zone, loaded := zones.Load(name.text)
	if !loaded {
		if strings.ContainsAny(name.text, "+-") && !strings.Contains(name.text, "/") {
			Fail("the time zone %q is an offset, whose sign PostgreSQL reverses; name the zone, such as Europe/Paris", name.text)
		}
		zone = must(instant.LoadZone(name.text))
		zones.Store(strings.Clone(name.text), zone)
	}
	return zone.(*time.Location)
}

func isTemporal(d Datum) bool { return d.Kind.IsTime() || d.Kind == Interval }

func (d Datum) namesTime() bool {
	return d.Kind.IsText() && Try(func() { d.Number() }) != nil && Try(func() { d.AnyTime() }) == nil
}

func addTimes(a, b Datum) Datum {
	switch {
	case a.isMissing() || b.isMissing():
		return Datum{}
	case b.Kind.IsTime() && !a.Kind.IsTime(), a.Kind == Interval && b.namesTime():
		return addTimes(b, a)
	case a.Kind == Date && (b.Kind == Int || b.Kind == Untyped):
		return timeOf(Date, a.Time().AddDate(0, 0, int(clamped(b.To(Int)))))
	case a.Kind == Interval:
		b = b.To(Interval)
		return intervalOf(float64(a.months+b.months), float64(a.days+b.days), float64(a.n+b.n))
	}
	a, b = a.AnyTime(), b.To(Interval)
	t := a.Time()
	first := t.AddDate(0, 0, 1-t.Day()).AddDate(0, int(b.months), 0)
	t = first.AddDate(0, 0, min(t.Day(), first.AddDate(0, 1, -1).Day())-1+int(b.days))
	return timeOf(min(a.Kind, Stamp), time.UnixMicro(t.UnixMicro()+b.n).UTC())
}

func subtractTimes(a, b Datum) Datum {
	switch {
	case a.isMissing() || b.isMissing():
		return Datum{}
	case a.Kind == Date && (b.Kind == Date || b.Kind == Text):
		return OfInt((a.n - b.To(Date).n) / oneDay)
	case b.Kind.IsTime() || b.namesTime():
		between := a.AnyTime().n - b.AnyTime().n
		return Datum{Kind: Interval, days: int32(between / oneDay), n: between % oneDay}
	case b.Kind == Text:
		b = b.To(Interval)
	}
	return addTimes(a, product(b, OfInt(-1)))
}

// Binned returns the last time, up to d, that is a whole number of strides from the origin.
func Binned(d Datum, stride time.Duration, origin int64) Datum {
	step := stride.Microseconds()
	if step <= 0 {
		Fail("stride must be greater than zero")
	}
	return Datum{Kind: d.Kind, n: d.n - ((d.n-origin)%step+step)%step}
}

func truncated(unit string, t time.Time) time.Time {
	year, month, _ := t.Date()
	switch unit = unitOf(unit); unit {
	case "year":
		month = time.January
	case "quarter":
		month -= (month - 1) % 3
	case "month":
	case "week", "day":
		return t.Truncate(day * time.Duration(unitLengths[unit][1])) // the year 1 began on a Monday
	default:
		if unitLengths[unit][2] == 0 {
			Fail("unit %q not recognized", unit)
		}
		return t.Truncate(time.Duration(unitLengths[unit][2]) * time.Microsecond)
	}
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
}

func truncate(a []Datum) Datum {
	if len(a) == 3 {
		zone := zoneOf(a[2])
		wall := wallClock(a[1].Time().In(zone))
		cut := truncated(a[0].text, wall)
		if unitLengths[unitOf(a[0].text)][2] == 0 {
			return OfTime(inZone(cut, zone))
		}
		return OfTime(a[1].Time().Add(cut.Sub(wall)))
	} else if a[1].Kind == Stamp {
		return timeOf(Stamp, truncated(a[0].text, a[1].Time()))
	}
	return OfTime(truncated(a[0].text, a[1].Time()))
}

var timeFields = map[string]func(t time.Time) int{
	"year": time.Time.Year, "day": time.Time.Day, "hour": time.Time.Hour, "minute": time.Time.Minute, "doy": time.Time.YearDay,
	"month":   func(t time.Time) int { return int(t.Month()) },
	"quarter": func(t time.Time) int { return int(t.Month()+2) / 3 },
	"dow":     func(t time.Time) int { return int(t.Weekday()) },
	"isodow":  func(t time.Time) int { return int(t.Weekday()+6)%7 + 1 },
	"week":    func(t time.Time) int { _, week := t.ISOWeek(); return week },
	"isoyear": func(t time.Time) int { year, _ := t.ISOWeek(); return year },
}

func extract(a []Datum) Datum {
	unit, d := unitOf(a[0].text), a[1]
	if d.Kind == Interval {
		return OfDecimal(tuple.NewDecimal(d.intervalField(unit)))
	} else if d = d.AnyTime(); d.Kind == Null {
		return d
	} else if field := timeFields[unit]; field != nil {
		return OfDecimal(tuple.NewDecimal(int64(field(d.Time())), 0))
	} else if unit == "epoch" {
		return OfDecimal(tuple.NewDecimal(d.n, 6))
	} else if unitLengths[unit][2] == 0 {
		Fail("unit %q not recognized", unit)
	}
	return OfDecimal(tuple.NewDecimal(Datum{n: d.n - Binned(d, time.Minute, 0).n}.intervalField(unit)))
}

var timeFunctions = map[string]Function{
	"date_trunc": {"tw|t", Null, truncate},
	"extract":    {"t*", Decimal, extract},
	"date_part":  {"t*", Float, func(a []Datum) Datum { return extract(a).To(Float) }},
	"date_bin":   {"vww", Null, func(a []Datum) Datum { return Binned(a[1].To(min(a[1].Kind, Stamp)), a[0].Duration(), a[2].n) }},
	"date":       {"w", Date, func(a []Datum) Datum { return a[0].To(Date) }},
	"to_char":    {"wt", Text, toChar},
	"to_timestamp": {"f", Time, func(a []Datum) Datum {
		return OfTime(time.UnixMicro(OfFloat(math.RoundToEven(a[0].Float() * oneSecond)).To(Int).n))
	}},
	"make_date": {"iii", Date, func(a []Datum) Datum { return OfText(fmt.Sprintf("%04d-%02d-%02d", a[0].n, a[1].n, a[2].n)).To(Date) }},
	"timezone": {"tw", Null, func(a []Datum) Datum {
		if a[1].Kind == Stamp {
			return OfTime(inZone(a[1].Time(), zoneOf(a[0])))
		}
		return timeOf(Stamp, wallClock(a[1].Time().In(zoneOf(a[0]))))
	}},
}
