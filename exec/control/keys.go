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
//	a task's own record 0(4) …                                 → expiry data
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

// AppendExpiry begins a stored value.
func AppendExpiry(buf []byte, expiry int64) []byte { return binary.AppendUvarint(buf, uint64(expiry)) }

// SplitExpiry takes apart a stored value, and reports whether it is still there at a time.
func SplitExpiry(stored []byte, now time.Time) (expiry int64, value []byte, live bool) {
	millis, width := binary.Uvarint(stored)
	return int64(millis), stored[width:], millis == 0 || int64(millis) > now.UnixMilli()
}
