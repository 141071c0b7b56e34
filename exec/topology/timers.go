package topology

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/tuple"
)

// Timed is a bolt with timers, which are managed state. Timer is called under the timer's key, at the end of the
// transaction in which the bolt's clock reaches it. At the end of input all that are left are called. An error rolls back.
type Timed[O any] interface {
	Timer(at time.Time, out *Out[O]) error
}

// WallTimed is a Timed bolt with further timers, which go by the wall clock even if its own is that of events.
type WallTimed[O any] interface {
	WallTimer(at time.Time, out *Out[O]) error
}

// Never is the time of a timer that only the end of input fires.
var Never = time.Unix(0, math.MaxInt64).UTC()

// EventTime makes a bolt's clock follow a field of its inputs: a time, text with a zone, or a Unix time.
// Its watermark stays lag behind the slowest partition of the sources. Without this, its clock is the wall's.
func (c *Component[I, O]) EventTime(field string, lag time.Duration) *Component[I, O] {
	if c.node.description.EventTime = (&conf.EventTime{Field: field, Lag: lag}); c.node.code.Timed {
		c.node.timers().Shape["clock"] = "event time"
	} else {
		c.node.report(errors.New("EventTime needs a bolt with a Timer method"))
	}
	return c
}

// Forwards says that each emit has these fields as its input had them. The times of the inputs that the bolt drops then move later watermarks too.
func (c *Component[I, O]) Forwards(fields ...string) *Component[I, O] {
	c.node.description.Forwards = fields
	return c
}

// NeverIdle is for IdleAfter.
const NeverIdle = txn.NeverIdle

// IdleAfter sets how long a partition with nothing to read still holds the watermark back, whatever delays it has shown. When all
// have been quiet for that long, event time runs on with the wall clock, even if they were not keeping up with it. It follows EventTime.
func (c *Component[I, O]) IdleAfter(idle time.Duration) *Component[I, O] {
	if events := c.node.description.EventTime; events == nil || idle <= 0 {
		c.node.report(errors.New("IdleAfter needs EventTime, and a time above 0"))
	} else {
		events.Idle = idle
	}
	return c
}

// AwaitsInputs holds the watermark back until each input has passed it or has ended, however long that is quiet.
// It is for a bolt that reports what did not come. It follows EventTime.
func (c *Component[I, O]) AwaitsInputs() *Component[I, O] {
	if events := c.node.description.EventTime; events == nil {
		c.node.report(errors.New("AwaitsInputs needs EventTime"))
	} else {
		events.AwaitsInputs = true
	}
	return c
}

// TimersReach lets timers that fire at the end of input set others, up to that long after the latest time
// or, if that is later, after the last timer so far that was set before the end.
// Later ones are dropped, so that a timer which sets itself again does not run for ever.
func (c *Component[I, O]) TimersReach(reach time.Duration) *Component[I, O] {
	c.node.code.TimersReach = reach
	return c
}

// TimerField names a field of the bolt's output that has the time of the timer that emitted it. The next bolt with event time follows
// this one's watermark: by that field at once, and by any other at the distance of TimersReach.
func (c *Component[I, O]) TimerField(name string) *Component[I, O] {
	c.node.code.TimerField = name
	return c
}

func (n *node) addTimers() {
	n.code.Timed = true
	n.description.States = append(n.description.States, conf.State{Name: conf.Timers, Kind: conf.TimersState, Shape: map[string]string{"clock": "wall time"}})
}

func (n *node) timers() *conf.State { return &n.description.States[0] }

// nanosOf saturates, where UnixNano would wrap round.
func nanosOf(at time.Time) int64 { return int64(at.Sub(time.Unix(0, 0))) }

// SetTimer has Timer called for the present key at a time. A key has one timer for each time.
func (o *Out[O]) SetTimer(at time.Time) { o.clock.SetTimer(nanosOf(at)) }

// SetWallTimer is SetTimer for WallTimer.
func (o *Out[O]) SetWallTimer(at time.Time) { o.clock.SetWallTimer(nanosOf(at)) }

// CancelTimer undoes SetTimer.
func (o *Out[O]) CancelTimer(at time.Time) { o.clock.CancelTimer(nanosOf(at)) }

// Time returns the time of the input under way by the bolt's clock. The error is from Reject, for a field that holds no time.
func (o *Out[O]) Time() (time.Time, error) {
	at, err := o.clock.Time()
	return time.Unix(0, at).UTC(), Reject(err)
}

// Watermark returns the time up to which the bolt's clock has run. In Process that is at least the lag behind the
// latest tuple that came before the input in its own partition, however fast the source is read.
func (o *Out[O]) Watermark() time.Time {
	return time.Unix(0, max(o.clock.Watermark(), txn.Dawn+1)).UTC()
}

// Clocks returns, in Unix nanoseconds, the two times of which Watermark is the later: that up to which timers have fired,
// and that which the input's own partition had passed, less the lag.
func (o *Out[O]) Clocks() (fired, partition int64) { return o.clock.Clocks() }

// InputEnded reports, in Timer, that timers fire because input has ended, whatever their times.
func (o *Out[O]) InputEnded() bool { return o.clock.Ending() }

// Key is the key of some managed state. It can be compared, and kept for WithKey.
type Key struct{ encoded string }

// Key returns the present key.
func (o *Out[O]) Key() Key { return Key{strings.Clone(o.state.Key())} }

// KeyTuple returns the present key's fields.
func (o *Out[O]) KeyTuple() Tuple {
	key := tuple.New(&tuple.Schema{Fields: o.state.KeyFields()}, 0, o.Key().encoded)
	return key.Retyped(o.state.KeyTypes())
}

// WithKey makes a call under a key that the task has had, so that Flush, Tick and Finish can reach its state and timers.
func (o *Out[O]) WithKey(key Key, call func()) { o.state.WithKey(key.encoded, call) }
