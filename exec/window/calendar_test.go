package window_test

import (
	"fmt"
	"testing"
	"time"

	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

// The independent answer is to walk through time, and to start a window wherever the name that the zone gives it changes.
func TestCalendarWindowsFollowTheirZone(t *testing.T) {
	const step, day = 15 * time.Minute, 24 * time.Hour
	shapes := map[string]struct {
		spec  window.Spec
		parts int
		name  func(time.Time) any
	}{
		"hours":      {window.Spec{Size: time.Hour}, 1, func(at time.Time) any { return at.Format("02 15 -0700") }},
		"six hours":  {window.Spec{Size: 6 * time.Hour}, 1, func(at time.Time) any { return at.Day()*4 + at.Hour()/6 }},
		"days":       {window.Spec{Size: day}, 1, func(at time.Time) any { return at.Day() }},
		"three days": {window.Spec{Size: 3 * day, Slide: day}, 3, func(at time.Time) any { return at.Day() }},
		"weeks":      {window.Spec{Size: 7 * day, FromMonday: true}, 1, func(at time.Time) any { return fmt.Sprint(at.ISOWeek()) }},
		"months":     {window.Spec{Months: 1}, 1, func(at time.Time) any { return at.Month() }},
		"quarters":   {window.Spec{Months: 3}, 1, func(at time.Time) any { return (at.Month() - 1) / 3 }},
		"two months": {window.Spec{Months: 2, SlideMonths: 1}, 2, func(at time.Time) any { return at.Month() }},
	}
	// Havana skips and repeats midnight, and Kathmandu is off by 45 minutes.
	for place, around := range map[string]string{"America/New_York": "2026-03-08", "Europe/Berlin": "2026-10-25", "America/Havana": "2026-11-01", "America/Santiago": "2026-09-06", "Asia/Kathmandu": "2026-01-01"} {
		zone, middle := must(time.LoadLocation(place)), must(time.Parse(time.DateOnly, around))
		for name, shape := range shapes {
			t.Run(place+" "+name, func(t *testing.T) {
				var events []Event
				var parts []Result
				for at := middle.Add(-200 * day); at.Before(middle.Add(200 * day)); at = at.Add(step) {
					if len(parts) == 0 || shape.name(at.In(zone)) != shape.name(at.Add(-step).In(zone)) {
						parts = append(parts, Result{Key: "k", Start: at.UnixMilli()})
					}
					if at.Sub(middle).Abs() < 2*day {
						events = append(events, Event{"k", at, 1})
						parts[len(parts)-1].Sum++
					}
				}
				var wanted []Result
				for i := range len(parts) - shape.parts {
					whole := Result{Key: "k", Start: parts[i].Start, End: parts[i+shape.parts].Start}
					for _, part := range parts[i : i+shape.parts] {
						whole.Sum += part.Sum
					}
					if whole.Sum > 0 {
						wanted = append(wanted, whole)
					}
				}
				shape.spec.Zone, shape.spec.Time = zone, "time"
				topo, source, _, results := direct(shape.spec, events...)
				source.End()
				tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
					c.WaitEnded()
					wantAll(t, results.All(), wanted...)
				})
			})
		}
	}
}
