package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// Swap returns when a new version has taken over, and passed its trial.
func (m *Manager) Swap(ctx context.Context, name string, options api.SwapOptions) (_ api.Swapped, err error) {
	if options.Version, err = m.withSecrets(ctx, options.Version); err != nil {
		return api.Swapped{}, err
	}
	defer func() { err = concealed(err, options.Version) }()
	state, old, err := m.replaceable(ctx, name)
	if err != nil {
		return api.Swapped{}, err
	}
	options.Topology.Name = old.Topology.Name
	current, err := m.deploymentOf(state, old)
	if err != nil {
		return api.Swapped{}, err
	}
	if err := checkVersion(options.Version); err != nil {
		return api.Swapped{}, err
	}
	d := m.newDeployment(ctx, state, options.Version)
	var byHand []string
	current = m.redescribed(ctx, current)
	d.Topology, byHand = keepByHand(current, d.Topology)
	if err := d.decideRestarts(state.Kept[old.Topology.Name], &current.Topology, options.DropPositions, options.KeepPositions); err != nil {
		return api.Swapped{}, err
	}
	next, err := m.checkedSuccessor(ctx, state, old, d, api.DeployOptions{WaitSecs: options.WaitSecs, DropPositions: options.DropPositions, DropState: options.DropState})
	if err != nil {
		return api.Swapped{}, err
	}
	swapped, err := m.saveAndReplace(ctx, state, old, next, !options.NoTrial)
	swapped.ByHand = byHand
	return swapped, err
}

func (m *Manager) saveAndReplace(ctx context.Context, state *fsm.State, old, next fsm.Run, onTrial bool) (api.Swapped, error) {
	if onTrial {
		next.Trial = m.trialFor(ctx, state, old, &next.Topology)
	}
	label, warnings := m.saveBefore(ctx, state, old.Topology.Name, "swap")
	swapped, err := m.replace(ctx, old, next)
	if _, goesOn := m.Log.State().Runs[next.ID]; err == nil {
		warnings = append(warnings, m.releaseRun(ctx, old, &next.Topology)...)
	} else if !goesOn {
		for _, warning := range m.releaseRun(ctx, next, &old.Topology) {
			err = fmt.Errorf("%w; %s", err, warning)
		}
	}
	swapped.Savepoint, swapped.Warnings = label, warnings
	return swapped, err
}

// Rebalance is a Swap to the same code.
func (m *Manager) Rebalance(ctx context.Context, name string, options api.RebalanceOptions) (api.Swapped, error) {
	state, old, err := m.replaceable(ctx, name)
	if err != nil {
		return api.Swapped{}, err
	}
	version, err := m.deploymentOf(state, old)
	if err != nil {
		return api.Swapped{}, err
	}
	if version.Topology, err = rebalanced(version.Topology, options); err != nil {
		return api.Swapped{}, failure(Invalid, "%v", err)
	}
	next, err := m.checkedSuccessor(ctx, state, old, version, api.DeployOptions{WaitSecs: options.WaitSecs})
	if err != nil {
		return api.Swapped{}, err
	}
	return m.replace(ctx, old, next)
}

// replaceable is Running, once any swap that Nimbus began by itself is over.
func (m *Manager) replaceable(ctx context.Context, name string) (*fsm.State, fsm.Run, error) {
	state, run, err := m.Running(ctx, name)
	if err != nil {
		return nil, run, err
	}
	if next, _ := state.Successor(run.ID); next.Automatic {
		if _, err := m.await(ctx, func(s *fsm.State) bool { return s.Runs[next.ID].Replaces == "" }); err != nil {
			return nil, run, err
		}
		return m.Running(ctx, name)
	}
	return state, run, nil
}

// Renew makes a successor of the same code, for the nodes as they are now.
func (m *Manager) Renew(state *fsm.State, old fsm.Run) (fsm.Run, error) {
	version, err := m.deploymentOf(state, old)
	if err != nil {
		return fsm.Run{}, err
	}
	next, err := m.successor(state, old, version, api.DeployOptions{})
	next.Automatic, next.Submitted = true, old.Submitted
	return next, err
}

func pinsTo(t *conf.Topology, node string) bool {
	return slices.ContainsFunc(t.Components, func(c conf.Component) bool { return c.On.Node == node })
}

// homeFor returns the node that had a version's files, or else this one.
func (m *Manager) homeFor(state *fsm.State, d deployment) string {
	if _, known := state.Nodes[d.home]; known && !state.Removed[d.home] {
		return d.home
	}
	return m.Node
}

