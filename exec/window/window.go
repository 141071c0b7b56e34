// Package window has bolts that gather tuples by key and by time or count: windows, joins, running counts and top N.
// All keep their contents in managed state, so they commit with their timers and watermarks.
package window

import (
	"errors"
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

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// floorTo rounds down, before the epoch too.
func floorTo(n, step int64) int64 { return n - (n%step+step)%step }

func timeOf(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }

// Window is one that has closed. A window by count runs from the time of its earliest tuple to that of its latest.
type Window struct{ Start, End time.Time }

// Aggregate folds inputs into an A as they come, so a window keeps no tuples. A is stored, so it must be a type that can travel.
type Aggregate[I, A, O any] struct {
	// Add takes in one tuple, starting from the zero A. If it returns an error it must have changed nothing.
	Add func(into *A, in I) error
	// Merge takes in a later part of the window. It must not change that, nor keep what that refers to. Tumbling windows need none.
	Merge func(into *A, later A)
	// Emit gives a window's result. Out has its key. It is called again when the window changes, and what differs goes out as revisions.
	Emit func(w Window, a A, out *topology.Out[O]) error
	// Exactly, if set, reports whether an A has turned approximate, and then returns an empty one that never will. That is not stored.
	Exactly func(a A) (empty A, approximate bool)
	// Meaning, if set, describes what an A holds. A later version with another meaning is refused, as it would misread them.
	Meaning string
}

// Late names the stream of the inputs that are beyond the lag in their own partition. With no subscriber those revise their windows,
// unless these have been forgotten: then they are rejected.
// For inputs that are Tuples, list its fields in topology.Side.
func Late[I any]() topology.Named[I] { return conf.LateStream }

// assigner is one kind of window.
type assigner[I, O any] interface {
	// add returns errLate for a tuple that it does not take.
	add(in I, at int64, out *topology.Out[O]) error
	fire(at int64, out *topology.Out[O]) error
	states() []topology.State
}

// bolt has no memory of its own, so all tasks share one.
type bolt[I, O any] struct{ assigner[I, O] }

func (b bolt[I, O]) Process(in I, out *topology.Out[O]) error {
	at, err := out.Time()
	if err != nil {
		return err
	}
	if err = b.add(in, at.UnixNano(), out); err != errLate { //nolint:errorlint // it is never wrapped, and this is each tuple's path
		return err
	}
	if !out.Heard(conf.LateStream) || out.Change().Kind != topology.Added {
		return topology.Reject(fmt.Errorf("it is late: its time is %s, the watermark had reached %s, and results that old are no longer kept (see %s)",
			at.Format(time.RFC3339Nano), out.Watermark().Format(time.RFC3339Nano), conf.KeyArchive))
	}
	topology.To(out, Late[I]()).Emit(in)
	return nil
}

func (b bolt[I, O]) Timer(at time.Time, out *topology.Out[O]) error {
	return b.fire(at.UnixNano(), out)
}

// earlyBolt emits the open windows of each key that has had a tuple, once in each period.
type earlyBolt[I, O any] struct {
	bolt[I, O]
	period time.Duration
}

func (b earlyBolt[I, O]) Process(in I, out *topology.Out[O]) error {
	out.SetWallTimer(time.Now().Truncate(b.period).Add(b.period))
	return b.bolt.Process(in, out)
}

func (b earlyBolt[I, O]) WallTimer(_ time.Time, out *topology.Out[O]) error {
	return b.assigner.(interface{ fireEarly(*topology.Out[O]) error }).fireEarly(out)
}

// Add adds a bolt that emits an aggregate of each key's tuples in each window. Empty windows are not emitted.
// With several tasks, its inputs must be grouped by the fields of spec.By.
func Add[I, A, O any](t *topology.Topology, id string, parallelism int, spec Spec, aggregate Aggregate[I, A, O],
	inputs ...topology.Input[I],
) (*topology.Component[I, O], error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	size, slide := spec.shape()
	if aggregate.Add == nil || aggregate.Emit == nil || aggregate.Merge == nil && (size != slide || spec.Gap > 0) {
		return nil, errors.New("an aggregate needs Add and Emit and, unless its windows tumble, Merge")
	}
	var kind assigner[I, O]
	switch {
	case spec.Gap > 0:
		kind = newSessions(int64(spec.Gap), newGathering(&spec, aggregate))
	case spec.Count > 0:
		kind = newCounted(size, slide, aggregate)
	default:
		kind = newTimed(&spec, newGathering(&spec, aggregate))
	}
	if aggregate.Meaning != "" {
		topology.Meaning(kind.states()[0], "aggregates", aggregate.Meaning)
	}
	return revised(&spec, add(t, id, parallelism, &spec, kind, inputs)), nil
}

func add[I, O any](t *topology.Topology, id string, parallelism int, spec *Spec, kind assigner[I, O], inputs []topology.Input[I]) *topology.Component[I, O] {
	topology.Meaning(kind.states()[0], "windows", spec.String())
	return addTimed(t, id, parallelism, spec, spec.reach(), kind, inputs)
}

// addTimed adds a bolt with a spec's key and clock, whose timers are up to that long after their tuples.
func addTimed[I, O any](t *topology.Topology, id string, parallelism int, spec *Spec, reach time.Duration, kind assigner[I, O],
	inputs []topology.Input[I],
) *topology.Component[I, O] {
	var c *topology.Component[I, O]
	if b := (bolt[I, O]{kind}); spec.Early > 0 {
		c = topology.AddBolt(t, id, parallelism, func() earlyBolt[I, O] { return earlyBolt[I, O]{b, spec.Early} }, inputs...)
	} else {
		c = topology.AddBolt(t, id, parallelism, func() bolt[I, O] { return b }, inputs...)
	}
	if c.Key(spec.By...).Keeps(topology.Uncopied(kind.states()...)...).TimersReach(reach).Stateless(); spec.Time != Arrival {
		c.EventTime(spec.Time, spec.Lag)
	}
	if spec.Idle > 0 {
		c.IdleAfter(spec.Idle)
	}
	return c
}

// editable is a topology.Map, or a spillingMap.
type editable[K comparable, V any] interface {
	Edit(out topology.Keyed, k K) (value *V, added bool)
	Delete(out topology.Keyed, k K)
}

// addTo adds a tuple to a piece of a window, and leaves no piece behind that has none.
func addTo[K comparable, V, O any](pieces editable[K, V], k K, out *topology.Out[O], add func(piece *V, added bool) error) (added bool, _ error) {
	piece, added := pieces.Edit(out, k)
	err := add(piece, added)
	if err != nil && added {
		pieces.Delete(out, k)
	}
	return added && err == nil, err
}
