package replicas

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/durable"
)

// A journal is this header, then a line for each record: the CRC-32 of its JSON in hex, a space, and the JSON.
const (
	header       = "gale rejected tuples, format 1\n"
	checksumSize = len("01234567 ")
)

// journal is one append-only file of rejected tuples.
type journal struct {
	path string
	// size is where the last whole line ends. Anything after it is a torn write, never acknowledged.
	size int64
	ids  map[string]bool
}

// contents is what a journal holds.
type contents struct {
	Tuples []conf.Rejected `json:"tuples"`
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
	if !known {
		first, _, _ := bytes.Cut(data, []byte("\n"))
		return c, fmt.Errorf("%s starts with %.60q, a format that this gale does not know: upgrade gale", path, first)
	}
	c.size = int64(len(data))
	for line := range bytes.Lines(lines) {
		var tuple conf.Rejected
		record := line[min(checksumSize, len(line)-1) : len(line)-1]
		if bytes.HasPrefix(line, checksum(record)) && json.Unmarshal(record, &tuple) == nil {
			c.Tuples = append(c.Tuples, tuple)
		} else {
			c.Damaged++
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
func (j *journal) add(tuples []conf.Rejected, limit int64) error {
	var lines []byte
	for _, tuple := range tuples {
		if j.ids[tuple.ID] {
			continue
		}
		record, err := json.Marshal(tuple)
		if err != nil {
			return err
		}
		lines = fmt.Appendf(lines, "%s%s\n", checksum(record), record)
	}
	if len(lines) == 0 {
		return nil
	}
	if j.size+int64(len(lines)) > limit {
		return fmt.Errorf("the store of rejected tuples is at its limit of %d MiB: save them with `gale rejected --json`, "+
			"then `gale kill --purge`; or subscribe a bolt to the rejected stream", limit>>20)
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
