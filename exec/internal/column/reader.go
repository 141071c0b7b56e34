package column

import (
	"slices"

	"github.com/gale/gale/exec/internal/dataflow"
)

// Reader shows rows of any form as columns. It decodes only those that are read, and the encoded ones before them.
type Reader struct {
	batch Batch
	fills []func()
	rows  dataflow.Rows
	// numbers has 0, 1, 2 and so on.
	numbers []int32
	// Of encoded rows, the first decoded fields have been read, and rest has what follows those in each.
	decoded int
	rest    []string
}

// NewReader returns one for rows with that many values.
func NewReader(width int) *Reader {
	r := new(Reader)
	for field := range width {
		r.batch.Vectors, r.fills = append(r.batch.Vectors, new(Vector)), append(r.fills, func() { r.fill(field) })
	}
	return r
}

// Read returns a batch that is good until the next call, and for as long as the rows are.
func (r *Reader) Read(rows dataflow.Rows) *Batch {
	b := r.ReadUnsized(rows)
	if structs, ok := rows.(dataflow.Structs); ok {
		structs.Sizes(b.Sizes)
	} else if encoded, ok := rows.(*dataflow.Encoded); ok {
		for row, item := range encoded.Items {
			b.Sizes[row] = int32(len(item))
		}
	}
	return b
}

// ReadUnsized is Read for a caller that emits none of the rows, and so needs only the length of Sizes.
func (r *Reader) ReadUnsized(rows dataflow.Rows) *Batch {
	if columns, ok := rows.(*Batch); ok {
		return columns
	}
	b, count := &r.batch, rows.Len()
	for len(r.numbers) < count {
		r.numbers = append(r.numbers, int32(len(r.numbers)))
	}
	r.rows, r.decoded, b.Selection, b.Sizes = rows, 0, r.numbers[:count:count], slices.Grow(b.Sizes[:0], count)[:count]
	for field, v := range b.Vectors {
		v.Fill = r.fills[field]
	}
	return b
}

func (r *Reader) start(field int) *Vector {
	v := r.batch.Vectors[field]
	v.Resize(r.batch.Len())
	v.Fill = nil
	return v
}

func (r *Reader) fill(field int) {
	encoded, isEncoded := r.rows.(*dataflow.Encoded)
	if !isEncoded {
		r.rows.(dataflow.Structs).Column(field, &r.start(field).Column)
		return
	}
	if r.decoded == 0 {
		r.rest = append(r.rest[:0], encoded.Items...)
	}
	for ; r.decoded <= field; r.decoded++ {
		v := r.start(r.decoded)
		for row, rest := range r.rest {
			r.rest[row] = v.Cut(row, rest)
		}
	}
}
