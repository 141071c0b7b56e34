package replicas

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"regexp"
)

// A journal is this header, then a line for each record: the CRC-32 of its JSON in hex, a space, and the JSON.
// A record is a tuple, or a mark that one has been removed.
const (
	header       = "gale rejected tuples, format 1\n"
	checksumSize = len("01234567 ")
)

// anyHeader tells another format's header from a damaged one, which is only one more damaged line.
var anyHeader = regexp.MustCompile(`^gale rejected tuples, format \d+\n`)

type mark struct {
	ID      string `json:"id"`
	Removed bool   `json:"removed"`
}

func checksum(record []byte) []byte { return fmt.Appendf(nil, "%08x ", crc32.ChecksumIEEE(record)) }

func appendLine(lines []byte, entry any) ([]byte, error) {
	record, err := json.Marshal(entry)
	return append(append(append(lines, checksum(record)...), record...), '\n'), err
}

func appendMarks(lines []byte, ids []string) []byte {
	for _, id := range ids {
		lines, _ = appendLine(lines, mark{ID: id, Removed: true}) // plain data always encodes
	}
	return lines
}

// parseLine decodes a line, with its line break, and reports whether it is undamaged.
func parseLine(line []byte, entry any) bool {
	record := line[min(checksumSize, len(line)-1) : len(line)-1]
	return bytes.HasPrefix(line, checksum(record)) && json.Unmarshal(record, entry) == nil
}
