package engine

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/tuple"
)

// lagPeriod is how often a spout is asked how far behind it is.
const lagPeriod = time.Second

// Lag is how much of its source a spout task has yet to emit. A source gives one or the other.
type Lag struct{ Records, Bytes int64 }

// meters holds a worker's figures. Each lasts as long as the worker, whatever becomes of its task, so none ever falls.
type meters struct {
	mu      sync.Mutex
	byTask  map[int]*meter
	commits histogram
}

// meter is one task's. Its executor counts in plain memory, and adds that here when it publishes.
type meter struct {
	component *conf.Component
	// latencies are those of Process or, for a spout, of trees. Process is up to a bolt's ack.
	latencies, process histogram
	inputs             []inputMeter
	metrics            metrics

	mu       sync.Mutex
	counts   conf.Counts
	executed uint64
	streams  []streamCounts
	fed      []uint64
	// timed adds up the calls that were timed since the stopwatch was drained.
	timed   time.Duration
	times   conf.Tally
	pending int
	// watermark is Dawn, and lag nil, for a task that has none.
	watermark int64
	lag       *Lag
}

type inputMeter struct{ failed, rejected atomic.Uint64 }

type streamCounts struct{ emitted, transferred uint64 }

// metering is a task's side of its meter.
type metering struct {
	meter *meter
	// metered and meteredOpen are the counts and the open inputs that the meter has been given.
	metered     conf.Counts
	meteredOpen int
	declared    []*Stream
	// fed counts by input, for a bolt that has several.
	fed     []uint64
	timed   time.Duration
	nextLag time.Duration
	// began is when the call of Process under way began, if that is being timed.
	began time.Duration
}

func (ms *meters) of(task int, c *conf.Component) *meter {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.byTask == nil {
		ms.byTask = map[int]*meter{}
	}
	if ms.byTask[task] == nil {
		ms.byTask[task] = &meter{component: c, watermark: txn.Dawn,
			streams: make([]streamCounts, len(c.Streams)), inputs: make([]inputMeter, len(c.Inputs)), fed: make([]uint64, len(c.Inputs))}
	}
	return ms.byTask[task]
}

// countInputs is for a bolt with several, since any other's total says it all.
func (x *executor) countInputs(b *tuple.Batch) {
	for i := range b.Runs {
		if run := &b.Runs[i]; x.Has(int(run.To)) {
			x.own[int(run.To)-x.First].fed[run.Input] += uint64(run.Count)
		}
	}
}

func (t *Task) publishMeter() {
	m, was, open := t.meter, t.metered, t.holds.count()+len(t.failing)
	change := conf.Counts{Emitted: t.counts.Emitted - was.Emitted, Acked: t.counts.Acked - was.Acked, Failed: t.counts.Failed - was.Failed,
		Rejected: t.counts.Rejected - was.Rejected, Restarts: t.counts.Restarts - was.Restarts}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts.Add(change)
	if m.pending = open; t.spout != nil {
		m.pending = t.spout.pending
	} else {
		m.executed += change.Acked + change.Failed + change.Rejected + uint64(open-t.meteredOpen)
	}
	for i, s := range t.declared {
		m.streams[i].emitted += s.emitted
		m.streams[i].transferred += s.emitted*s.copies + s.picked
		s.emitted, s.picked = 0, 0
	}
	for i := range t.fed {
		m.fed[i], t.fed[i] = m.fed[i]+t.fed[i], 0
	}
	if t.watermark != nil && t.closed != txn.End {
		m.watermark = t.closed
	}
	m.timed += t.timed
	t.metered, t.meteredOpen, t.timed = t.counts, open, 0
}

// askLag returns only a panic.
func (t *Task) askLag() error {
	if t.instance.Lag == nil || t.x.now < t.nextLag {
		return nil
	}
	t.nextLag = t.x.now + lagPeriod
	return guarded(func() error {
		lag, known := t.instance.Lag()
		t.meter.mu.Lock()
		defer t.meter.mu.Unlock()
		if t.meter.lag = nil; known {
			t.meter.lag = &lag
		}
		return nil
	})
}

