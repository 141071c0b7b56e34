package checkpointed

import (
	"context"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/keyed"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/tuple"
)

// Participant is a part of a task that has something to commit.
type Participant interface {
	// Restore follows the opening of an attempt, and of the task's state.
	Restore(p *Part)
	// Cross follows a transaction's last input. Arrived is the barrier as it came, and onward the one that will be sent.
	Cross(arrived, onward *txn.Barrier)
	// Seal adds to the transaction's changes. Changed says whether the task's state is among them.
	Seal(changes *state.Changes, changed bool)
}

// Stamper is a part of a task that adds to the barrier for one consumer, once all rows before it have been routed.
type Stamper interface {
	Stamp(consumer string, b *txn.Barrier)
}

// Part is a task's part in transactions.
type Part struct {
	*task.Task
	State        *keyed.State
	x            *executor
	outputs      outputs
	dropped      dropped
	participants []Participant
	stampers     []Stamper
	// These are nil for a spout.
	retries  *retries
	findings *findings
	receipts *receipts
}

func newPart(x *executor, t *task.Task) *Part {
	p := &Part{Task: t, x: x, State: task.Part[keyed.State](t), participants: task.Parts[Participant](t), stampers: task.Parts[Stamper](t)}
	p.State.Scope.Step, p.outputs.part, t.DeliveryData = &t.Out.Steps, p, p
	return p
}

// Of returns nil under the acker.
func Of(t *task.Task) *Part {
	p, _ := t.DeliveryData.(*Part)
	return p
}

// Slots returns those of the topology's state.
func (p *Part) Slots() []conf.Slot { return p.x.attempt.terms.Load().Slots }

// restore gives a task what was committed for it.
func (p *Part) restore() {
	x, s := p.x, &p.State.Scope
	*s = state.Scope{Read: p.read, Damaged: p.Spoil, Number: x.number, Settled: x.number - 1, Now: time.Now(), Step: s.Step,
		Careful: x.delivery.history.careful(p.Component.ID)}
	p.outputs.restore()
	p.dropped = findDropped(p)
	if len(p.Component.States) > 0 {
		p.fitCache()
		p.State.Open(p.Slots())
	}
	for _, participant := range p.participants {
		participant.Restore(p)
	}
	x.WithOutput(func() {
		for _, stream := range p.Streams {
			for _, o := range stream.Outlets {
				if o.Key != nil {
					o.Key.Matching(keyed.Matches(p.Slots(), o.Consumer))
				}
			}
		}
	})
}

// fitCache gives the task its share of the size that is set, or else of most of the worker's memory.
func (p *Part) fitCache() {
	s, memory := &p.State.Scope, int(p.x.delivery.memory.Load())
	if s.Budget = p.Settings.StateCache; memory > 0 && !p.x.delivery.cacheIsSet {
		s.Budget = s.BudgetFor(memory * 3 / 4)
	}
	s.Budget /= p.x.attempt.stateful
}

func (p *Part) read(queries []control.Query) (answers []control.Answer) {
	x, a := p.x, p.x.attempt
	if a.stored.Load() == 0 {
		return []control.Answer{}
	}
	began := p.Now()
	defer func(stalled time.Duration) { x.Stalled = stalled + x.Now - began }(x.Stalled)
	err := p.CallHost("read state", func(ctx context.Context) (err error) {
		answers, err = x.Shared.Host.Read(ctx, control.Read{AtLeast: a.stored.Load(), Queries: queries})
		return err
	})
	if err != nil {
		return nil // the executor is stopping, so no barrier will cross it
	}
	return answers
}

// Spoil shows an error, and has the attempt rolled back.
func (p *Part) Spoil(err error) {
	p.NoteError(err)
	p.x.spoil(p.Task, err)
}

// TakeCare has the bolt's state copied before each change, from the next attempt on.
func (p *Part) TakeCare() { p.x.delivery.history.takeCare(p.Component.ID) }

// Doomed reports whether nothing more that the task does will commit.
func (p *Part) Doomed() bool { return p.x.spoiled != nil || p.x.Stopping() }

// Lag marks a barrier as one after which the task has more to do, and asks for the next soon.
func (p *Part) Lag(b *txn.Barrier) {
	b.Flags |= txn.Lagging
	p.x.attempt.hurry()
}

// catchUp applies what has committed, and asks for a barrier if memory needs one.
func (p *Part) catchUp() {
	s := &p.State.Scope
	if s.Settled = p.x.attempt.settled.Load(); p.State.Opened() {
		s.Now = time.Now()
		p.fitCache()
	}
	p.outputs.apply(s.Settled)
	if p.outputs.roll(s.Settled); s.Full() {
		p.x.Hurry()
	}
}

func (p *Part) seal(changes *state.Changes) {
	before := changes.Bytes
	if err := task.Guarded(func() error { return p.State.Scope.Seal(changes) }); err != nil {
		p.Spoil(err)
	}
	changed := changes.Bytes != before
	for _, participant := range p.participants {
		participant.Seal(changes, changed)
	}
	p.dropped.seal(p, changes)
	if p.outputs.seal(changes); p.retries != nil {
		p.retries.seal(changes)
		p.receipts.seal(changes)
	}
}

func (p *Part) transaction() task.Transaction {
	return task.Transaction{Run: p.x.attempt.run, Part: p.Index(), Number: p.x.number}
}

// Record is a kind of a task's own records. They are in slot 0, under its component's id and their kind.
type Record byte

// The kinds, with the rest of their keys and their values.
const (
	outputRecord    Record = control.OutputRecord       // number(8) part(2) kind chunk(4) → run, data
	retryRecord     Record = control.WaitingInputRecord // number(8) part(2) index(4) → a storedInput, as JSON
	receiptRecord   Record = 'r'                        // number(8) id → nothing
	WatermarkRecord Record = 'w'                        // timers' slot(4) part(2) → time(8), and what the watermark saves
)

func (p *Part) recordKey(kind Record) (group int, key []byte) {
	return tuple.KeyGroup(xxh3.HashString(p.Component.ID)), append(tuple.AppendText(control.AppendSlot(nil, 0), p.Component.ID), byte(kind))
}

// PutRecord sets one or, for nil, deletes it.
func (p *Part) PutRecord(changes *state.Changes, kind Record, rest, value []byte) {
	group, key := p.recordKey(kind)
	if value != nil {
		value = append(control.AppendExpiry(nil, 0), value...)
	}
	changes.Put(group, append(key, rest...), value)
}

// ReadRecords visits those of a kind that any task of the component has committed, in order.
func (p *Part) ReadRecords(kind Record, each func(rest, value []byte)) {
	group, prefix := p.recordKey(kind)
	query := control.Query{Shard: group / control.GroupsPerShard, Spans: control.Entries{}.With(prefix, control.After(prefix))}
	for _, answer := range p.read([]control.Query{query}) {
		for key, stored := range answer.Entries.All() {
			_, value, _ := control.SplitExpiry(stored, time.Time{})
			each(key[len(prefix):], value)
		}
	}
}
