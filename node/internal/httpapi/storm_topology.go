package httpapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

// stormErrorLength is where Storm cuts lastError, in characters.
const stormErrorLength = 200

type stormWindow struct {
	api.Window
	name, pretty string
}

var stormWindows = []stormWindow{
	{api.TenMinutes, "600", "10m 0s"}, {api.ThreeHours, "10800", "3h 0m 0s"}, {api.OneDay, "86400", "1d 0h 0m 0s"}, {api.AllTime, ":all-time", "All time"},
}

func (c *Cluster) stormViewed(r *http.Request) (state *fsm.State, run fsm.Run, window stormWindow, view api.View, err error) {
	name := cmp.Or(r.URL.Query().Get("window"), ":all-time")
	i := slices.IndexFunc(stormWindows, func(w stormWindow) bool { return w.name == name })
	if i < 0 {
		return nil, run, window, view, failure(http.StatusBadRequest, "window is %q, but must be 600, 10800, 86400 or :all-time", name)
	}
	window, view.Window = stormWindows[i], stormWindows[i].Window
	if view.System, err = flag(r, "sys"); err == nil {
		state, run, err = c.stormRun(r)
	}
	return state, run, window, view, err
}

// decimal is a string, as Storm's latencies and capacities are.
func decimal(n float64) string {
	if n == 0 {
		return "0"
	}
	return fmt.Sprintf("%.3f", n)
}

func milliseconds(l api.Latency) string { return decimal(l.Mean.Seconds() * 1000) }

// withStats adds the figures of a spout or a topology, or of a bolt.
func withStats(o object, kind conf.Kind, m api.Measured) object {
	maps.Copy(o, object{"emitted": m.Emitted, "transferred": m.Transferred, "acked": m.Acked, "failed": m.Failed, "rejected": m.Rejected})
	if kind == conf.Spout {
		o["completeLatency"] = milliseconds(m.Complete)
	} else {
		maps.Copy(o, object{"executed": m.Executed, "executeLatency": milliseconds(m.Execute), "processLatency": milliseconds(m.Process), "capacity": decimal(m.Capacity)})
	}
	return o
}

func windowStats(kind conf.Kind, windows map[api.Window]api.Measured) (all []object) {
	for _, w := range stormWindows {
		all = append(all, withStats(object{"window": w.name, "windowPretty": w.pretty}, kind, windows[w.Window]))
	}
	return all
}

func stormSummary(o api.Overview, run fsm.Run) object {
	id := stormID(o.Name, o.ID)
	status := map[string]string{"inactive": "INACTIVE", string(fsm.Draining): "KILLED", string(fsm.Stopping): "KILLED"}[o.Status]
	tasks, executors := 0, run.Topology.Executors()
	for _, x := range executors {
		tasks += x.Count
	}
	ackers := len(slices.DeleteFunc(slices.Clone(run.Assignment.Workers), func(w conf.Worker) bool { return w.Acker == 0 }))
	return withUptime(object{"id": id, "encodedId": url.QueryEscape(id), "name": o.Name, "status": cmp.Or(status, "ACTIVE"), "owner": "",
		"tasksTotal": tasks + ackers, "executorsTotal": len(executors) + ackers, "workersTotal": len(o.Workers)}, time.Since(o.Submitted))
}

// stormStatus tells a run that makes way for another from one that is killed.
func stormStatus(summary object, state *fsm.State, run fsm.Run) object {
	if _, swapping := state.Successor(run.ID); swapping {
		summary["status"] = "REBALANCING"
	}
	return summary
}

func (c *Cluster) stormTopologies(r *http.Request) (object, error) {
	topologies := []object{}
	for _, f := range c.allFigures(r, api.View{Window: api.AllTime}) {
		if run, running := c.State().Incumbent(f.ID); running {
			topologies = append(topologies, stormStatus(stormSummary(f.Overview, run), c.State(), run))
		}
	}
	return object{"topologies": topologies}, nil
}

func logLink(r *http.Request, topology string, worker int) string {
	link := url.URL{Scheme: "http", Host: r.Host, Path: "/api/v1/topologies/" + topology + "/logs", RawQuery: fmt.Sprint("worker=", worker)}
	if r.TLS != nil {
		link.Scheme = "https"
	}
	return link.String()
}

func stormWorker(r *http.Request, o api.Overview, w api.WorkerFigures) object {
	host, port := hostAndPort(w.Address)
	return withUptime(object{"supervisorId": w.Node, "host": host, "port": port, "topologyId": stormID(o.Name, o.ID), "topologyName": o.Name,
		"executorsTotal": w.Executors, "componentNumTasks": w.Tasks, "workerLogLink": logLink(r, o.Name, w.ID)}, w.Uptime)
}

func (c *Cluster) stormWorkers(r *http.Request) (object, error) {
	_, run, err := c.stormRun(r)
	workers := []object{}
	for _, w := range run.Assignment.Workers {
		host, port := hostAndPort(run.Endpoints[w.ID].Address)
		workers = append(workers, object{"host": host, "port": port})
	}
	return object{"hostPortList": workers}, err
}

func stormError(run fsm.Run, fault *api.Fault) object {
	if fault == nil {
		return object{"error": "", "errorHost": "", "errorPort": nil, "errorTime": nil, "errorLapsedSecs": nil}
	}
	host, port := hostAndPort(run.Endpoints[fault.Worker].Address)
	return object{"error": strings.TrimSpace(fault.Message + "\n" + fault.Stack), "errorHost": host, "errorPort": port,
		"errorTime": fault.Time.Unix(), "errorLapsedSecs": int(time.Since(fault.Time).Seconds())}
}

