package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// List describes each topology that runs.
func (m *Manager) List(ctx context.Context) ([]api.Status, error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return nil, err
	}
	figures := m.Gather(ctx)
	all := []api.Status{}
	for _, run := range state.Runs {
		if run.Replaces == "" {
			all = append(all, describe(run, state, figures))
		}
	}
	slices.SortFunc(all, func(a, b api.Status) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// Status describes one topology, with advice on its placement.
func (m *Manager) Status(ctx context.Context, name string) (api.Status, error) {
	state, run, err := m.Running(ctx, name)
	if err != nil {
		return api.Status{}, err
	}
	status := describe(run, state, m.figuresOf(ctx, state, run))
	status.Advice, status.Autoscaling = m.Planner.Advice(state, run), m.describeAutoscaling(state, run)
	return status, nil
}

// figuresOf gathers what describe needs. Any node may hold a copy of what a topology has stored, so for one that has, all are asked.
func (m *Manager) figuresOf(ctx context.Context, state *fsm.State, run fsm.Run) stats.Figures {
	if kept := state.Kept[run.Topology.Name]; len(kept.Ledger.Shards)+len(kept.Rejected.Shards) > 0 {
		return m.Gather(ctx)
	}
	next, _ := state.Successor(run.ID)
	return m.GatherOf(ctx, run, next)
}

// describe joins what the cluster intends for a topology with what its workers report.
func describe(run fsm.Run, state *fsm.State, figures stats.Figures) api.Status {
	status := describeRun(run, state, figures)
	status.Transactions, status.Stored = describeTransactions(run, state, figures), describeStored(state.Kept[run.Topology.Name], state, figures)
	if next, swapping := state.Successor(run.ID); swapping && !run.OnTrial() {
		status.Next = new(describeRun(next, state, figures))
	}
	return status
}

func describeRun(run fsm.Run, state *fsm.State, figures stats.Figures) api.Status {
	nodes, stamp := state.Nodes, state.StampOf(run)
	status := api.Status{
		Name: run.Topology.Name, Status: run.Status(), Run: run.ID, Generation: run.Assignment.Generation,
		Version: stamp.Number, Hash: stamp.Hash, Submitted: run.Submitted, Resumed: run.Resumed, Workers: []api.Worker{}, Waiting: waiting(run, nodes),
	}
	status.Guarantee, status.GuaranteeLimit = run.Topology.Guarantee()
	status.OutsideGuarantee, status.OnTrial = run.Topology.OutsideGuarantee(), run.OnTrial()
	reports := map[string][]stats.TaskReport{}
	ackers := 0
	for _, placed := range run.Assignment.Workers {
		status.Workers = append(status.Workers, describeWorker(run, placed, figures))
		if placed.Acker != 0 {
			ackers++
		}
		if f := figures.Of(run.ID, placed); f != nil && f.Report != nil {
			for _, task := range f.Report.Tasks {
				reports[task.Component] = append(reports[task.Component], task)
			}
		}
	}
	for i := range run.Topology.Components {
		c := &run.Topology.Components[i]
		component := api.Component{ID: c.ID, Kind: c.Kind, Tasks: run.Topology.TaskCount(c)}
		component.PinnedTo, component.DataDirs = locations(run, c, nodes)
		status.Components = append(status.Components, withReports(component, withCulprit(&run.Topology, c.ID, reports)))
	}
	if ackers > 0 {
		acker := api.Component{ID: conf.Acker, Kind: conf.Bolt, System: true, Tasks: ackers}
		status.Components = append(status.Components, withReports(acker, reports[conf.Acker]))
	}
	return status
}

// withCulprit returns a component's reports, in which a clock that waits for work names the bolt with the largest backlog before it.
func withCulprit(t *conf.Topology, id string, reports map[string][]stats.TaskReport) []stats.TaskReport {
	waits := func(task stats.TaskReport) bool {
		return task.Clock != nil && task.Clock.WaitsFor == stats.WaitsForWork
	}
	if !slices.ContainsFunc(reports[id], waits) {
		return reports[id]
	}
	own, upstream, culprit, most := slices.Clone(reports[id]), t.Upstream(id), "", int64(0)
	for _, c := range t.Components {
		var backlog int64
		for _, task := range reports[c.ID] {
			backlog += task.Backlog
		}
		if (upstream[c.ID] || c.ID == id) && backlog > most {
			culprit, most = c.ID, backlog
		}
	}
	for i, task := range own {
		if waits(task) && most > 0 {
			own[i].Clock = &stats.ClockReport{Watermark: task.Clock.Watermark, WaitsFor: fmt.Sprintf("bolt %q, which has a backlog of %d tuple(s)", culprit, most)}
		}
	}
	return own
}

// waiting corrects the scheduler's reasons: to it, a node that is removed or in trouble is not alive.
func waiting(run fsm.Run, nodes map[string]fsm.Node) []conf.Waiting {
	all := slices.Clone(run.Assignment.Waiting)
	for i, w := range all {
		pin := run.Assignment.Pins[w.Executor.First]
		switch node, known := nodes[pin]; {
		case pin == "":
		case !known:
			all[i].Reason = fmt.Sprintf("it is pinned to node %s, which has been removed; `gale swap` places it anew", pin)
		case node.Drained:
			all[i].Reason = fmt.Sprintf("it is pinned to node %s, which is drained", pin)
		case node.Trouble != "":
			all[i].Reason = fmt.Sprintf("it is pinned to node %s, where %s", pin, node.Trouble)
		}
	}
	return all
}

func withReports(c api.Component, reports []stats.TaskReport) api.Component {
	c.TaskReports = append([]stats.TaskReport{}, reports...)
	slices.SortFunc(c.TaskReports, func(a, b stats.TaskReport) int { return cmp.Compare(a.Task, b.Task) })
	latencies := stats.Latencies{}
	for _, task := range reports {
		c.Add(task.Counts)
		latencies.Add(task.Latencies)
	}
	c.P50, c.P99 = latencies.Quantile(0.5), latencies.Quantile(0.99)
	return c
}

func locations(run fsm.Run, c *conf.Component, nodes map[string]fsm.Node) (pins []string, dataDirs map[string]string) {
	relative := slices.ContainsFunc(c.LocalPaths, func(p conf.LocalPath) bool { return !p.Listens && !filepath.IsAbs(p.Path) })
	dataDirs = map[string]string{}
	for _, worker := range run.Assignment.Workers {
		if relative && slices.ContainsFunc(worker.Executors, func(e conf.Executor) bool { return e.Component == c.ID }) {
			dataDirs[worker.Node] = filepath.Join(nodes[worker.Node].WorkDir, run.Topology.Name)
		}
	}
	if !c.Pinned() {
		return nil, dataDirs
	}
	for _, e := range run.Topology.Executors() {
		if node := cmp.Or(run.Assignment.Pins[e.First], c.On.Node); e.Component == c.ID && node != "" {
			pins = append(pins, node)
		}
	}
	slices.Sort(pins)
	return slices.Compact(pins), dataDirs
}

func describeWorker(run fsm.Run, placed conf.Worker, figures stats.Figures) api.Worker {
	worker := api.Worker{ID: placed.ID, Node: placed.Node, Tasks: []int{}, State: api.WorkerStarting, Address: run.Endpoints[placed.ID].Address}
	for _, e := range placed.Executors {
		for task := range e.Count {
			worker.Tasks = append(worker.Tasks, e.First+task)
		}
	}
	slices.Sort(worker.Tasks)
	f := figures.Of(run.ID, placed)
	if f == nil {
		if _, answered := figures[placed.Node]; !answered {
			worker.State = api.WorkerUnknown
		}
		return worker
	}
	worker.PID, worker.Restarts = f.PID, f.Restarts
	worker.LastError, worker.LogTail, worker.LogFile = f.LastError, f.LogTail, f.LogFile
	switch {
	case f.Report != nil:
		worker.Sent, worker.SentRemote, worker.State = f.Report.Sent, f.Report.SentRemote, api.WorkerConnecting
		if f.Report.Ready {
			worker.State = api.WorkerRunning
		}
	case f.Crashes > 0:
		worker.State = api.WorkerRestarting
	}
	return worker
}

// describeTransactions says how a run's transactions are going, if it has any.
func describeTransactions(run fsm.Run, state *fsm.State, figures stats.Figures) *api.Transactions {
	if !run.Topology.Transactional() {
		return nil
	}
	ledger := state.Kept[run.Topology.Name].Ledger
	t := &api.Transactions{Committed: ledger.Number, RollBacks: run.Attempt.RollBacks, LastRollBack: run.Attempt.Cause}
	t.Copies, t.WantedCopies = liveCopies(ledger, state, figures), state.Copies()
	for _, placed := range run.Assignment.Workers {
		if f := figures.Of(run.ID, placed); f != nil && f.Report != nil && t.Paused == "" {
			t.Paused = f.Report.Paused
		}
	}
	return t
}

// liveCopies returns the fewest nodes that hold any of a ledger's shards and have answered.
func liveCopies(ledger conf.Ledger, state *fsm.State, figures stats.Figures) int {
	silent := func(node string) bool { _, answered := figures[node]; return !answered }
	copies := state.Copies()
	for _, shard := range ledger.Shards {
		copies = min(copies, len(slices.DeleteFunc(slices.Clone(shard.Holders), silent)))
	}
	return copies
}

func describeStored(kept fsm.Kept, state *fsm.State, figures stats.Figures) *api.Stored {
	if len(kept.Ledger.Shards)+len(kept.Rejected.Shards) == 0 {
		return nil
	}
	stored := &api.Stored{
		Copies: min(liveCopies(kept.Ledger, state, figures), liveCopies(kept.Rejected, state, figures)), WantedCopies: state.Copies(), State: map[int][]string{},
	}
	for index, shard := range kept.Ledger.Shards {
		stored.State[index] = shard.Holders
	}
	for _, shard := range kept.Rejected.Shards {
		stored.Rejected = shard.Holders
	}
	return stored
}
