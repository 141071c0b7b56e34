package eventtime

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/delivery/checkpointed"
	"github.com/gale/gale/exec/internal/keyed"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/stats"
)

// timersAtOnce is how many timers one barrier fires, beyond as many as were set since the last. Between is how many fire between looks at the clock.
const timersAtOnce, timersBetween = 100_000, 1024

// emitsAtOnce is how many tuples one barrier's timers may emit, beyond as many as were set since the last, before the rest wait for the next.
const emitsAtOnce = 128 << 10

// firingTime is how long one barrier's timers may take before the rest wait for the next.
const firingTime = time.Second

// Clock is a task's.
type Clock struct {
	task    *task.Task
	feature *Feature
	state   *keyed.State
	part    *checkpointed.Part

	timers, wall *state.Timers
	// WallTimer is the bolt's, if it has one.
	WallTimer func(at int64) error
	watermark *txn.Watermark
	timeField []int
	times     column.Times
	followers followers
	// closed is the time up to which all is said or done. While the input is ending, no timer is set beyond horizon.
	closed, horizon int64
	// fired means that a timer of event time has fired since the clock was last stored.
	fired bool
	// lagging means that more timers were due at the last barrier than it could fire.
	lagging bool
	// endHorizon is nil unless those were firing for the end of input. They move closed on, so it cannot be worked out again.
	endHorizon *int64
}

func (c *Clock) Restore(p *checkpointed.Part) {
	c.part = p
	var saved []string
	if slot, ok := conf.FindSlot(p.Slots(), p.Component.ID, conf.Timers); ok {
		c.timers = state.OpenTimers(&c.state.Scope, slot)
		p.ReadRecords(checkpointed.WatermarkRecord, func(rest, value []byte) {
			if binary.BigEndian.Uint32(rest) == slot.ID {
				c.closed, saved = max(c.closed, int64(binary.BigEndian.Uint64(value))), append(saved, string(value[8:]))
			}
		})
	}
	if slot, ok := conf.FindSlot(p.Slots(), p.Component.ID, conf.WallTimers); ok {
		c.wall = state.OpenTimers(&c.state.Scope, slot)
	}
	if events := p.Component.EventTime; events != nil {
		for a := range c.state.Scope.Archives {
			a.Inherit(c.closed)
		}
		c.watermark, c.followers = txn.NewWatermark(*events, len(p.Inputs), c.closed), followersOf(c.task)
		for _, ofTask := range saved {
			c.watermark.Restore(ofTask)
		}
		for _, in := range p.Inputs {
			c.timeField = append(c.timeField, slices.Index(in.Fields, events.Field))
		}
	}
}

// Seal stores the clock with any other change, and with a timer, whose window may have come and gone in one transaction.
// Every task fires by the same barriers, so the highest that any has stored holds for all but the inputs that wait.
func (c *Clock) Seal(changes *state.Changes, changed bool) {
	if c.timers == nil || !changed && !c.fired {
		return
	}
	value := binary.BigEndian.AppendUint64(nil, uint64(c.closed))
	if c.fired = false; c.watermark != nil {
		value = c.watermark.Save(value)
	}
	c.part.PutRecord(changes, checkpointed.WatermarkRecord, binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, c.timers.Slot()), uint16(c.task.Index())), value)
}

// Levels adds the watermark, if the task has one.
func (c *Clock) Levels(levels map[stats.Figure]float64) {
	if c.watermark != nil && c.closed != txn.End && c.closed != txn.Dawn {
		levels[stats.Watermark] = float64(c.closed / int64(time.Millisecond))
	}
}

// Time returns the time of the input under way, in Unix nanoseconds. Time of arrival never runs back.
func (c *Clock) Time() (int64, error) {
	if c.watermark == nil {
		return max(c.state.Scope.Now.UnixNano(), c.closed), nil
	}
	if !c.task.Processing {
		return 0, errors.New("there is an event time only in Process")
	}
	t, field := c.task, c.timeField[c.task.Route.Input]
	return c.times.At(t.Batch.Rows, t.At, field)
}

