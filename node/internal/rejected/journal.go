package rejected

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/gale/gale/exec/rejects"
)

// A journal is how an earlier gale kept one node's copies of a topology's tuples: this header, then a line for each record,
// with the CRC-32 of its JSON in hex, a space, and the JSON. A record is a tuple, or a mark that one has been removed.
const journalHeader = "gale rejected tuples, format 1\n"

type journalRecord struct {
	rejects.Record
	Removed bool `json:"removed"`
}

// editsOf calls write with edits that put all of a journal in the store, and returns how many of its lines are damaged.
// A mark wins over its tuple in any order, and for good. So journals may be migrated in any order, in part, and again.
func editsOf(journal io.Reader, write func(edit) error) (damaged int, _ error) {
	pending, size := edit{Migrated: true}, 0
	for lines := bufio.NewReader(journal); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // a line with no end was never acknowledged
			break
		} else if err != nil {
			return damaged, err
		}
		var record journalRecord
		sum, text, _ := bytes.Cut(line[:len(line)-1], []byte(" "))
		switch {
		case string(line) == journalHeader:
		case string(sum) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) || json.Unmarshal(text, &record) != nil:
			damaged++
		case record.Removed:
			pending.Discard = append(pending.Discard, record.ID)
		default:
			tuples, err := encode([]rejects.Record{record.Record})
			if err != nil {
				return damaged, err
			}
			pending.Add = append(pending.Add, tuples...)
		}
		if size += len(line); size >= chunkSize {
			if err := write(pending); err != nil {
				return damaged, err
			}
			pending, size = edit{Migrated: true}, 0
		}
	}
	if len(pending.ids()) == 0 {
		return damaged, nil
	}
	return damaged, write(pending)
}
