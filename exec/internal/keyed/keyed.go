// Package keyed gives a bolt's task its managed state, and the key that it is used under.
package keyed

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// Feature adds a State to each task.
type Feature struct{}

func (Feature) Attach(t *task.Task) { t.Extend(&State{Task: t}) }

// State is a task's. It is empty until it is opened, which only transactions do.
type State struct {
	Task  *task.Task
	Scope state.Scope
	// Tables holds the typed caches, each at the index that its declaration has in this process.
	Tables []any
	// Scratch is for encoding one value.
	Scratch []byte

	// While named is true, key is the state's key. Otherwise that of the input under way is, by keys.
	named bool
	key   string
	keys  []*tuple.Key
	views dataflow.Views
	// hashes has those of the batch's keys by row, if the state is large. The cells of the rows before warmed have been fetched from memory.
	hashes []uint64
	warmed int
}

// Open reads the state of a task whose Scope is ready but for its key groups.
func (s *State) Open(slots []conf.Slot) {
	t, c := s.Task, s.Task.Component
	if tasks := len(t.TasksOf(c.ID)); c.SharesKeys() {
		firstOf := func(part int) int { return (part*tuple.KeyGroups + tasks - 1) / tasks }
		s.Scope.FirstGroup, s.Scope.EndGroup = firstOf(t.Index()), firstOf(t.Index()+1)
	} else if t.Index() == 0 {
		s.Scope.EndGroup = tuple.KeyGroups
	}
	for i := range c.Inputs {
		s.keys = append(s.keys, tuple.NewKey(c.StateKey(&c.Inputs[i]), t.Inputs[i].Fields).Matching(Matches(slots, c.ID)))
	}
	for _, declared := range t.Shared().Program.Components[c.ID].States {
		slot, _ := conf.FindSlot(slots, c.ID, declared.Name)
		s.Tables = append(s.Tables, make([]any, max(declared.Index+1-len(s.Tables), 0))...)
		s.Tables[declared.Index] = declared.Open(&s.Scope, slot)
	}
	for a := range s.Scope.Archives {
		if a.Budget = t.Settings.Archive; c.SharesKeys() {
			a.Budget /= len(t.TasksOf(c.ID))
		}
	}
}

// Matches reports the form of a bolt's keys, which its stored state decides.
// A state that a later version added must take the form of the older ones.
func Matches(slots []conf.Slot, component string) (matches bool) {
	for _, slot := range slots {
		if slot.Component == component {
			if matches = slot.MatchesKeys; !matches {
				break
			}
		}
	}
	return matches
}

// Opened reports whether the task has state.
func (s *State) Opened() bool { return s.keys != nil }

var errNoKey = errors.New("managed state has a key only in Process, in Timer and in WithKey")

const warmedAtOnce = 128

// Key returns the present key. It may change at the next call.
func (s *State) Key() string {
	if s.named {
		return s.key
	}
	t := s.Task
	if !t.Processing || s.keys == nil {
		panic(errNoKey)
	}
	if len(s.hashes) > 0 {
		s.warmAt(t.At)
	}
	if columns, ok := t.Batch.Rows.(*column.Batch); ok {
		return columns.Key(s.keys[t.Route.Input], t.At)
	}
	return s.keys[t.Route.Input].Of(t.View())
}

// KeyOf returns an input's key. It may change at the next call.
func (s *State) KeyOf(input uint16, encoded string) string { return s.keys[input].Of(encoded) }

// Owns reports whether a key is this task's.
func (s *State) Owns(key string) bool {
	group := tuple.GroupOf(key)
	return group >= s.Scope.FirstGroup && group < s.Scope.EndGroup
}

// KeyFields returns the names of the key's values.
func (s *State) KeyFields() []string { return s.Task.Component.StateKey(&s.Task.Component.Inputs[0]) }

// KeyTypes returns the types of the first input, which names the key's values.
func (s *State) KeyTypes() conf.Types {
	in := &s.Task.Component.Inputs[0]
	return s.Task.Shared().Flow.Layout.Component(in.From).Stream(in.Stream).Types
}

// WithKey makes a call under a key that the task has had.
func (s *State) WithKey(key string, call func()) {
	if !s.Owns(key) {
		panic(fmt.Errorf("the key %s is another task's", tuple.New(&tuple.Schema{Fields: s.KeyFields()}, 0, key)))
	}
	s.Under(key, call)
}

// Under is WithKey for a key that is known to be the task's.
func (s *State) Under(key string, call func()) {
	defer func(named bool, key string) { s.named, s.key = named, key }(s.named, s.key)
	s.named, s.key = true, key
	call()
}

// Prefetch reads, in one go, the state that a batch will need and that is not in memory.
func (s *State) Prefetch(b *dataflow.Batch) {
	if s.hashes, s.warmed = s.hashes[:0], 0; s.Scope.OutgrowsCPU() {
		s.hashes = slices.Grow(s.hashes, b.Rows.Len())[:b.Rows.Len()]
		s.eachKey(b, func(row int, key string) bool {
			s.hashes[row] = state.Hash(key)
			return true
		})
	}
	if s.Scope.Cold() {
		s.Scope.Fetch(func(yield func(string) bool) {
			s.warmed = 0
			s.eachKey(b, func(row int, key string) bool {
				s.warmAt(row)
				return yield(key)
			})
		})
		s.warmed = 0
	}
}

func (s *State) warmAt(row int) {
	if row >= s.warmed && row < len(s.hashes) {
		s.warmed = min(row+warmedAtOnce, len(s.hashes))
		s.Scope.Warm(s.hashes[row:s.warmed])
	}
}

// eachKey yields the keys of the task's rows in a batch.
func (s *State) eachKey(b *dataflow.Batch, yield func(row int, key string) bool) {
	columns, _ := b.Rows.(*column.Batch)
	row := 0
	s.views.Reset()
	for _, run := range b.Runs {
		for end := row + int(run.Count); row < end; row++ {
			switch {
			case int(run.To) != s.Task.ID:
			case columns != nil && !yield(row, columns.Key(s.keys[run.Input], row)):
				return
			case columns == nil && !yield(row, s.KeyOf(run.Input, s.views.At(b.Rows, row))):
				return
			}
		}
	}
}
