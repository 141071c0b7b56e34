package eventtime

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
)

// sampled is how many of each batch's last tuples are looked at. The second bears out a leap of the first.
const sampled = 2

// sampler lets the tuples that a bolt drops move the watermark of a later one, whose time field it forwards.
type sampler struct {
	task  *task.Task
	clock *txn.Clock
	bolt  uint64
	// fields has the field's position in each input.
	fields []int
	reader column.Times
	// of is the barrier that times was made for.
	of    uint64
	times txn.Barrier
}

func boltName(id string) uint64 { return xxh3.HashString(id) }

// attachSamplers goes down from a bolt, through those that forward the same fields.
func attachSamplers(t *task.Task, from string, fields []string, seen map[string]bool) {
	layout := t.Shared().Flow.Layout
	for _, id := range layout.Consumers(from) {
		c := layout.Component(id)
		input := slices.IndexFunc(c.Inputs, func(in conf.Input) bool { return in.From == from && in.Stream == conf.DefaultStream })
		if input < 0 || seen[id] {
			continue
		}
		if seen[id] = true; c.EventTime != nil && slices.Contains(fields, c.EventTime.Field) {
			s := &sampler{task: t, bolt: boltName(id), clock: txn.NewClock(input, c.EventTime.Lag, t.Shared().Program.Components[id].TimersReach, time.Now().UnixNano())}
			for _, in := range t.Inputs {
				s.fields = append(s.fields, slices.Index(in.Fields, c.EventTime.Field))
			}
			t.Extend(s)
		} else if kept := slices.DeleteFunc(slices.Clone(fields), func(f string) bool { return !slices.Contains(c.Forwards, f) }); len(kept) > 0 {
			attachSamplers(t, id, kept, seen)
		}
	}
}

func (s *sampler) Received(b *dataflow.Batch) {
	type sample struct {
		origin     task.Tag
		row, field int
	}
	var samples [sampled]sample
	found, row := 0, b.Rows.Len()
	for i := len(b.Runs) - 1; i >= b.FirstRun && found < sampled; i-- {
		run := &b.Runs[i]
		if row -= int(run.Count); !task.IsAnnotation(run.Tag) {
			found++
			samples[sampled-found] = sample{run.Tag, row, s.fields[run.Input]}
		}
	}
	for _, each := range samples[sampled-found:] {
		if at, err := s.reader.At(b.Rows, each.row, each.field); err == nil {
			s.clock.Observe(each.origin, at)
		}
	}
}

// Stamp leaves out times in the future, since a filter may be there to drop those.
func (s *sampler) Stamp(_ string, b *txn.Barrier) {
	if s.of != b.Number {
		s.of, s.times = b.Number, txn.Barrier{Time: b.Time, Flags: b.Flags}
		s.clock.Stamp(&s.times)
	}
	b.Dropped = slices.Clip(b.Dropped)
	for partition, at := range s.times.Latest {
		if at <= b.Time {
			b.Dropped = append(b.Dropped, txn.Sample{Bolt: s.bolt, Partition: partition, At: at})
		}
	}
}
