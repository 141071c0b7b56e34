package task

import (
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/tuple"
)

// inputs is a bolt's side of them.
type inputs struct {
	// Processing is true in Process. Alone means that the input has failed before, and must share its fate with no other.
	Processing, Alone bool
	// Probing means that what the input does is undone even if it passes.
	Probing bool
	// unusual means that more than an ack must follow Process: the input is held as current, or refused, or some inputs are failing.
	unusual bool
	current Held
	refused *RejectError
	// owner is what Retry was given, and began is when Process began if it is being timed.
	owner any
	began time.Duration
	// undone means that nothing is left of what Process did.
	undone bool

	holds   holds
	failing []Failure
	joined  []Tag
	// unanchored counts the emits that no input can be blamed for.
	unanchored uint64
	// diverted counts the emits for Divert. Those of the call of Process under way wait in diverting, where they can be undone.
	diverted  uint64
	diverting []Emit
	spill     *spill
	// unsentAt is one more than the output's count when an emit last went nowhere.
	unsentAt uint64
	// fedAt is when the first input since the last Flush came, or 0.
	fedAt, nextTick time.Duration
}

func (t *Task) delivery() BoltDelivery { return t.Exec.Delivery.(BoltDelivery) }

// begin marks the start of a call of Process.
func (t *Task) begin() {
	t.Out.SetTags(t.Tags)
	t.Out.Begin()
	t.calls++
	if t.Processing, t.between = true, false; t.fedAt == 0 {
		t.fedAt = t.Exec.Now
	}
}

func (t *Task) leave() {
	t.Out.End()
	t.Out.SetTags(nil)
	t.calls--
	t.Processing = false
}

// callProcess runs the bolt's loop from the row under way.
func (t *Task) callProcess() (err error) {
	defer Catch(&err)
	return t.Instance.Process[t.Route.Input](&t.Cursor)
}

// processMany goes on until a row needs more than an ack, or something else is due. Every row takes this way but the few that are looked at.
func (t *Task) processMany() {
	t.begin()
	err := t.callProcess()
	t.CurrentTags()
	if t.ackPassed(); t.between {
		t.leave()
	} else {
		t.conclude(err)
	}
}

// processSingly takes one row through the inspectors. That is for one that they want, and for one each pulse, which is timed.
func (t *Task) processSingly() {
	if t.singly {
		t.Exec.Look()
		t.around(0)
	} else {
		t.processTimed()
	}
}

func (t *Task) around(inspector int) {
	if inspector < len(t.parts.inspectors) {
		t.parts.inspectors[inspector].Around(func() { t.around(inspector + 1) })
	} else if t.life.opened { // otherwise the executor is stopping
		t.processTimed()
	}
}

func (t *Task) processTimed() {
	x, began := t.Exec, t.Now()
	notOurs := x.Stalled + x.nested
	t.begin()
	t.began = began - x.Stalled
	err := t.processOne()
	took := t.Now() - began - (x.Stalled + x.nested - notOurs)
	if t.Instance.Delegating == nil { // otherwise the work is a child's, and is timed when that has settled it
		t.Latencies.Add(took)
	}
	if t.singly && err == nil && !t.Probing && len(t.parts.observers) > 0 {
		t.showEmits()
	}
	for _, part := range t.parts.observers {
		part.Executed(took, err)
	}
	if t.singly || t.unusual || err != nil || slices.ContainsFunc(t.parts.inspectors, Inspector.Alert) {
		t.conclude(err)
	} else {
		t.passTimed()
	}
}

// passTimed acks a row that was only timed. Observers do not get its values, since encoding it would fill every column of its batch.
func (t *Task) passTimed() {
	t.leave()
	t.Settle(nil, t.holds.add(Input{Tags: t.Tags, Route: t.Route, Began: t.began, id: t.Batch.IDs(t.At, t.At+1)}))
	t.At, t.unacked, t.began = t.At+1, t.At+1, 0
}

// showEmits lets those who watch the task's streams see its emits before its outcome.
func (t *Task) showEmits() {
	if t.Out.Eager && t.spill == nil {
		t.Out.Flush()
	}
}

