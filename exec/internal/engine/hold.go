package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

// Held names an input that a task has kept open. It means nothing once settled, or to another task.
type Held struct {
	slot   uint32
	task   uint16
	serial uint64
}

// hold is an input that has not been settled.
type hold struct {
	// serial is 0 in a free slot.
	serial  uint64
	roots   []tuple.Root
	edge    uint64
	route   tuple.Route
	encoded string
	// since leaves out the time that the executor was stalled.
	since time.Duration
	// began is as since but exact, and is 0 unless the input was timed.
	began time.Duration
	hops  []*tracedHop
}

// holds is a task's open inputs. Slots are reused, with their memory.
type holds struct {
	task   uint16
	slots  []hold
	free   []uint32
	serial uint64
}

func (hs *holds) count() int { return len(hs.slots) - len(hs.free) }

func (hs *holds) add() (Held, *hold) {
	if len(hs.free) == 0 {
		hs.slots, hs.free = append(hs.slots, hold{}), append(hs.free, uint32(len(hs.slots)))
	}
	slot := hs.free[len(hs.free)-1]
	hs.free = hs.free[:len(hs.free)-1]
	hs.serial++
	hs.slots[slot].serial = hs.serial
	return Held{slot: slot, task: hs.task, serial: hs.serial}, &hs.slots[slot]
}

func (hs *holds) find(h Held) *hold {
	if h.task != hs.task || int(h.slot) >= len(hs.slots) || hs.slots[h.slot].serial != h.serial {
		return nil
	}
	return &hs.slots[h.slot]
}

func (hs *holds) release(h Held) {
	if held := hs.find(h); held != nil {
		held.serial, held.encoded = 0, ""
		hs.free = append(hs.free, h.slot)
	}
}

func (hs *holds) all() []Held {
	open := make([]Held, 0, hs.count())
	for slot := range hs.slots {
		if serial := hs.slots[slot].serial; serial != 0 {
			open = append(open, Held{slot: uint32(slot), task: hs.task, serial: serial})
		}
	}
	return open
}

// Hold keeps the input under way open after Process returns.
func (t *Task) Hold() Held {
	x := t.x
	if !t.processing {
		panic(errors.New("there is no input to hold outside Process"))
	}
	if t.input == (Held{}) {
		var h *hold
		t.input, h = t.holds.add()
		h.roots = append(h.roots[:0], x.anchors...)
		h.edge, h.route, h.encoded, h.since = tuple.Edge(x.seed), t.inputRoute(), t.encodedInput(), x.now-x.stalled
		if h.began, h.hops = t.began, t.hops; t.fused != nil {
			h.edge = rand.Uint64()
			x.xor ^= h.edge
		}
		t.unusual = true
	}
	return t.input
}

// HoldsInput reports whether Hold has been called for the input under way.
func (t *Task) HoldsInput() bool { return t.input != Held{} }

func (t *Task) inputSettled() bool { return t.input != (Held{}) && t.holds.find(t.input) == nil }

// Settle acks inputs for nil, sets them aside for a RejectError, and fails them for any other error.
func (t *Task) Settle(verdict error, inputs []Held) {
	rejected := verdict != nil && is[*RejectError](verdict)
	for _, input := range inputs {
		h := t.holds.find(input)
		if h == nil {
			continue
		}
		switch {
		case verdict == nil && t.refused != nil && input == t.input:
			t.setAside(h, t.refused)
		case verdict == nil:
			if t.counts.Acked++; h.began != 0 {
				t.meter.process.add(t.x.engine.now() - t.x.stalled - h.began)
				t.endHops(h, conf.HopAcked, nil)
			}
			if t.x.ack(h); t.observed {
				info := t.infoOf(h, nil)
				t.tell(func(h TaskHook) { h.BoltAck(info) })
			}
		case rejected:
			t.setAside(h, verdict)
		default:
			t.noteErrorAbout(t.tupleOf(h), verdict)
			t.failing, t.unusual = append(t.failing, failure{*h, verdict}), true
			h.roots = nil
		}
		t.holds.release(input)
	}
}

// ack tells the ackers that a held input is done.
func (x *executor) ack(h *hold) {
	x.bank()
	for _, root := range h.roots {
		x.acks.Ack(root, h.edge)
	}
}

func (t *Task) tupleOf(h *hold) tuple.Tuple {
	if h.isCompletion() {
		return tuple.Tuple{}
	}
	return tuple.New(t.inputs[h.route.Input], int(h.route.From), h.encoded)
}

func (x *executor) holding() bool {
	return len(x.rejects.holds) > 0 || slices.ContainsFunc(x.tasks, func(t *Task) bool { return t.holds.count()+len(t.failing) > 0 })
}

// sweep vouches, when it is time, for the trees of held inputs. If it may, it fails those held past the time-out.
func (x *executor) sweep(mayExpire bool) {
	if !x.engine.settings.TimeoutsOn {
		x.nextSweep = never
	}
	if x.now < x.nextSweep {
		return
	}
	x.nextSweep = x.now + x.engine.sweepPeriod()
	for i := range x.rejects.holds {
		x.vouchForHold(&x.rejects.holds[i])
	}
	for _, t := range x.tasks {
		for i := range t.failing {
			x.vouchForHold(&t.failing[i].hold)
		}
		var late error
		for _, input := range t.holds.all() {
			h := t.holds.find(input)
			if !mayExpire || x.now-x.stalled-h.since < x.engine.settings.Timeout {
				x.vouchForHold(h)
				continue
			}
			if late == nil {
				late = fmt.Errorf("a tuple was held for more than the time-out of %s without being settled", x.engine.settings.Timeout)
				t.noteErrorAbout(t.tupleOf(h), late)
			}
			t.judge([]failure{{*h, late}}, acker.TimedOut)
			t.holds.release(input)
		}
	}
}

func (x *executor) vouchForHold(h *hold) {
	for _, root := range h.roots {
		x.acks.Ack(root, 0)
	}
}
