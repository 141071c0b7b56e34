package cdc

import (
	"encoding/json"

	"github.com/jackc/pglogrepl"
)

// partition is the name of a table's one position.
const partition = "log"

// position says up to where the copy has the table's changes. It is stored.
type position struct {
	// Server and Shape are as they were when the table was last read, at Since. That is 0 until all of it has been.
	Server string        `json:"server,omitempty"`
	Shape  string        `json:"shape,omitempty"`
	Since  pglogrepl.LSN `json:"since,omitempty"`
	// Every transaction that committed before LSN is done. So are the first Done changes of the one that commits at In.
	LSN  pglogrepl.LSN `json:"lsn,omitempty"`
	In   pglogrepl.LSN `json:"in,omitempty"`
	Done int64         `json:"done,omitempty"`
}

func (p position) String() string {
	encoded, _ := json.Marshal(p) // plain data always encodes
	return string(encoded)
}

// parsePosition takes what it cannot read for no position, from which the table is read again.
func parsePosition(stored []byte) (p position) {
	if json.Unmarshal(stored, &p) != nil {
		return position{}
	}
	return p
}

// whyRead says why the table must be read, or "" if its log can be followed from a position. Gap means that the log is at fault.
func whyRead(at position, server, shape string, logEnd pglogrepl.LSN, s slot) (cause string, gap bool) {
	switch {
	case at.Since == 0:
		return "there is no whole copy of it", false
	case at.Server != server || at.LSN > logEnd:
		return "the server has failed over, or has been restored or replaced", true
	case at.Shape != shape:
		return "its columns, key, partitions or publication have changed", false
	case !s.exists:
		return "its slot is gone", true
	case !s.usable:
		return "the server has removed log that its slot needed; see max_slot_wal_keep_size", true
	case s.confirmed > at.LSN:
		return "its slot has moved on, as after a rewind or a restore", true
	}
	return "", false
}
