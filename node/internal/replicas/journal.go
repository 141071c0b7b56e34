package replicas

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/exec/rejects"
)

// lateCopyLimit is well above how long a worker's retry, or a repair under way, may take to bring a removed tuple once more.
const lateCopyLimit = 10 * time.Minute

// journal is one append-only file of rejected tuples. It has an index in memory, so a tuple is read only when it is asked for.
type journal struct {
	path string
	index
	// headroom is how far it may grow past its limit, for a resend.
	headroom int64
	// forgotten says when marks were dropped. Their tuples are not taken again for lateCopyLimit.
	forgotten map[string]time.Time
}

// index says what a journal's file holds.
type index struct {
	// file is the one that the index is true of, or nil if it must be made again.
	file fs.FileInfo
	// size is where the last whole line ends. Anything after it is a torn write, never acknowledged.
	size   int64
	tuples map[string]located
	// marks holds the ids of removed tuples, whether or not they are among tuples.
	marks map[string]bool
	// damaged counts the whole lines that fail their checksum.
	damaged int
}

type located struct {
	rejects.Summary
	offset int64
}

func newIndex() index { return index{tuples: map[string]located{}, marks: map[string]bool{}} }

func newJournal(path string) *journal {
	return &journal{path: path, index: newIndex(), forgotten: map[string]time.Time{}}
}

// refresh makes the index again, unless the file is as the journal left it.
func (j *journal) refresh() error {
	info, err := os.Stat(j.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		j.index = newIndex()
		return nil
	case err != nil:
		return err
	case j.file != nil && os.SameFile(j.file, info) && j.file.Size() == info.Size() && j.file.ModTime().Equal(info.ModTime()):
		return nil
	}
	scanned, err := scan(j.path)
	if err == nil {
		j.index, j.file = scanned, info
	}
	return err
}

// noteWritten says that the index is true of the file as it is now.
func (j *journal) noteWritten() {
	j.file, _ = os.Stat(j.path) // without it, the next use makes the index again
}

func scan(path string) (index, error) {
	x := newIndex()
	file, err := os.Open(path)
	if err != nil {
		return x, err
	}
	defer file.Close()
	for lines := bufio.NewReaderSize(file, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return x, nil
		} else if err != nil {
			return x, err
		}
		var entry struct {
			rejects.Summary
			Removed bool `json:"removed"`
		}
		switch {
		case x.size == 0 && string(line) == header:
		case x.size == 0 && anyHeader.Match(line):
			return x, fmt.Errorf("%s starts with %.60q, a format that this gale does not know: upgrade gale", path, bytes.TrimSpace(line))
		case !parseLine(line, &entry):
			x.damaged++
		case entry.Removed:
			x.marks[entry.ID] = true
		default:
			entry.Size = len(line)
			x.tuples[entry.ID] = located{entry.Summary, x.size}
		}
		x.size += int64(len(line))
	}
}

// create gives the file its header, if it has no whole line.
func (j *journal) create() error {
	if j.size > 0 {
		return nil
	}
	if err := durable.WriteFile(j.path, []byte(header)); err != nil {
		return err
	}
	j.size = int64(len(header))
	j.noteWritten()
	return nil
}

// summaries lists the tuples that have no mark, in the order of the file.
func (j *journal) summaries() []rejects.Summary {
	var live []rejects.Summary
	for _, t := range j.inOrder() {
		if !j.marks[t.ID] {
			live = append(live, t.Summary)
		}
	}
	return live
}

func (j *journal) inOrder() []located {
	return slices.SortedFunc(maps.Values(j.tuples), func(a, b located) int { return cmp.Compare(a.offset, b.offset) })
}

