// Package revise lets a task's results replace and revoke those that it emitted before.
//
// A revision is one tuple: the new values, then a tuple.Change with the old. So its two halves commit or fail together, and
// whatever stores or carries a tuple keeps it whole. Only where a consumer would send the halves different ways are they two tuples.
package revise

import (
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

// Feature is a worker's.
type Feature struct{ revising map[string]conf.Revising }

// New works out which streams revise.
func New(w *task.Worker) *Feature { return &Feature{w.Topology.Revising()} }

// Attach gives a Part to a task that takes or emits revisions.
func (f *Feature) Attach(t *task.Task) {
	p := &Part{task: t, Inputs: t.Component.RevisedInputs(f.revising), Root: tuple.Identity{}.With(t.Component.ID)}
	if p.Inputs == nil && f.revising[t.Component.ID] == "" {
		return
	}
	for _, s := range t.Streams {
		if f.revising[t.Component.ID] != "" && conf.ResultStream(s.Schema.Stream) {
			p.outputs = append(p.outputs, newOutput(p, s))
		}
	}
	t.Extend(p)
}

// Part is a task's.
type Part struct {
	task *task.Task
	// Inputs says when each is revised, and is nil if none is. Change is that of the input under way.
	Inputs []conf.Revising
	Change tuple.Change
	// Root is what the identities of the component's own results derive from.
	Root    tuple.Identity
	outputs []*output
	// While capturing, emits go to rows. Their values are in captured.
	capturing bool
	rows      []row
	captured  []byte
	// marks is the change that emits carry, unless they are captured.
	marks   tuple.Change
	scratch []byte
}

// Mark makes a call whose emits carry a change.
func (p *Part) Mark(c tuple.Change, call func()) {
	p.marks = c
	defer func() { p.marks = tuple.Change{} }()
	call()
}

// output is a stream that revises.
type output struct {
	*task.Stream
	part *Part
	// layout tells the stream's name and fields from those of other versions.
	layout uint16
	// routed has the positions of the fields that decide where a consumer puts a row. With custom set, any may.
	routed  []int
	custom  bool
	sending bool
}

func layoutOf(stream string, fields []string) uint16 {
	return uint16(xxh3.HashString(stream + "\x00" + strings.Join(fields, "\x00")))
}

func newOutput(p *Part, s *task.Stream) *output {
	o := &output{Stream: s, part: p, layout: layoutOf(s.Schema.Stream, s.Schema.Fields)}
	for _, outlet := range s.Outlets {
		c := p.task.Shared().Flow.Layout.Component(outlet.Consumer)
		if c.Taking() == "" {
			continue
		}
		in := &c.Inputs[outlet.Input]
		for i, field := range s.Schema.Fields {
			if slices.Contains(in.Fields, field) || slices.Contains(c.Key, field) || c.EventTime != nil && c.EventTime.Field == field {
				o.routed = append(o.routed, i)
			}
		}
		o.custom = o.custom || in.Grouping == conf.Custom
	}
	s.Capture = o.take
	return o
}

func (o *output) take(values []byte, direct int) (taken bool) {
	switch p := o.part; {
	case o.sending:
		return false
	case p.capturing:
		from := len(p.captured)
		p.captured = append(p.captured, values...)
		p.rows = append(p.rows, row{o, direct, view.String(p.captured[from:])})
	default:
		o.send(view.String(values), direct, p.marks)
	}
	return true
}

// parts reports whether a replacement must follow a revocation of its own.
func (o *output) parts(previous, values string) bool {
	was, now := tuple.New(nil, 0, previous), tuple.New(nil, 0, values)
	return o.custom || len(previous)+len(values) > tuple.MaxSize/2 || slices.ContainsFunc(o.routed, func(i int) bool { return was.At(i) != now.At(i) })
}

func (o *output) send(values string, direct int, c tuple.Change) {
	if c.Kind != tuple.Added {
		o.part.task.Counts.Revised++
	}
	if c.Kind == tuple.Replaced && c.Retracts() && o.parts(c.Previous.Encoded(), values) {
		revoked := c
		revoked.Kind = tuple.Revoked
		o.emit(c.Previous.Encoded(), direct, &revoked)
		c.Previous = tuple.Tuple{}
	}
	o.emit(values, direct, &c)
}

func (o *output) emit(values string, direct int, c *tuple.Change) {
	p := o.part
	p.scratch, o.sending = c.Append(append(p.scratch[:0], values...)), true
	defer func() { o.sending = false }()
	o.Emit(p.scratch, direct)
}
