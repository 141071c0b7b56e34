package lake

import (
	"io"
	"iter"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/csvrow"
	"github.com/gale/gale/exec/tuple"
)

// Format is a way to write tuples to a file.
type Format interface {
	// Extension is the usual one, with its dot.
	Extension() string
	// Size returns about the bytes that a tuple adds to a file, before compression.
	Size(in tuple.Tuple) int
	// Plan decides how a roll's files are written. Kept is the Keep of the last plan for the same path and table, or nil.
	Plan(table Table, rows Rows, kept []byte) (Plan, error)
}

// Rows yields tuples, each of which is good only until the next. It may be run more than once.
type Rows = iter.Seq[tuple.Tuple]

// Table has the fields of some rows, and the types that are known.
type Table struct {
	Fields []string
	Types  conf.Types
}

// Plan is how to write the files of one roll.
type Plan struct {
	// Write may be called for several files at once.
	Write func(file io.Writer, rows Rows) error
	// Keep, unless nil, is stored beside the files for later plans.
	Keep []byte
	// Widenings counts the times that the path's columns have changed type. Files with more sort first, since readers go by the first.
	Widenings int
	// Warning says how these files differ from earlier ones.
	Warning string
}

// JSON writes one object a tuple and line. It marks revisions.
func JSON() Format { return jsonLines{} }

type jsonLines struct{}

func (jsonLines) Extension() string { return ".jsonl" }

func (j jsonLines) Size(in tuple.Tuple) int { return len(j.appendRow(make([]byte, 0, 512), in)) }

func (jsonLines) appendRow(buf []byte, in tuple.Tuple) []byte {
	in, change := in.CutChange()
	return append(in.AppendMarkedJSON(buf, change), '\n')
}

func (j jsonLines) Plan(Table, Rows, []byte) (Plan, error) { return planLines(nil, j.appendRow), nil }

// CSV writes a header, and then a row a tuple. Unless verbatim, text that a spreadsheet would take for a formula gets a ' before it.
func CSV(verbatim bool) Format { return csv{verbatim} }

type csv struct{ verbatim bool }

func (csv) Extension() string { return ".csv" }

func (c csv) Size(in tuple.Tuple) int {
	return len(csvrow.Table{Fields: in.Fields(), Verbatim: c.verbatim}.AppendRow(make([]byte, 0, 512), in))
}

func (c csv) Plan(table Table, _ Rows, _ []byte) (Plan, error) {
	t := csvrow.Table{Fields: table.Fields, Verbatim: c.verbatim}
	return planLines(t.AppendHeader(nil), t.AppendRow), nil
}

func planLines(header []byte, appendRow func([]byte, tuple.Tuple) []byte) Plan {
	return Plan{Write: func(file io.Writer, rows Rows) error {
		buf := append([]byte(nil), header...)
		for in := range rows {
			if buf = appendRow(buf, in); len(buf) >= 64<<10 {
				if _, err := file.Write(buf); err != nil {
					return err
				}
				buf = buf[:0]
			}
		}
		_, err := file.Write(buf)
		return err
	}}
}

// compressors is by extension.
var compressors = map[string]func(io.Writer) io.WriteCloser{
	".gz": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	".zst": func(w io.Writer) io.WriteCloser {
		compressor, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) // its options are valid
		return compressor
	},
}
