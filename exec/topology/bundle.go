package topology

import (
	"encoding/binary"
	"slices"

	"github.com/gale/gale/exec/tuple"
)

// Bundle gathers tuples for a committer's Prepare. It keeps their fields and sources, so a later version can read them.
type Bundle struct {
	encoded []byte
	source  Source
	fields  []string
	// last is the size of what was taken last, and so a guess at the next.
	last int
}

// An entry is one of these and then texts: a component, a stream, and a count of fields and their names; or one tuple.
const (
	bundledSchema = iota
	bundledTuple
)

// Add appends a tuple.
func (b *Bundle) Add(t Tuple) {
	source, first := t.Source(), b.encoded == nil
	if first {
		b.encoded = make([]byte, 0, b.last+b.last/8)
	}
	if source.Task = 0; first || source != b.source || !slices.Equal(b.fields, t.Fields()) {
		b.source, b.fields = source, t.Fields()
		b.encoded = tuple.AppendText(tuple.AppendText(append(b.encoded, bundledSchema), source.Component), source.Stream)
		b.encoded = binary.AppendUvarint(b.encoded, uint64(len(b.fields)))
		for _, field := range b.fields {
			b.encoded = tuple.AppendText(b.encoded, field)
		}
	}
	if size := len(t.Encoded()) + 1 + binary.MaxVarintLen32; cap(b.encoded)-len(b.encoded) < size {
		b.encoded = slices.Grow(b.encoded, max(size, len(b.encoded))) // append would grow a large one by a quarter at a time
	}
	b.encoded = tuple.AppendText(append(b.encoded, bundledTuple), t.Encoded())
}

// Take returns all that was added, or nil, and empties the bundle.
func (b *Bundle) Take() (encoded []byte) {
	encoded, b.encoded, b.last = b.encoded, nil, len(b.encoded)
	return encoded
}

// Unbundle returns the tuples of what Take returned.
func Unbundle(encoded []byte) (tuples []Tuple, _ error) {
	r, schema := tuple.Reader{Rest: string(encoded)}, &tuple.Schema{}
	for r.Rest != "" && r.Err() == nil {
		if r.Uvarint() == bundledTuple {
			if len(tuples) == cap(tuples) {
				tuples = slices.Grow(tuples, len(tuples))
			}
			tuples = append(tuples, tuple.New(schema, 0, r.Text()))
			continue
		}
		schema = &tuple.Schema{Component: r.Text(), Stream: r.Text()}
		for left := r.Uvarint(); left > 0 && r.Err() == nil; left-- {
			schema.Fields = append(schema.Fields, r.Text())
		}
	}
	return tuples, r.Err()
}
