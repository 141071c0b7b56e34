package file

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/gofrs/flock"

	"github.com/gale/gale/exec/connector/internal/fsync"
	"github.com/gale/gale/exec/topology"
)

// Sink is a bolt that takes any tuples and emits none.
type Sink = topology.Component[topology.Tuple, topology.None]

// AddSink adds a committer that appends one JSON object a tuple and line to a file.
// Any number of tasks and processes may share the file.
func AddSink(t *topology.Topology, id string, parallelism int, path string, inputs ...topology.Input[topology.Tuple]) *Sink {
	return topology.AddBolt(t, id, parallelism, func() *sink { return &sink{path: path} }, inputs...).Writes(path).Stateless().TakesRevisions()
}

// AddPrint adds a bolt that writes one JSON object a tuple and line to standard output.
func AddPrint(t *topology.Topology, id string, parallelism int, inputs ...topology.Input[topology.Tuple]) *Sink {
	return topology.AddBolt(t, id, parallelism, func() *printer { return &printer{} }, inputs...).Stateless().Unmarked().TakesRevisions()
}

// gatherer prepares tuples as lines.
type gatherer struct{ lines []byte }

func (g *gatherer) Process(in topology.Tuple, out *topology.Out[topology.None]) error {
	c := out.Change()
	if err := in.CheckMarks(c); err != nil {
		return topology.Reject(err)
	}
	g.lines = append(in.AppendMarkedJSON(g.lines, c), '\n')
	return nil
}

func (g *gatherer) Prepare() (lines []byte, _ error) {
	lines, g.lines = g.lines, nil
	return lines, nil
}

type sink struct {
	gatherer
	path, writer string
	// header begins the file, if it has one. Headed means that it has gone to a pipe or a device.
	header []byte
	headed bool
}

// Open writes nothing, to learn whether it can.
func (s *sink) Open(task *topology.Task) error {
	s.writer = task.Topology().Name + "/" + task.Component()
	return withLock(s.path, func(*os.File, os.FileInfo) error { return nil })
}

func (s *sink) Commit(txn topology.Transaction, lines []byte) error {
	return withLock(s.path, func(f *os.File, info os.FileInfo) error {
		if !info.Mode().IsRegular() {
			if !s.headed {
				lines, s.headed = slices.Concat(s.header, lines), true
			}
			_, err := f.Write(lines)
			return err
		}
		m, err := readMarks(s.path)
		if err != nil {
			return err
		}
		if changed, err := m.settle(f, info); err != nil {
			return err
		} else if changed {
			if err := m.save(s.path); err != nil {
				return err
			}
		}
		if err := s.beginWithHeader(f); err != nil {
			return err
		}
		if txn.Run == "" {
			return appendLines(f, lines, func(extent) error { return nil })
		}
		return s.appendOnce(f, m, txn, lines)
	})
}

func (s *sink) appendOnce(f *os.File, m marks, txn topology.Transaction, lines []byte) error {
	writer := fmt.Sprint(s.writer, "/", txn.Part)
	last := m.Writers[writer]
	if last.Run != txn.Run || last.Number < txn.Number {
		last = mark{Run: txn.Run, Number: txn.Number}
	}
	if last.Number > txn.Number || last.Written >= int64(len(lines)) {
		return nil
	}
	err := appendLines(f, lines[last.Written:], func(at extent) error {
		last.UnderWay = &at
		m.Writers[writer] = last
		return m.save(s.path)
	})
	if err != nil {
		return err
	}
	m.Writers[writer] = mark{Run: txn.Run, Number: txn.Number, Written: int64(len(lines))}
	return m.save(s.path)
}

type printer struct{ gatherer }

var printing sync.Mutex

func (*printer) Commit(_ topology.Transaction, lines []byte) error {
	printing.Lock()
	defer printing.Unlock()
	_, err := os.Stdout.Write(escapeControls(lines))
	return err
}

// escapeControls escapes DEL and the C1 controls, which JSON lets stand and terminals obey.
func escapeControls(lines []byte) []byte {
	var escaped []byte
	for {
		i := bytes.IndexFunc(lines, func(r rune) bool { return r >= 0x7f && r <= 0x9f })
		if i < 0 {
			return append(escaped, lines...)
		}
		r, size := utf8.DecodeRune(lines[i:])
		escaped, lines = fmt.Appendf(escaped, `%s\u%04x`, lines[:i], r), lines[i+size:]
	}
}

// withLock makes a call while no other sink writes to a file. It opens the file each time, so the file may be rotated.
func withLock(path string, call func(*os.File, os.FileInfo) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer f.Close()
	lock := flock.New(path, flock.SetPermissions(0o644))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return call(f, info)
}

// appendLines adds lines durably. It first says where they will be.
func appendLines(f *os.File, lines []byte, announce func(extent) error) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	last, size := []byte{'\n'}, info.Size()
	if size == 0 {
		err = fsync.Folder(filepath.Dir(f.Name()))
	} else {
		_, err = f.ReadAt(last, size-1)
	}
	if err == nil && last[0] != '\n' { // half a line must not spoil the next
		_, err = f.Write([]byte{'\n'})
		size++
	}
	if err == nil {
		err = announce(extent{Inode: inodeOf(info), Offset: size, Length: int64(len(lines))})
	}
	if err != nil {
		return err
	}
	if _, err = f.Write(lines); err == nil {
		err = f.Sync()
	}
	if err != nil {
		return errors.Join(err, f.Truncate(size))
	}
	return nil
}
