package topology

import (
	"cmp"
	"context"
	"reflect"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/calls"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// Calls makes a slow call for each of a bolt's inputs, many at a time. While Process waits for one answer,
// the calls for the inputs after it are started, each on a goroutine of its own. I is the bolt's input, and A the answer.
type Calls[I, A any] struct {
	pool *calls.Pool[I, A]
	task *task.Task
	// decoders has one for each input, unless I is Tuple.
	decoders []func(string, *I) error
}

// CallOptions say which calls may be in flight together.
type CallOptions[I any] struct {
	// Limit is the most calls in flight. It is DefaultCalls if it is 0.
	Limit int
	// Key, unless nil, has the calls with one key made one after another, in the order of their inputs.
	Key func(I) string
}

// DefaultCalls is how many calls a task has in flight, unless it says otherwise.
const DefaultCalls = 128

// Answer is how the call for one input of a batch ended.
type Answer[A any] = calls.Answer[A]

// NewCalls is for a bolt's Open. Call must be safe for concurrent use, and must not touch the bolt's Out or managed state.
// Its context ends with the task, or at the message time-out.
func NewCalls[I, A any](t *Task, options CallOptions[I], call func(context.Context, I) (A, error)) *Calls[I, A] {
	return NewBatchCalls(t, options, 1, func(ctx context.Context, in []I) []Answer[A] {
		value, err := call(ctx, in[0])
		return []Answer[A]{{Value: value, Err: err}}
	})
}

// NewBatchCalls is NewCalls for a call that takes up to that many inputs, and answers them in order.
// It may answer only the first so many, and is then given the others again. It never waits for a batch to fill.
func NewBatchCalls[I, A any](t *Task, options CallOptions[I], batch int, call func(context.Context, []I) []Answer[A]) *Calls[I, A] {
	c := &Calls[I, A]{task: t.task}
	if reflect.TypeFor[I]() != reflect.TypeFor[Tuple]() {
		for _, schema := range t.task.Inputs {
			decoder, err := tuple.NewDecoder[I](schema.Component, schema.Fields)
			if err != nil {
				panic(err) // Describe has checked the bolt's own input
			}
			c.decoders = append(c.decoders, decoder.Decode)
		}
	}
	c.pool = calls.New(t.task, calls.Plan[I, A]{Limit: cmp.Or(max(options.Limit, 0), DefaultCalls), Batch: max(batch, 1),
		Decode: c.decodeWanted, Key: options.Key, Call: call})
	return c
}

// Answer waits for the call for the input that Process was given, and returns what that returned. Only Process may call it.
// A call's panic, and its time-out, come back as errors. When Process returns those, they count as its own.
func (c *Calls[I, A]) Answer(in I) (A, error) {
	if !c.task.Processing {
		panic("Calls.Answer is only for Process")
	}
	// For a revision, Process may be given the old row too.
	if row, change := c.task.InputTuple().CutChange(); change.Retracts() {
		if latest, _ := c.decode(int(c.task.Route.Input), row); !reflect.DeepEqual(in, latest) {
			return c.pool.Extra(in)
		}
	}
	return c.pool.Next(in)
}

// decodeWanted leaves out the revisions for which Process is not called.
func (c *Calls[I, A]) decodeWanted(input, from int, encoded string) (in I, wanted bool) {
	row, change := tuple.New(c.task.Inputs[input], from, encoded).CutChange()
	switch takes := c.task.Component.Taking(); {
	case change.Kind == Added, takes == conf.Takes, change.Kind == Replaced && takes == conf.Passes:
		return c.decode(input, row)
	}
	return in, false
}

func (c *Calls[I, A]) decode(input int, row Tuple) (in I, fits bool) {
	if c.decoders == nil {
		return any(row).(I), true
	}
	err := c.decoders[input](row.Encoded(), &in)
	return in, err == nil
}
