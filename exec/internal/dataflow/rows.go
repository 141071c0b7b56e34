package dataflow

import (
	"slices"
	"time"
	"unsafe"

	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

// Rows are tuples in one form in memory. They are encoded only for a link, or for a reader that needs another form.
type Rows interface {
	Len() int
	// Append appends a row's encoding.
	Append(buf []byte, row int) []byte
	// Hashes appends the hash of the key of each row in [from, to).
	Hashes(hashes []uint64, key *tuple.Key, from, to int) []uint64
	// AppendAll appends the encoding of each row, behind its size.
	AppendAll(buf []byte) []byte
	// Size returns about that of a row's encoding.
	Size(row int) int
	// Take appends some rows of another, unless that has another form.
	Take(other Rows, rows []int32) (sameForm bool)
	// Slice returns the rows in [from, to) for reading, with no copy. They are good until these change, or are sliced again.
	Slice(from, to int) Rows
	Truncate(length int)
	// Empty returns new rows of the same form.
	Empty() Rows
}

// Structs are Typed rows of any type.
type Structs interface {
	// Column sets a column that has as many rows to one of their fields.
	Column(field int, to *tuple.Column)
	// Sizes sets the Size of each row.
	Sizes(sizes []int32)
	// Time returns a row's field, if that is a time.
	Time(row, field int) (time.Time, bool)
}

// Typed rows are plain structs, which share nothing that could change.
type Typed[T any] struct {
	Items   []T
	Plan    *tuple.Plain
	scratch []byte
	slice   *Typed[T]
}

func (r *Typed[T]) Len() int    { return len(r.Items) }
func (r *Typed[T]) Empty() Rows { return &Typed[T]{Plan: r.Plan} }

func (r *Typed[T]) Append(buf []byte, row int) []byte {
	return r.Plan.Append(buf, unsafe.Pointer(&r.Items[row]))
}

func (r *Typed[T]) Hashes(hashes []uint64, key *tuple.Key, from, to int) []uint64 {
	if offset, isText := r.Plan.TextKey(key); isText {
		return tuple.AppendTextHashes(hashes, unsafe.Add(unsafe.Pointer(&r.Items[from]), offset), unsafe.Sizeof(r.Items[from]), to-from)
	}
	if offset, isInt := r.Plan.IntKey(key); isInt {
		return tuple.AppendIntHashes(hashes, unsafe.Add(unsafe.Pointer(&r.Items[from]), offset), unsafe.Sizeof(r.Items[from]), to-from)
	}
	for i := from; i < to; i++ {
		r.scratch = r.Append(r.scratch[:0], i)
		hashes = append(hashes, key.Hash(r.scratch))
	}
	return hashes
}

func (r *Typed[T]) AppendAll(buf []byte) []byte {
	return r.Plan.AppendSized(buf, unsafe.Pointer(unsafe.SliceData(r.Items)), unsafe.Sizeof(*new(T)), len(r.Items))
}

func (r *Typed[T]) Size(row int) int { return r.Plan.Size(unsafe.Pointer(&r.Items[row])) }

func (r *Typed[T]) Take(other Rows, rows []int32) bool {
	from, sameForm := other.(*Typed[T])
	if sameForm {
		r.Items = gather(r.Items, from.Items, rows)
	}
	return sameForm
}

func (r *Typed[T]) Slice(from, to int) Rows {
	if r.slice == nil {
		r.slice = &Typed[T]{Plan: r.Plan}
	}
	r.slice.Items = r.Items[from:to]
	return r.slice
}

func (r *Typed[T]) Column(field int, to *tuple.Column) {
	r.Plan.Column(to, field, unsafe.Pointer(unsafe.SliceData(r.Items)), unsafe.Sizeof(*new(T)))
}

func (r *Typed[T]) Sizes(sizes []int32) {
	for i := range r.Items {
		sizes[i] = int32(r.Plan.Size(unsafe.Pointer(&r.Items[i])))
	}
}

func (r *Typed[T]) Time(row, field int) (time.Time, bool) {
	return r.Plan.Time(unsafe.Pointer(&r.Items[row]), field)
}

// Decode sets a T to what a row's encoding would give.
func (r *Typed[T]) Decode(row int, into *T) {
	*into = r.Items[row]
	r.Plan.AsDecoded(unsafe.Pointer(into))
}

// gather takes rows in ascending order.
func gather[T any](to, from []T, rows []int32) []T {
	if len(rows) > 0 && int(rows[len(rows)-1]-rows[0]) == len(rows)-1 {
		return append(to, from[rows[0]:][:len(rows)]...)
	}
	start := len(to)
	to = slices.Grow(to, len(rows))[:start+len(rows)]
	for i, added := 0, to[start:][:len(rows)]; i < len(rows); i++ {
		added[i] = from[rows[i]]
	}
	return to
}

// Truncate leaves the rows' strings to be overwritten, which keeps no more alive than one batch did.
func (r *Typed[T]) Truncate(length int) { r.Items = r.Items[:length] }

// Encoded rows are strings that never change, so a reader may keep any part of one.
type Encoded struct {
	Items []string
	slice *Encoded
}

func (r *Encoded) Len() int                          { return len(r.Items) }
func (r *Encoded) Empty() Rows                       { return &Encoded{} }
func (r *Encoded) Append(buf []byte, row int) []byte { return append(buf, r.Items[row]...) }

func (r *Encoded) Hashes(hashes []uint64, key *tuple.Key, from, to int) []uint64 {
	for _, item := range r.Items[from:to] {
		hashes = append(hashes, key.Hash(view.Bytes(item))) // it only reads
	}
	return hashes
}

func (r *Encoded) AppendAll(buf []byte) []byte {
	for _, item := range r.Items {
		buf = tuple.AppendText(buf, item)
	}
	return buf
}

func (r *Encoded) Size(row int) int { return len(r.Items[row]) }

func (r *Encoded) Take(other Rows, rows []int32) bool {
	from, sameForm := other.(*Encoded)
	if sameForm {
		r.Items = gather(r.Items, from.Items, rows)
	}
	return sameForm
}

func (r *Encoded) Slice(from, to int) Rows {
	if r.slice == nil {
		r.slice = new(Encoded)
	}
	r.slice.Items = r.Items[from:to]
	return r.slice
}

func (r *Encoded) Truncate(length int) {
	clear(r.Items[length:])
	r.Items = r.Items[:length]
}

// Arena encodes rows into strings that never change.
type Arena struct {
	tuple.Arena
	scratch []byte
}

// Row returns a row's encoding.
func (a *Arena) Row(rows Rows, row int) string {
	if encoded, ok := rows.(*Encoded); ok {
		return encoded.Items[row]
	}
	a.scratch = rows.Append(a.scratch[:0], row)
	return a.Keep(a.scratch)
}

// View is Row for a reader that is done with the string before its next call of the arena.
func (a *Arena) View(rows Rows, row int) string {
	if encoded, ok := rows.(*Encoded); ok {
		return encoded.Items[row]
	}
	a.scratch = rows.Append(a.scratch[:0], row)
	return view.String(a.scratch)
}

// Views reads the encodings of rows, mostly in order. It encodes all of them at once, which is much faster than one by one.
type Views struct {
	encoded []byte
	// The row next starts at rest, and latest is the one before.
	next         int
	rest, latest string
}

// Reset must precede the first At of other rows, and ends the life of the strings so far.
func (v *Views) Reset() { v.next = 0 }

// At returns a row's encoding.
func (v *Views) At(rows Rows, row int) string {
	if encoded, ok := rows.(*Encoded); ok {
		return encoded.Items[row]
	}
	if v.next == 0 {
		v.encoded = rows.AppendAll(v.encoded[:0])
	}
	if v.next == 0 || row < v.next-1 {
		v.rest, v.next = view.String(v.encoded), 0
	}
	for ; v.next <= row; v.next++ {
		size, width := uint64(v.rest[0]), 1
		if size >= 0x80 {
			size, width = tuple.Uvarint(v.rest)
		}
		v.latest, v.rest = v.rest[width:width+int(size)], v.rest[width+int(size):]
	}
	return v.latest
}
