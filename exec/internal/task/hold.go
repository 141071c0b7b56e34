package task

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/tuple"
)

// Held names an input that a task has kept open. It means nothing once settled, or to another task.
type Held struct {
	slot   uint32
	task   uint16
	serial uint64
}

// Input is one that has not been settled.
type Input struct {
	Tags    []Tag
	Route   dataflow.Route
	Encoded string
	// Since leaves out the time that the executor was stalled. Began is as that but exact, and is 0 unless the input was timed.
	Since, Began time.Duration
	// Delegated means that a child has processed it. It then Waited that long after Began, behind others in the child's pipe.
	Delegated bool
	Waited    time.Duration
	// Owner is what Retry was given, and Note is an observer's.
	Owner, Note any
	// Emitted, unless nil, follows each emit that is anchored to it.
	Emitted func()

	// Serial rises with each input that the task holds, and is 0 in a free slot.
	Serial uint64
	// Withdrawn means that the bolt itself has taken back all that it did with the input.
	Withdrawn bool
	// RejectedBefore says, of one that is being set aside, that it was resent.
	RejectedBefore bool
	id             uint64
	// spent means that its Process emitted or changed state, and anchored that EmitFrom named it.
	spent, anchored bool
	// These are the task's counts of unanchored emits and of changes to state when it came.
	unanchored, touches uint64
}

// holds is a task's open inputs. Slots are reused, with their memory.
type holds struct {
	task   uint16
	slots  []Input
	free   []uint32
	serial uint64
}

func (hs *holds) count() int { return len(hs.slots) - len(hs.free) }

func (hs *holds) add(in Input) Held {
	if len(hs.free) == 0 {
		hs.slots, hs.free = append(hs.slots, Input{}), append(hs.free, uint32(len(hs.slots)))
	}
	slot := hs.free[len(hs.free)-1]
	hs.free, hs.serial = hs.free[:len(hs.free)-1], hs.serial+1
	in.Serial, in.Tags = hs.serial, append(hs.slots[slot].Tags[:0], in.Tags...)
	hs.slots[slot] = in
	return Held{slot: slot, task: hs.task, serial: hs.serial}
}

func (hs *holds) find(h Held) *Input {
	if h.task != hs.task || int(h.slot) >= len(hs.slots) || hs.slots[h.slot].Serial != h.serial {
		return nil
	}
	return &hs.slots[h.slot]
}

func (hs *holds) release(h Held) {
	if in := hs.find(h); in != nil {
		in.Serial, in.Encoded, in.Owner, in.Note = 0, "", nil, nil
		hs.free = append(hs.free, h.slot)
	}
}

// all has the oldest first.
func (hs *holds) all() []Held {
	open := make([]Held, 0, hs.count())
	for slot := range hs.slots {
		if serial := hs.slots[slot].Serial; serial != 0 {
			open = append(open, Held{slot: uint32(slot), task: hs.task, serial: serial})
		}
	}
	slices.SortFunc(open, func(a, b Held) int { return cmp.Compare(a.serial, b.serial) })
	return open
}

// Hold keeps the input under way open after Process returns.
func (t *Task) Hold() Held {
	if !t.Processing {
		panic(errors.New("there is no input to hold outside Process"))
	}
	if t.current != (Held{}) {
		return t.current
	}
	in := Input{Tags: t.CurrentTags(), Route: t.Route, Encoded: t.Encoded(), Since: t.Exec.Now - t.Exec.Stalled, Began: t.began, Owner: t.owner,
		id: t.Batch.IDs(t.At, t.At+1), unanchored: t.unanchored, touches: t.delivery().Effects(t)}
	if in.id == 0 && t.Out.Sent != nil { // the rows of a fused task have no ids, since they are done before their producer's are
		in.id = rand.Uint64()
		for _, tag := range in.Tags {
			t.Exec.Acks.Ack(tag, in.id)
		}
	}
	t.current, t.unusual, t.Out.Attention = t.holds.add(in), true, true
	return t.current
}

