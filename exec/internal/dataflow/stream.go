package dataflow

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// Stream is one output of one task. Every row that is emitted on it takes the one way through route.
type Stream struct {
	Schema *tuple.Schema
	Task   int
	Direct bool
	// Outlets has one for each subscription.
	Outlets []*Outlet
	// Watch, unless nil, is told of each row once it has been routed.
	Watch func(encoded string, tags []Tag, to []int)
	// Emitted counts its rows, and Copies those that tasks got of them. Any goroutine may read them.
	Emitted, Copies atomic.Uint64

	x        *Executor
	allFused bool
	// chooses means that Choose must precede each row. Chosen then holds the targets of the staged rows, and ends where each row's end.
	// Uneven means that one of those rows does not have just one target in each outlet that chooses, so they are routed one by one.
	chooses, uneven bool
	chosen          []*target
	ends            []int
	taken           int
	tasks           []int
	tags            []Tag
}

// Outlet is one bolt's subscription to a stream.
type Outlet struct {
	Consumer string
	// Input is the subscription's place among the bolt's inputs.
	Input int
	// Key is set if the grouping has one.
	Key *tuple.Key
	// Custom must be set for a custom grouping. It appends the tasks that get a row.
	Custom func(chosen []int, row tuple.Tuple) []int
	// Retag, unless nil, returns the runs in which the rows from one on reach the bolt, all of one source but for added tags. Those rows then add nothing to Staged.IDs.
	Retag func(rows Rows, from int, runs []Staged) []Staged
	// Label, unless nil, may give each row one more tag.
	Label func(tags []Staged) Tag

	grouping conf.Grouping
	// targets are the bolt's tasks, in order.
	targets   []*target
	shuffle   *shuffle
	partial   *PartialKey
	dealer    Dealer
	intercept Interceptor
	// to has the index of the target of each row of the last piece, unless all went to every one. If they were chosen, it has those of the last row.
	to       []uint16
	hashes   []uint64
	retagged piece
}

// target is one task at the end of a route.
type target struct {
	lane  *lane
	route Route
	index uint16
	// steered is true for a route that can go round the lane.
	steered bool
}

// piece is the rows in [from, to) of a buffer, with their runs.
type piece struct {
	rows            Rows
	from, to        int
	runs            []Staged
	manyTags, mixed bool
	// rowBytes is the mean size of a row, or 0 if some may be so large that each must be measured.
	rowBytes int
}

// NewStream returns an output of one of the executor's tasks. Fused gives the function that takes the batches of a fused task.
func (x *Executor) NewStream(task int, declared conf.Stream, fused func(task int) func(*Batch)) *Stream {
	l := x.Worker.Layout
	id := l.ComponentOf(task)
	s := &Stream{x: x, Task: task, Direct: declared.Direct, chooses: declared.Direct, Schema: &tuple.Schema{Component: id, Stream: declared.Name, Fields: declared.Fields}}
	for _, consumer := range l.Consumers(id) {
		for index, in := range l.Component(consumer).Inputs {
			if in.From != id || in.Stream != declared.Name {
				continue
			}
			o := &Outlet{Consumer: consumer, Input: index, grouping: conf.All}
			if l.Fused(consumer) {
				twin := l.Twin(task, consumer)
				o.targets = []*target{{lane: &lane{fused: fused(twin), batch: &Batch{}, limit: maxStagedRows}, route: Route{uint16(task), uint16(twin), uint16(index)}}}
			} else {
				s.connect(o, in)
			}
			s.Outlets, s.allFused = append(s.Outlets, o), l.Fused(consumer) && (s.allFused || len(s.Outlets) == 0)
		}
	}
	return s
}

func (s *Stream) connect(o *Outlet, in conf.Input) {
	l := s.x.Worker.Layout
	tasks := l.Tasks(o.Consumer)
	if in.Grouping == conf.Global {
		tasks = tasks[:1]
	}
	shuffles := in.Grouping == conf.Shuffle || in.Grouping == conf.LocalOrShuffle || in.Grouping == conf.None
	steered := shuffles && !in.Chosen && len(l.executors[o.Consumer]) > 1
	for _, task := range tasks {
		lane := s.x.byExecutor[l.executorOf[task].First]
		lane.edge.steers = lane.edge.steers && steered
		o.targets = append(o.targets, &target{lane: lane, index: uint16(len(o.targets)), steered: steered, route: Route{uint16(s.Task), uint16(task), uint16(o.Input)}})
	}
	switch {
	case in.Chosen:
		o.grouping, s.chooses = conf.Custom, true
	case in.Grouping == conf.Direct || in.Grouping == conf.Custom:
		o.grouping, s.chooses = in.Grouping, true
	case len(tasks) == 1:
	case shuffles:
		o.grouping, o.shuffle = conf.Shuffle, &shuffle{all: o.targets, pool: o.targets, next: s.Task % len(tasks), preferLocal: in.Grouping != conf.Shuffle}
		s.x.shuffles = append(s.x.shuffles, o.shuffle)
	case in.Grouping == conf.PartialKey:
		o.partial = NewPartialKey(len(tasks))
		fallthrough
	case in.Grouping == conf.Fields:
		o.grouping, o.Key = conf.Fields, tuple.NewKey(in.Fields, s.Schema.Fields)
	}
}

