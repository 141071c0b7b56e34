package worker

import (
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/stats"
)

// measurePeriod is the least time between two reports that carry measures. It is a little under twice quietPeriod.
const measurePeriod = 900 * time.Millisecond

// measure returns the worker's measures, with those of the process.
func (r *reporter) measure() []stats.Measure {
	r.measured = time.Now()
	all := r.worker.Measures()
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	all[0].Count(stats.CPU, float64(usage.Utime.Nano()+usage.Stime.Nano()))
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(memory)
	all[0].Levels = map[stats.Figure]float64{stats.Memory: float64(memory[0].Value.Uint64()-memory[1].Value.Uint64()) + float64(state.Mapped.Load())}
	return all
}