// lines reads the lines of those of the ids that it has.
func (j *journal) lines(ids []string) (lines [][]byte, _ error) {
	if len(j.tuples) == 0 {
		return nil, nil
	}
	file, err := os.Open(j.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for _, id := range ids {
		if t, has := j.tuples[id]; has {
			line := make([]byte, t.Size)
			if _, err := file.ReadAt(line, t.offset); err != nil {
				return nil, err
			}
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// add returns once the tuples are on the disk. It skips those that it has or has removed, so that a retry uses no room and undoes no removal.
func (j *journal) add(tuples []rejects.Record, limit int64) error {
	var lines []byte
	added := map[string]located{}
	for _, t := range tuples {
		if _, has := j.tuples[t.ID]; has || j.marks[t.ID] || time.Since(j.forgotten[t.ID]) < lateCopyLimit {
			continue
		}
		start := len(lines)
		var err error
		if lines, err = appendLine(lines, t); err != nil {
			return err
		}
		added[t.ID] = located{rejects.Summary{ID: t.ID, Time: t.Time, Component: t.Component, Cause: t.Cause, Size: len(lines) - start}, j.size + int64(start)}
	}
	if len(lines) == 0 {
		return nil
	}
	if j.size+int64(len(lines))-j.headroom > limit {
		return fmt.Errorf("the store of rejected tuples is at its limit of %d MiB: send them through with `gale rejected --resend`, "+
			"delete them with `gale rejected --discard`, or subscribe a bolt to the rejected stream", limit>>20)
	}
	if err := j.append(lines); err != nil {
		return fmt.Errorf("store rejected tuples: %w", err)
	}
	maps.Copy(j.tuples, added)
	return nil
}

// remove knows no limit, since it is how a full journal gets room.
func (j *journal) remove(ids []string) error {
	if err := j.append(appendMarks(nil, ids)); err != nil {
		return err
	}
	for _, id := range ids {
		j.marks[id] = true
	}
	return nil
}

func (j *journal) append(lines []byte) error {
	file, err := os.OpenFile(j.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// The index stays true after a failure, since the next write cuts off what this one left.
	defer j.noteWritten()
	if err := file.Truncate(j.size); err != nil {
		return err
	}
	if _, err := file.WriteAt(lines, j.size); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	j.size += int64(len(lines))
	return nil
}

// compact rewrites the file without the tuples of ids, or lines known to be damaged. Their marks stay unless it is to forget them.
func (j *journal) compact(ids []string, forget bool) error {
	next, gone := newIndex(), map[string]bool{}
	maps.Copy(next.marks, j.marks)
	for _, id := range ids {
		gone[id], next.marks[id] = true, true
		if forget {
			delete(next.marks, id)
		}
	}
	kept := slices.DeleteFunc(j.inOrder(), func(t located) bool { return gone[t.ID] })
	start := appendMarks([]byte(header), slices.Sorted(maps.Keys(next.marks)))
	if err := j.rewrite(start, kept); err != nil {
		return err // refresh sees which file it left
	}
	next.size = int64(len(start))
	for _, t := range kept {
		next.tuples[t.ID] = located{t.Summary, next.size}
		next.size += int64(t.Size)
	}
	j.index = next
	j.noteWritten()
	if forget {
		now := time.Now()
		maps.DeleteFunc(j.forgotten, func(_ string, when time.Time) bool { return now.Sub(when) >= lateCopyLimit })
		for _, id := range ids {
			j.forgotten[id] = now
		}
	}
	return nil
}

// rewrite replaces the file, whole or not at all, with start and then the lines of some tuples, which it does not decode.
func (j *journal) rewrite(start []byte, kept []located) error {
	old, err := os.Open(j.path)
	if err != nil {
		return err
	}
	defer old.Close()
	dir := filepath.Dir(j.path)
	next, err := renameio.NewPendingFile(j.path, renameio.WithTempDir(dir), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer next.Cleanup() //nolint:errcheck // it matters only after another error
	if _, err := next.Write(start); err != nil {
		return err
	}
	for i := 0; i < len(kept); {
		from, to := kept[i].offset, kept[i].offset
		for ; i < len(kept) && kept[i].offset == to; i++ { // neighbours are copied at once
			to += int64(kept[i].Size)
		}
		if _, err := io.CopyN(next, io.NewSectionReader(old, from, to-from), to-from); err != nil {
			return err
		}
	}
	if err := next.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return durable.Sync(dir)
}
