package dataflow

import (
	"sync/atomic"
	"time"
)

const (
	// PulsePeriod is about the longest that a busy executor keeps its output to itself.
	PulsePeriod = time.Millisecond
	// Never is later than any time on a worker's clock.
	Never = time.Duration(1<<63 - 1)
)

// Pulse tells busy executors that time has passed, so that they need not read a clock for each row.
// It beats only when asked, so an idle worker has no timer running.
type Pulse struct {
	_     [64]byte // every executor reads beats for every row
	beats atomic.Uint32
	_     [60]byte
	armed atomic.Bool
}

// Watch returns the count of beats, which will change within about PulsePeriod.
func (p *Pulse) Watch() uint32 {
	beats := p.beats.Load()
	if !p.armed.Load() && p.armed.CompareAndSwap(false, true) {
		time.AfterFunc(PulsePeriod, p.beat)
	}
	return beats
}

// Beats returns the count of beats.
func (p *Pulse) Beats() uint32 { return p.beats.Load() }

func (p *Pulse) beat() {
	p.armed.Store(false)
	p.beats.Add(1)
}

// Signal wakes whoever waits on a channel with room for one.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