// shareTime gives each of an executor's tasks its time. The calls that were timed say whose fault it is that it was busy.
func (x *executor) shareTime(now time.Duration) {
	spent, timed, total := x.stopwatch.drain(now), make([]float64, len(x.tasks)), 0.0
	for i, t := range x.tasks {
		t.meter.mu.Lock()
		timed[i], t.meter.timed = float64(t.meter.timed)+1, 0
		t.meter.mu.Unlock()
		total += timed[i]
	}
	for i, t := range x.tasks {
		t.meter.mu.Lock()
		times := &t.meter.times
		times.Count(conf.Elapsed, float64(spent[working]+spent[idling]+spent[heldBack]))
		times.Count(conf.Busy, float64(spent[working]))
		times.Count(conf.OwnBusy, float64(spent[working])*timed[i]/total)
		times.Count(conf.HeldBack, float64(spent[heldBack]))
		t.meter.mu.Unlock()
	}
}

// Measures returns the worker's own, and then that of each task that it has ever run.
func (e *Engine) Measures() []conf.Measure {
	v, now := e.view.Load(), e.now()
	for _, x := range v.executors {
		x.shareTime(now)
	}
	all := make([]conf.Measure, 1)
	all[0].Count(conf.Elapsed, float64(now))
	e.meters.commits.addTo(&all[0].Tally, conf.CommitTime)
	e.meters.mu.Lock()
	defer e.meters.mu.Unlock()
	for _, task := range slices.Sorted(maps.Keys(e.meters.byTask)) {
		measure := e.meters.byTask[task].read()
		if measure.Task = task; v.task(task) == nil {
			measure.Levels = nil
		}
		all = append(all, measure)
	}
	if w := v.assignment.Worker(e.Worker); w != nil && w.Acker != 0 {
		acker, counts := conf.Measure{Task: w.Acker, Component: conf.Acker, Levels: map[conf.Figure]float64{conf.Pending: 0}}, e.acker.figures()
		addCounts(&acker.Tally, counts)
		acker.Count(conf.Executed, float64(counts.Emitted))
		acker.Count(conf.Elapsed, float64(now))
		all = append(all, acker)
	}
	return all
}

func addCounts(t *conf.Tally, c conf.Counts) {
	t.Count(conf.Emitted, float64(c.Emitted))
	t.Count(conf.Acked, float64(c.Acked))
	t.Count(conf.Failed, float64(c.Failed))
	t.Count(conf.SetAside, float64(c.Rejected))
	t.Count(conf.Restarts, float64(c.Restarts))
}

func (m *meter) read() conf.Measure {
	c, out := m.component, conf.Measure{Component: m.component.ID, Levels: map[conf.Figure]float64{}}
	if c.Kind == conf.Spout {
		m.latencies.addTo(&out.Tally, conf.CompleteTime)
	} else {
		m.latencies.addTo(&out.Tally, conf.ExecuteTime)
		m.process.addTo(&out.Tally, conf.ProcessTime)
	}
	m.metrics.addTo(&out)
	m.mu.Lock()
	defer m.mu.Unlock()
	addCounts(&out.Tally, m.counts)
	out.Add(m.times, 1)
	out.Count(conf.Executed, float64(m.executed))
	for i, s := range m.streams {
		out.Count(conf.Transferred, float64(s.transferred))
		out.Count(conf.Emitted.Of(c.Streams[i].Name), float64(s.emitted))
		out.Count(conf.Transferred.Of(c.Streams[i].Name), float64(s.transferred))
	}
	for i, in := range c.Inputs {
		executed := m.fed[i]
		if len(c.Inputs) == 1 {
			executed = m.executed
		}
		out.Count(conf.Executed.Of(in.From, in.Stream), float64(executed))
		out.Count(conf.Failed.Of(in.From, in.Stream), float64(m.inputs[i].failed.Load()))
		out.Count(conf.SetAside.Of(in.From, in.Stream), float64(m.inputs[i].rejected.Load()))
	}
	if out.Levels[conf.Pending] = float64(m.pending); m.watermark != txn.Dawn {
		out.Levels[conf.Watermark] = float64(m.watermark / int64(time.Millisecond))
	}
	if m.lag != nil {
		out.Levels[conf.LagRecords], out.Levels[conf.LagBytes] = float64(m.lag.Records), float64(m.lag.Bytes)
	}
	return out
}

func (h *histogram) addTo(t *conf.Tally, f conf.Figure) {
	for bucket, count := range h.read() {
		t.Sample(f, conf.Bucket(float64(conf.LatencyIn(bucket))), float64(count))
	}
}

// countCopies returns how many tasks get each tuple of the stream, apart from those that an emit or a custom grouping picks.
func (s *Stream) countCopies() (copies uint64) {
	for i := range s.outlets {
		switch o := &s.outlets[i]; o.grouping {
		case conf.Direct, conf.Custom:
		case conf.All:
			copies += uint64(len(o.targets))
		default:
			copies++
		}
	}
	return copies + uint64(len(s.fused))
}
