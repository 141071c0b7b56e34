package fsm

import (
	"context"
	"slices"
	"sync"
)

// Next returns the state after the command at that index. A refused command moves only the index.
func (s *State) Next(index uint64, command Command) (*State, error) {
	next, refusal := s.next(index, command)
	next.draft = draft{}
	return next, refusal
}

func (s *State) next(index uint64, command Command) (*State, error) {
	next := *s
	next.Index, next.draft.undo = index, nil
	unchanged := next
	if err := command.apply(&next); err != nil {
		for _, undo := range slices.Backward(next.draft.undo) {
			undo()
		}
		return &unchanged, err
	}
	return &next, nil
}

// Machine publishes successive states: one goroutine writes, and any may read or wait.
type Machine struct {
	mu      sync.Mutex
	state   *State
	changed chan struct{}
}

// NewMachine returns a machine with the empty state.
func NewMachine() *Machine { return &Machine{state: new(State), changed: make(chan struct{})} }

// Apply publishes the state after a command, and returns the command's refusal, if any.
func (m *Machine) Apply(index uint64, command Command) error {
	next, refusal := m.State().Next(index, command)
	m.Replace(next)
	return refusal
}

// Replace publishes a state.
func (m *Machine) Replace(state *State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = state
	close(m.changed)
	m.changed = make(chan struct{})
}

// State returns the current state.
func (m *Machine) State() *State {
	state, _ := m.Watch()
	return state
}

// Watch returns the current state, and a channel that is closed when there is a newer one.
func (m *Machine) Watch() (*State, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state, m.changed
}

// Await returns the first state, from the current one on, that it sees meet the condition.
func (m *Machine) Await(ctx context.Context, condition func(*State) bool) (*State, error) {
	for {
		state, changed := m.Watch()
		if condition(state) {
			return state, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
