package httpapi

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// prometheusHandler gives the whole cluster's figures, and those of this node's own process.
func prometheusHandler(cluster func() *Cluster) http.Handler {
	own, marks := prometheus.NewRegistry(), new(highMarks)
	own.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := cluster()
		if c == nil {
			refuse(w, errNotJoined)
			return
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(scrape{c, r, marks})
		promhttp.HandlerFor(prometheus.Gatherers{registry, own}, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
	})
}

type scrape struct {
	*Cluster
	request *http.Request
	marks   *highMarks
}

// highMarks keeps counters from falling, as a total does for a moment after a daemon's crash.
// Prometheus would take that for a restart from zero, and count the whole total again.
type highMarks struct {
	mu sync.Mutex
	// byTopology is by a topology's id, and then by series.
	byTopology map[string]map[string]int64
}

// keep forgets the topologies that have ended. It needs mu.
func (h *highMarks) keep(running []api.Figures) {
	earlier := h.byTopology
	h.byTopology = map[string]map[string]int64{}
	for _, f := range running {
		if h.byTopology[f.ID] = earlier[f.ID]; earlier[f.ID] == nil {
			h.byTopology[f.ID] = map[string]int64{}
		}
	}
}

// Describe says nothing, which leaves the collector unchecked: its series come and go with topologies.
func (scrape) Describe(chan<- *prometheus.Desc) {}

func (s scrape) Collect(to chan<- prometheus.Metric) {
	out := series{to: to}
	if s.Log != nil {
		statuses := map[string]int{api.Alive: 0, api.Dead: 0, api.Drained: 0}
		for _, node := range s.KnownNodes() {
			statuses[node.Status]++
			out.with("node", node.ID).node(node)
		}
		for status, count := range statuses {
			out.with("status", status).gauge("nodes", "Nodes of the cluster.", float64(count))
		}
		out.gauge("has_leader", "1 if this node knows the cluster's leader.", boolValue(s.Log.Leader() != ""))
	}
	recent := map[string]api.Figures{}
	all := s.allFigures(s.request, api.View{Window: api.AllTime})
	for _, figures := range s.allFigures(s.request, api.View{Window: api.TenMinutes}) {
		recent[figures.ID] = figures
	}
	s.marks.mu.Lock()
	defer s.marks.mu.Unlock()
	s.marks.keep(all)
	for _, figures := range all {
		out.marks = s.marks.byTopology[figures.ID]
		out.with("topology", figures.Name).topology(figures, recent[figures.ID])
	}
}

func boolValue(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

// series writes metrics that share some labels.
type series struct {
	to            chan<- prometheus.Metric
	names, values []string
	marks         map[string]int64
}

func (s series) with(name, value string) series {
	s.names, s.values = append(s.names[:len(s.names):len(s.names)], name), append(s.values[:len(s.values):len(s.values)], value)
	return s
}

func (s series) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("gale_"+name, help, s.names, nil)
}

func (s series) gauge(name, help string, value float64) {
	s.to <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.GaugeValue, value, s.values...)
}

func (s series) counter(name, help string, value int64) {
	key := name + "\x00" + strings.Join(s.values, "\x00")
	s.marks[key] = max(s.marks[key], value)
	s.total(name, help, s.marks[key])
}

// total is a counter that may start again from zero.
func (s series) total(name, help string, value int64) {
	s.to <- prometheus.MustNewConstMetric(s.describe(name+"_total", help), prometheus.CounterValue, float64(value), s.values...)
}

// latency is a summary whose count and sum are of all samples, and whose quantiles are of the last ten minutes'.
func (s series) latency(name, help string, all, recent api.Latency) {
	if all.Samples == 0 {
		return
	}
	quantiles := map[float64]float64{}
	if recent.Samples > 0 {
		quantiles = map[float64]float64{0.5: recent.P50.Seconds(), 0.9: recent.P90.Seconds(), 0.99: recent.P99.Seconds()}
	}
	s.to <- prometheus.MustNewConstSummary(s.describe(name+"_seconds", help), uint64(all.Samples), all.Mean.Seconds()*float64(all.Samples), quantiles, s.values...)
}

func (s series) node(node api.Node) {
	s.gauge("node_troubled", "1 if the node can take no work, as with a full disk.", boolValue(node.Trouble != ""))
	s.gauge("node_capacity_cores", "Cores that the node has for its workers.", float64(node.Capacity.CPU)/100)
	s.gauge("node_capacity_bytes", "Memory that the node has for its workers.", float64(int64(node.Capacity.Memory)<<20))
}

