package parse

import (
	"encoding/binary"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// role says what a CSV record is within its file.
type role uint8

// Rejected tuples store these numbers.
const (
	ordinary role = iota
	noRecord
	aboveHeader
	title
	units
	// mayBeTotals is a row in which a label such as Total is not known to be a name.
	mayBeTotals
)

// origin is what the rest of a file says about one of its records. The file spout sends it along as a note on the text,
// since a bolt's task sees only some of a file's records, and after a restart none of those before.
type origin struct {
	// header travels in a field of its own.
	header string
	inFile bool

	separator rune
	marks     marks
	padded    bool
	role      role
	// written is when the file last changed, if that was long ago. Instant is the one that a repeated local time stands for. Both are Unix seconds.
	written, instant int64
}

// located is a Format that reads each text by the origin that it was last given.
type located interface{ from(origin) }

func (o origin) note() string {
	var note []byte
	var padded int64
	if o.padded {
		padded = 1
	}
	for _, n := range [...]int64{int64(o.separator), int64(o.marks.others), padded, int64(o.role), o.written, o.instant, int64(o.marks.points), int64(o.marks.commas)} {
		note = binary.AppendUvarint(note, uint64(n))
	}
	return string(note)
}

func originOf(note, header string) origin {
	next := func() int64 {
		n, width := tuple.Uvarint(note)
		note = note[width:]
		return int64(n)
	}
	o := origin{header: header, inFile: note != ""}
	o.separator, o.marks.others, o.padded, o.role = rune(next()), tuple.DecimalMark(next()), next() == 1, role(next())
	o.written, o.instant, o.marks.points, o.marks.commas = next(), next(), uint64(next()), uint64(next())
	return o
}

func (o origin) writtenAt() (at time.Time) {
	if o.written != 0 {
		at = time.Unix(o.written, 0)
	}
	return at
}
