package figures

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// count is never negative, as a window's acks could be: a committer's tuple is first acked, and may later prove rejected.
func count(t stats.Tally, f stats.Figure) int64 { return int64(math.Round(max(t.Sums[f], 0))) }

func rate(rates stats.Tally, f stats.Figure) float64 { return max(rates.Sums[f], 0) }

func latencyOf(h stats.Histogram) api.Latency {
	samples, sum := h.Total()
	if samples == 0 {
		return api.Latency{}
	}
	q := h.Quantiles(0.5, 0.9, 0.99, 1)
	return api.Latency{Samples: int64(samples), Mean: time.Duration(sum / samples),
		P50: time.Duration(q[0]), P90: time.Duration(q[1]), P99: time.Duration(q[2]), Max: time.Duration(q[3])}
}

func (l *metrics) measured(window api.Window) api.Measured {
	t := l.in(window)
	return api.Measured{
		Emitted: count(t, stats.Emitted), Transferred: count(t, stats.Transferred), Executed: count(t, stats.Executed),
		Acked: count(t, stats.Acked), Failed: count(t, stats.Failed), Rejected: count(t, stats.SetAside), Restarts: count(t, stats.Restarts),
		Execute: latencyOf(t.Samples[stats.ExecuteTime]), Process: latencyOf(t.Samples[stats.ProcessTime]), Complete: latencyOf(t.Samples[stats.CompleteTime]),
		Capacity: l.Capacity[window], HeldBack: share(t, stats.HeldBack),
	}
}

func (l *metrics) everyWindow() map[api.Window]api.Measured {
	all := map[api.Window]api.Measured{}
	for _, window := range api.Windows() {
		all[window] = l.measured(window)
	}
	return all
}

func current(rates stats.Tally, levels map[stats.Figure]float64, capacity float64) api.Current {
	now := api.Current{
		Emitted: rate(rates, stats.Emitted), Executed: rate(rates, stats.Executed), Acked: rate(rates, stats.Acked),
		Failed: rate(rates, stats.Failed), Rejected: rate(rates, stats.SetAside),
		Latency: cmp.Or(latencyOf(rates.Samples[stats.CompleteTime]), latencyOf(rates.Samples[stats.ExecuteTime])),
		Process: latencyOf(rates.Samples[stats.ProcessTime]), Capacity: capacity, HeldBack: share(rates, stats.HeldBack),
		Pending: int64(math.Round(max(levels[stats.Pending], levels[stats.Backlog]))), Lag: lagOf(levels),
	}
	if watermark, known := levels[stats.Watermark]; known {
		now.Watermark = time.UnixMilli(int64(watermark)).UTC()
	}
	return now
}

func (l *metrics) current() api.Current {
	now := current(l.in(recently), l.Levels, l.Capacity[recently])
	now.Silent = len(l.States) == 0
	return now
}

// as returns the figures that suit a component's kind. A spout has no capacity, since Next may well spend its time waiting for the source.
func (l *metrics) as(c *conf.Component) *metrics {
	var shown metrics
	if l != nil {
		shown = *l
	}
	if c.Kind == conf.Spout {
		shown.Capacity = nil
	}
	return &shown
}

func (l *metrics) part(topology *conf.Topology, c *conf.Component, view api.View) api.Part {
	t, rates := l.in(view.Window), l.in(recently)
	p := api.Part{Measured: l.measured(view.Window), Now: l.current(), Outputs: []api.OutputFigures{}, Inputs: []api.InputFigures{}, Metrics: l.metrics(view.Window),
		HotKeys: l.hotKeys()}
	for _, s := range c.Streams {
		if emitted := stats.Emitted.Of(s.Name); view.System || !c.Implicit(s.Name) || subscribed(topology, c.ID, s.Name) {
			p.Outputs = append(p.Outputs, api.OutputFigures{Stream: s.Name, Fields: s.Fields,
				Emitted: count(t, emitted), Transferred: count(t, stats.Transferred.Of(s.Name)), Rate: rate(rates, emitted)})
		}
	}
	for _, in := range c.Inputs {
		executed := stats.Executed.Of(in.From, in.Stream)
		p.Inputs = append(p.Inputs, api.InputFigures{Input: in, Executed: count(t, executed), Rate: rate(rates, executed),
			Failed: count(t, stats.Failed.Of(in.From, in.Stream)), Rejected: count(t, stats.SetAside.Of(in.From, in.Stream))})
	}
	for _, in := range c.Subscriptions {
		p.Inputs = append(p.Inputs, api.InputFigures{Input: in, Subscription: true})
	}
	return p
}

func subscribed(t *conf.Topology, component, stream string) bool {
	return slices.ContainsFunc(t.Components, func(c conf.Component) bool {
		return slices.ContainsFunc(c.Inputs, func(in conf.Input) bool { return in.From == component && in.Stream == stream })
	})
}

func (l *metrics) metrics(window api.Window) (all []api.Metric) {
	t := l.in(window)
	figures := slices.Concat(slices.Collect(maps.Keys(l.Levels)), slices.Collect(maps.Keys(t.Sums)), slices.Collect(maps.Keys(t.Samples)))
	slices.Sort(figures)
	for _, f := range slices.Compact(figures) {
		kind, name := f.Split()
		m := api.Metric{Name: name, Kind: string(kind), Value: t.Sums[f]}
		switch kind {
		case stats.Counter:
			m.Rate = rate(l.in(recently), f)
		case stats.Gauge:
			m.Value = l.Levels[f]
		case stats.Observed:
			samples, _ := t.Samples[f].Total()
			q := t.Samples[f].Quantiles(0.5, 0.9, 0.99, 1)
			m.Count, m.P50, m.P90, m.P99, m.Max = int64(samples), q[0], q[1], q[2], q[3]
		default:
			continue
		}
		all = append(all, m)
	}
	return all
}

// addToTotal adds the part of a component's tally that counts for its topology.
func addToTotal(total *stats.Tally, topology *conf.Topology, c *conf.Component, t stats.Tally) {
	if c.Kind == conf.Spout {
		total.Add(t, 1)
		return
	}
	for _, f := range []stats.Figure{stats.Emitted, stats.Transferred, stats.Executed, stats.SetAside, stats.Restarts} {
		total.Count(f, t.Sums[f])
	}
	if topology.Transactional() || !topology.Settings().Acking { // otherwise a spout counts the same failure
		total.Count(stats.Failed, t.Sums[stats.Failed])
	}
	if backlog := t.Sums[stats.Backlog]; backlog > 0 {
		total.Count(stats.LagRecords, backlog)
	}
}
