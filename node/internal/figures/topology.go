package figures

import (
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// Topology returns a run's figures. The view must name a window.
func (cl *Cluster) Topology(state *fsm.State, run fsm.Run, view api.View) api.Figures {
	p, silent := cl.askForTopology(state, run)
	f := p.topology(run, view)
	f.Warnings, f.OnTrial = warningsOf(state, silent), run.OnTrial()
	if cl.Network != nil {
		f.Version = state.StampOf(run).Number
	}
	return f
}

// Component returns the figures of one of a run's components, and reports whether there is such a one.
func (cl *Cluster) Component(state *fsm.State, run fsm.Run, id string, view api.View) (api.ComponentDetail, bool) {
	whole, _ := cl.askForTopology(state, run)
	all := partsOf(run, true)
	i := slices.IndexFunc(all, func(c placed) bool { return c.ID == id })
	if i < 0 {
		return api.ComponentDetail{}, false
	}
	p, silent := cl.ask(run, query{Component: id, Window: view.Window})
	c := all[i]
	detail := api.ComponentDetail{Topology: run.Topology.Name, Window: view.Window, ComponentFigures: whole.component(run, c, view),
		Errors: append([]api.Fault{}, p.Components[id].as(c.Component).Errors...), Rejections: p.Components[id].as(c.Component).Rejections, Warnings: warningsOf(state, silent)}
	conceal := cl.Concealer(run.ID)
	for _, line := range c.Does {
		detail.Does = append(detail.Does, conceal(line))
	}
	workerOf := map[int]conf.Worker{}
	for _, w := range run.Assignment.Workers {
		workerOf[w.Acker] = w
		for _, x := range w.Executors {
			workerOf[x.First] = w
		}
	}
	for _, x := range c.executors {
		for task := x.First; x.Has(task); task++ {
			l, w := p.Tasks[task].as(c.Component), workerOf[x.First]
			figures := api.TaskFigures{Task: task, Executor: x.First, Worker: w.ID, Node: w.Node, Part: l.part(&run.Topology, c.Component, view)}
			if states := slices.Sorted(maps.Keys(l.States)); len(states) > 0 {
				figures.State = states[0]
			}
			detail.TaskFigures = append(detail.TaskFigures, figures)
		}
	}
	return detail, true
}

// History returns that of a component or, for "", of the run's topology.
func (cl *Cluster) History(run fsm.Run, id string, window api.Window) api.History {
	if window == api.AllTime {
		window = api.OneDay
	}
	p, _ := cl.ask(run, query{Component: id, Window: window, History: true})
	return p.history(run, id, window, time.Now())
}

func (p snapshot) history(run fsm.Run, id string, window api.Window, now time.Time) api.History {
	var steps map[int64]*stats.Tally
	capacity := map[int64]float64{}
	for _, c := range partsOf(run, id != "") {
		for start, parts := range byStart(p.Steps[c.ID], window, now) {
			rates := ratesOf(parts)
			if id == "" {
				addToTotal(entry(&steps, start), &run.Topology, c.Component, rates)
			} else {
				entry(&steps, start).Add(rates, 1)
			}
			if c.Kind == conf.Bolt {
				capacity[start] = max(capacity[start], share(rates, stats.Busy))
			}
		}
	}
	workers := byStart(p.Steps[""], window, now)
	history := api.History{Step: spans[window] / componentSteps, Points: []api.Point{}}
	for _, start := range slices.Sorted(maps.Keys(steps)) {
		point := api.Point{Time: time.Unix(start, 0).UTC(), Current: current(*steps[start], steps[start].Sums, capacity[start])}
		if id == "" && run.Topology.Transactional() {
			point.Latency = latencyOf(ratesOf(workers[start]).Samples[stats.CommitTime])
		}
		history.Points = append(history.Points, point)
	}
	return history
}

// placed is a component with its executors.
type placed struct {
	*conf.Component
	executors []conf.Executor
	fusedInto string
}

func partsOf(run fsm.Run, system bool) (all []placed) {
	executors, componentOf := map[string][]conf.Executor{}, map[int]string{}
	for _, x := range run.Topology.Executors() {
		executors[x.Component], componentOf[x.First] = append(executors[x.Component], x), x.Component
	}
	for i := range run.Topology.Components {
		c := &run.Topology.Components[i]
		all = append(all, placed{c, executors[c.ID], componentOf[executors[c.ID][0].Host]})
	}
	acker := placed{Component: &conf.Component{ID: conf.Acker, Kind: conf.Bolt}}
	for _, w := range run.Assignment.Workers {
		if w.Acker != 0 {
			acker.executors = append(acker.executors, conf.Executor{Component: conf.Acker, First: w.Acker, Count: 1})
		}
	}
	if system && len(acker.executors) > 0 {
		all = append(all, acker)
	}
	return all
}

func (p snapshot) component(run fsm.Run, c placed, view api.View) api.ComponentFigures {
	l := p.Components[c.ID].as(c.Component)
	f := api.ComponentFigures{ID: c.ID, Kind: c.Kind, System: conf.IsSystem(c.ID), Executors: len(c.executors), FusedInto: c.fusedInto,
		States: map[stats.TaskState]int{}, Part: l.part(&run.Topology, c.Component, view), Windows: l.everyWindow()}
	maps.Copy(f.States, l.States)
	for _, x := range c.executors {
		f.Tasks += x.Count
	}
	if len(l.Errors) > 0 {
		f.LastError = &l.Errors[0]
	}
	if len(l.Rejections) > 0 {
		f.LastRejection = &l.Rejections[0]
	}
	return f
}

func (p snapshot) topology(run fsm.Run, view api.View) api.Figures {
	f := api.Figures{Overview: api.Overview{Name: run.Topology.Name, ID: run.Origin, Status: run.Status(), Submitted: run.Submitted,
		Window: view.Window, Workers: []api.WorkerFigures{}}}
	f.Guarantee, _ = run.Topology.Guarantee()
	var total metrics
	var loads []load
	for _, c := range partsOf(run, view.System) {
		figures, l := p.component(run, c, view), p.Components[c.ID].as(c.Component)
		f.Components, f.Tasks, f.Executors = append(f.Components, figures), f.Tasks+figures.Tasks, f.Executors+figures.Executors
		for window, t := range l.Windows {
			addToTotal(entry(&total.Windows, window), &run.Topology, c.Component, *t)
			total.raiseCapacity(window, l.Capacity[window])
		}
		for state, tasks := range l.States {
			total.countState(state, tasks)
		}
		if c.Kind == conf.Spout {
			total.addLevels(l.Levels)
		} else {
			loads = append(loads, loadOf(c, l))
		}
	}
	f.Measured, f.Windows, f.Now, f.Bottleneck = total.measured(view.Window), total.everyWindow(), total.current(), bottleneck(loads)
	for _, w := range run.Assignment.Workers {
		f.Workers = append(f.Workers, p.worker(run, w))
		f.Settling = f.Settling || run.Emits() && p.Workers[w.ID] != nil && p.Workers[w.ID].Settling
	}
	if run.Topology.Transactional() {
		workers := p.Components[""].as(new(conf.Component))
		f.Commits = &api.CommitFigures{Time: latencyOf(workers.in(view.Window).Samples[stats.CommitTime]),
			Total: latencyOf(workers.in(api.AllTime).Samples[stats.CommitTime]).Samples, RollBacks: run.Attempt.RollBacks}
		for _, size := range p.StateBytes {
			f.Commits.StateBytes += size
		}
	}
	return f
}

func (p snapshot) worker(run fsm.Run, w conf.Worker) api.WorkerFigures {
	f := api.WorkerFigures{ID: w.ID, Node: w.Node, Address: run.Endpoints[w.ID].Address, Tasks: map[string]int{}, Executors: len(w.Executors)}
	for _, x := range w.Executors {
		f.Tasks[x.Component] += x.Count
	}
	if l := p.Workers[w.ID]; l != nil {
		f.Reporting, f.PID, f.Uptime = true, l.PID, time.Duration(l.in(api.AllTime).Sums[stats.Elapsed])
		f.CPU, f.Memory = rate(l.in(recently), stats.CPU)/float64(time.Second), int64(l.Levels[stats.Memory])
		f.CPU *= min(f.Uptime.Seconds(), 1) // it includes the process's start, from before the worker's clock ran
	}
	return f
}
