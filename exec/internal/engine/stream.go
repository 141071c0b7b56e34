package engine

import (
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
)

// Stream is one output of one task.
type Stream struct {
	task   *Task
	x      *executor
	schema *tuple.Schema
	direct bool
	// index counts the component's streams from 1. It is 0 for one that was not declared.
	index uint16
	// Each subscriber has an outlet, or is fused.
	outlets []outlet
	fused   []*Fused
	// chosen holds the targets of the emit under way.
	chosen []*target
	// Emitted is since the meter was last told. Each tuple went to copies tasks, and picked counts all further ones.
	emitted, copies, picked uint64
	watched
}

// outlet is one bolt's subscription to a stream.
type outlet struct {
	consumer string
	grouping conf.Grouping
	// targets are the bolt's tasks, in order.
	targets []*target
	spread  *spread
	key     *tuple.Key
	partial *route.PartialKey
	custom  *customGrouping
}

type customGrouping struct {
	make    func() Grouper
	grouper Grouper
	chosen  []int
}

func newStream(t *Task, declared conf.Stream) *Stream {
	x, id := t.x, t.component.ID
	index := slices.IndexFunc(t.component.Streams, func(s conf.Stream) bool { return s.Name == declared.Name })
	s := &Stream{task: t, x: x, direct: declared.Direct, index: uint16(index + 1),
		schema: &tuple.Schema{Component: id, Stream: declared.Name, Fields: declared.Fields}}
	for _, consumer := range x.engine.layout.Consumers(id) {
		for index, in := range x.engine.Topology.Component(consumer).Inputs {
			switch {
			case in.From != id || in.Stream != declared.Name:
			case x.engine.layout.fused(consumer):
				s.fused = append(s.fused, x.task(x.engine.layout.twin(t.id, consumer)).fused)
			default:
				s.outlets = append(s.outlets, s.newOutlet(consumer, index, in))
			}
		}
	}
	s.copies = s.countCopies()
	return s
}

func (s *Stream) newOutlet(consumer string, index int, in conf.Input) outlet {
	layout, o := s.x.engine.layout, outlet{consumer: consumer, grouping: in.Grouping}
	tasks := layout.tasks[consumer]
	if in.Grouping == conf.Global {
		tasks = tasks[:1]
	}
	shuffles := in.Grouping == conf.Shuffle || in.Grouping == conf.LocalOrShuffle || in.Grouping == conf.None
	steered := shuffles && len(layout.executors[consumer]) > 1
	var clock *senderClock
	if c := s.x.engine.Topology.Component(consumer); c.EventTime != nil {
		clock = s.newClock(c)
	}
	for _, task := range tasks {
		l := s.x.lanes[layout.executorOf[task].First]
		l.edge.steers = l.edge.steers && steered
		o.targets = append(o.targets, &target{lane: l, steered: steered, clock: clock,
			route: tuple.Route{From: uint16(s.task.id), To: uint16(task), Input: uint16(index)}})
	}
	switch {
	case in.Grouping == conf.Direct:
	case in.Grouping == conf.Custom:
		o.custom = &customGrouping{make: func() Grouper {
			return s.x.engine.Program.Components[consumer].Groupers[index](s.task, slices.Clone(tasks))
		}}
	case len(tasks) == 1:
		o.grouping = conf.All
	case shuffles:
		o.spread = &spread{all: o.targets, pool: o.targets, next: s.task.id % len(tasks), preferLocal: in.Grouping != conf.Shuffle}
		s.x.spreads = append(s.x.spreads, o.spread)
	case in.Grouping == conf.PartialKey:
		o.partial = route.NewPartialKey(len(tasks))
		fallthrough
	case in.Grouping == conf.Fields:
		o.key = tuple.NewKey(in.Fields, s.schema.Fields)
	}
	return o
}

// Fields returns the stream's fields.
func (s *Stream) Fields() []string { return s.schema.Fields }

// Unheard reports whether nothing would see a tuple, so that it need not be encoded.
func (s *Stream) Unheard() bool { return !s.heard() && !s.task.observed && len(s.taps) == 0 }

func (s *Stream) heard() bool { return len(s.outlets)+len(s.fused) > 0 }

// choose finds a tuple's targets. The task is the one that a direct emit names, or 0.
// Nothing has been sent if it returns an error or a custom grouping panics.
func (s *Stream) choose(encoded []byte, task int) error {
	s.chosen = s.chosen[:0]
	s.noteLatest()
	if s.direct || task != 0 {
		if err := s.chooseDirect(task); err != nil {
			return err
		}
	}
	if len(encoded) > tuple.MaxSize {
		return tuple.ErrTooLarge
	}
	for i := range s.outlets {
		switch o := &s.outlets[i]; {
		case o.partial != nil:
			s.chosen = append(s.chosen, o.targets[o.partial.Choose(o.key.Hash(encoded))])
		case o.key != nil:
			s.chosen = append(s.chosen, o.targets[route.Owner(o.key.Hash(encoded), len(o.targets))])
		case o.spread != nil:
			s.chosen = append(s.chosen, o.spread.choose())
		case o.custom != nil:
			if err := s.chooseCustom(o, encoded); err != nil {
				return err
			}
		case !s.direct:
			s.chosen = append(s.chosen, o.targets...)
		}
	}
	return nil
}

func (o *outlet) target(task int) *target {
	if i := task - int(o.targets[0].route.To); i >= 0 && i < len(o.targets) {
		return o.targets[i]
	}
	return nil
}

func (s *Stream) chooseDirect(task int) error {
	switch {
	case !s.direct:
		return fmt.Errorf("the emit names task %d, but the stream is not declared direct", task)
	case task == 0:
		return fmt.Errorf("the stream is direct, so an emit must name a task")
	}
	for i := range s.outlets {
		if t := s.outlets[i].target(task); t != nil {
			s.chosen, s.picked = append(s.chosen, t), s.picked+1
			return nil
		}
	}
	return fmt.Errorf("task %d does not subscribe to the stream", task)
}

func (s *Stream) chooseCustom(o *outlet, encoded []byte) error {
	c := o.custom
	if c.grouper == nil {
		c.grouper = c.make()
	}
	c.chosen = c.grouper(c.chosen[:0], tuple.New(s.schema, s.task.id, string(encoded)))
	for _, task := range c.chosen {
		t := o.target(task)
		if t == nil {
			return fmt.Errorf("a custom grouping chose task %d, which is not one of its targets", task)
		}
		s.chosen, s.picked = append(s.chosen, t), s.picked+1
	}
	return nil
}

// send routes a tuple under the current anchors, and returns the XOR of its copies' edge ids.
func (s *Stream) send(encoded []byte, task int) (xor uint64, err error) {
	x := s.x
	if x.tight {
		x.relieve()
	}
	if err := s.choose(encoded, task); err != nil {
		s.chosen = s.chosen[:0]
		return 0, err
	}
	for _, t := range s.chosen {
		if t.clock == nil {
			xor ^= x.add(t, encoded)
		} else {
			x.addTimed(t, encoded)
		}
	}
	s.task.counts.Emitted++
	if s.emitted++; x.watchers != nil {
		s.show(encoded)
	}
	if t := s.task; t.observed {
		info := EmitInfo{Task: t.id, Tuple: tuple.New(s.schema, t.id, string(encoded)), To: t.SentTo()}
		t.tell(func(h TaskHook) { h.Emit(info) })
	}
	return xor, nil
}

// explain says which stream an emit's error is about.
func (s *Stream) explain(err error) error {
	return fmt.Errorf("emit on stream %q: %w", s.schema.Stream, err)
}
