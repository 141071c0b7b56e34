package topology

import (
	"encoding/binary"
	"slices"

	"github.com/gale/gale/exec/internal/view"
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
	source, first := t.Source(), len(b.encoded) == 0
	if b.encoded == nil {
		b.encoded = make([]byte, 0, b.last+b.last/8)
	}
	if source.Task = 0; first || source != b.source || !sameFields(b.fields, t.Fields()) {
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

func sameFields(a, b []string) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

// Use gives an empty bundle the memory in which to gather.
func (b *Bundle) Use(spare []byte) { b.encoded = spare[:0] }

// Take returns all that was added, or nil, and empties the bundle.
func (b *Bundle) Take() (encoded []byte) {
	if len(b.encoded) == 0 {
		b.encoded = nil
	}
	encoded, b.encoded, b.last = b.encoded, nil, len(b.encoded)
	return encoded
}

// Unbundle returns the tuples of what Take returned.
func Unbundle(encoded []byte) ([]Tuple, error) { return UnbundleInPlace(slices.Clone(encoded)) }

// UnbundleInPlace is Unbundle with no copy, so the bytes must not change while the tuples are in use. Those that Commit gets never do.
func UnbundleInPlace(encoded []byte) (tuples []Tuple, _ error) {
	r, schema := tuple.Reader{Rest: view.String(encoded)}, &tuple.Schema{}
	for r.Rest != "" && r.Err() == nil {
		if r.Uvarint() == bundledTuple {
			if len(tuples) == cap(tuples) {
				tuples = slices.Grow(tuples, expected(len(tuples), len(encoded)-len(r.Rest), len(r.Rest)))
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

// expected guesses how many tuples the bytes that are left hold, from those that have been read. A few say too little.
func expected(tuples, read, left int) int {
	if tuples < 256 {
		return tuples
	}
	return min(left/(read/tuples), 256*tuples) + tuples/4
}
