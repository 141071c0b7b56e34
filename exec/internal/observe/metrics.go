package observe

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
)

const (
	// maxMetrics bounds one task's own metrics, and maxMetricName the bytes of a name. Every heartbeat carries them.
	maxMetrics    = 100
	maxMetricName = 128
	// A histogram tells values apart from leastObserved to mostObserved.
	leastObserved, mostObserved = 0x1p-32, 0x1p64
	observedBuckets             = (32+64)*8 + 1
)

// metrics holds a user's counters, gauges and histograms for one task.
type metrics struct {
	mu     sync.Mutex
	byName map[stats.Figure]metric
}

type metric interface {
	addTo(*stats.Measure, stats.Figure)
}

// Counter counts up. Any goroutine may use it.
type Counter struct{ n atomic.Uint64 }

// Add adds to the count.
func (c *Counter) Add(n uint64) { c.n.Add(n) }

func (c *Counter) addTo(m *stats.Measure, f stats.Figure) {
	m.Count(f, float64(c.n.Load()))
	m.Levels[f] = 0 // so that it shows before it has counted
}

// Gauge holds a latest value. Any goroutine may use it.
type Gauge struct{ bits atomic.Uint64 }

// Set replaces the value, unless the new one is NaN.
func (g *Gauge) Set(value float64) {
	if !math.IsNaN(value) {
		g.bits.Store(math.Float64bits(bounded(value)))
	}
}

// bounded keeps sums finite, since JSON has no infinity.
func bounded(value float64) float64 { return min(max(value, -1e100), 1e100) }

func (g *Gauge) addTo(m *stats.Measure, f stats.Figure) {
	m.Levels[f] = math.Float64frombits(g.bits.Load())
}

// Histogram keeps the spread of some values, to within 7%. Any goroutine may use it.
type Histogram struct {
	mu          sync.Mutex
	buckets     [observedBuckets]uint64
	notPositive uint64
	sum         float64
}

// Observe adds a value, unless it is NaN. In percentiles, a negative one counts as 0.
func (h *Histogram) Observe(value float64) {
	if math.IsNaN(value) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sum += bounded(value); value < leastObserved {
		h.notPositive++
	} else {
		h.buckets[stats.Bucket(min(value, mostObserved))-stats.Bucket(leastObserved)]++
	}
}

func (h *Histogram) addTo(m *stats.Measure, f stats.Figure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m.Count(f, h.sum)
	if m.Levels[f] = 0; h.notPositive > 0 {
		m.Sample(f, 0, float64(h.notPositive))
	}
	for i, count := range &h.buckets {
		if count > 0 {
			m.Sample(f, stats.Bucket(leastObserved)+i, float64(count))
		}
	}
}

func (ms *metrics) addTo(m *stats.Measure) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for f, one := range ms.byName {
		one.addTo(m, f)
	}
}

// Metric returns a task's metric of a kind and a name, which is fresh the first time. It shows an error for one
// that cannot be kept, and returns one that nothing reads: no tuple should fail for it.
func Metric[M metric](t *task.Task, kind stats.Figure, name string, fresh M) M {
	ms := &task.Part[metering](t).meter.metrics
	ms.mu.Lock()
	known, found := ms.byName[kind.Of(name)]
	fits := len(ms.byName) < maxMetrics && name != "" && len(name) <= maxMetricName && utf8.ValidString(name)
	if !found && fits {
		if ms.byName == nil {
			ms.byName = map[stats.Figure]metric{}
		}
		ms.byName[kind.Of(name)] = fresh
	}
	ms.mu.Unlock()
	if found {
		return known.(M)
	} else if !fits {
		t.PublishError(fmt.Errorf("the %s %q is not kept: a task may have %d metrics, each named by 1 to %d bytes of UTF-8", kind, name, maxMetrics, maxMetricName))
	}
	return fresh
}