func (s series) topology(all, recent api.Figures) {
	s.gauge("topology_active", "1 if the topology's spouts may emit.", boolValue(all.Status == "active"))
	for _, w := range all.Workers {
		worker := s.with("worker", strconv.Itoa(w.ID)).with("node", w.Node)
		if worker.gauge("worker_up", "1 if the worker is reporting.", boolValue(w.Reporting)); w.Reporting {
			worker.gauge("worker_uptime_seconds", "Time since the worker's process started.", w.Uptime.Seconds())
			worker.gauge("worker_cpu_cores", "Cores that the worker and its children have used over the last ten seconds.", w.CPU)
			worker.gauge("worker_memory_bytes", "Memory that the worker and its children hold.", float64(w.Memory))
		}
	}
	if commits := all.Commits; commits != nil && recent.Commits != nil {
		s.counter("commits", "Transactions that changed something and committed.", commits.Total)
		s.total("rollbacks", "Returns to the last commit, since the last swap or rebalance.", int64(commits.RollBacks))
		s.latency("commit", "Time to store and commit a transaction.", commits.Time, recent.Commits.Time)
		s.gauge("state_bytes", "About the size of one copy of the state.", float64(commits.StateBytes))
	}
	recentMetrics := map[[3]string]api.Metric{}
	for _, c := range recent.Components {
		for _, m := range c.Metrics {
			recentMetrics[[3]string{c.ID, m.Kind, m.Name}] = m
		}
	}
	for _, c := range all.Components {
		component := s.with("component", c.ID)
		if component.with("kind", string(c.Kind)).component(c); c.Kind == conf.Bolt {
			component.gauge("bottleneck", "1 for the bolt that limits its topology.", boolValue(all.Bottleneck != nil && all.Bottleneck.Component == c.ID))
		}
		for _, m := range c.Metrics {
			component.with("name", m.Name).metric(m, recentMetrics[[3]string{c.ID, m.Kind, m.Name}])
		}
	}
}

func (s series) component(c api.ComponentFigures) {
	recent := c.Windows[api.TenMinutes]
	s.counter("acked", "Trees that a spout has had acked, or inputs that a bolt has acked.", c.Acked)
	s.counter("failed", "Trees that a spout has had failed, or inputs that a bolt has failed.", c.Failed)
	s.counter("rejected", "Tuples that were set aside.", c.Rejected)
	s.counter("task_restarts", "Restarts of tasks after a panic, a hang or a child's death.", c.Restarts)
	if !c.Now.Silent {
		s.gauge("held_back_ratio", "Share of the last ten seconds that the tasks waited for room downstream.", c.Now.HeldBack)
		s.gauge("pending", "Open trees of a spout, or inputs that a bolt holds.", float64(c.Now.Pending))
	}
	s.latency("complete", "Sampled time from a spout's emit to the end of its tree.", c.Complete, recent.Complete)
	s.latency("execute", "Sampled time in a bolt's Process.", c.Execute, recent.Execute)
	s.latency("process", "Sampled time from a bolt's Process to its ack.", c.Process, recent.Process)
	const tasksHelp = "Tasks by state. Those that have no worker, or whose worker is not reporting, are silent."
	silent := c.Tasks
	for _, state := range []stats.TaskState{stats.TaskOpening, stats.TaskCannotOpen, stats.TaskRunning, stats.TaskWaiting, stats.TaskRestarting, stats.TaskFailing} {
		s.with("state", string(state)).gauge("tasks", tasksHelp, float64(c.States[state]))
		silent -= c.States[state]
	}
	s.with("state", "silent").gauge("tasks", tasksHelp, float64(max(silent, 0)))
	for _, out := range c.Outputs {
		s.with("stream", out.Stream).counter("emitted", "Tuples emitted.", out.Emitted)
		s.with("stream", out.Stream).counter("transferred", "Copies of tuples sent to tasks.", out.Transferred)
	}
	for _, in := range c.Inputs {
		if !in.Subscription {
			s.with("from", in.From).with("stream", in.Stream).counter("executed", "Inputs given to a bolt.", in.Executed)
		}
	}
	if c.Kind == conf.Bolt && !c.Now.Silent {
		s.gauge("capacity_ratio", "Share of the last ten seconds that a bolt's busiest executor was at work.", c.Now.Capacity)
	}
	if lag := c.Now.Lag; lag != nil {
		s.lag(*lag)
	}
	if !c.Now.Watermark.IsZero() {
		s.gauge("watermark_timestamp_seconds", "The lowest watermark of a bolt's tasks.", float64(c.Now.Watermark.UnixMilli())/float64(time.Second.Milliseconds()))
	}
}

func (s series) lag(lag api.Lag) {
	seconds := lag.Time.Seconds()
	if lag.Stalled {
		seconds = math.Inf(1)
	}
	s.gauge("lag_records", "Records of a spout that are not yet acked or committed.", float64(lag.Records))
	s.gauge("lag_bytes", "Bytes that a spout has yet to read.", float64(lag.Bytes))
	s.gauge("lag_seconds", "Time that a spout's lag would take at the rate of the last ten seconds.", seconds)
	s.gauge("lag_unknown", "1 if a spout's source does not tell what it holds, or the spout is silent, so that its lag is only a lower bound.", boolValue(lag.Unknown))
}

func (s series) metric(all, recent api.Metric) {
	switch stats.Figure(all.Kind) {
	case stats.Counter:
		s.counter("user", "A component's own counter.", int64(all.Value))
	case stats.Gauge:
		s.gauge("user_value", "A component's own gauge, summed over its tasks.", all.Value)
	default:
		quantiles := map[float64]float64{}
		if recent.Count > 0 {
			quantiles = map[float64]float64{0.5: recent.P50, 0.9: recent.P90, 0.99: recent.P99}
		}
		s.to <- prometheus.MustNewConstSummary(s.describe("user_observed", "A component's own histogram."), uint64(all.Count), all.Value, quantiles, s.values...)
	}
}
