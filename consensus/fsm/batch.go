package fsm

// Batch applies several commands, and publishes only the state after the last.
// Runs and Kept grow with the cluster, so the frequent commands copy each once for a batch and not once each.
type Batch struct {
	machine *Machine
	state   *State
}

// draft says which of a state's maps are copies that no reader can have seen, and so are written in place.
type draft struct {
	runs, kept bool
	// undo takes back what the command under way has written in place, in case it refuses.
	undo []func()
}

// Begin starts a batch. Nothing else may change the machine until it is published.
func (m *Machine) Begin() *Batch { return &Batch{m, m.State()} }

// Apply returns the command's refusal, if any.
func (b *Batch) Apply(index uint64, command Command) (refusal error) {
	b.state, refusal = b.state.next(index, command)
	return refusal
}

// Publish ends the batch.
func (b *Batch) Publish() {
	if b.state != b.machine.State() {
		b.state.draft = draft{}
		b.machine.Replace(b.state)
	}
}

func (s *State) putRun(run Run) { put(&s.draft, &s.draft.runs, &s.Runs, run.ID, run) }

func (s *State) putKept(name string, kept Kept) { put(&s.draft, &s.draft.kept, &s.Kept, name, kept) }

func put[V any](d *draft, copied *bool, field *map[string]V, key string, value V) {
	if !*copied {
		*field, *copied = with(*field, key, value), true
		return
	}
	m := *field
	was, had := m[key]
	m[key] = value
	d.undo = append(d.undo, func() {
		if had {
			m[key] = was
		} else {
			delete(m, key)
		}
	})
}
