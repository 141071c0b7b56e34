// Package lookup has the bolt that adds fields from a store to each tuple. Packages sql, redis and http give it stores.
package lookup

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Missing says what becomes of a tuple whose key the store does not have.
type Missing string

// A tuple with a missing key is emitted with nil for each field, dropped, or rejected.
const (
	Keep   Missing = "keep"
	Drop   Missing = "drop"
	Reject Missing = "reject"
)

// Options say what is looked up.
type Options struct {
	// Key lists the input's fields that name a record, and Fields what is taken from it.
	Key, Fields []string
	// Keep lists the input's fields to emit after those, unless one has the same name.
	Keep []string
	// Missing is Keep if it is empty.
	Missing Missing
	// Cache is how long an answer, even that a key is missing, is used again. 0 is for not at all.
	Cache time.Duration
}

// Finder is one task's connection to a store.
type Finder interface {
	// Find answers each key, in order. It is given no two that are the same, and none with a nil. Calls do not overlap.
	Find(ctx context.Context, keys [][]tuple.Value) []Answer
	Close() error
}

// Answer has a value for each field, or nil if there is no record. Its error is from topology.Reject or Unavailable.
type Answer = topology.Answer[[]any]

// Bolt is a lookup in a topology.
type Bolt = topology.Component[topology.Tuple, topology.Tuple]

// Source is one task's way to the record for each input.
type Source struct {
	// Calls give a value for each field, or nil if there is no record.
	Calls *topology.Calls[topology.Tuple, []any]
	io.Closer
}

// Add adds a bolt whose tasks each call open for a Finder.
func Add(t *topology.Topology, id string, parallelism int, options Options, open func() (Finder, error), inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	if len(options.Key) == 0 || len(options.Fields) == 0 {
		return nil, &conf.Problem{Component: id, Key: "key", Message: "a lookup needs a key and some fields"}
	}
	return AddFrom(t, id, parallelism, options, func(task *topology.Task) (Source, error) {
		finder, err := open()
		if err != nil {
			return Source{}, err
		}
		batches := &batcher{finder: finder, key: options.Key, size: firstKeys, cache: cache{life: options.Cache}}
		return Source{topology.NewBatchCalls(task, topology.CallOptions[topology.Tuple]{Limit: 1}, batchTuples, batches.find), finder}, nil
	}, inputs...), nil
}

// AddFrom is Add for a store that makes its own calls. It has no use for Key and Cache.
func AddFrom(t *topology.Topology, id string, parallelism int, options Options, open func(*topology.Task) (Source, error), inputs ...topology.Input[topology.Tuple]) *Bolt {
	options.Keep = slices.DeleteFunc(slices.Clone(options.Keep), func(name string) bool { return slices.Contains(options.Fields, name) })
	return topology.AddBolt(t, id, parallelism, func() *bolt { return &bolt{Options: options, open: open} }, inputs...).
		Outputs(slices.Concat(options.Fields, options.Keep)...).Passes(options.Keep, nil).Stateless().PassesRevisions().Forwards(options.Keep...)
}

type bolt struct {
	Options
	Source
	open func(*topology.Task) (Source, error)
	row  topology.Row
}

func (b *bolt) Open(task *topology.Task) (err error) {
	b.Source, err = b.open(task)
	return err
}

func (b *bolt) Process(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	values, err := b.Calls.Answer(in)
	switch {
	case err != nil:
		return err
	case values != nil:
	case b.Missing == Drop:
		return nil
	case b.Missing == Reject:
		return topology.Reject(errors.New("nothing is stored under its key"))
	default:
		values = make([]any, len(b.Fields))
	}
	b.row.Reset()
	for _, value := range values {
		b.row.Any(value)
	}
	for _, name := range b.Keep {
		b.row.Value(in.Field(name))
	}
	out.EmitRow(&b.row)
	return nil
}