// Watermark returns the time up to which timers have fired or, for the input under way, would have at its own partition's pace.
func (c *Clock) Watermark() int64 {
	fired, partition := c.Clocks()
	return max(fired, partition)
}

// Clocks returns those two times apart. The partition's is Dawn unless the input is behind it.
func (c *Clock) Clocks() (fired, partition int64) {
	t := c.task
	if !t.Processing || c.watermark == nil {
		return c.closed, txn.Dawn
	}
	behind := c.feature.forced.Load()
	if len(t.Tags) > 0 {
		behind = max(behind, t.CurrentTags()[0].Sequence)
	}
	return c.part.ClosedFor(c.closed), int64(behind ^ signBit)
}

// SetWallTimer has the bolt's WallTimer called for the present key at a time.
func (c *Clock) SetWallTimer(at int64) {
	if c.wall == nil {
		panic(errors.New("only a bolt with a WallTimer method has wall timers"))
	}
	c.wall.Set(c.state.Key(), at)
}

// Closed is for inputs that are stored while they wait. They keep it, since other tasks go on, and a restore takes the highest.
func (c *Clock) Closed() int64 { return c.closed }

// SetTimer has the bolt's Timer called for the present key once its clock has reached a time.
func (c *Clock) SetTimer(at int64) {
	if at <= c.horizon {
		c.ownTimers().Set(c.state.Key(), at)
	}
}

// Ending reports whether timers are firing because input has ended.
func (c *Clock) Ending() bool { return c.timers != nil && c.timers.Ending }

// CancelTimer undoes SetTimer.
func (c *Clock) CancelTimer(at int64) { c.ownTimers().Cancel(c.state.Key(), at) }

func (c *Clock) ownTimers() *state.Timers {
	if c.timers == nil {
		panic(errors.New("only a bolt with a Timer method has timers"))
	}
	return c.timers
}

// Cross moves the clock by a barrier. A bolt with event time is one partition to those after it.
func (c *Clock) Cross(arrived, onward *txn.Barrier) {
	before := c.closed
	if c.timers != nil {
		c.fireTimers(arrived, onward)
		c.holdArchives()
	}
	if c.watermark != nil {
		own := txn.Partition(c.task.Component.ID, "")
		if onward.Behind = nil; !c.watermark.Idle() {
			onward.Behind = []uint64{own}
		}
		onward.Flags, onward.Dropped, onward.Names = onward.Flags&^txn.Timely, nil, map[uint64]string{own: fmt.Sprintf("bolt %q", c.task.Component.ID)}
		if c.watermark.Timely() {
			onward.Flags |= txn.Timely
		}
		if c.closed > before && onward.Has(txn.Unended) && !onward.Has(txn.Lagging) && !c.part.Waits() {
			onward.Dropped = c.followers.samples(own, c.closed)
		}
		c.report()
	}
}

// fireTimers marks the barrier as lagging if too many are due for one transaction.
func (c *Clock) fireTimers(arrived, onward *txn.Barrier) {
	due, passed, highest := c.advance(arrived, onward)
	if c.part.Waits() {
		return
	}
	if c.lagging && c.part.HeldBack() { // a backlog takes all that comes, so credit would not slow the timers
		onward.Flags |= txn.Lagging
		return
	}
	c.lagging = false
	if due != txn.End {
		c.endHorizon = nil
	} else {
		if c.horizon, c.timers.Ending = highest+int64(c.reach()), true; c.endHorizon != nil {
			c.horizon = *c.endHorizon
		}
		defer func() {
			if c.endHorizon = nil; c.lagging {
				c.endHorizon = new(c.horizon)
			}
			c.horizon, c.timers.Ending = txn.End, false
		}()
	}
	if !c.fireDue(c.timers, due, onward, c.fire) {
		return
	}
	if c.closed = max(c.closed, passed); c.wall != nil {
		if due != txn.End {
			due = arrived.Time
		}
		c.fireDue(c.wall, due, onward, func(timer state.Timer, _ bool) error { return c.WallTimer(timer.At) })
	}
}

