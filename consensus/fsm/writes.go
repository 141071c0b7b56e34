package fsm

import "github.com/gale/gale/conf"

// The refusals of a Write. After any but the last, it may be planned again.
const (
	ErrWriteRaced     = Refusal("another write came first")
	ErrWriteOvertaken = Refusal("a later write of the task came first")
	ErrReplaced       = Refusal("the topology's state was replaced a moment ago; try again")
)

// Write commits changes that were staged outside any transaction. Its number must be the ledger's next,
// so of two nodes that write at once only one succeeds, and it has read all that came before.
type Write struct {
	Store string `json:"store"`
	// State is the name's Store when the write was planned, so that none lands on the other side of a rewind.
	State   string       `json:"state"`
	Attempt uint64       `json:"attempt"`
	Number  uint64       `json:"number"`
	Receipt conf.Receipt `json:"receipt"`
	Authors []Author     `json:"authors,omitempty"`
}

// Author is a task that has asked for some of a Write.
type Author struct {
	Run    string `json:"run"`
	Worker int    `json:"worker"`
	Task   int    `json:"task"`
	// Seen is the index that its node had reached. If the task has written since then, this is a late repeat, and could undo that.
	Seen uint64 `json:"seen"`
}

// CheckAuthor refuses a task that has moved, whose run is not in service, or that has written again.
func (s *State) CheckAuthor(a Author) error {
	run := s.Runs[a.Run]
	switch worker := run.Assignment.Worker(a.Worker); {
	case worker == nil || !worker.Runs(a.Task):
		return refuse("worker %d no longer runs task %d", a.Worker, a.Task)
	case run.Replaces != "" || run.Attempt.ID != 0:
		return refuse("run %s is not in service under the acker", a.Run)
	case a.Seen < run.Wrote[a.Task]:
		return ErrWriteOvertaken
	}
	return nil
}

func (c Write) apply(s *State) error {
	part, ok := s.Part(c.Store)
	switch {
	case ok && c.Number <= part.Ledger.Number && part.Ledger.Has(c.Attempt, c.Number):
		return nil
	case !ok || s.Kept[part.Name].Store != c.State:
		return ErrReplaced
	case c.Number != part.Ledger.Number+1:
		return ErrWriteRaced
	}
	for _, a := range c.Authors {
		if s.CheckAuthor(a) != nil { // it passed when the write was planned
			return ErrWriteRaced
		}
	}
	ledger, err := part.Ledger.Committed(part.Ledger.NextWrite(c.Attempt, c.Receipt))
	if err != nil {
		return Refusal(err.Error())
	}
	s.setLedger(part, ledger)
	for _, a := range c.Authors {
		run := s.Runs[a.Run]
		run.Wrote = with(run.Wrote, a.Task, s.Index)
		s.Runs = with(s.Runs, run.ID, run)
	}
	return nil
}
