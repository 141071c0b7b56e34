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
	// Remove, if set, takes back a tuple that was added, and reports whether it could. Otherwise the A is made again from the rest.
	Remove func(from *A, in I) bool
	// Merge takes in a later part of the window. It must not change that, nor keep what that refers to. Tumbling windows need none.
	Merge func(into *A, later A)
	// Emit gives a window's result. Out has its key. It is called again when the window changes, and what differs goes out as revisions.
	Emit func(w Window, a A, out *topology.Out[O]) error
	// Exactly, if set, reports whether an A has turned approximate, and then returns an empty one that never will. That is not stored.
	Exactly func(a A) (empty A, approximate bool)
	// Meaning, if set, describes what an A holds. A later version with another meaning is refused, as it would misread them.
	Meaning string
	// fields is set for the built-in aggregates. KeepsTuples follows from the Spec.
	fields      *fieldList
	keepsTuples bool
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
	return b.divertLate(in, b.take(in, out), out)
}

func (b bolt[I, O]) take(in I, out *topology.Out[O]) error {
	at, err := out.Time()
	if err != nil {
		return err
	}
	return b.add(in, at.UnixNano(), out)
}

// divertLate follows take, and passes on any other error than errLate.
func (b bolt[I, O]) divertLate(in I, err error, out *topology.Out[O]) error {
	if err != errLate { //nolint:errorlint // it is never wrapped, and this is each tuple's path
		return err
	}
	at, _ := out.Time() // take has read it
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
	aggregate.keepsTuples = spec.Exact
	switch {
	case spec.Gap > 0:
		kind = newSessions(int64(spec.Gap), newGathering(&spec, aggregate))
	case spec.Count > 0:
		kind = newCounted(size, slide, aggregate)
	default:
		kind = newTimed(&spec, newGathering(&spec, aggregate))
	}
	if aggregate.fields != nil {
		aggregate.fields.keepIn(kind.states()[0])
	} else if aggregate.Meaning != "" {
		topology.Meaning(kind.states()[0], conf.AggregatesPart, aggregate.Meaning)
	}
	displayOf("window", spec, aggregate.fields).keepIn(kind.states()[0])
	return revised(&spec, add(t, id, parallelism, &spec, kind, inputs)), nil
}

func add[I, O any](t *topology.Topology, id string, parallelism int, spec *Spec, kind assigner[I, O], inputs []topology.Input[I]) *topology.Component[I, O] {
	topology.Meaning(kind.states()[0], "windows", spec.String())
	return addTimed(t, id, parallelism, spec, spec.reach(), kind, inputs).TimerField("end")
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
