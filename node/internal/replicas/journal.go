package replicas

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/exec/rejects"
)

// A journal is this header, then a line for each record: the CRC-32 of its JSON in hex, a space, and the JSON.
// A record is a tuple, or a mark that one has been removed.
const (
	header       = "gale rejected tuples, format 1\n"
	checksumSize = len("01234567 ")
)

// anyHeader tells another format's header from a damaged one, which is only one more damaged line.
var anyHeader = regexp.MustCompile(`^gale rejected tuples, format \d+\n`)

// journal is one append-only file of rejected tuples.
type journal struct {
	path string
	// size is where the last whole line ends. Anything after it is a torn write, never acknowledged.
	size int64
	ids  map[string]bool
	// headroom is how far it may grow past its limit, for a resend.
	headroom int64
}

type mark struct {
	ID      string `json:"id"`
	Removed bool   `json:"removed"`
}

// contents is what a journal holds.
type contents struct {
	Tuples []rejects.Record `json:"tuples"`
	// Removed holds the ids that have a mark, whether or not they are among Tuples.
	Removed []string `json:"removed,omitempty"`
	// Damaged counts the whole lines that fail their checksum.
	Damaged int `json:"damaged"`
	size    int64
}

func checksum(record []byte) []byte { return fmt.Appendf(nil, "%08x ", crc32.ChecksumIEEE(record)) }

func readJournal(path string) (c contents, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	lines, known := bytes.CutPrefix(data, []byte(header))
	if first := anyHeader.Find(data); !known && first != nil {
		return c, fmt.Errorf("%s starts with %.60q, a format that this gale does not know: upgrade gale", path, bytes.TrimSpace(first))
	}
	c.size = int64(len(data))
	for line := range bytes.Lines(lines) {
		var entry struct {
			rejects.Record
			Removed bool `json:"removed"`
		}
		record := line[min(checksumSize, len(line)-1) : len(line)-1]
		switch {
		case !bytes.HasPrefix(line, checksum(record)) || json.Unmarshal(record, &entry) != nil:
			c.Damaged++
		case entry.Removed:
			c.Removed = append(c.Removed, entry.ID)
		default:
			c.Tuples = append(c.Tuples, entry.Record)
		}
	}
	return c, nil
}

func openJournal(path string) (*journal, error) {
	c, err := readJournal(path)
	if err == nil && c.size == 0 {
		c.size, err = int64(len(header)), durable.WriteFile(path, []byte(header))
	}
	if err != nil {
		return nil, err
	}
	j := &journal{path: path, size: c.size, ids: map[string]bool{}}
	for _, tuple := range c.Tuples {
		j.ids[tuple.ID] = true
	}
	return j, nil
}

// add returns once the tuples are on the disk. It skips those that it has, so that retries use no room.
func (j *journal) add(tuples []rejects.Record, limit int64) error {
	var lines []byte
	for _, tuple := range tuples {
		if j.ids[tuple.ID] {
			continue
		}
		var err error
		if lines, err = appendLine(lines, tuple); err != nil {
			return err
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if j.size+int64(len(lines))-j.headroom > limit {
		return fmt.Errorf("the store of rejected tuples is at its limit of %d MiB: send them through with `gale rejected --resend`, "+
			"delete them with `gale rejected --discard`, or subscribe a bolt to the rejected stream", limit>>20)
	}
	if err := j.write(lines); err != nil {
		return fmt.Errorf("store rejected tuples: %w", err)
	}
	j.size += int64(len(lines))
	for _, tuple := range tuples {
		j.ids[tuple.ID] = true
	}
	return nil
}

func appendLine(lines []byte, entry any) ([]byte, error) {
	record, err := json.Marshal(entry)
	return fmt.Appendf(lines, "%s%s\n", checksum(record), record), err
}

func appendMarks(lines []byte, ids []string) []byte {
	for _, id := range ids {
		lines, _ = appendLine(lines, mark{ID: id, Removed: true}) // plain data always encodes
	}
	return lines
}

// remove knows no limit, since it is how a full journal gets room.
func (j *journal) remove(ids []string) error {
	lines := appendMarks(nil, ids)
	if err := j.write(lines); err != nil {
		return err
	}
	j.size += int64(len(lines))
	return nil
}

// compactJournal rewrites a journal without the tuples of ids, or damaged lines. Their marks stay unless it is to forget them.
func compactJournal(path string, ids []string, forget bool) error {
	c, err := readJournal(path)
	if err != nil {
		return err
	}
	gone := map[string]bool{}
	for _, id := range ids {
		gone[id] = true
	}
	lines := appendMarks([]byte(header), slices.DeleteFunc(c.Removed, func(id string) bool { return gone[id] }))
	if !forget {
		lines = appendMarks(lines, ids)
	}
	for _, tuple := range slices.DeleteFunc(c.Tuples, func(t rejects.Record) bool { return gone[t.ID] }) {
		if lines, err = appendLine(lines, tuple); err != nil {
			return err
		}
	}
	return durable.WriteFile(path, lines)
}

func (j *journal) write(lines []byte) error {
	file, err := os.OpenFile(j.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(j.size); err != nil {
		return err
	}
	if _, err := file.WriteAt(lines, j.size); err != nil {
		return err
	}
	return file.Sync()
}
