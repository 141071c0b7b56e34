package engine

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/tuple"
)

// timersAtOnce is how many timers one barrier fires, beyond as many as were set since the last. Between is how many fire between looks at the clock.
const timersAtOnce, timersBetween = 100_000, 1024

// senderClock follows the event time of the tuples on one outlet.
type senderClock struct {
	txn.Clock
	consumer string
	field    int
	// root is what the consumer gets as a tuple's root: its own partition, and the watermark that the tuple is behind, if any.
	root [1]tuple.Root
}

func (s *Stream) newClock(consumer *conf.Component) *senderClock {
	c := &senderClock{Clock: txn.Clock{Lag: consumer.EventTime.Lag}, consumer: consumer.ID,
		field: slices.Index(s.schema.Fields, consumer.EventTime.Field)}
	c.root[0].Source = txn.Partition(consumer.ID, "")
	s.x.clocks = append(s.x.clocks, c)
	return c
}

// A watermark rides in a sequence with its top bit flipped, which makes Dawn 0.
const signBit = 1 << 63

// addTimed is add for a consumer with event time.
func (x *executor) addTimed(t *target, encoded []byte) {
	c, watermark := t.clock, int64(txn.Dawn)
	if at, err := tuple.FieldOf(encoded, c.field).EventTime(); err == nil { // otherwise the consumer rejects it
		var origin tuple.Root
		if len(x.anchors) > 0 {
			origin = x.anchors[0]
		}
		watermark = c.Observe(origin, at)
	}
	c.root[0].Sequence = uint64(watermark) ^ signBit
	if l, tree := t.lane, x.traced(); l.last != t || l.runs[len(l.runs)-1].Root != c.root[0] || tree != nil {
		anchors := x.anchors
		x.anchors = append(c.root[:], tree...)
		x.beginRun(t)
		x.anchors = anchors
	}
	t.lane.epoch = x.epoch
	x.add(t, encoded)
}

// clock is a bolt's time: that of its events, or else that of the wall.
type clock struct {
	timers    *state.Timers
	watermark *txn.Watermark
	timeField []int
	// closed is the time up to which all is said or done. While the input is ending, no timer is set beyond horizon.
	closed, horizon int64
	sets            int
	// fired means that a timer of event time has fired since the clock was last stored.
	fired bool
}

func (t *Task) restoreClock() {
	t.closed, t.horizon = txn.Dawn, txn.End
	var saved []string
	if slot, ok := conf.FindSlot(t.x.attempt.terms.Load().Slots, t.component.ID, conf.Timers); ok {
		t.timers = state.OpenTimers(&t.scope, slot)
		t.readRecords(recordWatermark, func(rest, value []byte) {
			if binary.BigEndian.Uint32(rest) == slot.ID {
				t.closed, saved = max(t.closed, int64(binary.BigEndian.Uint64(value))), append(saved, string(value[8:]))
			}
		})
	}
	if events := t.component.EventTime; events != nil {
		t.watermark = txn.NewWatermark(events.Lag, t.closed)
		for _, ofTask := range saved {
			t.watermark.Restore(ofTask)
		}
		for _, in := range t.inputs {
			t.timeField = append(t.timeField, slices.Index(in.Fields, events.Field))
		}
	}
}

// sealClock goes with any other change, and with a timer, whose window may have come and gone in one transaction.
// Every task fires by the same barriers, so the highest that any has stored holds for all.
func (t *Task) sealClock(changes *state.Changes) {
	if t.fired = false; t.timers != nil {
		group, key := t.recordKey(recordWatermark)
		key = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(key, t.timers.Slot()), uint16(t.part()))
		value := binary.BigEndian.AppendUint64(control.AppendExpiry(nil, 0), uint64(t.closed))
		if t.watermark != nil {
			value = t.watermark.Save(value)
		}
		changes.Put(group, key, value)
	}
}

// Time returns the time of the input under way, in Unix nanoseconds. Time of arrival never runs back.
func (t *Task) Time() (int64, error) {
	if t.watermark == nil {
		return max(t.scope.Now.UnixNano(), t.closed), nil
	}
	if !t.processing {
		return 0, errors.New("there is an event time only in Process")
	}
	return tuple.New(nil, 0, t.encodedInput()).At(t.timeField[t.x.route.Input]).EventTime()
}

