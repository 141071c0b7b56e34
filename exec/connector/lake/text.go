package lake

import (
	"io"
	"os"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// AddTextSpout adds a spout that emits the lines of an object store's files, as that of package file does for a disk's.
// If it is headed, each line has its CSV header too.
func AddTextSpout(t *topology.Topology, id string, parallelism int, store Store, options file.SpoutOptions, headed bool,
) (*topology.Component[topology.None, topology.Tuple], error) {
	if err := options.Check(id); err != nil {
		return nil, err
	}
	fields, types := []string{"line", "file", "offset", "host"}, conf.Types{"line": conf.TextType, "file": conf.TextType, "offset": conf.IntType, "host": conf.TextType}
	if headed {
		fields, types["header"] = append(fields, "header"), conf.TextType
	}
	c, err := AddSpout(t, id, parallelism, SpoutOptions{Paths: options.Paths, Store: store, Follow: options.Follow, FromEnd: options.FromEnd}, fields,
		func(*topology.Task) (Opener, error) {
			newScanner, err := options.Scanners()
			if err != nil {
				return nil, err
			}
			host, err := os.Hostname()
			var buffer []byte
			return func(f File, content io.ReaderAt, from Place) (Scanner, error) {
				scanner, err := newScanner(&readAhead{content: content, size: f.Size, buffer: &buffer}, f.Modified, from.Offset, from.Header)
				return &textScanner{lines: scanner, file: f, host: host, headed: headed}, err
			}, err
		})
	if err != nil {
		return nil, err
	}
	return c.Typed(func([]conf.Types) (conf.Types, error) { return types, nil }), nil
}

type textScanner struct {
	lines  *file.Scanner
	file   File
	host   string
	headed bool
}

func (s *textScanner) Next(row *tuple.Row) (Record, error) {
	line, err := s.lines.Next()
	if line.Note == "" {
		row.Text(line.Text)
	} else {
		row.Noted(line.Text, line.Note)
	}
	if row.Text(s.file.Path).Int(line.Offset).Text(s.host); s.headed {
		row.Text(line.Header)
	}
	return Record{After: Place{line.End, line.Resume}, Content: line.Text, Flaw: line.Flaw}, err
}

// aheadSize is the most that one request reads of a text.
const aheadSize = 4 << 20

// readAhead turns small reads that mostly go forward into few large ones.
type readAhead struct {
	content io.ReaderAt
	size    int64
	// buffer has the bytes from start to end.
	buffer     *[]byte
	start, end int64
}

func (r *readAhead) ReadAt(buf []byte, offset int64) (int, error) {
	if offset >= r.size {
		return 0, io.EOF
	}
	if offset < r.start || min(offset+int64(len(buf)), r.size) > r.end {
		length := min(int64(max(aheadSize, len(buf))), r.size-offset)
		if r.start, r.end = offset, offset; int64(len(*r.buffer)) < length {
			*r.buffer = make([]byte, length)
		}
		if n, err := r.content.ReadAt((*r.buffer)[:length], offset); int64(n) < length {
			return 0, err
		}
		r.end += length
	}
	n := copy(buf, (*r.buffer)[offset-r.start:r.end-r.start])
	if n < len(buf) {
		return n, io.EOF
	}
	return n, nil
}
