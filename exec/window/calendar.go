package window

import (
	"cmp"
	"time"
)

const day = 24 * time.Hour

// calendar numbers the periods of a zone's clock or calendar, so that windows of uneven lengths can be worked out as even ones.
// The nil calendar's periods are the nanoseconds since the Unix epoch.
type calendar struct {
	zone *time.Location
	// A period is that many months, or that long by the zone's clock. With neither, it is a nanosecond.
	months int
	length time.Duration
	// shift is how long before the Unix epoch, by that clock, period 0 begins.
	shift time.Duration
}

// calendarOf returns a spec's calendar, with the size and the slide in its periods.
func calendarOf(s *Spec) (c *calendar, size, slide int64) {
	size, slide = s.shape()
	if s.Zone == nil && s.Months == 0 && !s.FromMonday {
		return nil, size, slide
	}
	c, period := &calendar{zone: cmp.Or(s.Zone, time.UTC)}, gcd(size, slide)
	if s.FromMonday {
		c.shift = 3 * day
	}
	switch {
	case s.Months > 0:
		c.months = int(period)
	case int64(time.Hour)%slide == 0: // clocks change by whole hours, so such windows stay even
		_, offset := time.Date(2026, time.January, 1, 0, 0, 0, 0, c.zone).Zone()
		c.shift, period = time.Duration(offset)*time.Second%time.Hour, 1
	default:
		c.length = time.Duration(period)
	}
	return c, size / period, slide / period
}

// wall returns what the zone's clock shows at a time, as if that were in UTC.
func (c *calendar) wall(at time.Time) time.Time {
	_, offset := at.In(c.zone).Zone()
	return at.Add(time.Duration(offset) * time.Second).UTC()
}

// period returns the last that begins no later than a time.
func (c *calendar) period(at int64) (period int64) {
	if c == nil {
		return at
	}
	const margin = 2 * int64(MaxSize) // which keeps the sums here in range
	at = min(max(at, -1<<63+margin), 1<<63-1-margin)
	switch {
	case c.months > 0:
		year, month, _ := c.wall(timeOf(at)).Date()
		period = floorTo(int64(12*(year-1970)+int(month)-1), int64(c.months)) / int64(c.months)
	case c.length > 0:
		period = floorTo(c.wall(timeOf(at)).Add(c.shift).UnixNano(), int64(c.length)) / int64(c.length)
	default:
		return at + int64(c.shift)
	}
	if c.start(period+1).UnixNano() <= at { // the clock has been put back across the period's end
		period++
	}
	return period
}

// start returns when the zone's clock first shows a period's beginning, or leaps past it.
func (c *calendar) start(period int64) time.Time {
	var wall time.Time
	switch {
	case c == nil:
		return timeOf(period)
	case c.months > 0:
		wall = time.Date(1970, time.Month(1+int(period)*c.months), 1, 0, 0, 0, 0, time.UTC)
	case c.length > 0:
		wall = timeOf(period * int64(c.length)).Add(-c.shift)
	default:
		return timeOf(period).Add(-c.shift).In(c.zone)
	}
	before := wall.Add(-day).In(c.zone) // no zone changes twice in two days
	_, change := before.ZoneBounds()
	at := wall.Add(before.Sub(c.wall(before)))
	if !change.IsZero() && !at.Before(change) {
		if at = wall.Add(change.Sub(c.wall(change))); at.Before(change) {
			at = change
		}
	}
	return at.In(c.zone)
}
