// Package column is the form of a batch between built-ins: typed columns, and a selection of their rows.
//
// A built-in passes on the columns that it does not change, so a chain that is fused copies nothing. A column is filled when it is
// first read. Only rows that leave for another executor are copied, and only those that a link, a disk or a reader of rows needs are encoded.
package column

import (
	"slices"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/tuple"
)

// Vector is a column that may be filled only when it is read.
type Vector struct {
	tuple.Column
	// Fill, unless nil, gives the column its values, and sets itself to nil.
	Fill func()
	// Wanted is set by each read.
	Wanted bool
	// Source, unless nil, can make the column on another goroutine, as that output of its Maker.
	Source *Source
	Output int
}

// Read returns the column, filled.
func (v *Vector) Read() *tuple.Column {
	if v.Fill != nil {
		v.Fill()
	}
	if !v.Wanted {
		v.Wanted = true
	}
	return &v.Column
}

// Frame is some vectors of one length. It does not say which of their rows have values.
type Frame struct {
	Vectors []*Vector
	// Sizes has about that of each row's encoding.
	Sizes []int32
}

// Batch is the rows of a frame that are selected. It is one of the kernel's forms of rows.
type Batch struct {
	Frame
	Selection []int32

	nulls  Vector
	slice  *Batch
	picked []int32
	key    []*tuple.Column

	unfilled unfilled
}

// Vector returns a field's, which is all null if there is no such field.
func (b *Batch) Vector(field int) *Vector {
	if uint(field) < uint(len(b.Vectors)) {
		return b.Vectors[field]
	}
	b.nulls.Resize(len(b.Sizes))
	return &b.nulls
}

// Filled reports whether a row can be encoded with no change to the batch, as by another goroutine.
func (b *Batch) Filled() bool {
	return !slices.ContainsFunc(b.Vectors, func(v *Vector) bool { return v.Fill != nil || !v.Wanted })
}

// Append appends the encoding of one of the frame's rows.
func (f *Frame) Append(buf []byte, row int) []byte {
	for _, v := range f.Vectors {
		buf = v.Read().Append(buf, row)
	}
	return buf
}

func (b *Batch) Len() int            { return len(b.Selection) }
func (b *Batch) Size(row int) int    { return int(b.Sizes[b.Selection[row]]) }
func (b *Batch) Truncate(length int) { b.Selection = b.Selection[:length] }

func (b *Batch) Append(buf []byte, row int) []byte { return b.Frame.Append(buf, int(b.Selection[row])) }

func (b *Batch) AppendAll(buf []byte) []byte {
	for row := range b.Selection {
		start := len(buf)
		buf = tuple.FillSize(b.Append(append(buf, 0), row), start)
	}
	return buf
}

func (b *Batch) keyColumns(key *tuple.Key) []*tuple.Column {
	b.key = b.key[:0]
	for _, field := range key.Positions() {
		b.key = append(b.key, b.Vector(field).Read())
	}
	return b.key
}

// Key is Key.Of for a row.
func (b *Batch) Key(key *tuple.Key, row int) string {
	return key.OfCells(b.keyColumns(key), int(b.Selection[row]))
}

func (b *Batch) Hashes(hashes []uint64, key *tuple.Key, from, to int) []uint64 {
	columns := b.keyColumns(key)
	for _, row := range b.Selection[from:to] {
		hashes = append(hashes, key.HashCells(columns, int(row)))
	}
	return hashes
}

func (b *Batch) Slice(from, to int) dataflow.Rows {
	if b.slice == nil {
		b.slice = new(Batch)
	}
	b.slice.Frame, b.slice.Selection = b.Frame, b.Selection[from:to]
	return b.slice
}

// Empty returns a batch that owns its vectors, as Take needs.
func (b *Batch) Empty() dataflow.Rows {
	empty := new(Batch)
	for range b.Vectors {
		empty.Vectors = append(empty.Vectors, &Vector{Wanted: true})
	}
	return empty
}

func (b *Batch) Take(other dataflow.Rows, rows []int32) bool {
	from, isColumns := other.(*Batch)
	if !isColumns || len(from.Vectors) != len(b.Vectors) {
		return false
	}
	had := len(b.Selection)
	b.picked, b.Sizes = b.picked[:0], b.Sizes[:had]
	for i, row := range rows {
		at := from.Selection[row]
		b.picked, b.Sizes, b.Selection = append(b.picked, at), append(b.Sizes, from.Sizes[at]), append(b.Selection, int32(had+i))
	}
	if had == 0 {
		b.leaveUnfilled(from)
	}
	b.takeUnfilled(from, had)
	for field, v := range b.Vectors {
		if v.Fill == nil {
			v.Gather(had, from.Vectors[field].Read(), b.picked)
		}
	}
	return true
}
