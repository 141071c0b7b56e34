// Package sink makes a committer of a writer to a server.
package sink

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Writer is one task's connection.
type Writer interface {
	// Check says why a tuple could never be written.
	Check(in topology.Tuple) error
	// Write is called again with the same chunk until it returns nil, or an error from Blame.
	Write(ctx context.Context, chunk Chunk) error
	Close() error
}

// Concurrent is a Writer whose Write may be called for several chunks at once. Such a Write must not call Refuse.
type Concurrent interface {
	// Concurrency returns how many, and the fields whose value no two of them may share.
	Concurrency() (chunks int, key []string)
}

// Bulky is a Writer whose server is so fast that it takes larger chunks than others do, and that storing its output is the main cost. That is compressed.
// In transactions its Write runs beside Check. It must keep no part of a chunk once Write has returned, since the memory is used again.
type Bulky interface{ ChunkBytes() int }

// Prober is a Writer that can try its server without writing.
type Prober interface {
	Probe(ctx context.Context) error
}

// Chunk is some of a transaction's tuples, cut in the same places by every process.
type Chunk struct {
	topology.Transaction
	// First is the place of Tuples[0] in the transaction. Those that are revisions carry their changes.
	First  int
	Tuples []topology.Tuple
	refuse refuser
	// settled says which of Tuples are written or set aside.
	settled []bool
}

type refuser func(topology.Transaction, ...topology.Refusal) error

// Pending yields the tuples that no earlier Write has settled, with their indexes.
func (c Chunk) Pending() iter.Seq2[int, topology.Tuple] {
	return func(yield func(int, topology.Tuple) bool) {
		for i, in := range c.Tuples {
			if !c.settled[i] && !yield(i, in) {
				return
			}
		}
	}
}

// Written keeps a tuple from being written again, should the rest of the chunk fail.
func (c Chunk) Written(i int) { c.settled[i] = true }

// Blame says that a server refused the pending tuples for the content of one or more of them.
// The chunk is then written in halves, until each tuple at fault is alone and is set aside.
func Blame(cause error) error { return blame{cause} }

type blame struct{ error }

// Refuse sets aside some of the chunk's tuples, by their index in it.
func (c Chunk) Refuse(causes map[int]error) error {
	if len(causes) == 0 {
		return nil
	}
	var refusals []topology.Refusal
	for _, i := range slices.Sorted(maps.Keys(causes)) {
		refusals = append(refusals, topology.Refusal{Index: c.First + i, Input: c.Tuples[i], Cause: causes[i]})
	}
	if err := c.refuse(c.Transaction, refusals...); err != nil {
		return err
	}
	for i := range causes {
		c.settled[i] = true
	}
	return nil
}

// Bolt is a sink in a topology.
type Bolt = topology.Component[topology.Tuple, topology.None]

// Add adds a bolt that writes up to chunkSize tuples at a time. Each task calls open, which does not wait for a server.
func Add(t *topology.Topology, id string, parallelism, chunkSize int, open func(*topology.Task) (Writer, error), inputs ...topology.Input[topology.Tuple]) *Bolt {
	return topology.AddBolt(t, id, parallelism, func() *bolt { return &bolt{open: open, chunkSize: chunkSize, chunkBytes: chunkBytes} }, inputs...).Stateless()
}

type bolt struct {
	Writer
	open                  func(*topology.Task) (Writer, error)
	chunkSize, chunkBytes int
	task                  *topology.Task
	// marks means that it appends revisions, where a sink with a key replaces rows.
	marks    bool
	gathered topology.Bundle
	// bulk also expands what an earlier version of the bolt compressed.
	bulk     bulk
	progress progress
	// aside is the round that is under way, if any. Ahead counts the bundles that are prepared and not yet written.
	aside *aside
	ahead int
	// window is how many chunks may be under way, and key what keeps them in order.
	window int
	key    []string
	// revises means that its input can.
	revises bool
}

func (b *bolt) Open(task *topology.Task) (err error) {
	wired := task.Topology()
	c := wired.Component(task.Component())
	b.task, b.window = task, 1
	b.marks, b.revises = c.Taking() == conf.Takes, c.RevisedInputs(wired.Revising()) != nil
	b.Writer, err = b.open(task)
	if w, ok := b.Writer.(Concurrent); ok {
		b.window, b.key = w.Concurrency()
	}
	if w, ok := b.Writer.(Bulky); ok {
		b.chunkBytes = w.ChunkBytes()
	}
	if w, ok := b.Writer.(Prober); ok && err == nil {
		task.Probe(w.Probe)
	}
	return err
}

func (b *bolt) Process(in topology.Tuple, out *topology.Out[topology.None]) error {
	c := out.Change()
	err := b.Check(in)
	if err == nil && b.marks {
		err = in.CheckMarks(c)
	}
	if err != nil {
		return topology.Reject(err)
	}
	b.gathered.Add(in.WithChange(c))
	return nil
}

func (b *bolt) Prepare() ([]byte, error) {
	bundle := b.gathered.Take()
	if _, bulky := b.Writer.(Bulky); !bulky || bundle == nil {
		return bundle, nil
	}
	size := len(bundle)
	b.ahead++
	prepared := b.bulk.pack(bundle)
	b.gathered.Use(buffer(size))
	return prepared, nil
}

// Bytes returns text and bytes as they are, a time as RFC 3339, nil for nil, and all else as JSON.
func Bytes(v tuple.Value) []byte {
	if text, ok := v.Text(); ok {
		return append([]byte{}, text...)
	}
	switch at, _ := v.Time(); v.Kind() {
	case tuple.Nil:
		return nil
	case tuple.Time:
		return at.UTC().AppendFormat(nil, time.RFC3339Nano)
	}
	return v.AppendJSON(nil)
}

// Key is Bytes for a value that names a record. Decimals that are equal, as 1.5 and 1.50 are, name the same one.
func Key(v tuple.Value) []byte {
	if d, ok := v.Decimal(); ok && v.Kind() == tuple.DecimalKind {
		return []byte(d.Trim().String())
	}
	return Bytes(v)
}

// Payload returns a field's Bytes or, for "", the whole tuple as a JSON object.
func Payload(in topology.Tuple, field string) []byte {
	if field == "" {
		return in.AppendJSON(nil)
	}
	return Bytes(in.Field(field))
}

// MarkedJSON returns a tuple of a chunk as a JSON object, with its mark if it is a revision.
func MarkedJSON(buf []byte, in topology.Tuple) []byte {
	in, c := in.CutChange()
	return in.AppendMarkedJSON(buf, c)
}

// Require fails if a tuple lacks one of the fields that are not "".
func Require(in topology.Tuple, fields ...string) error {
	for _, field := range fields {
		if field != "" && !in.Has(field) {
			return errors.New(conf.NoSuchField("the input", field, in.Fields()))
		}
	}
	return nil
}
