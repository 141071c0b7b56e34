package tuning

import (
	"os"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"
)

// A tuple passes through many goroutines. While another processor is idle, Go wakes a thread for each of those steps,
// which under a light load costs more than all the work. So a process that needs less than one core runs on one processor.

// load is that of one period.
type load struct {
	cores float64
	// delayed is the share of goroutines that waited more than a millisecond for a processor.
	delayed float64
}

// processors decides between one and all.
type processors struct {
	one bool
	// calm counts the periods in a row that would allow one. It takes more of them after each time that one was not enough.
	calm, setbacks int
}

// The periods of calm that are needed at first, and those on one processor after which setbacks are forgotten.
const leastCalm, longCalm = turnsInSecond, 60 * turnsInSecond

func (p *processors) follow(l load) {
	most := 1.0 // much of that is the waking of threads
	if p.one {
		most = 0.75
	}
	switch p.calm++; {
	case p.one && (l.cores > most || l.delayed > 0.05):
		*p = processors{setbacks: p.setbacks + 1}
	case l.cores > most || l.delayed > 0.05:
		p.calm = 0
	case !p.one:
		p.one = p.calm >= leastCalm<<min(p.setbacks, 6)
	case p.calm >= longCalm:
		p.setbacks = 0
	}
}

// fitProcessors returns what is to be called each period. That gives way to GOMAXPROCS, and to a program that sets its own.
func fitProcessors() func() {
	if os.Getenv("GOMAXPROCS") != "" {
		return func() {}
	}
	var p processors
	set, meter := runtime.GOMAXPROCS(0), loadMeter{at: time.Now()}
	return func() {
		wasOne := p.one
		if p.follow(meter.read()); p.one == wasOne || runtime.GOMAXPROCS(0) != set {
			return
		}
		if p.one {
			runtime.GOMAXPROCS(1)
		} else {
			runtime.SetDefaultGOMAXPROCS()
		}
		set = runtime.GOMAXPROCS(0)
	}
}

// loadMeter has the process's totals at one time.
type loadMeter struct {
	at           time.Time
	cpu          time.Duration
	ran, delayed uint64
	latencies    [1]metrics.Sample
}

// read returns the load since the last call.
func (m *loadMeter) read() load {
	// A few delays say little, so they are weighed as if at least that many goroutines had run.
	const fewRuns = 40
	before := *m
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	m.at, m.cpu, m.ran, m.delayed = time.Now(), time.Duration(usage.Utime.Nano()+usage.Stime.Nano()), 0, 0
	m.latencies[0].Name = "/sched/latencies:seconds"
	metrics.Read(m.latencies[:])
	histogram := m.latencies[0].Value.Float64Histogram()
	for i, count := range histogram.Counts {
		if m.ran += count; histogram.Buckets[i] >= time.Millisecond.Seconds() {
			m.delayed += count
		}
	}
	return load{cores: float64(m.cpu-before.cpu) / float64(m.at.Sub(before.at)), delayed: float64(m.delayed-before.delayed) / float64(max(m.ran-before.ran, fewRuns))}
}
