package topology

import (
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/delivery/checkpointed"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
)

// Restart marks an error after which the instance cannot go on. The task gets a new one, as after a panic.
func Restart(err error) error {
	if err == nil {
		return nil
	}
	return task.Restart(err)
}

// WithStack gives an error from another language its stack, which is shown as a panic's is.
func WithStack(err error, stack string) error { return task.WithStack(err, stack) }

// Unfused gives a bolt goroutines of its own whatever its grouping, as one that waits on a Relay needs.
func (c *Component[I, O]) Unfused() *Component[I, O] {
	c.node.description.Unfused = true
	return c
}

// Relay is for a component whose work is done elsewhere, as by a child process, and comes back in its own time.
// What a relay emits has nothing to do with the input under way. Use it only on the task's goroutine.
type Relay struct{ *outputs }

// Relay returns a relay for the task.
func (t *Task) Relay() *Relay { return &Relay{newOutputs(t.task)} }

// Emission is a tuple for a Relay to emit.
type Emission struct {
	Stream string
	// Task is the target of a direct emit, and otherwise 0.
	Task int
	Row  *Row
	// Err, when set, says why the tuple cannot be carried. It, or what it is anchored to, is then set aside.
	Err error
}

func (r *Relay) encode(e Emission, anchors []Held) (_ *task.Stream, encoded []byte, ok bool) {
	w := named(r.outputs, e.Stream, newSpoutOut[Tuple])
	encoded, err := w.encodeRow(e.Row)
	if e.Err != nil {
		err = e.Err
	}
	if err != nil {
		w.stream.Refuse(err, w.textOf(e.Row), anchors)
	}
	return w.stream, encoded, err == nil
}

// EmitFrom sends a bolt's tuple, anchored to these held inputs.
func (r *Relay) EmitFrom(e Emission, anchors ...Held) {
	r.task.Aside(func() {
		if stream, encoded, ok := r.encode(e, anchors); ok {
			stream.EmitFrom(encoded, e.Task, anchors)
		}
	})
}

// Emit sends a spout's tuple, as SpoutOut.Emit does.
func (r *Relay) Emit(id uint64, e Emission) {
	if stream, encoded, ok := r.encode(e, nil); ok {
		stream.EmitTracked(id, encoded, e.Task)
	} else {
		r.task.Spout.AckLater(id)
	}
}

// EmitUntracked sends a spout's tuple for which it gets neither Ack nor Fail.
func (r *Relay) EmitUntracked(e Emission) {
	if stream, encoded, ok := r.encode(e, nil); ok {
		stream.EmitUntracked(encoded, e.Task)
	}
}

// RawStream takes tuples that are encoded already. It trusts them.
type RawStream struct {
	task   *task.Task
	stream *task.Stream
}

// Raw returns a stream that the component has declared.
func (r *Relay) Raw(name string) RawStream {
	stream, _ := r.task.Stream(name)
	return RawStream{r.task, stream}
}

// EmitFrom is a bolt's emit.
func (s RawStream) EmitFrom(encoded []byte, anchors []Held) {
	s.task.Aside(func() { s.stream.EmitFrom(encoded, 0, anchors) })
}

// EmitFromInput is a bolt's emit in Process that is anchored to the input under way, which need not be held.
func (s RawStream) EmitFromInput(encoded string) { s.stream.EmitText(encoded, 0) }

// Emit is a spout's.
func (s RawStream) Emit(id uint64, encoded []byte) { s.stream.EmitTracked(id, encoded, 0) }

// EmitUntracked is a spout's that belongs to no tree.
func (s RawStream) EmitUntracked(encoded []byte) { s.stream.EmitUntracked(encoded, 0) }

// ChosenBy is a grouping that the sender carries out by its own code. The name and fields only say what it does.
func (s Stream[T]) ChosenBy(newGrouper func(sender *Task, targets []int) Grouper, grouping conf.Grouping, fields ...string) Input[T] {
	return Input[T]{stream: s, grouping: grouping, fields: fields, custom: newGrouper}
}

// Tracked reports, in Process, whether the input is in any tree.
func (r *Relay) Tracked() bool { return task.InTree(r.task.CurrentTags()) }