// Watermark returns the time up to which timers have fired or, for the input under way, would have at its own partition's pace.
func (t *Task) Watermark() int64 {
	if t.processing && t.watermark != nil && len(t.x.anchors) > 0 {
		return max(t.closed, int64(t.x.anchors[0].Sequence^signBit))
	}
	return t.closed
}

// SetTimer has the bolt's Timer called for the present key once its clock has reached a time.
func (t *Task) SetTimer(at int64) {
	if at <= t.horizon {
		t.ownTimers().Set(t.Key(), at)
	}
}

// CancelTimer undoes SetTimer.
func (t *Task) CancelTimer(at int64) { t.ownTimers().Cancel(t.Key(), at) }

func (t *Task) ownTimers() *state.Timers {
	if t.timers == nil {
		panic(errors.New("only a bolt with a Timer method has timers"))
	}
	return t.timers
}

// fireTimers moves the clock by a barrier. If too many are due for one transaction, it marks the barrier as lagging.
func (t *Task) fireTimers(b *txn.Barrier) {
	if t.timers == nil {
		return
	}
	due, passed, highest := t.advanceClock(b)
	reach := int64(t.timersReach())
	if due == txn.End {
		t.horizon, t.timers.Ending = highest+reach, true
		defer func() { t.horizon, t.timers.Ending = txn.End, false }()
	}
	if t.watermark != nil {
		t.x.anchor([]tuple.Root{{Source: txn.Partition(t.component.ID, "")}})
		defer t.x.anchor(nil)
	}
	allowed := timersAtOnce + t.timers.Sets - t.sets
	t.sets = t.timers.Sets
	for fired := 0; t.x.spoiled == nil && !t.x.stopping(); fired++ {
		timer, isDue := t.timers.Peek(due)
		if !isDue {
			t.closed = max(t.closed, passed)
			return
		}
		if fired == allowed {
			b.Flags |= txn.Lagging
			t.x.attempt.hurry()
			return
		}
		// Highest knows nothing of earlier attempts or of resent tuples, but their timers do.
		if afterEnd := t.timers.Pop(); !afterEnd && reach > 0 && timer.At < txn.End-reach {
			t.horizon = max(t.horizon, timer.At+reach)
		}
		if fired%timersBetween == 0 {
			t.x.look()
		}
		if t.timers.FetchFor(timer, due); !t.x.stopping() { // a read that was given up leaves the key empty
			t.fire(timer)
		}
	}
}

func (t *Task) timersReach() time.Duration {
	return t.x.engine.Program.Components[t.component.ID].TimersReach
}

func (t *Task) advanceClock(b *txn.Barrier) (due, passed, highest int64) {
	switch {
	case t.watermark != nil:
		due = t.watermark.Advance(&t.x.arrived)
		forced := int64(t.x.engine.forcedWatermark.Load() ^ signBit)
		return max(due, forced), max(t.watermark.Closed(due, t.timersReach()), forced), max(t.watermark.Highest(), t.closed)
	case t.x.arrived.Has(txn.Lagging):
		return txn.Dawn, txn.Dawn, txn.Dawn
	case !b.Has(txn.Unended):
		return txn.End, b.Time, max(t.scope.Now.UnixNano(), t.closed)
	}
	return b.Time, b.Time, b.Time
}

// ForceWatermark moves every clock of event time on to at least a time, at the next barrier. It is for tests.
func (e *Engine) ForceWatermark(to int64) { e.forcedWatermark.Store(uint64(to) ^ signBit) }

// fire moves closed to the timer, so that nothing reopens what it closes even if it fires ahead of the watermark.
func (t *Task) fire(timer state.Timer) {
	if t.keyed, t.key = true, timer.Key; t.watermark != nil && timer.At != txn.End {
		t.closed, t.fired = max(t.closed, timer.At), true
	}
	err := t.callTimer(timer.At)
	if t.keyed = false; err != nil {
		t.damaged(err)
	}
}

func (t *Task) callTimer(at int64) (err error) {
	defer caught(&err)
	return t.instance.Timer(at)
}