func (c *Cluster) stormTopology(r *http.Request) (object, error) {
	state, run, window, view, err := c.stormViewed(r)
	if err != nil {
		return nil, err
	}
	f := c.figuresOf(r, state, run, view)
	workers, components := []object{}, map[conf.Kind][]object{conf.Spout: {}, conf.Bolt: {}}
	for _, w := range f.Workers {
		workers = append(workers, stormWorker(r, f.Overview, w))
	}
	for _, component := range f.Components {
		component.Capacity = component.Windows[api.TenMinutes].Capacity // whatever the window
		o := withStats(stormError(run, component.LastError), component.Kind, component.Measured)
		text := []rune(o["error"].(string))
		delete(o, "error")
		o["lastError"], o[string(component.Kind)+"Id"] = string(text[:min(len(text), stormErrorLength)]), component.ID
		o["executors"], o["tasks"] = component.Executors, component.Tasks
		components[component.Kind] = append(components[component.Kind], o)
	}
	config := conf.Config{}
	if seesData(r) {
		maps.Copy(config, run.Topology.Config)
	}
	topology := stormStatus(stormSummary(f.Overview, run), state, run)
	maps.Copy(topology, object{"msgTimeout": run.Topology.Settings().Timeout.Seconds(), "window": window.name, "windowHint": window.pretty, "configuration": config,
		"workers": workers, "topologyStats": windowStats(conf.Spout, f.Windows), "spouts": components[conf.Spout], "bolts": components[conf.Bolt]})
	return topology, nil
}

func (c *Cluster) stormLag(r *http.Request) (object, error) {
	state, run, _, view, err := c.stormViewed(r)
	if err != nil {
		return nil, err
	}
	lags := object{}
	for _, component := range c.figuresOf(r, state, run, view).Components {
		if component.Now.Lag != nil {
			lags[component.ID] = object{"spoutId": component.ID, "spoutLagResult": component.Now.Lag}
		}
	}
	return lags, nil
}

func (c *Cluster) stormComponent(r *http.Request) (object, error) {
	state, run, window, view, err := c.stormViewed(r)
	if err != nil {
		return nil, err
	}
	d, err := c.componentOf(r, state, run, view)
	if err != nil {
		return nil, err
	}
	inputs, outputs, faults := []object{}, []object{}, []object{}
	for _, in := range d.Inputs {
		m := d.Measured // latencies are not kept by input
		if len(d.Inputs) > 1 {
			m.Executed, m.Failed, m.Rejected, m.Acked = in.Executed, in.Failed, in.Rejected, max(in.Executed-in.Failed-in.Rejected, 0)
		}
		inputs = append(inputs, object{"component": in.From, "stream": in.Stream, "executed": m.Executed, "acked": m.Acked, "failed": m.Failed,
			"executeLatency": milliseconds(m.Execute), "processLatency": milliseconds(m.Process)})
	}
	for _, out := range d.Outputs {
		o := object{"stream": out.Stream, "emitted": out.Emitted, "transferred": out.Transferred}
		if d.Kind == conf.Spout && out.Emitted == d.Emitted { // nor are trees by stream
			withStats(o, conf.Spout, d.Measured)
		}
		outputs = append(outputs, o)
	}
	for _, fault := range d.Errors {
		faults = append(faults, stormError(run, &fault))
	}
	topology := c.figuresOf(r, state, run, view).Overview
	component := object{"id": d.ID, "name": topology.Name, "topologyId": stormID(topology.Name, topology.ID), "componentType": d.Kind,
		"executors": d.Executors, "tasks": d.Tasks, "window": window.name, "windowHint": window.pretty,
		"outputStats": outputs, "executorStats": stormExecutors(r, topology, d), "componentErrors": faults}
	if d.Kind == conf.Spout {
		component["spoutSummary"] = windowStats(conf.Spout, d.Windows)
	} else {
		component["boltStats"], component["inputStats"] = windowStats(conf.Bolt, d.Windows), inputs
	}
	return component, nil
}

func stormExecutors(r *http.Request, topology api.Overview, d api.ComponentDetail) []object {
	executors := []object{}
	for tasks := d.TaskFigures; len(tasks) > 0; {
		first, count := tasks[0], 0
		var m api.Measured
		for ; count < len(tasks) && tasks[count].Executor == first.Executor; count++ {
			addMeasured(&m, tasks[count].Measured)
		}
		var worker api.WorkerFigures
		if i := slices.IndexFunc(topology.Workers, func(w api.WorkerFigures) bool { return w.ID == first.Worker }); i >= 0 {
			worker = topology.Workers[i]
		}
		host, port := hostAndPort(worker.Address)
		o := object{"id": fmt.Sprintf("[%d-%d]", first.Task, first.Task+count-1), "host": host, "port": port, "workerLogLink": logLink(r, topology.Name, worker.ID)}
		executors, tasks = append(executors, withUptime(withStats(o, d.Kind, m), worker.Uptime)), tasks[count:]
	}
	return executors
}

// addMeasured adds what Storm shows: counts, and mean latencies.
func addMeasured(sum *api.Measured, m api.Measured) {
	sum.Emitted, sum.Transferred, sum.Executed = sum.Emitted+m.Emitted, sum.Transferred+m.Transferred, sum.Executed+m.Executed
	sum.Acked, sum.Failed, sum.Rejected, sum.Capacity = sum.Acked+m.Acked, sum.Failed+m.Failed, sum.Rejected+m.Rejected, max(sum.Capacity, m.Capacity)
	for to, l := range map[*api.Latency]api.Latency{&sum.Execute: m.Execute, &sum.Process: m.Process, &sum.Complete: m.Complete} {
		if to.Samples += l.Samples; l.Samples > 0 {
			to.Mean += time.Duration(float64(l.Mean-to.Mean) * float64(l.Samples) / float64(to.Samples))
		}
	}
}
