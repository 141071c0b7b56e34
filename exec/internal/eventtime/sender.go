// Package eventtime gives bolts their clocks: that of their events, or else that of the wall. Timers fire by them, at barriers.
package eventtime

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/keyed"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
)

// A watermark rides in a tag's sequence with its top bit flipped, which makes Dawn 0.
const signBit = 1 << 63

// Feature is a worker's.
type Feature struct{ forced atomic.Uint64 }

// Force moves every clock of event time on to at least a time, at the next barrier, as if every partition had passed it. It is for tests.
func (f *Feature) Force(to int64) { f.forced.Store(uint64(to) ^ signBit) }

func (f *Feature) Attach(t *task.Task) {
	t.Extend(&Clock{task: t, feature: f, state: task.Part[keyed.State](t), closed: txn.Dawn, horizon: txn.End})
	if len(t.Component.Forwards) > 0 {
		attachSamplers(t, t.Component.ID, t.Component.Forwards, map[string]bool{})
	}
	for _, s := range t.Streams {
		for _, o := range s.Outlets {
			if events := t.Shared().Flow.Layout.Component(o.Consumer).EventTime; events != nil {
				reach := t.Shared().Program.Components[o.Consumer].TimersReach
				c := &sender{clock: txn.NewClock(o.Input, events.Lag, reach, time.Now().UnixNano()), consumer: o.Consumer, partition: txn.Partition(o.Consumer, ""),
					field: slices.Index(s.Schema.Fields, events.Field)}
				o.Retag = c.retag
				t.Extend(c)
			}
		}
	}
}

// sender follows the event time of the tuples on one outlet.
type sender struct {
	clock        *txn.Clock
	consumer     string
	partition    uint64
	field        int
	times        column.Times
	runs, traces []dataflow.Staged
}

// retag gives each tuple the consumer's own partition, and the watermark that it is behind, if any. Timely tuples so come to share a run.
func (c *sender) retag(rows dataflow.Rows, row int, runs []dataflow.Staged) []dataflow.Staged {
	c.runs = c.runs[:0]
	var origin task.Tag
	var traced, lastTraced bool
	for i := range runs {
		if tag := runs[i].Tag; origin.Source == 0 && !task.IsAnnotation(tag) {
			origin = tag
		} else if task.IsTrace(tag) {
			c.traces, traced = append(c.traces, dataflow.Staged{Tag: tag}), true
		}
		if runs[i].Count == 0 {
			continue
		}
		for end := row + runs[i].Count; row < end; row++ {
			behind := uint64(c.observe(rows, row, origin)) ^ signBit
			if len(c.runs) == 0 || traced || lastTraced || c.runs[len(c.runs)-1].Sequence != behind {
				c.runs = append(append(c.runs, dataflow.Staged{Tag: task.Tag{Source: c.partition, Sequence: behind}}), c.traces...)
			}
			c.runs[len(c.runs)-1].Count++
			lastTraced = traced
		}
		origin, traced, c.traces = task.Tag{}, false, c.traces[:0]
	}
	return c.runs
}

func (c *sender) observe(rows dataflow.Rows, row int, origin task.Tag) (watermark int64) {
	at, err := c.times.At(rows, row, c.field)
	if err != nil { // the consumer rejects it
		return txn.Dawn
	}
	return c.clock.Observe(origin, at)
}

func (c *sender) Stamp(consumer string, b *txn.Barrier) {
	if consumer == c.consumer {
		c.clock.Stamp(b)
	}
}
