package lake

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// What a transaction holds for a roll is a format number, and then entries of two kinds. It does not depend on the files' format, which a swap may change.
const (
	heldFormat = 1
	// fieldsEntry has a count and names. Those are numbered in their order.
	fieldsEntry = 0
	// chunkEntry has a name, the number of its fields, and some rows, each behind its size, compressed.
	chunkEntry = 1
)

// chunkSize is about the most bytes of rows that are compressed together.
const chunkSize = 256 << 10

// gathering builds what one transaction holds.
type gathering struct {
	encoded []byte
	fields  [][]string
	// open is by name, and last is the one that was last added to.
	open map[string]*openChunk
	last *openChunk
	// spare is the buffer of a chunk that was closed.
	spare, packed []byte
}

type openChunk struct {
	name   string
	fields int
	rows   []byte
	// size is that of all the name's rows in the transaction, as the caller counts it.
	size int
}

func (g *gathering) add(name []byte, in tuple.Tuple, size int) {
	c := g.last
	if c == nil || c.name != string(name) {
		c = g.open[string(name)]
	}
	if c == nil {
		if g.open == nil {
			g.open, g.encoded = map[string]*openChunk{}, []byte{heldFormat}
		}
		c = &openChunk{name: string(name), fields: g.numberOf(in.Fields()), rows: g.spare}
		g.open[c.name], g.spare = c, nil
	}
	if len(c.rows) >= chunkSize || !sameFields(g.fields[c.fields], in.Fields()) {
		g.close(c)
		c.fields = g.numberOf(in.Fields())
	}
	g.last, c.rows, c.size = c, tuple.AppendText(c.rows, in.Encoded()), c.size+size
}

func sameFields(a, b []string) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

func (g *gathering) numberOf(fields []string) int {
	if i := slices.IndexFunc(g.fields, func(known []string) bool { return sameFields(known, fields) }); i >= 0 {
		return i
	}
	g.fields, g.encoded = append(g.fields, fields), binary.AppendUvarint(append(g.encoded, fieldsEntry), uint64(len(fields)))
	for _, field := range fields {
		g.encoded = tuple.AppendText(g.encoded, field)
	}
	return len(g.fields) - 1
}

func (g *gathering) close(c *openChunk) {
	g.packed, c.rows = s2.Encode(g.packed[:cap(g.packed)], c.rows), c.rows[:0]
	g.encoded = binary.AppendUvarint(tuple.AppendText(append(g.encoded, chunkEntry), c.name), uint64(c.fields))
	g.encoded = tuple.AppendText(g.encoded, view.String(g.packed))
}

// take returns all that was added, or nil, and tells the size of each name's rows.
func (g *gathering) take(each func(name string, size int)) (encoded []byte) {
	for _, c := range g.open {
		g.close(c)
		each(c.name, c.size)
		g.spare = c.rows
	}
	encoded = slices.Clone(g.encoded) // it is kept for long, so it has no room to spare
	*g = gathering{spare: g.spare, packed: g.packed}
	return encoded
}

// chunk is some rows of one name.
type chunk struct {
	schema *tuple.Schema
	packed string
}

// roll has the rows of some transactions by name, and all their fields.
type roll struct {
	chunks map[string][]chunk
	fields []string
}

var errForeign = errors.New("the rows that are held for it are from a newer gale")

func readRoll(outputs []topology.Prepared) (roll, error) {
	all := roll{chunks: map[string][]chunk{}}
	var schemas []*tuple.Schema
	for _, output := range outputs {
		r := tuple.Reader{Rest: view.String(output.Data)}
		if r.Uvarint() != heldFormat {
			return all, errForeign
		}
		var numbered []*tuple.Schema
		for r.Rest != "" && r.Err() == nil {
			if r.Uvarint() == chunkEntry {
				name := r.Text()
				all.chunks[name] = append(all.chunks[name], chunk{schema: numbered[r.Uvarint()], packed: r.Text()})
				continue
			}
			fields := make([]string, r.Uvarint())
			for i := range fields {
				fields[i] = strings.Clone(r.Text())
			}
			i := slices.IndexFunc(schemas, func(s *tuple.Schema) bool { return slices.Equal(s.Fields, fields) })
			if i < 0 {
				i, schemas, all.fields = len(schemas), append(schemas, &tuple.Schema{Fields: fields}), union(all.fields, fields)
			}
			numbered = append(numbered, schemas[i])
		}
		if r.Err() != nil {
			return all, r.Err()
		}
	}
	return all, nil
}

func union(a, b []string) []string {
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(field string) bool { return slices.Contains(a, field) }))
}

func (r roll) rows() Rows {
	return span{chunks: slices.Concat(slices.Collect(maps.Values(r.chunks))...), count: -1}.rows
}

// span is count rows of some chunks, after the first skip. A negative count takes all.
type span struct {
	chunks      []chunk
	skip, count int
}

func (s span) rows(yield func(tuple.Tuple) bool) {
	var buf []byte
	for _, c := range s.chunks {
		var err error
		if buf, err = s2.Decode(buf[:cap(buf)], view.Bytes(c.packed)); err != nil {
			panic(err) // stored state has checksums
		}
		for r := (tuple.Reader{Rest: view.String(buf)}); r.Rest != ""; {
			encoded := r.Text()
			if s.skip > 0 {
				s.skip--
				continue
			}
			if s.count--; !yield(tuple.New(c.schema, 0, encoded)) || s.count == 0 {
				return
			}
		}
	}
}

// split cuts chunks into as few spans of even size as keep each to about a limit, if there is one.
func split(chunks []chunk, limit int, sizeOf func(tuple.Tuple) int) (spans []span) {
	whole, total := span{chunks: chunks, count: -1}, 0
	if limit > 0 {
		for in := range whole.rows {
			total += sizeOf(in)
		}
	}
	if total <= limit {
		return []span{whole}
	}
	each, filled := total/((total+limit-1)/limit)+1, 0
	for i := range chunks {
		row := 0
		for in := range (span{chunks: chunks[i : i+1], count: -1}).rows {
			if filled/each >= len(spans) {
				spans = append(spans, span{chunks: chunks[i:], skip: row})
				filled = min(filled, len(spans)*each-1) // a very large row does not make the next spans small
			}
			spans[len(spans)-1].count++
			row, filled = row+1, filled+sizeOf(in)
		}
	}
	return spans
}
