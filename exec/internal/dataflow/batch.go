package dataflow

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/gale/gale/exec/tuple"
)

// Tag labels rows for whoever tracks them. One with Source 0 is no tag.
type Tag = tuple.Root

// Route is the way that rows take: from a task to a task, through one of the receiver's inputs.
type Route struct{ From, To, Input uint16 }

// Run is a number of neighbouring rows with one route and one tag.
// A run of no rows adds its tag to those of the next run, so a row can have many.
type Run struct {
	Tag
	Route
	Count uint16
}

// Batch is what executors exchange. Its receiver only reads it, and keeps none of it but strings.
type Batch struct {
	Rows Rows
	Runs []Run
	// Seed gives the rows' ids, and is 0 if they have none.
	Seed uint64
	// Bytes is about the size of the rows.
	Bytes int
	// Uniform, if set, says that all runs have rows, one route and one source.
	Uniform bool
	// Feedback means that it has come round a cycle.
	Feedback bool
	// FirstRun is where to start, after an executor that hung in the runs before. Such a batch is never used again.
	FirstRun int
}

// Weight is about the memory that the batch takes.
func (b *Batch) Weight() int64 {
	const batchSize, runSize, rowSize = 128, 24, 16
	return int64(batchSize + runSize*len(b.Runs) + rowSize*b.Rows.Len() + b.Bytes)
}

// Clone returns a copy that its receiver may keep.
func (b *Batch) Clone() *Batch {
	all := make([]int32, b.Rows.Len())
	for row := range all {
		all[row] = int32(row)
	}
	c := *b
	c.Rows, c.Runs = b.Rows.Empty(), slices.Clone(b.Runs)
	c.Rows.Take(b.Rows, all)
	return &c
}

// IDs returns the XOR of the ids of the rows in [from, to). A row's id is the XOR of a random number for each of its two ends,
// so a run of any length costs the same. Both executors derive them from the seed, and none is sent.
func (b *Batch) IDs(from, to int) uint64 {
	if b.Seed == 0 {
		return 0
	}
	return boundary(b.Seed, from) ^ boundary(b.Seed, to)
}

// Boundary returns the number for the end that a row shares with the one before.
func (b *Batch) Boundary(row int) uint64 { return boundary(b.Seed, row) }

// boundary mixes, since plain counters would cancel under XOR.
func boundary(seed uint64, row int) uint64 {
	seed += uint64(row) * 0x9e3779b97f4a7c15
	high, low := bits.Mul64(seed, seed^0xbf58476d1ce4e5b9)
	return high ^ low
}

// In a run's header, the count is followed by a bit for each part that differs from the run before.
const (
	newSource = 1 << iota
	newRoute
	runFlagBits = iota
)

// appendFrame appends the seed, the runs, and then each row behind its size.
func (b *Batch) appendFrame(buf []byte) []byte {
	buf = binary.LittleEndian.AppendUint64(buf, b.Seed)
	buf = binary.AppendUvarint(buf, uint64(len(b.Runs)))
	var previous Run
	for _, run := range b.Runs {
		header := uint64(run.Count) << runFlagBits
		if run.Source != previous.Source {
			header |= newSource
		}
		if run.Route != previous.Route {
			header |= newRoute
		}
		buf = binary.AppendUvarint(buf, header)
		if header&newSource != 0 {
			buf = binary.LittleEndian.AppendUint64(buf, run.Source)
		}
		if header&newRoute != 0 {
			buf = binary.LittleEndian.AppendUint64(buf, uint64(run.From)|uint64(run.To)<<16|uint64(run.Input)<<32)
		}
		buf = binary.AppendVarint(buf, int64(run.Sequence-previous.Sequence))
		previous = run
	}
	return b.Rows.AppendAll(buf)
}

var errBadBatch = errors.New("a batch's frame is cut short or corrupt")

// parse reads a frame into a batch of encoded rows, reusing its memory. It checks that there are just the rows that the runs count.
func (b *Batch) parse(frame string) error {
	r, rows, count := tuple.Reader{Rest: frame}, b.Rows.(*Encoded), 0
	b.Seed, b.Runs = r.Uint64(), b.Runs[:0]
	var run Run
	for left := r.Uvarint(); left > 0; left-- {
		header := r.Uvarint()
		if header&newSource != 0 {
			run.Source = r.Uint64()
		}
		if header&newRoute != 0 {
			route := r.Uint64()
			run.Route = Route{From: uint16(route), To: uint16(route >> 16), Input: uint16(route >> 32)}
		}
		run.Sequence += uint64(r.Varint())
		if r.Err() != nil || header>>runFlagBits > math.MaxUint16 {
			return errBadBatch
		}
		run.Count = uint16(header >> runFlagBits)
		b.Runs, count = append(b.Runs, run), count+int(run.Count)
	}
	b.Bytes = len(r.Rest)
	if run.Count == 0 || count > b.Bytes {
		return errBadBatch
	}
	rows.Truncate(0)
	for range count {
		rows.Items = append(rows.Items, r.Text())
	}
	if r.Rest != "" || r.Err() != nil {
		return errBadBatch
	}
	return nil
}

// Mark travels over an edge in order with its batches, and needs no credit. Once it is sent it does not change.
type Mark interface{ Append(frame []byte) []byte }

// MarkKind tells another worker how to read a mark.
type MarkKind = byte

// NewMarkKind adds one. Every worker must add the same ones in the same order, before its first assignment.
func (w *Worker) NewMarkKind(read func(frame string) (Mark, error)) MarkKind {
	w.markReaders = append(w.markReaders, read)
	return MarkKind(len(w.markReaders) - 1)
}
