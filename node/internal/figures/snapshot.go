package figures

import (
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// query asks a node for a snapshot of its store. If only the ids are set, the snapshot has every component, and its size does not grow with their tasks.
type query struct {
	Origin string `json:"origin"`
	Run    string `json:"run"`
	// Window is set to ask for a component's tasks or, with History, for its steps. Then no component means all.
	Window    api.Window `json:"window,omitempty"`
	Component string     `json:"component,omitempty"`
	History   bool       `json:"history,omitempty"`
	// Store, if set, names the state whose size is wanted.
	Store string `json:"store,omitempty"`
}

// snapshot is one node's answer, or several merged.
type snapshot struct {
	Components map[string]*metrics `json:"components,omitempty"`
	Tasks      map[int]*metrics    `json:"tasks,omitempty"`
	Workers    map[int]*metrics    `json:"workers,omitempty"`
	// Steps is by component.
	Steps map[string][]step `json:"steps,omitempty"`
	// StateBytes is by shard.
	StateBytes [conf.Shards]int64 `json:"state_bytes"`
}

// metrics holds the figures of one component, task or worker.
type metrics struct {
	Windows map[api.Window]*stats.Tally `json:"windows"`
	// Capacity is the highest of its tasks'.
	Capacity   map[api.Window]float64   `json:"capacity,omitempty"`
	Levels     map[stats.Figure]float64 `json:"levels,omitempty"`
	States     map[stats.TaskState]int  `json:"states,omitempty"`
	Errors     []api.Fault              `json:"errors,omitempty"`
	Rejections []api.Fault              `json:"rejections,omitempty"`
	Lags       lags                     `json:"lags,omitempty"`
	PID        int                      `json:"pid,omitempty"`
	// Settling marks a worker that has not been active for all of its recent window.
	Settling bool `json:"settling,omitempty"`
}

func (l *metrics) in(window api.Window) stats.Tally {
	if t := l.Windows[window]; t != nil {
		return *t
	}
	return stats.Tally{}
}

func (l *metrics) copyWindows(s *series, now time.Time, windows ...api.Window) {
	for _, window := range windows {
		*entry(&l.Windows, window) = s.in(window, now)
	}
}

func (l *metrics) raiseCapacity(window api.Window, capacity float64) {
	if l.Capacity == nil {
		l.Capacity = map[api.Window]float64{}
	}
	l.Capacity[window] = max(l.Capacity[window], capacity)
}

func (l *metrics) addLevels(levels map[stats.Figure]float64) {
	if l.Levels == nil {
		l.Levels = map[stats.Figure]float64{}
	}
	for f, level := range levels {
		if was, known := l.Levels[f]; known && f == stats.Watermark {
			l.Levels[f] = min(was, level)
		} else if f == stats.LagTime {
			l.Levels[f] = max(was, level)
		} else {
			l.Levels[f] += level
		}
	}
}

func (l *metrics) countState(state stats.TaskState, tasks int) {
	if l.States == nil {
		l.States = map[stats.TaskState]int{}
	}
	l.States[state] += tasks
}

func (l *metrics) addTask(t *taskRecord, now time.Time, windows []api.Window) {
	for _, window := range windows {
		l.raiseCapacity(window, t.capacity(window, now))
	}
	if t.fresh(now) && t.Levels != nil {
		l.addLevels(t.Levels)
		l.countState(t.State, 1)
	}
}

func (st *Store) answer(q query, now time.Time) (p snapshot) {
	st.mu.Lock()
	defer st.mu.Unlock()
	c := st.topologies[q.Origin]
	if c == nil {
		return p
	}
	var r runRecord
	if c.Runs[q.Run] != nil {
		r = *c.Runs[q.Run]
	}
	switch {
	case q.History:
		p.Steps = c.history(q, now)
	case q.Component != "":
		windows := []api.Window{recently, q.Window}
		for task, t := range r.Tasks {
			if t.Component == q.Component {
				entry(&p.Tasks, task).copyWindows(&t.series, now, windows...)
				p.Tasks[task].addTask(t, now, windows)
			}
		}
		entry(&p.Components, q.Component).Errors = c.Errors[q.Component]
		p.Components[q.Component].Rejections = c.Rejections[q.Component]
	default:
		windows := append(api.Windows(), recently)
		for id, s := range c.Components {
			entry(&p.Components, id).copyWindows(s, now, windows...)
			p.Components[id].Errors = c.Errors[id][:min(len(c.Errors[id]), 1)]
			p.Components[id].Rejections = c.Rejections[id][:min(len(c.Rejections[id]), 1)]
		}
		for _, t := range r.Tasks {
			entry(&p.Components, t.Component).addTask(t, now, windows)
		}
		for id, ls := range c.lags {
			entry(&p.Components, id).Lags = ls.asOf(now)
		}
		for _, l := range p.Components {
			l.dropColdKeys()
		}
		for id, w := range r.Workers {
			if w.fresh(now) {
				entry(&p.Workers, id).copyWindows(&w.series, now, recently, api.AllTime)
				p.Workers[id].Levels, p.Workers[id].PID = w.Levels, w.PID
				p.Workers[id].Settling = w.Activated.IsZero() || now.Sub(w.Activated) < spans[recently]
			}
		}
	}
	return p
}

// history leaves out what a point does not show.
func (c *topologyRecord) history(q query, now time.Time) map[string][]step {
	all := map[string][]step{}
	for id, s := range c.Components {
		if q.Component != "" && q.Component != id {
			continue
		}
		for _, one := range s.within(q.Window, now) {
			wanted := map[stats.Figure]stats.Histogram{stats.CompleteTime: one.Samples[stats.CompleteTime], stats.CommitTime: one.Samples[stats.CommitTime]}
			if q.Component != "" {
				wanted[stats.ExecuteTime], wanted[stats.ProcessTime] = one.Samples[stats.ExecuteTime], one.Samples[stats.ProcessTime]
			}
			shown := step{Start: one.Start, From: one.From, To: one.To}
			shown.Add(stats.Tally{Sums: one.Sums, Samples: wanted}, 1)
			maps.DeleteFunc(shown.Sums, func(f stats.Figure, _ float64) bool { _, name := f.Split(); return name != "" })
			all[id] = append(all[id], shown)
		}
	}
	return all
}

// merge adds a node's snapshot, which is that old. It keeps nothing of the other that could change.
func (p *snapshot) merge(other snapshot, age time.Duration) {
	for id, l := range other.Components {
		entry(&p.Components, id).merge(l, age)
	}
	for task, l := range other.Tasks {
		entry(&p.Tasks, task).merge(l, age)
	}
	for id, l := range other.Workers {
		if age < silentAfter {
			entry(&p.Workers, id).merge(l, age)
		}
	}
	for id, steps := range other.Steps {
		if p.Steps == nil {
			p.Steps = map[string][]step{}
		}
		p.Steps[id] = append(p.Steps[id], steps...)
	}
	for shard, size := range other.StateBytes {
		p.StateBytes[shard] = max(p.StateBytes[shard], size)
	}
}

// merge counts old figures in each window until they are older than the window.
func (l *metrics) merge(other *metrics, age time.Duration) {
	for window, t := range other.Windows {
		if window == api.AllTime || window != recently && age < spans[window] || age < silentAfter {
			entry(&l.Windows, window).Add(*t, 1)
			l.raiseCapacity(window, other.Capacity[window])
		}
	}
	l.Lags.merge(other.Lags, age)
	l.Settling = l.Settling || other.Settling
	l.Rejections = latestErrors(l.Rejections, other.Rejections)
	if l.Errors, l.PID = latestErrors(l.Errors, other.Errors), other.PID; age < silentAfter {
		l.addLevels(other.Levels)
		for _, state := range slices.Sorted(maps.Keys(other.States)) {
			l.countState(state, other.States[state])
		}
	}
}