func (t *Task) processOne() error {
	defer func() { t.stopped = false }()
	t.stopped, t.Out.Attention = true, true
	return t.callProcess()
}

// Conclude settles the row under way without calling the bolt.
func (t *Task) Conclude(verdict error) {
	t.begin()
	t.conclude(verdict)
}

// Skip acks the row under way without calling the bolt, and counts it as nothing.
func (t *Task) Skip() {
	t.ack(t.Tags, t.Batch.IDs(t.At, t.At+1))
	t.At++
	t.unacked = t.At
}

// stepped reports whether the call under way has emitted or changed state.
func (t *Task) stepped() bool { return t.hasEmitted() || t.delivery().Stepped(t) }

// undo takes back the emits of the call under way and its changes of state, if it can.
func (t *Task) undo() bool {
	emits := t.Out.Undo()
	t.diverting = t.diverting[:0]
	t.dropSpill()
	return t.delivery().Undo(t) && emits
}

// conclude settles the row under way, given what Process returned, and moves past it.
func (t *Task) conclude(err error) {
	err = t.Persist(t.undoBeforeRepeat(err), func() error {
		if t.inputSettled() {
			return nil
		}
		t.holds.release(t.current)
		t.current, t.refused = Held{}, nil
		t.Out.Begin()
		return t.undoBeforeRepeat(t.processOne())
	})
	verdict := err
	if err == nil && t.refused != nil {
		verdict = t.refused
	}
	if (t.Probing || verdict != nil && !Is[*RejectError](verdict)) && !t.inputSettled() {
		t.undone = t.undo()
	}
	if in := t.holds.find(t.current); in != nil && verdict == nil && t.stepped() {
		in.spent = true
	} else if len(t.diverting) > 0 {
		t.keepEmit(true)
	}
	if t.passKept(); verdict != nil || t.current == (Held{}) {
		t.Settle(verdict, t.Hold())
	}
	t.unusual, t.current, t.refused, t.undone, t.began = false, Held{}, nil, false, 0
	t.leave()
	t.At++
	t.unacked = t.At
	t.judgeFailures()
	t.recoverBolt(err)
}

// undoBeforeRepeat lets Process be called again after an outage. In a transaction that needs all of the first call undone.
func (t *Task) undoBeforeRepeat(err error) error {
	if err != nil && Is[*UnavailableError](err) && !t.inputSettled() && !t.undo() && t.Exec.Delivery.Attempt() != 0 {
		return BlamelessError{err}
	}
	return err
}

// Retry processes an input that is in no batch. Owner goes with the input and its emits. It must not be called within a call of the task.
func (t *Task) Retry(encoded string, route dataflow.Route, tags []Tag, owner any, probing, alone bool) {
	if !t.life.opened {
		return
	}
	if alone {
		t.FlushHeld()
		defer t.FlushHeld()
	}
	interrupted, wasAlone := t.Cursor, t.Alone
	t.start(&dataflow.Batch{Rows: &dataflow.Encoded{Items: []string{encoded}}})
	t.end, t.Route, t.Tags, t.task, t.singly = 1, route, tags, t, true
	t.owner, t.Probing, t.Alone = owner, probing, alone
	t.Exec.Look()
	t.Exec.Worked = true
	t.around(0)
	t.owner, t.Probing, t.Alone, t.Cursor = nil, false, wasAlone, interrupted
}

// Undone reports, while an input is being settled, that nothing is left of what Process did.
func (t *Task) Undone() bool { return t.undone }

// Owner returns what Retry was given for the input under way, or nil.
func (t *Task) Owner() any { return t.owner }

// InputTuple returns the row under way.
func (t *Task) InputTuple() tuple.Tuple {
	return tuple.New(t.Inputs[t.Route.Input], int(t.Route.From), t.Encoded())
}

// Source says where the input under way came from.
func (t *Task) Source() tuple.Source {
	if !t.Processing {
		return tuple.Source{}
	}
	in := t.Inputs[t.Route.Input]
	return tuple.Source{Component: in.Component, Stream: in.Stream, Task: int(t.Route.From)}
}
