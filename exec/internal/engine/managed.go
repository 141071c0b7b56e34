package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/tuple"
)

// managed is what a task has in transactions.
type managed struct {
	// States holds the typed caches, each at the index that its declaration has in this process.
	States []any
	// While keyed is true, key is the state's key. Otherwise that of the input under way is, by keys.
	keyed bool
	key   string
	keys  []*tuple.Key
	scope state.Scope
	clock

	// outputs[:sealed] are stored. Those in applied are still to be deleted.
	outputs, applied []output
	sealed           int
	rejected         []conf.Rejected
	// refusedLater counts the inputs that passed, and that Commit then set aside.
	refusedLater, ackedCommits uint64

	// found holds the inputs that have failed in this attempt, and alone says that the one under way did in another.
	found        txn.Suspects
	alone        bool
	ackedAtStart uint64
	// streak holds the inputs that have failed in a row, while the count of those acked has been ackedAtStreak.
	streak        []uint64
	ackedAtStreak uint64
	// effectsBefore is the count of effects before the input under way, if that is being watched.
	effectsBefore uint64
	watched       bool
}

// restore gives a task what was committed for it.
func (t *Task) restore() {
	c, e, s := t.component, t.x.engine, &t.scope
	t.outputs, t.applied, t.rejected = nil, nil, nil
	*s = state.Scope{Read: t.read, Damaged: t.damaged, Number: t.x.number, Settled: t.x.number - 1, Now: time.Now()}
	t.restoreOutputs()
	if len(c.States) > 0 {
		s.Budget = e.settings.StateCache / t.x.attempt.view.statefulTasks()
		if tasks := len(t.TasksOf(c.ID)); c.SharesKeys() {
			firstOf := func(part int) int { return (part*tuple.KeyGroups + tasks - 1) / tasks }
			s.FirstGroup, s.EndGroup = firstOf(t.part()), firstOf(t.part()+1)
		} else if t.part() == 0 {
			s.EndGroup = tuple.KeyGroups
		}
		for i := range c.Inputs {
			t.keys = append(t.keys, tuple.NewKey(c.StateKey(&c.Inputs[i]), t.inputs[i].Fields).Matching(t.x.attempt.matchesKeys(c.ID)))
		}
		for _, declared := range e.Program.Components[c.ID].States {
			slot, _ := conf.FindSlot(t.x.attempt.terms.Load().Slots, c.ID, declared.Name)
			t.States = append(t.States, make([]any, max(declared.Index+1-len(t.States), 0))...)
			t.States[declared.Index] = declared.Open(s, slot)
		}
	}
	t.restoreClock()
	for _, stream := range t.declared {
		for _, o := range stream.outlets {
			if o.key != nil {
				o.key.Matching(t.x.attempt.matchesKeys(o.consumer))
			}
		}
	}
}

// matchesKeys reports the form of a bolt's keys, which its stored state decides. The attempt must be open, or nil under the acker.
func (a *attempt) matchesKeys(component string) bool {
	return a != nil && slices.ContainsFunc(a.terms.Load().Slots, func(s conf.Slot) bool { return s.Component == component && s.MatchesKeys })
}

func (v *view) statefulTasks() (count int) {
	for _, x := range v.executors {
		if len(x.component.States) > 0 {
			count += x.Count
		}
	}
	return count
}

func (t *Task) read(queries []control.Query) (answers []control.Answer) {
	a := t.x.attempt
	if a.stored.Load() == 0 {
		return []control.Answer{}
	}
	began := t.x.engine.now()
	defer func(stalled time.Duration) { t.x.stalled = stalled + t.x.now - began }(t.x.stalled)
	err := t.callHost("read state", func(ctx context.Context) (err error) {
		answers, err = t.x.engine.Host.Read(ctx, control.Read{AtLeast: a.stored.Load(), Queries: queries})
		return err
	})
	if err != nil {
		return nil // the executor is stopping, so no barrier will cross it
	}
	return answers
}

func (t *Task) damaged(err error) {
	t.noteError(err)
	t.spoil(err)
}

func (t *Task) seal(changes *state.Changes) {
	before := changes.Bytes
	if err := guarded(func() error { return t.scope.Seal(changes) }); err != nil {
		t.damaged(err)
	}
	if changes.Bytes != before || t.fired {
		t.sealClock(changes)
	}
	t.sealOutputs(changes)
}

var errNoKey = errors.New("managed state has a key only in Process, in Timer and in WithKey")

// Key returns the key of managed state. It may change at the next call.
func (t *Task) Key() string {
	if t.keyed {
		return t.key
	}
	if !t.processing || t.keys == nil {
		panic(errNoKey)
	}
	x := t.x
	return t.keys[x.route.Input].Of(x.data[x.start:x.end])
}

// KeyFields returns the names of the key's values.
func (t *Task) KeyFields() []string { return t.component.StateKey(&t.component.Inputs[0]) }

// KeyTypes returns the types of the first input, which names the key's values.
func (t *Task) KeyTypes() conf.Types {
	in := &t.component.Inputs[0]
	return t.x.engine.Topology.Component(in.From).Stream(in.Stream).Types
}

// WithKey makes a call under a key that the task has had.
func (t *Task) WithKey(key string, call func()) {
	if group := tuple.GroupOf(key); group < t.scope.FirstGroup || group >= t.scope.EndGroup {
		panic(fmt.Errorf("the key %s is another task's", tuple.New(&tuple.Schema{Fields: t.KeyFields()}, 0, key)))
	}
	defer func(keyed bool, key string) { t.keyed, t.key = keyed, key }(t.keyed, t.key)
	t.keyed, t.key = true, key
	call()
}

// fetchFor reads, in one go, the state that a batch will need and that is not in memory.
func (x *executor) fetchFor(b *tuple.Batch) {
	for _, t := range x.own {
		if !t.scope.Cold() {
			continue
		}
		t.scope.Fetch(func(yield func(string) bool) {
			c := cursor{data: b.Data}
			for _, run := range b.Runs {
				for range run.Count {
					if encoded := c.step(); int(run.To) == t.id && !yield(t.keys[run.Input].Of(encoded)) {
						return
					}
				}
			}
		})
	}
}
