// Package sink makes a committer of a writer to a server.
package sink

import (
	"context"
	"errors"
	"fmt"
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

// Chunk is some of a transaction's tuples, cut in the same places by every process.
type Chunk struct {
	topology.Transaction
	// First is the place of Tuples[0] in the transaction. Those that are revisions carry their changes.
	First  int
	Tuples []topology.Tuple
	task   *topology.Task
	// settled says which of Tuples are written or set aside.
	settled []bool
}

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
	if err := c.task.Refuse(c.Transaction, refusals...); err != nil {
		return err
	}
	for i := range causes {
		c.settled[i] = true
	}
	return nil
}

// Bolt is a sink in a topology.
type Bolt = topology.Component[topology.Tuple, topology.None]

const (
	chunkBytes = 512 << 10
	// writeTime bounds one Write, so that a server which has stopped answering is an outage.
	writeTime = 15 * time.Second
	// turnTime is how long a Commit goes on before it has its progress stored, which bounds what a restart repeats.
	turnTime = 40 * time.Millisecond
)

// Add adds a bolt that writes up to chunkSize tuples at a time. Each task calls open, which does not wait for a server.
func Add(t *topology.Topology, id string, parallelism, chunkSize int, open func(*topology.Task) (Writer, error), inputs ...topology.Input[topology.Tuple]) *Bolt {
	return topology.AddBolt(t, id, parallelism, func() *bolt { return &bolt{open: open, chunkSize: chunkSize} }, inputs...).Stateless()
}

type bolt struct {
	Writer
	open      func(*topology.Task) (Writer, error)
	chunkSize int
	task      *topology.Task
	// marks means that it appends revisions, where a sink with a key replaces rows.
	marks    bool
	gathered topology.Bundle
	progress progress
}

// progress is how far the writing of a transaction has come. It outlasts an outage.
type progress struct {
	of     topology.Transaction
	tuples []topology.Tuple
	// All tuples before done are settled, and some after it may be.
	done    int
	settled []bool
	// ends has the end of the chunk that starts at done, and then of each half within it that is being tried.
	ends []int
}

func (b *bolt) Open(task *topology.Task) (err error) {
	b.task, b.marks = task, task.Topology().Component(task.Component()).Taking() == conf.Takes
	b.Writer, err = b.open(task)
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

func (b *bolt) Prepare() ([]byte, error) { return b.gathered.Take(), nil }

func (b *bolt) Commit(txn topology.Transaction, prepared []byte) error {
	p := &b.progress
	if txn != p.of || p.tuples == nil {
		tuples, err := topology.Unbundle(prepared)
		if err != nil {
			return err
		}
		*p = progress{of: txn, tuples: tuples, done: int(b.task.Written()), settled: make([]bool, len(tuples))}
	}
	for began, tuples := time.Now(), p.tuples; p.done < len(tuples); {
		if txn.Run != "" && len(p.ends) == 0 && time.Since(began) > turnTime {
			return topology.Partly(uint64(p.done))
		}
		// Under the acker a call that lasts counts as a hang, and one that waits does not.
		if txn.Run == "" && time.Since(began) > writeTime/2 {
			return fmt.Errorf("the server is slow: %d tuples wait for it", len(tuples)-p.done)
		}
		if err := b.step(tuples); err != nil {
			return err
		}
	}
	*p = progress{}
	return nil
}

// step makes one Write, with a deadline of its own.
func (b *bolt) step(tuples []topology.Tuple) (err error) {
	p := &b.progress
	if len(p.ends) == 0 {
		p.ends = append(p.ends, p.done+len(firstChunk(tuples[p.done:], b.chunkSize)))
	}
	end := p.ends[len(p.ends)-1]
	chunk := Chunk{Transaction: p.of, First: p.done, Tuples: tuples[p.done:end], task: b.task, settled: p.settled[p.done:end]}
	if slices.Contains(chunk.settled, false) {
		err = b.write(chunk)
	}
	if blamed, ok := errors.AsType[blame](err); ok {
		var suspects []int
		for i := range chunk.Pending() {
			suspects = append(suspects, i)
		}
		if len(suspects) > 1 {
			p.ends = append(p.ends, p.done+suspects[len(suspects)/2])
			return nil
		}
		err = chunk.Refuse(map[int]error{suspects[0]: blamed.error})
	}
	if err == nil {
		p.done, p.ends = end, p.ends[:len(p.ends)-1]
	}
	return err
}

func (b *bolt) write(chunk Chunk) error {
	ctx, cancel := context.WithTimeout(b.task.Context(), writeTime)
	defer cancel()
	err := b.Write(ctx, chunk)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("no answer in %s: %w", writeTime, err)
	}
	return err
}

func firstChunk(tuples []topology.Tuple, most int) []topology.Tuple {
	size := 0
	for i, t := range tuples {
		if size += len(t.Encoded()); i == most || i > 0 && size > chunkBytes {
			return tuples[:i]
		}
	}
	return tuples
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
