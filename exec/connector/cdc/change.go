package cdc

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/connector/internal/feed"
	"github.com/gale/gale/exec/tuple"
)

// Change is what the spout tells the bolt.
type Change struct {
	Op string `gale:"op"`
	// Was is the row's key before the change, and Key after it. An insert has no Was, and a delete no Key.
	Was string `gale:"was"`
	Key string `gale:"key"`
	// Row has the encoded values. Unchanged, unless it is empty, has a 'u' at the place of each that the log leaves out.
	Row       string `gale:"row"`
	Unchanged string `gale:"unchanged"`
}

const (
	// opBegin says that all the table's rows follow. Its Row has the names of their fields. At opEnd, those that have not come are gone.
	opBegin = "begin"
	opEnd   = "end"
	opRow   = "row"
)

const (
	// maxRow leaves a tuple room for what travels with a row.
	maxRow = tuple.MaxSize - 1<<20
	// longKey is the length from which a key is kept as its hash.
	longKey = 128
)

var errTooLarge = fmt.Errorf("the row has more than the limit of %d MiB; list the columns that you need under `fields`", maxRow>>20)

// cell is one value as the server spells it. Text is nil for a null, and for one that is unchanged.
type cell struct {
	text      []byte
	unchanged bool
}

// selection is the columns that are read: those of the fields, and then any others of the key.
type selection struct {
	fields  []string
	columns []column
	// key has places among columns. With none, a row's values are its key, and several rows may share it.
	key    []int
	row    tuple.Row
	arrays *pgtype.Map
}

type record = feed.Record[Change]

func (s *selection) begin() record {
	return record{Value: Change{Op: opBegin, Row: strings.Join(s.fields, "\x00")}}
}

// appendChange adds what says that one row has become another. Either may be nil, and was is if the key is the same.
// A row that cannot be sent is taken out of the copy, since what that has of it is no longer true.
func (s *selection) appendChange(records []record, was, now []cell, update bool) []record {
	c := Change{Op: opRow}
	for i := range now {
		if now[i].unchanged && was != nil && was[i].text != nil {
			now[i] = was[i]
		}
	}
	if was != nil {
		c.Was = s.keyOf(was)
	} else if update {
		c.Was = s.keyOf(now)
	}
	if now == nil {
		return append(records, record{Value: c})
	}
	var err error
	if c.Row, c.Unchanged, err = s.encode(now); err == nil {
		c.Key = s.keyOf(now)
		return append(records, record{Value: c})
	}
	flaw := fmt.Errorf("the row %.200q is left out: %w", s.keyText(now), err)
	return append(records, record{Value: Change{Op: opRow, Was: c.Was}}, record{Value: Change{Op: opRow}, Flaw: flaw})
}

func (s *selection) encode(cells []cell) (row, unchanged string, _ error) {
	if s.row.Reset(); s.arrays == nil {
		s.arrays = pgtype.NewMap()
	}
	var marks []byte
	for i, c := range cells[:len(s.fields)] {
		switch {
		case len(c.text) > 2*maxRow: // bytes are spelled with two digits each
			return "", "", errTooLarge
		case c.text != nil:
			s.row.Any(s.columns[i].value(string(c.text), s.arrays))
			continue
		case c.unchanged:
			marks = append(append(marks, strings.Repeat("-", i-len(marks))...), 'u')
		}
		s.row.Nil()
	}
	encoded, err := s.row.Encoded()
	if len(encoded) > maxRow {
		return "", "", errTooLarge
	}
	return string(encoded), string(marks), err
}

// keyOf puts each length first, so that whole numbers sort as such, and new rows are stored side by side.
func (s *selection) keyOf(cells []cell) string {
	var key []byte
	add := func(text []byte) {
		if key = binary.AppendUvarint(key, uint64(len(text))); len(text) == 0 && text != nil {
			key = append(key, 1)
		} else if text == nil {
			key = append(key, 0)
		}
		key = append(key, text...)
	}
	for _, place := range s.key {
		add(cells[place].text)
	}
	if len(s.key) == 0 {
		for i, field := range s.fields {
			add([]byte(field))
			add(cells[i].text)
		}
	}
	if len(s.key) == 0 || len(key) >= longKey {
		hash := xxh3.Hash128(key).Bytes()
		return "#" + string(hash[:])
	}
	return "=" + string(key)
}

// keyText names a row for people.
func (s *selection) keyText(cells []cell) string {
	var parts []string
	for _, place := range s.key {
		parts = append(parts, string(cells[place].text))
	}
	if parts == nil {
		return string(cells[0].text)
	}
	return strings.Join(parts, ", ")
}
