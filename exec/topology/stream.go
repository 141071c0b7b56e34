package topology

import (
	"errors"
	"reflect"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// Stream is one output of a component, seen as Ts. Its methods choose a grouping for a bolt's input.
type Stream[T any] struct {
	node *node
	name string
}

// Streamer is a Stream of any type, or a Component for its default stream.
type Streamer interface{ stream() (*node, string) }

func (s Stream[T]) stream() (*node, string) { return s.node, s.name }

// Named is the name of a stream other than the default one, with the type of its tuples.
//
//	const Late topology.Named[Event] = "late"
type Named[T any] string

// Rejection is a tuple that a bolt set aside.
type Rejection struct {
	Source string
	Stream string
	Tuple  Tuple
	Cause  string
}

// Rejected is a stream that every bolt has. If nothing subscribes to it, gale stores what the bolt sets aside.
const Rejected Named[Rejection] = conf.RejectedStream

// Failure is one failed attempt at a spout's tuple.
type Failure struct {
	// ID, Stream and Tuple are what the spout emitted.
	ID     uint64
	Stream string
	Tuple  Tuple
	// Reason is "error", "timeout" or "worker-lost".
	Reason string
	// Component is where it failed, if that is known, and Cause is the error's text.
	Component string
	Cause     string
	// Attempt counts the failures of this id, from 1.
	Attempt int
}

// Failed is a stream that every spout has. Its tuples are reports, and are not replayed themselves.
const Failed Named[Failure] = conf.FailedStream

// Side declares a named stream of a component and returns it. A stream of Tuples lists its fields the first time.
func Side[T any](c Emitter, name Named[T], fields ...string) Stream[T] {
	declare[T](c.emitter(), string(name), fields)
	return Stream[T]{node: c.emitter(), name: string(name)}
}

// As views a stream as Tuples, or as a struct with some of its fields. So one bolt can read streams of several types.
func As[T any](s Streamer) Stream[T] {
	n, name := s.stream()
	return Stream[T]{node: n, name: name}
}

// StreamOf returns a stream of a component by name, as Tuples. It declares nothing.
func StreamOf(c Emitter, name string) Stream[Tuple] {
	return Stream[Tuple]{node: c.emitter(), name: name}
}

// FieldNames returns the fields that the stream has been declared with.
func (s Stream[T]) FieldNames() []string {
	if declared := s.node.description.Stream(s.name); declared != nil {
		return declared.Fields
	}
	return nil
}

// DeclareDirect makes the stream direct: each emit names its task, and subscribers use Direct.
func (s Stream[T]) DeclareDirect() Stream[T] {
	if declared := s.node.description.Stream(s.name); declared != nil {
		declared.Direct = true
	} else {
		s.node.report(errors.New("DeclareDirect needs a stream whose fields are declared"))
	}
	return s
}

// Input is a stream with a grouping.
type Input[T any] struct {
	stream   Stream[T]
	grouping conf.Grouping
	fields   []string
	inOrder  bool
	custom   func(sender *Task, targets []int) Grouper
}

// Grouped is any grouping but a custom one, by name.
func (s Stream[T]) Grouped(grouping conf.Grouping, fields ...string) Input[T] {
	return Input[T]{stream: s, grouping: grouping, fields: fields}
}

// Shuffle shares tuples evenly among tasks that keep up, and gives a slow one less.
func (s Stream[T]) Shuffle() Input[T] { return s.Grouped(conf.Shuffle) }

// InOrder shares tuples among all tasks, evenly or by these fields. What they emit is put back in the sender's order before any bolt that has a key.
func (s Stream[T]) InOrder(fields ...string) Input[T] {
	in := s.Shuffle()
	if len(fields) > 0 {
		in = s.Fields(fields...)
	}
	in.inOrder = true
	return in
}

// Fields sends tuples with equal values of these fields to one task.
func (s Stream[T]) Fields(fields ...string) Input[T] { return s.Grouped(conf.Fields, fields...) }

// PartialKey sends each key to the less used of two tasks, which evens out hot keys.
func (s Stream[T]) PartialKey(fields ...string) Input[T] {
	return s.Grouped(conf.PartialKey, fields...)
}

// All sends every tuple to every task.
func (s Stream[T]) All() Input[T] { return s.Grouped(conf.All) }

// Global sends every tuple to the task with the lowest id.
func (s Stream[T]) Global() Input[T] { return s.Grouped(conf.Global) }

// None leaves the choice to gale. A bolt with this one input, from a bolt with the same parallelism and tasks,
// is fused: it runs on its producer's goroutines. Otherwise this is LocalOrShuffle.
func (s Stream[T]) None() Input[T] { return s.Grouped(conf.None) }

// Direct takes the tuples that are emitted to each task by its id.
func (s Stream[T]) Direct() Input[T] { return s.Grouped(conf.Direct) }

// LocalOrShuffle shuffles among the tasks in the sender's worker or, if it has none, among all.
func (s Stream[T]) LocalOrShuffle() Input[T] { return s.Grouped(conf.LocalOrShuffle) }

// Grouper appends to chosen the ids of the tasks that get a tuple: none, one or several.
type Grouper func(chosen []int, t Tuple) []int

// Custom groups by the user's own rule. Each sending task makes its own Grouper, given the bolt's task ids in order.
func (s Stream[T]) Custom(newGrouper func(sender *Task, targets []int) Grouper) Input[T] {
	return Input[T]{stream: s, grouping: conf.Custom, custom: newGrouper}
}

func (in Input[T]) fits(taker *node) bool {
	switch from := in.stream.node; {
	case from == nil || from.topology != taker.topology:
		taker.report(errors.New("an input is not a stream of this topology"))
	case in.grouping == conf.Custom && in.custom == nil:
		taker.report(errors.New("a custom grouping needs a function"))
	default:
		return true
	}
	return false
}

func (in Input[T]) grouper(sender *task.Task, targets []int) task.Grouper {
	return task.Grouper(in.custom(newTask(sender), targets))
}

func (in Input[T]) description() conf.Input {
	return conf.Input{From: in.stream.node.description.ID, Stream: in.stream.name, Grouping: in.grouping, Fields: in.fields, InOrder: in.inOrder,
		Chosen: in.custom != nil && in.grouping != conf.Custom}
}

func (in Input[T]) subscribe(bolt *node) {
	if !in.fits(bolt) {
		return
	}
	if in.custom != nil {
		if bolt.code.Groupers == nil {
			bolt.code.Groupers = map[int]func(*task.Task, []int) task.Grouper{}
		}
		bolt.code.Groupers[len(bolt.description.Inputs)] = in.grouper
	}
	from, input := in.stream.node, in.description()
	bolt.description.Inputs = append(bolt.description.Inputs, input)
	bolt.checks = append(bolt.checks, func() error {
		declared := from.description.Stream(input.Stream)
		if declared == nil || reflect.TypeFor[T]() == reflect.TypeFor[Tuple]() {
			return nil
		}
		decoder, err := tuple.NewDecoder[T](input.Source(), declared.Fields)
		if err == nil {
			err = decoder.Check(input.Source(), declared.Types)
		}
		if err != nil {
			return bolt.problem(&input, err)
		}
		return nil
	})
}

// Source names the stream, as the tuples on it do.
func (s Stream[T]) Source() Source { return Source{Component: s.node.description.ID, Stream: s.name} }
