package parquet

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

const (
	// smallFile is the size up to which a file is read with one request.
	smallFile = 4 << 20
	// The columns of a larger one read about aheadSize at a time between them.
	aheadSize = 32 << 20
	// valueWeight is what each value of a nested field counts for, besides its bytes, against the size of a tuple.
	valueWeight = 8
)

// scanner puts a file's rows together from its columns. Its offsets count rows.
type scanner struct {
	content io.ReaderAt
	size    int64
	schema  schema
	// fields has a node for each that the file has, and constants the values of the others.
	fields    []*node
	constants []tuple.Value
	// groups are those after the present one, which has left rows.
	groups    []rowGroup
	left, row int64
	columns   []*column
	held      int

	// weight and flaw are the present row's. Once it has a flaw, its values are only read past.
	weight  int
	flaw    error
	scratch tuple.Row
}

func newScanner(content io.ReaderAt, size int64) (*scanner, error) {
	if size <= smallFile {
		whole := make([]byte, size)
		if err := readFull(content, whole, 0); err != nil {
			return nil, err
		}
		content = bytes.NewReader(whole)
	}
	f, err := readFooter(content, size)
	if err != nil {
		return nil, err
	}
	s := &scanner{content: content, size: size, groups: f.Groups}
	s.schema, err = readSchema(f.Schema)
	return s, err
}

// seek passes over whole row groups, and reads past the rest.
func (s *scanner) seek(row int64) (err error) {
	for ; len(s.groups) > 0 && s.groups[0].Rows >= 0 && s.groups[0].Rows <= row-s.row; s.groups = s.groups[1:] {
		s.row += s.groups[0].Rows
	}
	var passed tuple.Row
	for s.row < row && err == nil {
		_, err = s.Next(passed.Reset())
	}
	return err
}

func (s *scanner) Next(row *tuple.Row) (_ lake.Record, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case runtime.Error, string:
			err = fmt.Errorf("%w: a page cannot be decoded", errDamaged)
		case error:
			err = cause
		}
	}()
	for s.left <= 0 {
		if s.left < 0 || slices.ContainsFunc(s.columns, func(c *column) bool { return c != nil && !c.ended }) {
			return lake.Record{}, fmt.Errorf("%w: a row group has other rows than it says", errDamaged)
		} else if len(s.groups) == 0 {
			return lake.Record{}, io.EOF
		}
		s.beginGroup(s.groups[0])
		s.groups = s.groups[1:]
	}
	s.weight, s.flaw = 0, nil
	for i, field := range s.fields {
		switch {
		case field == nil:
			row.Value(s.constants[i])
		case !field.isLeaf() || field.repeated():
			row.Any(s.read(field))
		case s.columns[field.first].definition < field.definition:
			s.skip(field)
			row.Nil()
		default:
			s.addLeaf(row, field)
		}
	}
	s.left, s.row = s.left-1, s.row+1
	if s.flaw != nil {
		s.flaw = fmt.Errorf("row %d: %w", s.row, s.flaw)
	}
	encoded, _ := row.Encoded() // the spout rejects a row that has none
	return lake.Record{After: lake.Place{Offset: s.row}, Content: view.String(encoded), Flaw: s.flaw}, nil
}

func (s *scanner) beginGroup(group rowGroup) {
	if s.left = group.Rows; s.left <= 0 {
		return
	} else if len(group.Chunks) != len(s.schema.leaves) {
		panic(fmt.Errorf("%w: a row group lacks some of its columns", errDamaged))
	}
	s.columns, s.held = make([]*column, len(group.Chunks)), 0
	for _, field := range s.fields {
		for i := 0; field != nil && i < field.end-field.first; i++ {
			leaf, chunk := s.schema.leaves[field.first+i], group.Chunks[field.first+i]
			start := chunk.Meta.Data
			if chunk.Meta.Dictionary > 0 && (chunk.Meta.Dictionary < start || start == 0) {
				start = chunk.Meta.Dictionary
			}
			if chunk.Elsewhere != "" || start < 0 || chunk.Meta.Size < 0 || chunk.Meta.Size > s.size-start {
				panic(fmt.Errorf("%w: its column %q is not within it", errDamaged, leaf.Name))
			}
			c := &column{leaf: leaf, convert: converterOf(leaf), content: s.content, codec: chunk.Meta.Codec,
				offset: start, end: start + chunk.Meta.Size, ahead: aheadSize / int64(len(s.columns)), held: &s.held}
			s.columns[field.first+i] = c
			c.advance()
		}
	}
}

// skip passes a field that is null or empty, which has one entry in each of its columns.
func (s *scanner) skip(n *node) {
	for _, c := range s.columns[n.first:n.end] {
		c.advance()
	}
}

func (s *scanner) addLeaf(row *tuple.Row, leaf *node) {
	c := s.columns[leaf.first]
	stored := c.values()
	if s.weigh(len(stored)); s.weight > tuple.MaxSize {
		row.Nil()
	} else if err := c.convert(row, stored); err != nil {
		s.flaw = cmp.Or(s.flaw, fmt.Errorf("column %q: %w", leaf.Name, err))
		row.Nil()
	}
	c.advance()
}

func (s *scanner) weigh(size int) {
	if s.weight += size; s.weight > tuple.MaxSize && s.flaw == nil {
		s.flaw = tuple.ErrTooLarge
	}
}

// read returns a field whose parent is there. One that repeats is a list.
func (s *scanner) read(n *node) any {
	if n.repeated() {
		return s.readAll(n, func() any { return s.readPresent(n) })
	} else if s.columns[n.first].definition < n.definition {
		s.skip(n)
		return nil
	}
	return s.readPresent(n)
}

// readAll calls item for each repetition of a field.
func (s *scanner) readAll(n *node, item func() any) []any {
	items, first := []any{}, s.columns[n.first]
	if first.definition < n.definition {
		s.skip(n)
		return items
	}
	for more := true; more; more = first.repetition >= n.repetition {
		if s.weigh(valueWeight); s.flaw == nil {
			items = append(items, item())
		} else {
			item()
		}
	}
	return items
}

func (s *scanner) readPresent(n *node) any {
	switch {
	case n.isLeaf():
		s.addLeaf(s.scratch.Reset(), n)
		encoded, err := s.scratch.Encoded()
		s.flaw = cmp.Or(s.flaw, err)
		value, _ := tuple.Cut(string(encoded))
		return value.Any()
	case n.isList():
		if item := n.item(); item != n.children[0] {
			return s.readAll(n.children[0], func() any { return s.read(item) })
		}
		return s.read(n.children[0])
	case n.isMap():
		entries, pair := map[string]any{}, n.children[0]
		s.readAll(pair, func() any {
			key, _ := tuple.ValueOf(s.read(pair.children[0])) // it has just come from one
			if value := s.read(pair.children[1]); s.flaw == nil {
				entries[key.String()] = value
			}
			return nil
		})
		return entries
	}
	fields := make(map[string]any, len(n.children))
	for _, child := range n.children {
		s.weigh(valueWeight + len(child.Name))
		fields[child.Name] = s.read(child)
	}
	return fields
}