// Dealer takes the tags of a run. It returns the run's target, modulo their number, and may give its rows one more tag.
type Dealer func(tags []Staged) (turn int, added Tag)

// Deal replaces an outlet's shuffle, before the executor runs.
func (s *Stream) Deal(o *Outlet, dealer Dealer) {
	s.x.shuffles = slices.DeleteFunc(s.x.shuffles, func(other *shuffle) bool { return other == o.shuffle })
	o.grouping, o.shuffle, o.dealer = conf.Shuffle, nil, dealer
	for _, t := range o.targets {
		t.steered, t.lane.edge.steers = false, false
	}
}

// Interceptor is offered the rows that are about to be routed to an outlet, and may take them all. It must keep none but their strings.
type Interceptor func(rows Rows, runs []Staged) (taken bool)

// Intercept gives an outlet an interceptor, before the executor runs, and returns a stream on which that can send to the same targets.
// The outlet must be grouped by fields, or have one target. While the stream is watched, no row is offered.
func (s *Stream) Intercept(o *Outlet, intercept Interceptor) *Stream {
	o.intercept = intercept
	return &Stream{x: s.x, Task: s.Task, Schema: s.Schema, Outlets: []*Outlet{{Consumer: o.Consumer, Input: o.Input, Key: o.Key, grouping: o.grouping, targets: o.targets}}}
}

// Chooses reports whether a call of Choose must precede each row.
func (s *Stream) Chooses() bool { return s.chooses }

// Choose finds the targets that the emitter decides on, so that a mistake is found while it can be blamed on the row.
// Task is the one that a direct emit names, or 0. After an error or a panic the row must not be added.
func (s *Stream) Choose(encoded string, task int) error {
	switch {
	case task != 0 && !s.Direct:
		return fmt.Errorf("the emit names task %d, but the stream is not declared direct", task)
	case task == 0 && s.Direct:
		return errors.New("the stream is direct, so an emit must name a task")
	case !s.chooses:
		return nil
	}
	first := s.endOf(len(s.ends))
	s.chosen = s.chosen[:first] // without what a mistake has left
	for _, o := range s.Outlets {
		had := len(s.chosen)
		if t := o.target(task); t != nil && had == first {
			s.chosen = append(s.chosen, t)
		} else if o.grouping == conf.Custom {
			s.tasks = o.Custom(s.tasks[:0], tuple.New(s.Schema, s.Task, encoded))
			for _, chosen := range s.tasks {
				t := o.target(chosen)
				if t == nil {
					return fmt.Errorf("a custom grouping chose task %d, which is not one of its targets", chosen)
				}
				s.chosen = append(s.chosen, t)
			}
		}
		if len(s.chosen) != had+1 && (o.grouping == conf.Custom || o.grouping == conf.Direct) {
			s.uneven = true
		}
	}
	if s.Direct && len(s.chosen) == first {
		return fmt.Errorf("task %d does not subscribe to the stream", task)
	}
	s.ends = append(s.ends, len(s.chosen))
	return nil
}

func (o *Outlet) target(task int) *target {
	if i := task - int(o.targets[0].route.To); i >= 0 && i < len(o.targets) {
		return o.targets[i]
	}
	return nil
}

// endOf returns where the targets of that many staged rows end.
func (s *Stream) endOf(rows int) int {
	if rows == 0 {
		return 0
	}
	return s.ends[rows-1]
}

func (s *Stream) unchoose(rows int) {
	if s.chooses {
		s.ends = s.ends[:len(s.ends)-rows]
		s.chosen = s.chosen[:s.endOf(len(s.ends))]
	}
}

func (s *Stream) clearChoices() {
	s.chosen, s.ends, s.taken, s.uneven = s.chosen[:0], s.ends[:0], 0, false
}

