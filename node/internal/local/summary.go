package local

import (
	"time"

	"github.com/gale/gale/conf"
)

// Summary is what a run has done so far.
type Summary struct {
	// Started is false until every task has opened.
	Started bool
	// Draining is true from the first signal until tuples in flight have finished.
	Draining bool
	Elapsed  time.Duration
	// Components are in the topology's order.
	Components []Figures
	Rejections Rejections
}

// Figures are the counts of a component's tasks, added up.
type Figures struct {
	ID    string
	Kind  conf.Kind
	Tasks int
	conf.Counts
	// Waiting says what one of its tasks waits for, if any does.
	Waiting string
	// LastError is the latest of its tasks' errors, if any had one.
	LastError *conf.TaskError
}

func figuresOf(t *conf.Topology, reports []conf.Report) []Figures {
	all := make([]Figures, len(t.Components))
	byID := map[string]*Figures{}
	for i := range t.Components {
		c := &t.Components[i]
		all[i] = Figures{ID: c.ID, Kind: c.Kind, Tasks: t.TaskCount(c)}
		byID[c.ID] = &all[i]
	}
	for _, report := range reports {
		for _, task := range report.Tasks {
			if f := byID[task.Component]; f != nil {
				f.Add(task.Counts)
				if e := task.LastError; e != nil && (f.LastError == nil || e.Time.After(f.LastError.Time)) {
					f.LastError = e
				}
				if task.State == conf.TaskWaiting && task.LastError != nil {
					f.Waiting = task.LastError.Message
				}
			}
		}
	}
	return all
}
