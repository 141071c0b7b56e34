package checkpointed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
)

// entryBytes is about the memory of an input or an emit that waits, apart from its values.
const entryBytes = 128

// retries tries a task's failed inputs again in place, as its queue decides. Those that still wait at a barrier commit as state.
type retries struct {
	*Part
	queue failure.Queue[waiting]
	// due is when the queue next has something to do, unless an input is settled first.
	due     time.Duration
	backlog backlog
	// grewIn is the last transaction in which the queue took an input, and grewAt when that was.
	grewIn  uint64
	grewAt  time.Duration
	records inputRecords
	// crashed means that the instance is about to be replaced because of an input that is in the queue.
	crashed, driving bool
	// resent means that the transaction has had a resent tuple. Its outcome is awaited, so nothing is left waiting.
	resent bool
}

type entry = failure.Entry[waiting]

// waiting is an input, with what it has emitted. Record is the key that it is stored under, if it is.
type waiting struct {
	input  task.Input
	emits  []task.Emit
	record []byte
	// closed is that of its record, if it was restored.
	closed *int64
}

// retain takes an input of which nothing is left, unless the bolt has lost more than that with it.
func (r *retries) retain(f *task.Failure) bool {
	panicked := task.Is[*task.PanicError](f.Err)
	undone := f.Withdrawn || f.Clean && !r.gathers() && (f.Returned || !r.State.Opened())
	switch {
	case !undone || f.Reason == failure.TimedOut || f.Route.From == 0 || task.Is[task.BlamelessError](f.Err) || r.Doomed(),
		!f.Innocent && !r.x.delivery.history.mayProbe(r.Component.ID),
		panicked && r.Instance.Flush != nil && !r.onlyChildLost(f.Err): // it may have had output for its next Flush
		return false
	}
	e, retried := f.Owner.(*entry)
	if !retried {
		e = r.add(f.Input)
		e.Value.record = r.records.release(f.Serial) // its key keeps its place among those stored
	}
	if f.Deferred {
		r.setBacklog(true)
	}
	if r.crashed = r.crashed || panicked; f.Innocent {
		r.queue.Failed(e, nil, r.Now())
	} else {
		e.Solitary = e.Solitary || panicked
		r.queue.Failed(e, f.Err, r.Now())
	}
	r.Exec.Wake()
	return true
}

func (r *retries) add(in task.Input) *entry {
	if r.queue.Empty() {
		r.Divert = r.divert
		r.Out.EndRun()
		r.Reinspect()
	}
	r.grewIn, r.grewAt = r.x.number, r.x.Now
	kept := task.Input{Route: in.Route, Encoded: strings.Clone(in.Encoded), Tags: slices.DeleteFunc(slices.Clone(in.Tags), acker.IsRequest)}
	return r.queue.Add(r.placeOf(in.Serial), waiting{input: kept}, r.keyOf(in.Route, kept.Encoded), entryBytes+len(in.Encoded))
}

// placeOf gives a held input's place in the queue. What was never held, and so has no serial, comes after all so far.
func (r *retries) placeOf(serial uint64) uint64 { return cmp.Or(serial, r.LastSerial()+1) }

// keyOf is never empty for a task with state.
func (r *retries) keyOf(route dataflow.Route, encoded string) string {
	if !r.State.Opened() {
		return ""
	}
	return "=" + r.State.KeyOf(route.Input, encoded)
}

// divert keeps an emit behind the inputs that came before its own. A request's waits for nothing.
func (r *retries) divert(emit task.Emit) {
	place := r.placeOf(emit.Serial)
	if task.OnlyRequests(emit.Tags) || !r.queue.Precedes(place) {
		emit.Send()
		return
	}
	e, _ := emit.Owner.(*entry)
	if e == nil || !e.Waits() {
		e = r.queue.Output(place)
	}
	e.Value.emits = append(e.Value.emits, emit)
	r.queue.Grow(e, entryBytes+len(emit.Encoded))
}

func (*retries) Executed(time.Duration, error) {}

func (r *retries) Settled(in *task.Input, outcome task.Outcome, _ error) {
	e, retried := in.Owner.(*entry)
	r.records.drop(r.records.release(in.Serial))
	switch {
	case r.queue.Empty() || outcome == task.Failed || task.OnlyRequests(in.Tags):
	case retried && e.Probing() && !r.Undone() && !in.Withdrawn:
		r.spoilProbe()
	case retried && outcome == task.Rejected:
		r.queue.Finished(e)
	case retried:
		r.queue.Passed(e)
	case outcome == task.Acked && r.queue.Precedes(in.Serial):
		r.queue.Passed(r.queue.Output(in.Serial))
	}
}

func (r *retries) Alert() bool                     { return !r.queue.Empty() || r.backlog.on }
func (r *retries) Inspect(*task.Cursor, bool) bool { return r.Alert() }

