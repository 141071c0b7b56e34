package figures

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

const (
	// storeFormat is the version of a saved store.
	storeFormat = 1
	keptErrors  = 10
	// silentAfter is how old a heartbeat is when it no longer says how things stand.
	silentAfter = 5 * time.Second
)

// Store holds what the workers of one node have measured. A worker reports its totals since it started,
// and the store adds up the changes, so its windows outlast workers and a missed heartbeat loses nothing.
type Store struct {
	mu sync.Mutex
	// topologies is by origin.
	topologies map[string]*topologyRecord
}

// topologyRecord is one topology's part of a store.
type topologyRecord struct {
	// Components has the workers' own figures under "".
	Components map[string]*series     `json:"components"`
	Errors     map[string][]api.Fault `json:"errors"`
	// Rejections are kept apart, so that bad input does not push out errors.
	Rejections map[string][]api.Fault `json:"rejections"`
	// Runs is by id, since a swap numbers tasks anew.
	Runs map[string]*runRecord `json:"runs"`
	// lags is by spout.
	lags map[string]*lags
	// Copies holds the other nodes' latest totals, so that what a lost node had counted stays in them.
	Copies map[string]datedSnapshot `json:"copies,omitempty"`
}

type runRecord struct {
	Tasks   map[int]*taskRecord   `json:"tasks"`
	Workers map[int]*workerRecord `json:"workers"`
}

type taskRecord struct {
	Component string `json:"component"`
	series
	lastHeartbeat
}

// lastHeartbeat is the state and levels in the latest heartbeat.
type lastHeartbeat struct {
	Heard  time.Time                `json:"heard"`
	State  stats.TaskState          `json:"state,omitempty"`
	Levels map[stats.Figure]float64 `json:"levels,omitempty"`
}

func (s lastHeartbeat) fresh(now time.Time) bool { return now.Sub(s.Heard) < silentAfter }

type workerRecord struct {
	Boot uint64 `json:"boot,string"`
	PID  int    `json:"pid"`
	// Activated is when it was first heard to let its spouts emit, and zero while it does not.
	Activated time.Time `json:"activated,omitzero"`
	// Last holds, by task, the totals that it last reported.
	Last map[int]stats.Tally `json:"last"`
	series
	lastHeartbeat
}

// NewStore returns an empty store.
func NewStore() *Store { return &Store{topologies: map[string]*topologyRecord{}} }

func entry[K comparable, V any](m *map[K]*V, key K) *V {
	if *m == nil {
		*m = map[K]*V{}
	}
	if (*m)[key] == nil {
		(*m)[key] = new(V)
	}
	return (*m)[key]
}

