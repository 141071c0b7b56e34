package local

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
)

// Summary is what a run has done so far.
type Summary struct {
	// RollBacks counts the attempts at transactions that failed. Paused says why they cannot go on for now.
	RollBacks int
	Paused    string
	// Started is false until every task has opened.
	Started bool
	// Draining is true from the first signal until tuples in flight have finished.
	Draining bool
	Elapsed  time.Duration
	// Components are in the topology's order.
	Components []Figures
	Rejections Rejections
	Resent     rejects.Resent
	// Crashes counts the workers that a cluster had to start again.
	Crashes int
}

// unfinished says which components could not write out their last results.
func (s Summary) unfinished() error {
	var errs []error
	for _, f := range s.Components {
		if f.Unfinished != "" {
			errs = append(errs, fmt.Errorf("component %q failed when its input ended, so its results may be missing: %s", f.ID, f.Unfinished))
		}
	}
	return errors.Join(errs...)
}

// rejectedAll says which components rejected every tuple with data that they got. It passes over one that
// stored none of them, since its rejected stream has a subscriber.
func (s Summary) rejectedAll(t *conf.Topology) error {
	var errs []error
	for _, f := range s.Components {
		passed := f.Acked
		if t.Component(f.ID).Converts || f.Kind == conf.Spout {
			passed = f.Emitted
		}
		cause, stored := s.Rejections.FirstCauses[f.ID]
		if stored && f.Rejected+f.Failed > 0 && passed == 0 {
			errs = append(errs, fmt.Errorf("%s %q rejected every tuple that it got; the first because: %s", f.Kind, f.ID, conf.Printable(conf.Headline(cause))))
		}
	}
	return errors.Join(errs...)
}

// Figures are the counts of a component's tasks, added up.
type Figures struct {
	ID    string
	Kind  conf.Kind
	Tasks int
	stats.Counts
	Latencies stats.Latencies
	// Waiting, Failing and Unfinished each hold the last error of a task in that state, if any is.
	Waiting, Failing, Unfinished string
	// Note is a remark of one of its tasks.
	Note string
	// LastError is the latest of its tasks' errors, if any had one.
	LastError *stats.TaskError
}

// figuresOf takes only counts from the reports of crashed workers: the rest of them is no longer true.
func figuresOf(t *conf.Topology, latest, crashed []stats.Report) []Figures {
	all := make([]Figures, len(t.Components))
	byID := map[string]*Figures{}
	for i := range t.Components {
		c := &t.Components[i]
		all[i] = Figures{ID: c.ID, Kind: c.Kind, Latencies: stats.Latencies{}}
		byID[c.ID] = &all[i]
	}
	each := func(reports []stats.Report, add func(*Figures, stats.TaskReport)) {
		for _, report := range reports {
			for _, task := range report.Tasks {
				if f := byID[task.Component]; f != nil {
					add(f, task)
				}
			}
		}
	}
	each(latest, (*Figures).addTask)
	each(crashed, func(f *Figures, task stats.TaskReport) { f.Add(task.Counts) })
	return all
}

func (f *Figures) addTask(task stats.TaskReport) {
	f.Tasks++
	f.Add(task.Counts)
	f.Latencies.Add(task.Latencies)
	f.Note = cmp.Or(f.Note, task.Note)
	cause := "it gave no reason"
	if e := task.LastError; e != nil {
		if cause = cmp.Or(e.Message, cause); f.LastError == nil || e.Time.After(f.LastError.Time) {
			f.LastError = e
		}
	}
	if task.State == stats.TaskWaiting {
		f.Waiting = cause
	}
	if task.State == stats.TaskFailing {
		f.Failing = cause
	}
	if task.Unfinished {
		f.Unfinished = cause
	}
}