// Around keeps a later input from overtaking one with its key, and takes no more while the queue is full.
func (r *retries) Around(process func()) {
	if r.Owner() != nil || !r.Alert() || task.OnlyRequests(r.Tags) {
		process()
		return
	}
	for r.drive(false); r.full() && !r.Doomed(); r.drive(false) {
		r.wait()
	}
	if r.backlog.on || r.queue.Holds(r.keyOf(r.Route, r.Encoded())) {
		r.add(task.Input{Route: r.Route, Encoded: r.Encoded(), Tags: r.Tags})
		r.Skip()
	} else {
		process()
	}
	if r.drive(false); r.queue.Empty() {
		r.Reinspect()
	}
}

// wait lets time pass, or the bolt settle what it holds.
func (r *retries) wait() {
	if r.Open() > 0 {
		r.Drain(func() bool { return !r.Doomed() })
	} else {
		r.Exec.Wait(r.due, dataflow.Working)
	}
}

func (r *retries) Attend() time.Duration {
	if r.overdue() && r.x.InBatch() && (!r.State.Opened() || r.awaitHeld()) { // what a child gives back goes first
		r.setBacklog(true)
	}
	if !r.Alert() {
		return never
	}
	r.drive(false)
	return r.due
}

// drive does all that the queue has for now.
func (r *retries) drive(ended bool) {
	if r.driving {
		return
	}
	r.driving = true
	defer func() { r.driving = false }()
	for r.due = never; !r.Doomed() && !r.yields(); {
		r.queue.Pipelines = r.Component.Unfused && !r.backlog.on
		e, action, until := r.queue.Next(r.Now(), ended)
		switch action {
		case failure.Wait:
			r.due = until
			r.setBacklog(r.backlog.on && r.Open() > 0)
			r.showState()
			return
		case failure.Try, failure.Join, failure.Probe:
			in := &e.Value.input
			if r.Retry(in.Encoded, in.Route, slices.Clone(in.Tags), e, action == failure.Probe, action != failure.Join); e.Probing() {
				r.spoilProbe()
			}
		case failure.SetAside:
			in := e.Value.input
			in.Owner = e
			r.SetAside(&in, fmt.Errorf("it failed on its last attempt: %w", e.Err))
		case failure.Release:
			r.release(e)
		}
	}
}

// spoilProbe follows a probe that left something behind. If copying state is no cure, the bolt's failed inputs are rolled back from then on.
func (r *retries) spoilProbe() {
	if r.Doomed() {
		return
	}
	if r.TakeCare(); r.State.Scope.Careful {
		r.x.delivery.history.stopProbing(r.Component.ID)
	}
	r.Spoil(errors.New("a tuple was tried ahead of its turn, and what it did could not be undone"))
}

func (r *retries) release(e *entry) {
	if r.queue.Empty() {
		r.Divert = nil
	}
	r.sendEmits(e)
	r.records.drop(e.Value.record)
}

func (r *retries) sendEmits(e *entry) {
	for _, emit := range e.Value.emits {
		emit.Send()
	}
	e.Value.emits = nil
}

func (r *retries) showState() {
	if r.queue.Outage() {
		r.SetState(stats.TaskFailing)
	} else {
		r.findings.noteRecovery()
	}
}

// drain leaves the task with only such inputs as nothing has passed after, and of which nothing has come.
func (r *retries) drain(ended bool) {
	ended, r.resent = ended || r.resent || r.passedOver(), false
	for r.awaitHeld() && !r.Doomed() {
		if r.drive(ended); r.Open() == 0 {
			break
		}
	}
	for e := range r.queue.All() { // what came of no input, or of one that was rejected, commits now
		r.sendEmits(e)
	}
}

// waits reports whether the task has inputs that it has yet to process.
func (r *retries) waits() bool { return !r.queue.Empty() || r.Open() > 0 }

// Kept yields the tags of all that is in the queue.
func (r *retries) Kept(yield func([]task.Tag) bool) {
	for e := range r.queue.All() {
		if e.Waits() && !yield(e.Value.input.Tags) {
			return
		}
		for i := range e.Value.emits { // they may come of many inputs, from any sender
			if !yield(e.Value.emits[i].Tags) {
				return
			}
		}
	}
}

// suspend lets emits pass the queue, until what it returns is called.
func (r *retries) suspend() (resume func()) {
	divert := r.Divert
	r.Divert = nil
	return func() { r.Divert = divert }
}

// Untried yields the inputs in the queue that have never failed, but for the one under way.
func (r *retries) Untried(yield func(*task.Input) bool) {
	for e := range r.queue.All() {
		if e.Waits() && e.Err == nil && r.Owner() != any(e) && !yield(&e.Value.input) {
			return
		}
	}
}
