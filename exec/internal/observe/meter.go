package observe

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
)

// meter is one task's. Its executor counts in plain memory, and adds that here when it publishes.
type meter struct {
	component *conf.Component
	index     int
	keys      keySamples
	// latencies are those of Process or, for a spout, of trees. Process is up to a bolt's ack.
	latencies, process task.Histogram
	inputs             []inputMeter
	metrics            metrics

	mu       sync.Mutex
	counts   stats.Counts
	executed uint64
	streams  []streamCounts
	fed      []uint64
	// timed adds up the calls that were timed since the stopwatch was drained.
	timed  time.Duration
	times  stats.Tally
	levels map[stats.Figure]float64
}

type inputMeter struct{ failed, rejected atomic.Uint64 }

type streamCounts struct{ emitted, transferred uint64 }

// leveller is a part of a task that has a level to show.
type leveller interface {
	Levels(map[stats.Figure]float64)
}

// metering is a task's side of its meter.
type metering struct {
	task      *task.Task
	meter     *meter
	levellers []leveller
	backlog   *task.Backlog
	// These are what the meter has been given, and counts leaves out what the task inherited.
	counts  stats.Counts
	open    int
	streams []streamCounts

	timed time.Duration
}

func newMetering(f *Feature, t *task.Task) *metering {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c := t.Component; f.meters[t.ID] == nil {
		f.meters[t.ID] = &meter{component: c, index: t.Index(), levels: map[stats.Figure]float64{},
			streams: make([]streamCounts, len(c.Streams)), inputs: make([]inputMeter, len(c.Inputs)), fed: make([]uint64, len(c.Inputs))}
	}
	t.Latencies = &f.meters[t.ID].latencies
	return &metering{task: t, meter: f.meters[t.ID], levellers: task.Parts[leveller](t), streams: make([]streamCounts, len(t.Streams))}
}

func (p *metering) Executed(took time.Duration, _ error) { p.timed += took }

func (p *metering) Settled(in *task.Input, outcome task.Outcome, _ error) {
	switch {
	case outcome == task.Acked && in.Began != 0:
		p.meter.process.Add(p.task.Now() - p.task.Exec.Stalled - in.Began - in.Waited)
	case outcome == task.Failed || in.RejectedBefore:
		p.meter.inputs[in.Route.Input].failed.Add(1)
	case outcome == task.Rejected:
		p.meter.inputs[in.Route.Input].rejected.Add(1)
	}
}

func since(now, was stats.Counts) stats.Counts {
	return stats.Counts{Emitted: now.Emitted - was.Emitted, Acked: now.Acked - was.Acked, Failed: now.Failed - was.Failed,
		Rejected: now.Rejected - was.Rejected, Restarts: now.Restarts - was.Restarts}
}

func (p *metering) Publish() {
	t, m := p.task, p.meter
	counts, open := since(t.Counts, t.Inherited), t.Open()
	change := since(counts, p.counts)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts.Add(change)
	if m.levels[stats.Pending] = float64(open); t.Spout != nil {
		m.levels[stats.Pending] = float64(t.Spout.Pending)
	} else {
		if p.backlog == nil {
			p.backlog = cmp.Or(task.Part[task.Backlog](t), new(task.Backlog))
		}
		m.levels[stats.Backlog] = float64(p.backlog.Stored.Load())
		m.executed += change.Acked + change.Failed + change.Rejected + uint64(open-p.open)
	}
	for i, s := range t.Streams {
		now := streamCounts{s.Total(), s.Copies.Load()}
		m.streams[i].emitted += now.emitted - p.streams[i].emitted
		m.streams[i].transferred += now.transferred - p.streams[i].transferred
		p.streams[i] = now
	}
	if t.Fed != nil {
		fed := t.Fed[t.ID-t.Tasks[0].ID]
		for i := range fed {
			m.fed[i], fed[i] = m.fed[i]+fed[i], 0
		}
	}
	for _, part := range p.levellers {
		part.Levels(m.levels)
	}
	m.timed += p.timed
	p.counts, p.open, p.timed = counts, open, 0
}