// Record takes a worker's report. Conceal takes secrets out of an error's text.
func (st *Store) Record(run fsm.Run, node string, report *stats.Report, conceal func(string) string, now time.Time) {
	if len(report.Measures) == 0 || run.ID == "" {
		return
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	c := entry(&st.topologies, run.Origin)
	r := entry(&c.Runs, run.ID)
	w := entry(&r.Workers, report.Worker)
	if w.Boot != report.Endpoint.Boot || w.Last == nil {
		*w = workerRecord{Boot: report.Endpoint.Boot, PID: report.PID, Last: map[int]stats.Tally{}}
	}
	length := report.Measures[0].Sums[stats.Elapsed] - w.Last[0].Sums[stats.Elapsed]
	if length < 0 { // a later report has overtaken it
		return
	}
	if !report.Active {
		w.Activated = time.Time{}
	} else if w.Activated.IsZero() {
		w.Activated = now
	}
	from := now.Add(-time.Duration(length))
	for _, m := range report.Measures {
		change := m.Since(w.Last[m.Task])
		if w.Last[m.Task] = m.Tally; m.Task == 0 {
			w.add(change, from, now, 1)
			w.lastHeartbeat = lastHeartbeat{Heard: now, Levels: m.Levels}
		} else if t := entry(&r.Tasks, m.Task); m.Levels != nil || len(change.Sums) > 0 {
			if t.Component != m.Component { // an acker's id is free once its worker has gone
				*t = taskRecord{Component: m.Component}
			}
			t.add(change, from, now, taskSteps)
			t.lastHeartbeat = lastHeartbeat{Heard: now, Levels: m.Levels}
		}
		// Weighted by its time, a level has a mean in each step of a history.
		var lag taskLag
		if spout := run.Topology.Component(m.Component); spout != nil && spout.Kind == conf.Spout && m.Levels != nil {
			lag = entry(&c.lags, m.Component).note(m, now)
		}
		for f, level := range map[stats.Figure]float64{
			stats.Pending: m.Levels[stats.Pending], stats.Backlog: m.Levels[stats.Backlog], stats.LagRecords: lag.Records, stats.LagBytes: lag.Bytes,
		} {
			change.Count(f, level*time.Duration(length).Seconds())
		}
		entry(&c.Components, m.Component).add(change, from, now, componentSteps)
	}
	for _, task := range report.Tasks {
		entry(&r.Tasks, task.Task).State = task.State
		if task.LastError != nil {
			noteFault(&c.Errors, task.Component, api.Fault{TaskError: *task.LastError, Task: task.Task, Worker: report.Worker, Node: node}, conceal)
		}
		if task.LastRejection != nil {
			noteFault(&c.Rejections, task.Component, api.Fault{TaskError: *task.LastRejection, Task: task.Task, Worker: report.Worker, Node: node}, conceal)
		}
	}
}

func noteFault(faults *map[string][]api.Fault, component string, fault api.Fault, conceal func(string) string) {
	known := (*faults)[component]
	if len(known) > 0 && !fault.Time.After(known[len(known)-1].Time) && len(known) == keptErrors ||
		slices.ContainsFunc(known, func(f api.Fault) bool { return f.Task == fault.Task && !f.Time.Before(fault.Time) }) {
		return
	}
	fault.TaskError = *fault.Concealed(conceal)
	if *faults == nil {
		*faults = map[string][]api.Fault{}
	}
	(*faults)[component] = latestErrors(known, []api.Fault{fault})
}

// latestErrors keeps the newest of each message, so that one which repeats does not push out the rest.
func latestErrors(a, b []api.Fault) []api.Fault {
	all, seen := slices.Concat(a, b), map[string]bool{}
	slices.SortStableFunc(all, func(x, y api.Fault) int { return y.Time.Compare(x.Time) })
	all = slices.DeleteFunc(all, func(f api.Fault) (repeated bool) {
		repeated, seen[f.Message] = seen[f.Message], true
		return repeated
	})
	return all[:min(len(all), keptErrors)]
}

// withCopies keeps the other nodes' snapshots, and adds the last of each node that has given none.
func (st *Store) withCopies(origin, self string, snapshots map[string]datedSnapshot) map[string]datedSnapshot {
	st.mu.Lock()
	defer st.mu.Unlock()
	c := entry(&st.topologies, origin)
	all := latestSnapshots(c.Copies, snapshots)
	c.Copies = maps.Clone(all)
	delete(c.Copies, self)
	return all
}

// counted returns the origins of the topologies that this node's workers have reported on.
func (st *Store) counted() (origins []string) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for origin, c := range st.topologies {
		if len(c.Components) > 0 {
			origins = append(origins, origin)
		}
	}
	return origins
}

// Prune forgets the runs that a current state does not have, and the topologies that have ended.
func (st *Store) Prune(state *fsm.State) {
	running := map[string]bool{}
	for _, run := range state.Runs {
		running[run.Origin] = running[run.Origin] || run.Replaces == ""
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	for origin, c := range st.topologies {
		maps.DeleteFunc(c.Runs, func(id string, _ *runRecord) bool { return state.Runs[id].ID == "" })
		if !running[origin] {
			delete(st.topologies, origin)
		}
	}
}

type savedStore struct {
	Format     int                        `json:"format"`
	Topologies map[string]*topologyRecord `json:"topologies"`
}

// Save writes all but the windows of single tasks, which would be most of the file.
func (st *Store) Save(path string) error {
	st.mu.Lock()
	saved := savedStore{Format: storeFormat, Topologies: map[string]*topologyRecord{}}
	for origin, c := range st.topologies {
		brief := &topologyRecord{Components: c.Components, Errors: c.Errors, Rejections: c.Rejections, Copies: c.Copies}
		for id, r := range c.Runs {
			run := entry(&brief.Runs, id)
			run.Workers = r.Workers
			for task, t := range r.Tasks {
				*entry(&run.Tasks, task) = taskRecord{Component: t.Component, series: series{Total: t.Total}}
			}
		}
		saved.Topologies[origin] = brief
	}
	encoded, err := json.Marshal(saved)
	st.mu.Unlock()
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, encoded, 0o600)
}

// LoadStore returns what Save wrote. Figures are no reason for a node not to start, so with any trouble the store is empty.
func LoadStore(path string) *Store {
	var saved savedStore
	if encoded, err := os.ReadFile(path); err != nil || json.Unmarshal(encoded, &saved) != nil || saved.Format != storeFormat || saved.Topologies == nil {
		return NewStore()
	}
	return &Store{topologies: saved.Topologies}
}