// Ahead counts, in Process, the input and those that are sure to follow it, up to most. They come from one task on one stream, and are tracked alike.
func (r *Relay) Ahead(most int) int { return r.task.Ahead(most) }

// AppendAhead appends the encodings of that many of those, each behind its size.
func (r *Relay) AppendAhead(buf []byte, count int) []byte {
	return r.task.Batch.Rows.Slice(r.task.At, r.task.At+count).AppendAll(buf)
}

// Timed reports, in Process, that the input's latency is measured. It should then be held, for Worked.
func (r *Relay) Timed() bool { return r.task.Timed() }

// MayBeKept reports, in Process, that the input may be set aside or tried again in place if it fails, and not replayed.
func (r *Relay) MayBeKept() bool {
	return r.task.Exec.Delivery.Attempt() != 0 || failure.MarkOf(r.task.CurrentTags())&failure.Last != 0
}

// KeepAs gives the encoding in which a held input is kept if it fails.
func (r *Relay) KeepAs(input Held, encoded string) {
	if in := r.task.Held(input); in != nil {
		in.Encoded = encoded
	}
}

// SentTo returns the ids of the tasks that the latest emit went to.
func (r *Relay) SentTo() []int { return r.task.SentTo() }

// Await lets a bolt wait within a call, for Wake or at most that long, while its emits and acks go out.
// It may return early. False means that the task is stopping.
func (r *Relay) Await(most time.Duration) bool { return r.task.Await(most) }

// Holds reports whether an input is neither settled nor timed out.
func (r *Relay) Holds(input Held) bool { return r.task.Held(input) != nil }

// Renew starts the time-out again for a held input that has only been waiting its turn.
func (r *Relay) Renew(input Held) { r.task.Renew(input) }

// WorksWhile has the task count as busy whenever working returns true. Call it in Open.
func (r *Relay) WorksWhile(working func() bool) { r.task.Instance.Delegating = working }

// Worked says, before a held input is settled, how long has been spent on it. The rest of its time counts as waiting.
func (r *Relay) Worked(input Held, took time.Duration) { r.task.Delegated(input, took) }

// GiveBack has a held input replayed at once, and uses up none of its attempts.
func (r *Relay) GiveBack(input Held, cause error) { r.task.GiveBack(input, cause) }

// Overdue reports, in Process, that a barrier has waited too long. A bolt that would have to wait on should Defer its input.
func (r *Relay) Overdue() bool { return checkpointed.Overdue(r.task) }

// Defer has an input that has not been tried given to the bolt again, so that a barrier can pass it. It is for transactions only.
func (r *Relay) Defer(input Held) { r.task.Defer(input) }

// Requeue has an input that has not been tried given to the bolt again, after those before it that have failed.
func (r *Relay) Requeue(input Held, cause error) { r.task.Requeue(input, cause) }

// Withdraw says, before an input is settled, that nothing is left of it in managed state or in the bolt's own memory.
// A failure then needs no rollback, unless something was emitted for it.
func (r *Relay) Withdraw(input Held) { r.task.Withdraw(input) }

// Withdrawn reports whether Withdraw has taken effect.
func (r *Relay) Withdrawn(input Held) bool { return r.Holds(input) && r.task.Held(input).Withdrawn }

// Probing reports, in Process, that the input is tried ahead of its turn. It must be withdrawn and settled within the call, even if it passes.
func (r *Relay) Probing() bool { return r.task.Probing }

// TakeCare says that an input's changes of state could not be undone. From the next rollback on, Careful asks that they can be, whatever that costs.
func (r *Relay) TakeCare() { checkpointed.Of(r.task).TakeCare() }

// Careful reports whether TakeCare has been called for the bolt.
func (r *Relay) Careful() bool { return r.state.Scope.Careful }

// Suspect reports, in Process and in the Flush before it, that the input has failed together with others, and should now be tried alone.
func (r *Relay) Suspect() bool { return r.task.Alone }

// NoteError shows an error in `gale status` and the log. It fails nothing.
func (r *Relay) NoteError(err error) { r.task.NoteError(err) }

// HoldCompletion, once in Complete, keeps the request from going on until the result is settled. Emits may be anchored to that.
func (r *Relay) HoldCompletion() Held { return r.requests().HoldCompletion() }