// room returns how many rows may be routed at once, which is at least one.
func (s *Stream) room() int {
	if s.uneven || s.Watch != nil {
		return 1
	}
	room := maxStagedRows
	for _, o := range s.Outlets {
		if o.shuffle != nil {
			room = min(room, o.shuffle.room())
			continue
		}
		for _, t := range o.targets {
			room = min(room, t.lane.limit)
		}
	}
	return max(room, 1)
}

// route copies a piece into the lanes of its targets, and has fused tasks process it.
func (s *Stream) route(p *piece) {
	rows, copies := p.to-p.from, 0
	var chosen []*target
	if s.chooses {
		chosen, s.taken = s.chosen[s.endOf(s.taken):s.endOf(s.taken+rows)], s.taken+rows
	}
	for _, o := range s.Outlets {
		o.to = o.to[:0]
		if o.intercept != nil && s.Watch == nil && o.intercept(p.rows.Slice(p.from, p.to), p.runs) {
			copies += rows
			continue
		}
		switch p := o.asTagged(p); o.grouping {
		case conf.All:
			for _, t := range o.targets {
				s.x.scatter(p, o, t)
			}
			copies += rows * len(o.targets)
		case conf.Direct, conf.Custom:
			copies += s.routeChosen(p, o, chosen)
		default:
			o.deal(p)
			s.x.scatter(p, o, nil)
			copies += rows
		}
	}
	s.Emitted.Add(uint64(rows))
	s.Copies.Add(uint64(copies))
	if s.Watch != nil {
		s.tags = appendTags(s.tags[:0], p.runs)
		s.Watch(s.x.arena.Row(p.rows, p.from), s.tags, s.lastTasks())
	}
	for _, o := range s.Outlets {
		if l := o.targets[0].lane; l.fused != nil {
			l.fused(l.batch)
			l.clear()
		}
	}
}

// routeChosen routes one row to any number of an outlet's targets, or many to one each. It returns how many copies that makes.
func (s *Stream) routeChosen(p *piece, o *Outlet, chosen []*target) (copies int) {
	rows, each := p.to-p.from, len(chosen)/(p.to-p.from)
	for first, t := range chosen[:each] {
		if o.target(int(t.route.To)) != t {
			continue
		} else if rows == 1 {
			s.x.scatter(p, o, t)
			o.to = append(o.to, t.index)
			continue
		}
		for i := first; i < len(chosen); i += each {
			o.to = append(o.to, chosen[i].index)
		}
		s.x.scatter(p, o, nil)
		o.to = append(o.to[:0], o.to[rows-1])
		return rows
	}
	return len(o.to)
}

// asTagged returns a piece as the outlet's bolt is to get it.
func (o *Outlet) asTagged(p *piece) *piece {
	if o.Retag == nil {
		return p
	}
	r := &o.retagged
	*r = *p
	r.runs = o.Retag(p.rows, p.from, p.runs)
	r.manyTags = slices.ContainsFunc(r.runs, func(run Staged) bool { return run.Count == 0 })
	r.mixed = r.manyTags
	return r
}

// deal finds the one target of each row, unless a dealer finds that of each run.
func (o *Outlet) deal(p *piece) {
	if o.shuffle != nil {
		o.to = o.shuffle.deal(o.to, p.to-p.from)
	}
	if o.Key == nil {
		return
	}
	o.hashes = p.rows.Hashes(o.hashes[:0], o.Key, p.from, p.to)
	hashes, tasks := o.hashes, len(o.targets)
	to := slices.Grow(o.to, len(hashes))[:len(hashes)]
	if o.to = to; o.partial != nil {
		for i, hash := range hashes {
			to[i] = uint16(o.partial.Choose(hash))
		}
		return
	}
	for i, hash := range hashes {
		to[i] = uint16(Owner(hash, tasks))
	}
}

// lastTasks returns the tasks that the last row went to, in memory that is used again.
func (s *Stream) lastTasks() []int {
	s.tasks = s.tasks[:0]
	for _, o := range s.Outlets {
		to := o.to
		switch o.grouping {
		case conf.All:
			for _, t := range o.targets {
				s.tasks = append(s.tasks, int(t.route.To))
			}
		case conf.Shuffle, conf.Fields:
			to = to[max(len(to)-1, 0):]
		}
		for _, index := range to {
			s.tasks = append(s.tasks, int(o.targets[index].route.To))
		}
	}
	return s.tasks
}

func appendTags(tags []Tag, runs []Staged) []Tag {
	for i := range runs {
		if runs[i].Source != 0 {
			tags = append(tags, runs[i].Tag)
		}
	}
	return tags
}
