package column

import "github.com/gale/gale/exec/internal/dataflow"

// Reader shows rows of any form as columns. It decodes only those that are read, and the encoded ones before them.
type Reader struct {
	batch Batch
	fills []func()
	rows  dataflow.Rows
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
	if columns, ok := rows.(*Batch); ok {
		return columns
	}
	b := &r.batch
	r.rows, r.decoded, b.Selection, b.Sizes = rows, 0, b.Selection[:0], b.Sizes[:0]
	for row := range rows.Len() {
		b.Selection, b.Sizes = append(b.Selection, int32(row)), append(b.Sizes, int32(rows.Size(row)))
	}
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