// HoldOther holds something that is no tuple, and that has an id in some trees.
func (t *Task) HoldOther(tags []Tag, id uint64, emitted func()) Held {
	return t.holds.add(Input{Tags: tags, id: id, Since: t.Exec.Now - t.Exec.Stalled, Emitted: emitted})
}

// Held returns an input that is still open, or nil. It is good until the next is held.
func (t *Task) Held(h Held) *Input { return t.holds.find(h) }

// HeldInput returns the input under way if Hold has been called for it and it is still open, or else nil.
func (t *Task) HeldInput() *Input { return t.holds.find(t.current) }

// HoldsInput reports whether Hold has been called for the input under way.
func (t *Task) HoldsInput() bool { return t.current != Held{} }

// Open counts the inputs that the task has not finished.
func (t *Task) Open() int { return t.holds.count() + len(t.failing) }

// LastSerial returns that of the latest input to have been held.
func (t *Task) LastSerial() uint64 { return t.holds.serial }

// AllHeld yields the inputs that are held, oldest first.
func (t *Task) AllHeld(yield func(*Input) bool) {
	for _, h := range t.holds.all() {
		if !yield(t.holds.find(h)) {
			return
		}
	}
}

// Unfinished yields the tags of each tuple that the task holds, or that a part keeps for it.
func (t *Task) Unfinished(yield func([]Tag) bool) {
	for i := range t.holds.slots {
		if in := &t.holds.slots[i]; in.Serial != 0 && !yield(in.Tags) {
			return
		}
	}
	for _, part := range t.parts.keepers {
		for tags := range part.Kept {
			if !yield(tags) {
				return
			}
		}
	}
}

// HoldsOnlyUntouched reports whether each input that is held is a tuple, of no request, of which nothing has come so far.
func (t *Task) HoldsOnlyUntouched() bool {
	return !slices.ContainsFunc(t.holds.slots, func(in Input) bool {
		return in.Serial != 0 && (!t.untouched(&in) || slices.ContainsFunc(in.Tags, acker.IsRequest))
	})
}

func (t *Task) untouched(in *Input) bool {
	return !in.spent && !t.emittedFor(in) && in.touches == t.delivery().Effects(t)
}

func (t *Task) emittedFor(in *Input) bool { return in.anchored || in.unanchored != t.unanchored }

// Withdraw takes the bolt's word that it has undone all that it did with a held input, apart from emits.
func (t *Task) Withdraw(h Held) {
	if in := t.holds.find(h); in != nil {
		in.Withdrawn = !t.emittedFor(in)
	}
}

// Oldest returns the input that has been held longest, or nil.
func (t *Task) Oldest() *Input {
	if all := t.holds.all(); len(all) > 0 {
		return t.holds.find(all[0])
	}
	return nil
}

func (t *Task) inputSettled() bool { return t.current != (Held{}) && t.holds.find(t.current) == nil }

// TupleOf returns an input's values, if it has any.
func (t *Task) TupleOf(in *Input) tuple.Tuple {
	if in.Route.From == 0 {
		return tuple.Tuple{}
	}
	return tuple.New(t.Inputs[in.Route.Input], int(in.Route.From), in.Encoded)
}

// Settle acks inputs for nil, sets them aside for a RejectError, and fails them for any other error.
func (t *Task) Settle(verdict error, inputs ...Held) {
	rejected := verdict != nil && Is[*RejectError](verdict)
	for _, h := range inputs {
		if t.Processing && h != t.current && t.holds.find(h) != nil && t.stepped() {
			t.keepEmit(true) // what the call has done so far may be for that input
		}
		switch in := t.holds.find(h); {
		case in == nil:
			continue
		case t.Probing && h == t.current && (verdict == nil || rejected):
			t.tell(in, Probed, nil)
		case verdict == nil && t.refused != nil && h == t.current:
			t.SetAside(in, t.refused)
		case verdict == nil:
			t.Counts.Acked++
			t.ack(in.Tags, in.id)
			t.tell(in, Acked, nil)
		case rejected:
			t.SetAside(in, verdict)
		default:
			t.noteErrorAbout(t.TupleOf(in), verdict)
			t.failHeld(h, Failure{Err: verdict})
		}
		t.holds.release(h)
	}
}