// fireDue reports whether it has fired all that are due.
func (c *Clock) fireDue(timers *state.Timers, due int64, onward *txn.Barrier, fire func(timer state.Timer, afterEnd bool) error) bool {
	var tags []task.Tag
	if c.watermark != nil {
		tags = []task.Tag{{Source: txn.Partition(c.task.Component.ID, "")}}
	}
	allowed, lastEmit := timersAtOnce+timers.Sets, c.task.Emits()+uint64(emitsAtOnce+timers.Sets)
	timers.Sets = 0
	scope, began := &c.state.Scope, time.Now()
	mostChanged := 3*scope.Changed() + scope.Budget/4 // like the counts, this lets timers keep up with the input that set them
	for fired := 0; !c.part.Doomed(); fired++ {
		timer, isDue := timers.Peek(due)
		if !isDue {
			return true
		}
		if fired == allowed || c.task.Emits() >= lastEmit || scope.Changed() > mostChanged || fired > 0 && time.Since(began) > firingTime {
			c.lagging = true
			c.part.Lag(onward)
			break
		}
		afterEnd := timers.Pop()
		if fired%timersBetween == 0 {
			c.task.Exec.Look()
		}
		if timers.FetchFor(timer, due); c.part.Doomed() { // a read that was given up leaves the key empty
			break
		}
		var err error
		c.state.Under(timer.Key, func() { err = c.task.Under(tags, func() error { return fire(timer, afterEnd) }) })
		if err != nil {
			c.part.Spoil(err)
		}
	}
	return false
}

// holdArchives keeps what the clock, or a timer that has yet to fire, has not passed.
func (c *Clock) holdArchives() {
	for a := range c.state.Scope.Archives {
		if a.Needed = c.closed; c.part.Waits() {
			a.Needed = txn.Dawn
		} else if timer, isDue := c.timers.Peek(c.closed); isDue {
			a.Needed = max(timer.At, txn.Dawn+1) - 1
		}
	}
}

func (c *Clock) reach() time.Duration {
	return c.task.Shared().Program.Components[c.task.Component.ID].TimersReach
}

func (c *Clock) advance(arrived, onward *txn.Barrier) (due, passed, highest int64) {
	switch {
	case c.watermark != nil:
		for _, s := range arrived.Dropped {
			if s.Bolt == boltName(c.task.Component.ID) {
				arrived.Saw(s.Partition, s.At)
			}
		}
		due = c.watermark.Advance(arrived)
		forced := int64(c.feature.forced.Load() ^ signBit)
		return max(due, forced), max(c.watermark.Closed(due, c.reach()), forced), max(c.watermark.Highest(), c.closed)
	case arrived.Has(txn.Lagging):
		return txn.Dawn, txn.Dawn, txn.Dawn
	case !onward.Has(txn.Unended):
		return txn.End, onward.Time, max(c.state.Scope.Now.UnixNano(), c.closed)
	}
	return onward.Time, onward.Time, onward.Time
}

// fire moves closed to the timer, so that nothing reopens what it closes even if it fires ahead of the watermark.
// A stray one would close all that a later run could bring.
func (c *Clock) fire(timer state.Timer, afterEnd bool) error {
	// Highest knows nothing of earlier attempts or of resent tuples, but their timers do.
	if reach := int64(c.reach()); !afterEnd && reach > 0 && timer.At < txn.End-reach {
		c.horizon = max(c.horizon, timer.At+reach)
	}
	if c.watermark != nil && timer.At != txn.End && (!c.Ending() || !c.watermark.IsStray(timer.At, c.reach())) {
		c.closed, c.fired = max(c.closed, timer.At), true
	}
	return c.task.Instance.Timer(timer.At)
}