// shareTime gives each of an executor's tasks its time. The calls that were timed say whose fault it is that it was busy.
func shareTime(x *task.Executor, now time.Duration) {
	spent, timed, total := x.Stopwatch.Drain(now), make([]float64, len(x.Tasks)), 0.0
	for i, t := range x.Tasks {
		m := task.Part[metering](t).meter
		m.mu.Lock()
		timed[i], m.timed = float64(m.timed)+1, 0
		m.mu.Unlock()
		total += timed[i]
	}
	for i, t := range x.Tasks {
		m := task.Part[metering](t).meter
		m.mu.Lock()
		m.times.Count(stats.Elapsed, float64(spent[dataflow.Working]+spent[dataflow.Idling]+spent[dataflow.HeldBack]))
		m.times.Count(stats.Busy, float64(spent[dataflow.Working]))
		m.times.Count(stats.OwnBusy, float64(spent[dataflow.Working])*timed[i]/total)
		m.times.Count(stats.HeldBack, float64(spent[dataflow.HeldBack]))
		m.mu.Unlock()
	}
}

// Measures returns the worker's own, and then that of each task that it has ever run.
func (f *Feature) Measures() []stats.Measure {
	w, now := f.worker, f.worker.Flow.Now()
	for x := range w.Executors {
		shareTime(x, now)
	}
	all := make([]stats.Measure, 1)
	all[0].Count(stats.Elapsed, float64(now))
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(f.meters)) {
		measure := f.meters[id].read(now)
		if measure.Task = id; w.Task(id) == nil {
			measure.Levels = nil
		}
		all = append(all, measure)
	}
	if own := w.Flow.View().Assignment.Worker(w.Flow.ID); own != nil && own.Acker != 0 {
		acker, counts := stats.Measure{Task: own.Acker, Component: conf.Acker, Levels: map[stats.Figure]float64{stats.Pending: 0}}, w.Acker.Counts()
		addCounts(&acker.Tally, counts)
		acker.Count(stats.Executed, float64(counts.Emitted))
		acker.Count(stats.Elapsed, float64(now))
		all = append(all, acker)
	}
	return all
}

func addCounts(t *stats.Tally, c stats.Counts) {
	t.Count(stats.Emitted, float64(c.Emitted))
	t.Count(stats.Acked, float64(c.Acked))
	t.Count(stats.Failed, float64(c.Failed))
	t.Count(stats.SetAside, float64(c.Rejected))
	t.Count(stats.Restarts, float64(c.Restarts))
}

func (m *meter) read(now time.Duration) stats.Measure {
	c, out := m.component, stats.Measure{Component: m.component.ID, Index: m.index, Levels: map[stats.Figure]float64{}}
	if c.Kind == conf.Spout {
		m.latencies.AddTo(&out.Tally, stats.CompleteTime)
	} else {
		m.latencies.AddTo(&out.Tally, stats.ExecuteTime)
		m.process.AddTo(&out.Tally, stats.ProcessTime)
	}
	m.metrics.addTo(&out)
	m.mu.Lock()
	defer m.mu.Unlock()
	addCounts(&out.Tally, m.counts)
	out.Add(m.times, 1)
	out.Count(stats.Executed, float64(m.executed))
	for i, s := range m.streams {
		out.Count(stats.Transferred, float64(s.transferred))
		out.Count(stats.Emitted.Of(c.Streams[i].Name), float64(s.emitted))
		out.Count(stats.Transferred.Of(c.Streams[i].Name), float64(s.transferred))
	}
	for i, in := range c.Inputs {
		executed := m.fed[i]
		if len(c.Inputs) == 1 {
			executed = m.executed
		}
		out.Count(stats.Executed.Of(in.From, in.Stream), float64(executed))
		out.Count(stats.Failed.Of(in.From, in.Stream), float64(m.inputs[i].failed.Load()))
		out.Count(stats.SetAside.Of(in.From, in.Stream), float64(m.inputs[i].rejected.Load()))
	}
	out.Levels[stats.Pending] = 0
	maps.Copy(out.Levels, m.levels)
	m.keys.addTo(out.Levels, now)
	return out
}
