package control

import (
	"encoding/binary"
	"time"

	"github.com/gale/gale/conf"
)

// The layout of managed state, which is part of the stored format. Numbers in keys are big-endian.
//
//	a value             slot(4) group(2) length key            → expiry value
//	a map's entry       slot(4) group(2) length key map's key  → expiry value
//	a list's item       slot(4) group(2) length key index(8)   → expiry value
//	a sorted entry      slot(4) group(2) length key sort key   → expiry value
//	a timer             slot(4) time(8) group(2) key           → expiry
//	a task's own record 0(4) length component kind …           → expiry data
//	a key of Storage    its own slot(4) key                    → value
//
// Keys and values are encoded as in tuples. The length is a varint, as is the expiry: Unix milliseconds, or 0 for never.

// SlotSize is the length of a slot's prefix.
const SlotSize = 4

// GroupsPerShard is how many neighbouring key groups are stored together.
const GroupsPerShard = 1 << 16 / conf.Shards

// AppendSlot appends the prefix of all that is in a slot.
func AppendSlot(buf []byte, slot uint32) []byte { return binary.BigEndian.AppendUint32(buf, slot) }

// AppendCell appends the prefix of all that a slot has for one key.
func AppendCell(buf []byte, slot uint32, group int, key string) []byte {
	buf = binary.BigEndian.AppendUint16(AppendSlot(buf, slot), uint16(group))
	return append(binary.AppendUvarint(buf, uint64(len(key))), key...)
}

// SplitCell takes apart a stored key that begins with what AppendCell made.
func SplitCell(stored []byte) (key, rest []byte) {
	size, width := binary.Uvarint(stored[SlotSize+2:])
	rest = stored[SlotSize+2+width:]
	return rest[:size], rest[size:]
}

// The kinds of a task's own record that hold what it owes. The rest of such a key begins with its transaction's number(8).
const (
	OutputRecord       = 'o'
	WaitingInputRecord = 'q'
)

// SplitOwed takes apart a stored key of slot 0, and reports whether it is of one of those kinds.
func SplitOwed(stored []byte) (component string, number uint64, ok bool) {
	size, width := binary.Uvarint(stored[SlotSize:])
	if width <= 0 || size >= uint64(len(stored)-SlotSize-width) {
		return "", 0, false
	}
	id, rest := stored[SlotSize+width:][:size], stored[SlotSize+width:][size:]
	if len(rest) < 1+8 || rest[0] != OutputRecord && rest[0] != WaitingInputRecord {
		return "", 0, false
	}
	return string(id), binary.BigEndian.Uint64(rest[1:]), true
}

// AppendExpiry begins a stored value.
func AppendExpiry(buf []byte, expiry int64) []byte { return binary.AppendUvarint(buf, uint64(expiry)) }

// SplitExpiry takes apart a stored value, and reports whether it is still there at a time.
func SplitExpiry(stored []byte, now time.Time) (expiry int64, value []byte, live bool) {
	millis, width := binary.Uvarint(stored)
	return int64(millis), stored[width:], millis == 0 || int64(millis) > now.UnixMilli()
}
