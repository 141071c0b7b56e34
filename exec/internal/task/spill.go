package task

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/gale/gale/exec/tuple"
)

// spill has the later emits of a call of Process that has staged all that it may, so that the call can still be undone.
// The file has no name, and so goes with the process.
type spill struct {
	file   *os.File
	writer *bufio.Writer
	record []byte
}

// startSpill reports whether the call under way spills from now on. Only a transaction needs that: under the acker a repeat is allowed.
func (r *Runner) startSpill() bool {
	t := r.task
	if t == nil || !t.Processing || r.Exec.Delivery.Attempt() == 0 {
		return false
	}
	file, err := os.CreateTemp("", "gale-emits-")
	if err != nil {
		t.Log.Warn("a call's emits cannot be spilled, so its failure would cost a rollback", "error", err)
		return false
	}
	_ = os.Remove(file.Name()) // at worst it is left behind
	t.spill, t.unusual = &spill{file: file, writer: bufio.NewWriterSize(file, 64<<10)}, true
	return true
}

func (t *Task) addSpilled(s *Stream, encoded string, direct int) {
	record := binary.AppendVarint(binary.AppendVarint(t.spill.record[:0], int64(slices.Index(t.Streams, s))), int64(direct))
	record = binary.AppendUvarint(record, uint64(len(t.Out.Tags())))
	for _, tag := range t.Out.Tags() {
		record = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(record, tag.Source), tag.Sequence)
	}
	t.spill.record = append(record, encoded...)
	// The writer keeps its first error for Flush.
	_, _ = t.spill.writer.Write(binary.LittleEndian.AppendUint32(t.spill.writer.AvailableBuffer(), uint32(len(t.spill.record))))
	_, _ = t.spill.writer.Write(t.spill.record)
	t.Exec.Look() // a call that emits is not stuck
}

// passSpilled sends what has been spilled, after which the call cannot be undone.
func (t *Task) passSpilled() {
	s := t.spill
	if s == nil {
		return
	}
	t.spill = nil
	t.Out.End()
	if err := errors.Join(s.send(t), s.file.Close()); err != nil {
		err = fmt.Errorf("spill a call's emits: %w", err)
		t.NoteError(err)
		t.delivery().CallFailed(t, err)
	}
}

func (s *spill) send(t *Task) error {
	if err := s.writer.Flush(); err != nil {
		return err
	}
	file := bufio.NewReaderSize(io.NewSectionReader(s.file, 0, 1<<62), 64<<10)
	var size [4]byte
	var tags []Tag
	for !t.Exec.Stopping() {
		if _, err := io.ReadFull(file, size[:]); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		s.record = slices.Grow(s.record[:0], int(binary.LittleEndian.Uint32(size[:])))[:binary.LittleEndian.Uint32(size[:])]
		if _, err := io.ReadFull(file, s.record); err != nil {
			return err
		}
		r := tuple.Reader{Rest: t.Out.Keep(s.record)}
		e := Emit{stream: t.Streams[r.Varint()], direct: int(r.Varint())}
		tags = tags[:0]
		for range r.Uvarint() {
			tags = append(tags, Tag{Source: r.Uint64(), Sequence: r.Uint64()})
		}
		e.Tags, e.Encoded = tags, r.Rest
		e.Send()
		t.Exec.Look()
	}
	return nil
}

func (t *Task) dropSpill() {
	if t.spill != nil {
		_ = t.spill.file.Close() // nothing in it is wanted
		t.spill = nil
	}
}
