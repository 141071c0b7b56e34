package avro

import (
	"bytes"
	"fmt"
	"io"

	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// AddSpout adds a reliable spout of the records of Avro's container files, each read by its own schema. lake.AddTableSpout says what its fields are.
func AddSpout(t *topology.Topology, id string, parallelism int, options lake.SpoutOptions, fields ...string,
) (*topology.Component[topology.None, topology.Tuple], error) {
	return lake.AddTableSpout(t, id, parallelism, options, fields, openTable)
}

// scanner's offsets count records.
type scanner struct {
	*container
	decoder
	columns []string
	chosen  lake.Choice
	// left counts the records in the decoder's input, which is the rest of a block.
	left, offset int64
}

func openTable(file lake.File, content io.ReaderAt) (lake.TableScanner, error) {
	c, err := openContainer(content, file.Size)
	if err != nil {
		return nil, err
	}
	// A file that ends within a block is waited for while it may be written. Otherwise its whole blocks are read.
	if end := make([]byte, syncSize); file.MayGrow {
		if _, _ = content.ReadAt(end, file.Size-syncSize); !bytes.Equal(end, c.sync) { // the spout notes an error of its store
			return nil, lake.ErrUnfinished
		}
	}
	s := &scanner{container: c, decoder: *newDecoder()}
	for _, field := range c.records.Fields() {
		s.columns = append(s.columns, field.Name)
	}
	return s, nil
}

func (s *scanner) Columns() []string { return s.columns }

// Begin unpacks only the block that the record is in.
func (s *scanner) Begin(chosen lake.Choice, from int64) error {
	if s.chosen = chosen; from == 0 {
		return nil
	}
	err := s.nextBlock(from)
	for ; err == nil && s.offset < from; s.left, s.offset = s.left-1, s.offset+1 {
		err = s.pass()
	}
	return err
}

// nextBlock goes on to the one that has the record at an offset.
func (s *scanner) nextBlock(offset int64) error {
	if s.rest != "" {
		return fmt.Errorf("%w: a block has more than its records", errDamaged)
	}
	for {
		count, packed, err := s.block()
		if err != nil {
			return err
		} else if s.offset+count > offset {
			data, err := s.unpack(packed)
			s.input, s.left = input{rest: view.String(data)}, count
			return err
		}
		s.offset += count
	}
}

func (s *scanner) pass() error {
	s.budget = record.Budget{}
	_, err := s.value(s.records.node, nil)
	return err
}

func (s *scanner) Next(row *tuple.Row) (lake.Record, error) {
	if s.left == 0 {
		if err := s.nextBlock(s.offset); err != nil {
			return lake.Record{}, err
		}
	}
	before := s.input
	values, flaw := s.fields(s.records.node, s.records.node)
	if s.left, s.offset = s.left-1, s.offset+1; flaw != nil {
		flaw = fmt.Errorf("record %d: %w", s.offset, flaw)
		if s.input = before; s.pass() != nil { // so nothing says where the next begins
			return lake.Record{}, flaw
		}
	}
	for i, column := range s.chosen.Columns {
		if column < 0 {
			row.Value(s.chosen.Constants[i])
		} else {
			row.Any(values[s.columns[column]])
		}
	}
	return lake.Record{After: lake.Place{Offset: s.offset}, Content: before.rest[:len(before.rest)-len(s.rest)], Flaw: flaw}, nil
}
