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

	"github.com/gale/gale/exec/topology"
)

// sinkBatchBytes is how much a sink gathers, while input keeps coming, before it writes.
const sinkBatchBytes = 1 << 20

// Sink is a bolt that takes any tuples and emits none.
type Sink = topology.Component[topology.Tuple, topology.None]

// AddSink adds a bolt that appends one JSON object a tuple and line to a file, and acks once that is synced.
// Any number of tasks and processes may share the file.
func AddSink(t *topology.Topology, id string, parallelism int, path string, inputs ...topology.Input[topology.Tuple]) *Sink {
	write := func(lines []byte) error { return appendLines(path, lines) }
	return topology.AddBolt(t, id, parallelism, func() *sink { return &sink{write: write} }, inputs...).Writes(path).Stateless()
}

// AddPrint adds a bolt that writes one JSON object a tuple and line to standard output.
func AddPrint(t *topology.Topology, id string, parallelism int, inputs ...topology.Input[topology.Tuple]) *Sink {
	return topology.AddBolt(t, id, parallelism, func() *sink { return &sink{write: printLines} }, inputs...).Stateless()
}

type sink struct {
	write func(lines []byte) error
	lines []byte
	held  []topology.Held
}

// Open writes nothing, to learn whether it can.
func (s *sink) Open(*topology.Task) error { return s.write(nil) }

// Process makes room before it takes the tuple, so that it can be called again while the file is unavailable.
func (s *sink) Process(in topology.Tuple, out *topology.Out[topology.None]) error {
	if len(s.lines) >= sinkBatchBytes {
		if err := s.Flush(topology.FlushIdle, out); err != nil {
			return err
		}
	}
	s.lines, s.held = append(in.AppendJSON(s.lines), '\n'), append(s.held, out.Hold())
	return nil
}

func (s *sink) Flush(_ topology.FlushReason, out *topology.Out[topology.None]) error {
	if len(s.held) == 0 {
		return nil
	}
	if err := s.write(s.lines); err != nil {
		return topology.Unavailable(err)
	}
	out.Settle(nil, s.held...)
	s.lines, s.held = s.lines[:0], s.held[:0]
	return nil
}

var printing sync.Mutex

func printLines(lines []byte) error {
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

// appendLines adds all of lines durably, or none. It opens the file each time, so the file may be rotated.
func appendLines(path string, lines []byte) error {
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
	if err != nil || len(lines) == 0 {
		return err
	}
	if !info.Mode().IsRegular() {
		_, err := f.Write(lines)
		return err
	}
	last := []byte{'\n'}
	if info.Size() == 0 {
		err = syncFolder(filepath.Dir(path))
	} else {
		_, err = f.ReadAt(last, info.Size()-1)
	}
	if err != nil {
		return err
	}
	if last[0] != '\n' { // a crash left half a line, which must not spoil the next
		lines = slices.Concat([]byte{'\n'}, lines)
	}
	if _, err = f.Write(lines); err == nil {
		err = f.Sync()
	}
	if err != nil {
		return errors.Join(err, f.Truncate(info.Size()))
	}
	return nil
}

// syncFolder makes a new file's name as durable as its contents.
func syncFolder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