func (t *Task) tell(in *Input, outcome Outcome, cause error) {
	for _, part := range t.parts.observers {
		part.Settled(in, outcome, cause)
	}
}

// GiveBack fails a held input through no fault of its own.
func (t *Task) GiveBack(h Held, cause error) {
	if t.holds.find(h) != nil {
		t.failHeld(h, Failure{Err: cause, Innocent: true})
		t.holds.release(h)
	}
}

// Defer puts off a held input that has not been tried, because the task is behind.
func (t *Task) Defer(h Held) { t.returnUntried(h, errors.New("it was put off"), true) }

// Requeue gives back a held input that has not been tried, because it must wait for another.
func (t *Task) Requeue(h Held, cause error) { t.returnUntried(h, cause, false) }

func (t *Task) returnUntried(h Held, cause error, deferred bool) {
	if in := t.holds.find(h); in != nil {
		in.Withdrawn = true // no emit since it came can be its own
		t.failHeld(h, Failure{Err: cause, Innocent: true, Deferred: deferred && !OnlyRequests(in.Tags)})
		t.holds.release(h)
	}
}

// Renew starts a held input's time-out again.
func (t *Task) Renew(h Held) {
	if in := t.holds.find(h); in != nil {
		in.Since = t.Exec.Now - t.Exec.Stalled
	}
}

// Delegated notes, before a held input is settled, for how long a child can have worked on it at most.
func (t *Task) Delegated(h Held, worked time.Duration) {
	if in := t.holds.find(h); in != nil && in.Began != 0 {
		in.Delegated, in.Waited = true, max(t.Now()-t.Exec.Stalled-in.Began-worked, 0)
		t.Latencies.Add(worked)
	}
}

// Holding reports whether any input has yet to be settled or stored.
func (x *Executor) Holding() bool {
	return len(x.rejects.inputs) > 0 || x.Buffer != nil && !x.Buffer.Empty() || slices.ContainsFunc(x.Tasks, func(t *Task) bool { return t.Open() > 0 })
}

// sweep vouches, when it is time, for the trees of held inputs. If it may, it fails those held past the time-out.
func (x *Executor) sweep(mayExpire bool) {
	settings := x.Shared.Settings
	if !settings.TimeoutsOn {
		x.nextSweep = never
	}
	if x.Now < x.nextSweep {
		return
	}
	x.nextSweep = x.Now + x.Shared.SweepPeriod()
	for i := range x.rejects.inputs {
		x.vouch(x.rejects.inputs[i].tags)
	}
	if x.Buffer != nil {
		for tags := range x.Buffer.Kept {
			x.vouch(tags)
		}
	}
	for _, t := range x.Tasks {
		for i := range t.failing {
			x.vouch(t.failing[i].Tags)
		}
		var late error
		for _, h := range t.holds.all() {
			in := t.holds.find(h)
			if !mayExpire || t.busy() || x.Now-x.Stalled-in.Since < settings.Timeout {
				x.vouch(in.Tags)
				continue
			}
			if late == nil {
				late = fmt.Errorf("a tuple was held for more than the time-out of %s without being settled", settings.Timeout)
				t.noteErrorAbout(t.TupleOf(in), late)
			}
			t.failHeld(h, Failure{Err: late, Reason: failure.TimedOut})
			t.holds.release(h)
			t.judgeFailures()
		}
	}
}

func (x *Executor) vouch(tags []Tag) {
	for _, tag := range tags {
		x.Acks.Ack(tag, 0)
	}
}
