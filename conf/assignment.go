package conf

import (
	"cmp"
	"slices"
)

// Executor is one goroutine's share of a component: the tasks First to First+Count-1.
// First also serves as the executor's id.
type Executor struct {
	Component string `json:"component"`
	First     int    `json:"first"`
	Count     int    `json:"count"`
	// Host, unless 0, is the executor whose goroutine runs this one too. They are always in one worker.
	Host int `json:"host,omitempty"`
}

// Has reports whether the executor runs the task.
func (e Executor) Has(task int) bool { return task >= e.First && task < e.First+e.Count }

// TaskCount returns how many tasks the component has.
func (t *Topology) TaskCount(c *Component) int {
	s := t.SettingsOf(c)
	n := cmp.Or(c.Tasks, s.Tasks, c.Parallelism)
	if s.MaxParallelism > 0 {
		n = min(n, s.MaxParallelism)
	}
	return n
}

// Executors lays out a valid topology. Task ids count from 1 through the components in order of id.
// Ackers take the ids after the last of these, so that workers can come and go without renumbering.
func (t *Topology) Executors() []Executor {
	components := slices.SortedFunc(slices.Values(t.Components), func(a, b Component) int { return cmp.Compare(a.ID, b.ID) })
	var executors []Executor
	next := 1
	for i := range components {
		c := &components[i]
		tasks := t.TaskCount(c)
		for left := min(c.Parallelism, tasks); left > 0; left-- {
			count := (tasks + left - 1) / left
			executors = append(executors, Executor{Component: c.ID, First: next, Count: count})
			next += count
			tasks -= count
		}
	}
	t.fuse(executors)
	return executors
}

// Assignment places a topology's executors on workers, and workers on nodes.
type Assignment struct {
	// Generation rises with every change. Workers exchange tuples only within one generation.
	Generation uint64   `json:"generation"`
	Workers    []Worker `json:"workers"`
	// LastWorker is the highest worker id so far. No id is used twice, which fences stray workers.
	LastWorker int `json:"last_worker"`
	// Pins holds the node of each pinned executor, by executor id.
	Pins map[int]string `json:"pins,omitempty"`
	// Waiting lists the executors that have no worker. Tuples for them wait.
	Waiting []Waiting `json:"waiting,omitempty"`
}

// Worker is one process. It stays on its node; executors join and leave it while it runs.
type Worker struct {
	ID   int    `json:"id"`
	Node string `json:"node"`
	// Acker is the task id of its acker, or 0 when acking is off.
	Acker     int        `json:"acker,omitempty"`
	Executors []Executor `json:"executors"`
}

// Waiting is an executor that cannot be placed, with the reason.
type Waiting struct {
	Executor Executor `json:"executor"`
	Reason   string   `json:"reason"`
}

// Worker returns the worker with that id, or nil.
func (a *Assignment) Worker(id int) *Worker {
	i := slices.IndexFunc(a.Workers, func(w Worker) bool { return w.ID == id })
	if i < 0 {
		return nil
	}
	return &a.Workers[i]
}

// Nodes returns those that have a worker, in order.
func (a Assignment) Nodes() (nodes []string) {
	for _, w := range a.Workers {
		nodes = append(nodes, w.Node)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// Runs reports whether the worker runs the task.
func (w *Worker) Runs(task int) bool {
	return slices.ContainsFunc(w.Executors, func(e Executor) bool { return e.Has(task) })
}

// Endpoint is where one start of a worker takes tuples.
type Endpoint struct {
	Address string `json:"address"`
	// Boot is random for each start, so that peers notice a restart on the same port.
	Boot uint64 `json:"boot,string"`
}

// Credentials let a worker prove to its peers, and check, that they belong to one run of one topology.
type Credentials struct {
	// Name is the DNS name in the certificate of every worker of the run.
	Name string `json:"name"`
	// CA and Certificate are DER; Key is PKCS #8. The certificate serves both client and server.
	CA          []byte `json:"ca"`
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

// OnEveryNode reports whether any component runs on every node.
func (t *Topology) OnEveryNode() bool {
	return slices.ContainsFunc(t.Components, func(c Component) bool { return c.On.EveryNode })
}
