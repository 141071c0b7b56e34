package tuple

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/internal/view"
)

// Identity names one result, such as a window's row for a key, through all its revisions. The zero Identity is that of a plain tuple.
// It begins with a hash of the key, by which it is routed, so that a key's results stay in order among themselves.
type Identity [16]byte

const routeSize = 4

// OfKey returns the identity with the route of a key.
func (id Identity) OfKey(key string) Identity {
	binary.LittleEndian.PutUint32(id[:routeSize], uint32(xxh3.HashString(key)))
	return id
}

// With returns the identity of something that derives from this one, and that a name tells from all else that does.
func (id Identity) With(name string) Identity {
	var room [96]byte
	hash := xxh3.Hash128(append(append(room[:0], id[:]...), name...)).Bytes()
	copy(id[routeSize:], hash[:])
	return id
}

// Nth returns the identity of one of several rows that derive from this one. The first keeps it.
func (id Identity) Nth(n int) Identity {
	if n == 0 {
		return id
	}
	return id.With(strconv.Itoa(n))
}

func (id Identity) String() string { return hex.EncodeToString(id[:]) }

// ChangeKind says what a row does to the result that it is of.
type ChangeKind uint8

const (
	// Added is a first row.
	Added ChangeKind = iota
	// Replaced is a row that stands in place of earlier ones.
	Replaced
	// Revoked repeats the values of an earlier row, and takes it back.
	Revoked
)

// Timeless is the Start and End of a result that is of no span of time.
const Timeless = math.MaxInt64

// Change is what a row of a stream that revises carries beyond its fields. The zero Change is that of a plain tuple.
type Change struct {
	ID   Identity
	Kind ChangeKind
	// Resent means that it was rejected, so that later changes may have overtaken it.
	Resent bool
	// Revision counts the changes of the result before this one.
	Revision int
	// Start and End are the span of event time that the result is of, in Unix nanoseconds.
	Start, End int64
	// Previous has the values that this change takes back. It is the zero Tuple if the receiver has none to take back:
	// for a first row, and for a replacement whose earlier row was revoked by a change of its own.
	Previous Tuple
}

// Retracts reports whether there is a Previous.
func (c *Change) Retracts() bool { return c.Previous.schema != nil }

const resentBit = 1 << 2

// Append adds the change to a row's encoded values. The identity's route comes first, so that rows can be grouped by it as by a field.
// The encoding is part of the stored format.
func (c *Change) Append(values []byte) []byte {
	values = append(append(values, tagBytes, routeSize), c.ID[:]...)
	header := uint64(c.Revision)<<3 | uint64(c.Kind)
	if c.Resent {
		header |= resentBit
	}
	values = binary.AppendUvarint(values, header)
	values = binary.AppendVarint(binary.LittleEndian.AppendUint64(values, uint64(c.End)), c.End-c.Start)
	if c.Kind == Replaced {
		values = append(values, c.Previous.encoded...)
	}
	return values
}

// CutChange returns a tuple's fields alone, and its change.
func (t Tuple) CutChange() (_ Tuple, c Change) {
	rest := t.encoded
	for range t.Fields() {
		_, rest = cut(rest)
	}
	const head = 2 + len(c.ID)
	if len(rest) < head || rest[0] != tagBytes {
		return t, c
	}
	t.encoded = t.encoded[:len(t.encoded)-len(rest)]
	copy(c.ID[:], rest[2:])
	r := Reader{Rest: rest[head:]}
	header := r.Uvarint()
	c.Kind, c.Resent, c.Revision, c.End = ChangeKind(header&3), header&resentBit != 0, int(header>>3), int64(r.Uint64())
	c.Start = c.End - r.Varint()
	if c.Kind == Revoked {
		c.Previous = t
	} else if r.Rest != "" {
		c.Previous = New(t.schema, t.task, r.Rest)
	}
	return t, c
}

// WithChange returns a tuple that carries its change until CutChange is called, as it must to keep that in a Bundle.
func (t Tuple) WithChange(c Change) Tuple {
	if c.ID != (Identity{}) {
		encoded := c.Append([]byte(t.encoded))
		t.encoded = view.String(encoded)
	}
	return t
}

// Resent returns the encoded values of some fields of a rejected tuple, with the change if there is one.
func (t Tuple) Resent(fields []string) string {
	fit := func(t Tuple) (values []byte) {
		for _, field := range fields {
			values = appendValue(values, t.Field(field))
		}
		return values
	}
	t, c := t.CutChange()
	if c.ID == (Identity{}) {
		return string(fit(t))
	} else if c.Resent = true; c.Retracts() {
		c.Previous.encoded = string(fit(c.Previous))
	}
	return string(c.Append(fit(t)))
}

// The keys that mark a revision in JSON.
const (
	RevisionKey = "revision"
	RevokedKey  = "revoked"
)

// CheckMarks refuses a revision whose mark would be taken for one of its own fields.
func (t Tuple) CheckMarks(c Change) error {
	if c.Kind != Added && (t.Has(RevisionKey) || t.Has(RevokedKey)) {
		return fmt.Errorf("it is a revision, whose mark could not be told from its own field %q or %q; rename that", RevisionKey, RevokedKey)
	}
	return nil
}

// AppendMarkedJSON is AppendJSON with the mark of a revision, if the change is one.
func (t Tuple) AppendMarkedJSON(buf []byte, c Change) []byte {
	if buf = t.AppendJSON(buf); c.Kind == Added {
		return buf
	}
	if buf = buf[:len(buf)-1]; len(t.Fields()) > 0 {
		buf = append(buf, ',')
	}
	if c.Kind == Revoked {
		return append(buf, `"`+RevokedKey+`":true}`...)
	}
	return append(strconv.AppendInt(append(buf, `"`+RevisionKey+`":`...), int64(max(c.Revision, 1)), 10), '}')
}

// AppendShownJSON is AppendMarkedJSON for a tuple that may still carry its change. It leaves out a mark that would be taken for a field.
func (t Tuple) AppendShownJSON(buf []byte) []byte {
	t, c := t.CutChange()
	if t.CheckMarks(c) != nil {
		return t.AppendJSON(buf)
	}
	return t.AppendMarkedJSON(buf, c)
}
