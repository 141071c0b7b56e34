package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gale/gale/exec/connector/internal/csvrow"
	"github.com/gale/gale/exec/connector/internal/fsync"
	"github.com/gale/gale/exec/topology"
)

// CSVOptions say how a sink writes CSV.
type CSVOptions struct {
	// Changes adds the columns revision and revoked, without which it takes first rows only.
	Changes bool
	// Verbatim leaves out the ' before text that a spreadsheet would take for a formula.
	Verbatim bool
}

// AddCSVSink is AddSink for rows of CSV, under a header that names the fields.
func AddCSVSink(t *topology.Topology, id string, parallelism int, path string, options CSVOptions, inputs ...topology.Input[topology.Tuple]) *Sink {
	c := topology.AddBolt(t, id, parallelism, func() *csvSink { return &csvSink{sink: sink{path: path}, options: options} }, inputs...).Writes(path).Stateless()
	if options.Changes {
		c.TakesRevisions()
	}
	return c
}

type csvSink struct {
	sink
	options CSVOptions
	table   csvrow.Table
	changes csvrow.Changes
}

func (s *csvSink) Open(task *topology.Task) (err error) {
	s.table = csvrow.Table{Fields: csvrow.InputFields(task.Topology(), task.Component()), Verbatim: s.options.Verbatim}
	if s.options.Changes {
		if s.table.Fields, err = csvrow.ChangeFields(s.table.Fields); err != nil {
			return err
		}
	}
	s.header = s.table.AppendHeader(nil)
	if err := s.sink.Open(task); err != nil {
		return err
	}
	return withLock(s.path, func(f *os.File, info os.FileInfo) error {
		if !info.Mode().IsRegular() {
			return nil
		}
		_, err := s.missingHeader(f)
		return err
	})
}

func (s *csvSink) Process(in topology.Tuple, out *topology.Out[topology.None]) error {
	if !s.options.Changes {
		s.lines = s.table.AppendRow(s.lines, in)
		return nil
	}
	for row := range s.changes.Rows(in, out.Change()) {
		s.lines = s.table.AppendRow(s.lines, row)
	}
	return nil
}

// missingHeader returns what a file lacks of the header: all of it, or the rest after a crash. It refuses a file with another.
func (s *sink) missingHeader(f *os.File) ([]byte, error) {
	top := make([]byte, len(s.header))
	n, err := f.ReadAt(top, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if !bytes.HasPrefix(s.header, top[:n]) {
		return nil, fmt.Errorf("%s does not begin with the header %.200q, so the rows would not fit it; move it away, or write to another path",
			s.path, bytes.TrimSpace(s.header))
	}
	return s.header[n:], nil
}

func (s *sink) beginWithHeader(f *os.File) error {
	missing, err := s.missingHeader(f)
	if len(missing) == 0 {
		return err
	}
	if _, err := f.Write(missing); err != nil {
		return err
	}
	return fsync.Folder(filepath.Dir(f.Name()))
}
