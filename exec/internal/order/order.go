// Package order keeps parallelism from reordering the tuples of a key, where no grouping was named.
//
// At a split, the sender numbers its batches and deals each whole to one task of a stage. The number is a tag, so all that comes of
// a tuple has it. Marks then say below which number a sender has nothing more to send. Each bolt after a stage
// is a merge: it takes what its marks cover, by number. Dealing is strict, so a slow task holds back the split, which bounds what a merge keeps.
// A stage with a key cannot take whole batches, so its rows are numbered one by one.
package order

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// Feature is a worker's.
type Feature struct {
	worker *task.Worker
	// plan is for the executors that are made next. It is the usual one unless stored inputs need more stages.
	plan, usual *plan
	kind        dataflow.MarkKind
	// reminders counts the times that marks may have been lost.
	reminders atomic.Uint64
	absent    atomic.Pointer[absence]
}

// mark has, by origin, the number below which its sender has sent all.
type mark map[origin]uint64

func (m mark) Append(frame []byte) []byte {
	for from, number := range m {
		frame = binary.AppendUvarint(binary.AppendUvarint(frame, from), number)
	}
	return frame
}

func readMark(frame string) (dataflow.Mark, error) {
	r, m := tuple.Reader{Rest: frame}, mark{}
	for r.Rest != "" {
		from := r.Uvarint()
		m[from] = r.Uvarint()
	}
	return m, r.Err()
}

// New must precede the worker's first assignment.
func New(w *task.Worker) *Feature {
	usual := newPlan(w.Topology, w.Flow.Layout, nil)
	return &Feature{worker: w, plan: usual, usual: usual, kind: w.Flow.NewMarkKind(readMark)}
}

// Remind has every mark sent again.
func (f *Feature) Remind() {
	f.excuse()
	f.reminders.Add(1)
	f.worker.Flow.View().WakeAll()
}

func (f *Feature) Attach(t *task.Task) {
	x, id, p := t.Exec, t.Component.ID, f.plan
	if len(p.behind[id]) > 0 && x.Buffer == nil && id == x.Component {
		afterStages := slices.ContainsFunc(t.Component.Inputs, func(in conf.Input) bool { return p.stages[in.From] })
		x.Buffer = &receiver{exec: x, absence: f.absence, plan: p, senders: p.sendersOf(t.Component, f.worker.Flow.Layout), marks: map[int]mark{},
			merges: afterStages, forwards: p.stages[id]}
	}
	for _, s := range t.Streams {
		for _, o := range s.Outlets {
			f.connect(t, s.Stream, o)
		}
	}
	if p.stages[id] {
		f.senderOf(x).stage = x.Buffer.(*receiver)
	}
}

func (f *Feature) connect(t *task.Task, s *dataflow.Stream, o *dataflow.Outlet) {
	d := &dealer{stream: s, base: f.plan.firstNumber(o.Consumer), turn: t.ID}
	index, keyed := slices.Index(f.plan.splits, split{o.Consumer, o.Input}), f.plan.keyed[o.Consumer]
	if index >= 0 {
		out := f.senderOf(t.Exec)
		d.origin, out.dealers = originOf(t.ID, index), append(out.dealers, d)
	}
	switch {
	case keyed && index >= 0:
		o.Label = d.label
	case keyed:
		o.Label = d.place
	case index >= 0 && f.plan.byRow[index]:
		o.Label = d.label
		s.Deal(o, f.steadily(t.ID, o.Consumer, func([]dataflow.Staged) (int, task.Tag) { return d.nextTurn(), task.Tag{} }))
	case index >= 0:
		s.Deal(o, f.steadily(t.ID, o.Consumer, d.deal))
	case f.plan.stages[o.Consumer] && !f.worker.Flow.Layout.Fused(o.Consumer):
		s.Deal(o, f.steadily(t.ID, o.Consumer, t.Exec.Buffer.(*receiver).follow))
	}
}

// dealer numbers one task's batches or rows. Its numbers start from the clock, so that they go on rising when the task moves.
type dealer struct {
	origin origin
	stream *dataflow.Stream
	// dealt is the number of the latest batch, and latest that of the latest row.
	base, dealt, latest uint64
	turn                int
}

// next is above every number so far.
func (d *dealer) next() uint64 { return d.base + d.stream.Emitted.Load() }

func (d *dealer) nextTurn() int {
	if number := d.next(); number != d.dealt {
		d.dealt, d.turn = number, d.turn+1
	}
	return d.turn
}

func (d *dealer) deal([]dataflow.Staged) (turn int, added task.Tag) {
	turn = d.nextTurn()
	return turn, task.Tag{Source: d.origin, Sequence: d.dealt}
}

func (d *dealer) label([]dataflow.Staged) task.Tag {
	d.latest = max(d.latest+1, d.next())
	return task.Tag{Source: d.origin, Sequence: d.latest}
}

// place relies on all the rows with one number and the same places coming through one task.
func (d *dealer) place(tags []dataflow.Staged) task.Tag {
	next := uint64(0)
	for _, tag := range tags {
		if level, isPlace := placeOf(tag.Tag); isPlace {
			next = max(next, level+1)
		}
	}
	if next == maxPlaces {
		return task.Tag{}
	}
	return task.Tag{Source: firstPlace + next<<20, Sequence: d.label(tags).Sequence}
}

// follow keeps the tuples of one number together from stage to stage.
func (r *receiver) follow(tags []dataflow.Staged) (turn int, added task.Tag) {
	for _, tag := range tags {
		if r.senders[tag.Source] != nil {
			return turnFor(tag.Sequence), task.Tag{}
		}
	}
	return r.exec.First, task.Tag{}
}

func turnFor(number uint64) int { return int(xxh3.HashSeed(nil, number) >> 33) }

// sender sends an executor's marks.
type sender struct {
	*Feature
	plan    *plan
	exec    *task.Executor
	dealers []*dealer
	// stage is nil unless the executor is of one.
	stage    *receiver
	sent     mark
	reminded uint64
}

func (f *Feature) senderOf(x *task.Executor) *sender {
	s := task.Part[sender](x.Tasks[0])
	if s == nil {
		s = &sender{Feature: f, plan: f.plan, exec: x}
		x.Tasks[0].Extend(s)
	}
	return s
}

func (s *sender) Attend() time.Duration {
	s.exec.Flush()
	m, reminders := mark{}, s.reminders.Load()
	s.exec.WithOutput(func() {
		for _, d := range s.dealers {
			m[d.origin] = d.next()
		}
	})
	if s.stage != nil {
		s.stage.addFinished(m)
	}
	away := s.absence()
	maps.DeleteFunc(m, func(from origin, _ uint64) bool { return away.suspends(from) })
	if again := reminders != s.reminded; again || !maps.Equal(m, s.sent) {
		s.sent, s.reminded = m, reminders
		s.exec.SendMarks(s.kind, func(consumer string) dataflow.Mark {
			if len(s.plan.behind[consumer]) == 0 || away.bolts[consumer] && !again {
				return nil
			}
			return m
		})
	}
	return dataflow.Never
}
