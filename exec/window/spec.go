package window

import (
	"fmt"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

// Arrival is the Time of windows that go by when a tuple comes.
const Arrival = "arrival"

// Limits on a window's shape.
const (
	// MaxPanes is how many pieces a sliding window is kept in, at most.
	MaxPanes = 100_000
	MaxSize  = 10 * 365 * 24 * time.Hour
)

// Spec says which tuples make a window. Exactly one of Size, Months, Gap and Count is set.
type Spec struct {
	// Size and Slide make windows [start, end) that begin at multiples of the slide from the Unix epoch.
	// With no Slide they tumble.
	Size, Slide time.Duration
	// Months and SlideMonths make windows of whole months, from January 1970.
	Months, SlideMonths int
	// Zone, if set, has windows follow its clock, so that a day may have 23 or 25 hours. FromMonday counts them from a Monday, as weeks need.
	Zone       *time.Location
	FromMonday bool
	// Gap makes sessions, each of which ends that long after its last tuple.
	Gap time.Duration
	// Count and Every make a window of a key's last Count tuples after each Every. With no Every they tumble.
	Count, Every int
	// Time is Arrival, or the field with the event time. Lag is how far out of order that may be.
	Time string
	Lag  time.Duration
	// Idle, if set, is how long a partition with nothing to read holds the watermark back. It may be topology.NeverIdle.
	Idle time.Duration
	// Early, if set, is how often by the wall clock a window that is still open is emitted, as a row that later ones revise.
	Early time.Duration
	// Exact keeps the tuples, so that a result which has turned approximate can be made again from them. See Aggregate.Exactly.
	Exact bool
	// By lists the fields of the key.
	By []string
}

func (s *Spec) check() error {
	problem := func(key, format string, args ...any) error {
		return &conf.Problem{Key: key, Message: fmt.Sprintf(format, args...)}
	}
	kinds := 0
	for _, set := range []bool{s.Size != 0, s.Months != 0, s.Gap != 0, s.Count != 0} {
		if set {
			kinds++
		}
	}
	switch {
	case kinds != 1:
		return problem("size", "a window needs either a size or a gap, above 0")
	case min(s.Size, s.Slide, s.Gap, s.Lag) < 0 || min(s.Count, s.Every, s.Months, s.SlideMonths) < 0 || s.Months > 120 || max(s.Size, s.Gap, s.Lag) > MaxSize:
		return problem("size", "a window's size, slide, gap and lag must be from 0 to ten years")
	case s.Slide > 0 && s.Size == 0 || s.Every > 0 && s.Count == 0 || s.SlideMonths > 0 && s.Months == 0:
		return problem("slide", "a slide goes with a size, and both are times, both are months or both are counts")
	case s.Slide > s.Size || s.Every > s.Count || s.SlideMonths > s.Months:
		return problem("slide", "the slide is more than the size, so some tuples would be in no window")
	case s.Time == "":
		return problem("time", "a window needs a time: a field, or %s", Arrival)
	case s.Time == Arrival && s.Lag != 0:
		return problem("lag", "tuples are never late by their time of arrival, so there is no lag")
	case s.Time == Arrival && s.Idle != 0 || s.Idle < 0:
		return problem("idle", "idle is for a time from a field, and must be above 0")
	case s.Exact && s.Count > 0:
		return problem("exact", "exact is for windows by time and sessions")
	case s.Early < 0 || s.Early > 0 && s.Count > 0:
		return problem("early", "early is a time above 0, for windows by time and sessions")
	case (s.Zone != nil || s.FromMonday) && s.Size == 0 && s.Months == 0:
		return problem("timezone", "a timezone is for windows whose size is a time")
	}
	if c, _, _ := calendarOf(s); s.Zone != nil && c.length > 0 && c.length < 2*time.Hour {
		return problem("timezone", "with a timezone, either the slide must divide an hour, or it and the size must be multiples of one time of 2h or more")
	}
	if size, slide := s.shape(); s.Gap == 0 && size/gcd(size, slide) > MaxPanes {
		return problem("slide", "the window would be kept in more than %d pieces; choose a longer slide that divides the size", MaxPanes)
	}
	return nil
}

// revising says when a result is emitted again.
func (s *Spec) revising() conf.Revising {
	switch {
	case s.Early > 0:
		return conf.Always
	case s.Time == Arrival || s.Count > 0:
		return ""
	}
	return conf.WhenLate
}

// revised declares what a bolt with the spec does about revisions. What goes by arrival cannot take a tuple back.
func revised[I, O any](s *Spec, c *topology.Component[I, O]) *topology.Component[I, O] {
	if s.Time != Arrival && s.Count == 0 {
		c.TakesRevisions()
	}
	return c.Revises(s.revising())
}

// shape returns the size and the slide, in nanoseconds, months or tuples.
func (s *Spec) shape() (size, slide int64) {
	if size, slide = int64(s.Size)+int64(s.Count+s.Months), int64(s.Slide)+int64(s.Every+s.SlideMonths); slide == 0 {
		slide = size
	}
	return size, slide
}

func (s *Spec) String() string {
	switch size, slide := s.shape(); {
	case s.Gap > 0:
		return fmt.Sprint("sessions with a gap of ", s.Gap)
	case s.Count > 0:
		return fmt.Sprint(size, " tuples every ", slide)
	case s.Months > 0:
		return fmt.Sprint(size, " months every ", slide, " in ", s.Zone)
	case s.FromMonday:
		return fmt.Sprint(s.Size, " every ", time.Duration(slide), " from Monday in ", s.Zone)
	case s.Zone != nil:
		return fmt.Sprint(s.Size, " every ", time.Duration(slide), " in ", s.Zone)
	default:
		return fmt.Sprint(s.Size, " every ", time.Duration(slide))
	}
}

// reach returns how long after a tuple its last window can end.
func (s *Spec) reach() time.Duration {
	if s.Zone != nil || s.Months > 0 {
		return s.Size + time.Duration(s.Months)*31*day + 2*time.Hour
	}
	return s.Size + s.Gap
}
