// Package lookup has the bolt that adds fields from a store to each tuple. Packages sql and redis give it stores.
package lookup

import (
	"context"
	"errors"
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
}

// Finder is one task's connection to a store.
type Finder interface {
	// Find returns a value for each field, or nil if there is no record. Its errors are from topology.Reject or Unavailable.
	Find(ctx context.Context, key []tuple.Value) ([]any, error)
	Close() error
}

// Bolt is a lookup in a topology.
type Bolt = topology.Component[topology.Tuple, topology.Tuple]

// findTime bounds one lookup, so that a store which has stopped answering is an outage.
const findTime = 10 * time.Second

// Add adds a bolt whose tasks each call open for a Finder.
func Add(t *topology.Topology, id string, parallelism int, options Options, open func() (Finder, error), inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	if len(options.Key) == 0 || len(options.Fields) == 0 {
		return nil, &conf.Problem{Component: id, Key: "key", Message: "a lookup needs a key and some fields"}
	}
	options.Keep = slices.DeleteFunc(slices.Clone(options.Keep), func(name string) bool { return slices.Contains(options.Fields, name) })
	return topology.AddBolt(t, id, parallelism, func() *bolt { return &bolt{Options: options, open: open} }, inputs...).
		Outputs(slices.Concat(options.Fields, options.Keep)...).Passes(options.Keep, nil).Stateless().RemembersRevisions().Forwards(options.Keep...), nil
}

type bolt struct {
	Options
	Finder
	open func() (Finder, error)
	ctx  context.Context
	row  topology.Row
}

func (b *bolt) Open(task *topology.Task) (err error) {
	b.ctx = task.Context()
	b.Finder, err = b.open()
	return err
}

func (b *bolt) Process(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	values, err := b.find(in)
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

func (b *bolt) find(in topology.Tuple) ([]any, error) {
	key := make([]tuple.Value, len(b.Key))
	for i, name := range b.Key {
		if !in.Has(name) {
			return nil, topology.Reject(errors.New(conf.NoSuchField("the input", name, in.Fields())))
		} else if key[i] = in.Field(name); key[i].Kind() == tuple.Nil {
			return nil, nil
		}
	}
	ctx, cancel := context.WithTimeout(b.ctx, findTime)
	defer cancel()
	return b.Find(ctx, key)
}