func (m *Manager) successor(state *fsm.State, old fsm.Run, d deployment, options api.DeployOptions) (fsm.Run, error) {
	home := m.homeFor(state, d)
	if !state.Removed[old.Home] && pinsTo(&old.Topology, old.Home) {
		home = old.Home // its files are there, whichever node takes this request
	}
	next, err := m.prepare(state, d, home)
	if err != nil {
		return next, err
	}
	next.DropsState, next.DropsOwed, next.ChecksOwed, next.Rescales = options.DropState, options.DropState, true, old.Rescales
	next.Replaces, next.DropsPositions, next.Assignment = old.ID, options.DropPositions, inherit(old, &next.Topology)
	maps.DeleteFunc(next.Assignment.Pins, func(_ int, node string) bool { return state.Removed[node] })
	next.Wait, err = drainWait(old, options.WaitSecs)
	return next, err
}

func (m *Manager) checkedSuccessor(ctx context.Context, state *fsm.State, old fsm.Run, d deployment, options api.DeployOptions) (fsm.Run, error) {
	next, err := m.successor(state, old, d, options)
	if err != nil {
		return next, err
	}
	if err := state.CheckSwap(next); err != nil {
		return next, err
	}
	// A sink that works writes what it owes during the drain. For one that waits, the old version need not even pause.
	return next, next.CheckOwed(old, stalled(describe(old, state, m.Gather(ctx)), state.Kept[old.Topology.Name].Ledger.Owing))
}

func (m *Manager) replace(ctx context.Context, old, next fsm.Run) (api.Swapped, error) {
	ledger := m.Log.State().Kept[old.Topology.Name].Ledger
	status, err := m.launch(ctx, next, fsm.Swap{Run: next}, fmt.Sprintf("the new version of %q", old.Topology.Name))
	state := m.Log.State()
	if ending, _ := state.Ending(next.ID); ending.OnTrial {
		return api.Swapped{}, m.failedTrial(ctx, old, next, ending.Failure)
	} else if err != nil {
		return api.Swapped{}, err
	}
	ending, _ := state.Ending(old.ID)
	swapped := api.Swapped{Status: status, Drained: ending.Drained, Uncovered: ledger.Uncovered(&next.Topology), Restarted: next.Restarts}
	if passed := state.Runs[next.ID].Trial; passed != nil {
		swapped.Trial = passed.Result
	}
	swapped.LostMemory, swapped.KeptState = memoryFates(ledger, &old.Topology, &next.Topology)
	return swapped, nil
}

// stalled returns those of some components that have a task which waits for something outside.
func stalled(status api.Status, ids []string) (waiting []string) {
	for _, c := range status.Components {
		if slices.Contains(ids, c.ID) && slices.ContainsFunc(c.TaskReports, func(t stats.TaskReport) bool { return t.State == stats.TaskWaiting }) {
			waiting = append(waiting, c.ID)
		}
	}
	return waiting
}

// inherit returns what a new version's placement starts from: a component that the scheduler pinned stays with its files,
// and worker ids carry on, so that the two versions' logs are apart.
func inherit(old fsm.Run, next *conf.Topology) conf.Assignment {
	nodes := map[string]string{}
	for _, e := range old.Topology.Executors() {
		was, now := old.Topology.Component(e.Component), next.Component(e.Component)
		if now != nil && now.Pinned() && len(now.On.Labels) > 0 && reflect.DeepEqual(was.On, now.On) {
			nodes[e.Component] = old.Assignment.Pins[e.First]
		}
	}
	pins := map[int]string{}
	for _, e := range next.Executors() {
		if node := nodes[e.Component]; node != "" {
			pins[e.First] = node
		}
	}
	return conf.Assignment{LastWorker: old.Assignment.LastWorker, Pins: pins}
}

// rebalanced returns t with the options' workers and parallelism. A fixed number of tasks is kept while it is enough.
func rebalanced(t conf.Topology, options api.RebalanceOptions) (conf.Topology, error) {
	if options.Workers != 0 {
		t.Config = t.Config.With(conf.Config{conf.KeyWorkers: options.Workers})
	}
	t.Components = slices.Clone(t.Components)
	for _, id := range slices.Sorted(maps.Keys(options.Executors)) {
		c, n := t.Component(id), options.Executors[id]
		if c == nil {
			var ids []string
			for _, c := range t.Components {
				ids = append(ids, c.ID)
			}
			return t, fmt.Errorf("topology %q has no component %q; %s", t.Name, id, conf.Suggest(id, ids))
		}
		settings := t.SettingsOf(c)
		switch {
		case n < 1:
			return t, fmt.Errorf("%q needs at least 1 executor, not %d", id, n)
		case c.On.EveryNode:
			return t, fmt.Errorf("%q runs on every node, so the nodes decide its parallelism", id)
		case settings.MaxParallelism > 0 && n > settings.MaxParallelism:
			return t, fmt.Errorf("%q cannot have %d executors, since %s is %d", id, n, conf.KeyMaxParallelism, settings.MaxParallelism)
		case c.Tasks > 0 || settings.Tasks > 0:
			c.Tasks = max(t.TaskCount(c), n)
		}
		c.Parallelism = n
	}
	return t, nil
}
