package figures

import (
	"slices"
	"time"

	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// recently is the window behind rates. Its steps are seconds, so that it follows a change soon.
const recently api.Window = "now"

// A component's windows move on in small steps, which are also its history. Tasks are many, so theirs are few.
const componentSteps, taskSteps = 60, 10

var spans = map[api.Window]time.Duration{
	recently: stats.RecentSpan, api.TenMinutes: 10 * time.Minute, api.ThreeHours: 3 * time.Hour, api.OneDay: 24 * time.Hour,
}

// step is what the heartbeats that came from Start on have brought. They cover the time From to To.
type step struct {
	Start time.Time `json:"start"`
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
	stats.Tally
}

func (s *step) cover(from, to time.Time) {
	if s.From.IsZero() || from.Before(s.From) {
		s.From = from
	}
	if to.After(s.To) {
		s.To = to
	}
}

// perSecond returns the step with its sums as rates, which add up over nodes.
func (s step) perSecond() (rates stats.Tally) {
	if length := s.To.Sub(s.From); length > 0 {
		rates.Add(s.Tally, 1/length.Seconds())
	}
	return rates
}

// heartbeatSlack is how much the times that two nodes' steps cover may differ only because their heartbeats are not in phase.
const heartbeatSlack = 2 * time.Second

// byStart groups nodes' steps by Unix time. One that has just begun lacks some heartbeats, and one that is too old is a lost node's.
func byStart(steps []step, window api.Window, now time.Time) map[int64][]step {
	parts := map[int64][]step{}
	for _, part := range steps {
		if age := now.Sub(part.Start); age >= heartbeatSlack && age <= spans[window] {
			parts[part.Start.Unix()] = append(parts[part.Start.Unix()], part)
		}
	}
	return parts
}

// ratesOf adds up several nodes' parts of one step. Tasks that have moved were on each node for only some of it.
func ratesOf(parts []step) (rates stats.Tally) {
	var whole step
	for _, part := range parts {
		if earliest := part.Start.Add(-heartbeatSlack); part.From.Before(earliest) { // a daemon is catching up with its workers
			part.From = earliest
		}
		whole.cover(part.From, part.To)
	}
	for _, part := range parts {
		if part.To.Sub(part.From) < whole.To.Sub(whole.From)-heartbeatSlack {
			part.From, part.To = whole.From, whole.To
		}
		rates.Add(part.perSecond(), 1)
	}
	return rates
}

// series is one tally in every window.
type series struct {
	Total stats.Tally `json:"total"`
	// Steps holds each window's, oldest first.
	Steps map[api.Window][]step `json:"steps,omitempty"`
}

// add takes what has happened in the time from to now.
func (s *series) add(change stats.Tally, from, now time.Time, steps int) {
	if s.Total.Add(change, 1); s.Steps == nil {
		s.Steps = map[api.Window][]step{}
	}
	for window, span := range spans {
		start := now.Truncate(span / time.Duration(steps))
		if window == recently {
			start = now.Truncate(time.Second)
		}
		ring := s.Steps[window]
		if len(ring) == 0 || ring[len(ring)-1].Start.Before(start) {
			ring = append(slices.Delete(ring, 0, len(ring)-len(s.within(window, now))), step{Start: start})
		}
		last := &ring[len(ring)-1]
		last.Add(change, 1)
		last.cover(from, now)
		s.Steps[window] = ring
	}
}

func (s *series) within(window api.Window, now time.Time) []step {
	ring := s.Steps[window]
	for len(ring) > 0 && now.Sub(ring[0].Start) >= spans[window] {
		ring = ring[1:]
	}
	return ring
}

// in returns a copy of a window's tally. That of recently holds rates.
func (s *series) in(window api.Window, now time.Time) stats.Tally {
	var sum step
	if window == api.AllTime {
		sum.Add(s.Total, 1)
	}
	for _, one := range s.within(window, now) {
		sum.Add(one.Tally, 1)
		sum.cover(one.From, one.To)
	}
	if window == recently {
		return sum.perSecond()
	}
	return sum.Tally
}

// capacity is that of a task. It reads two sums, so that a snapshot can ask it of every task.
func (s *series) capacity(window api.Window, now time.Time) float64 {
	if window == api.AllTime {
		return share(s.Total, stats.Busy)
	}
	var busy, elapsed float64
	for _, one := range s.within(window, now) {
		busy, elapsed = busy+one.Sums[stats.Busy], elapsed+one.Sums[stats.Elapsed]
	}
	return ratio(busy, elapsed)
}

func share(t stats.Tally, f stats.Figure) float64 { return ratio(t.Sums[f], t.Sums[stats.Elapsed]) }

func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return min(max(part/whole, 0), 1)
}
