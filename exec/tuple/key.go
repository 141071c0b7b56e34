package tuple

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// KeyGroups is the number of groups that keys fall into. Tasks own ranges of groups.
const KeyGroups = 1 << 16

// KeyGroup returns the group of a key's hash.
func KeyGroup(hash uint64) int { return int(hash >> 48) }

// Key hashes some fields of tuples. The hash is part of the wire format. A key of one string has HashText's;
// any other has XXH3 of the fields' canonical encodings, in which whole floats are integers, all NaNs are one,
// times have no zone and types have no names.
// A Key belongs to one goroutine.
type Key struct {
	positions []int
	scratch   []byte
}

// NewKey makes the key of the named fields, all of which the stream must have.
func NewKey(key, streamFields []string) *Key {
	k := &Key{}
	for _, name := range key {
		k.positions = append(k.positions, slices.Index(streamFields, name))
	}
	return k
}

// Hash returns the hash of an encoded tuple's key.
func (k *Key) Hash(encoded []byte) uint64 {
	view := Tuple{encoded: unsafe.String(unsafe.SliceData(encoded), len(encoded))} // does not outlive this call
	if len(k.positions) == 1 {
		if v := view.At(k.positions[0]).bare(); v.Kind() == String {
			return HashText(first(v.Text()))
		}
	}
	k.scratch = k.scratch[:0]
	for _, position := range k.positions {
		k.scratch = appendCanonical(k.scratch, view.At(position))
	}
	return xxh3.Hash(k.scratch)
}

// HashText returns the hash of a key that is one string.
func HashText(text string) uint64 {
	if IsWord(text) {
		return WordOf(text).Hash(len(text))
	}
	return xxh3.HashString(text)
}

// fold mixes two numbers by multiplying them, and XORing the halves of the product.
func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

func appendCanonical(buf []byte, v Value) []byte {
	switch v = v.bare(); v.Kind() {
	case Float:
		if n, ok := v.Int(); ok {
			return appendInt(buf, n)
		}
		if n, ok := v.Uint(); ok {
			return appendUint(buf, n)
		}
		if math.IsNaN(first(v.Float())) {
			return appendFloat(buf, math.NaN())
		}
	case Time:
		_, a := Uvarint(v.raw[1:])
		_, b := Uvarint(v.raw[1+a:])
		return append(append(buf, v.raw[:1+a+b]...), 0)
	case List:
		return appendCanonicalList(buf, v)
	case Map:
		return appendCanonicalMap(buf, v)
	}
	return appendValue(buf, v)
}

func appendCanonicalList(buf []byte, v Value) []byte {
	buf = appendCount(buf, tagList, v.Len())
	for _, item := range v.Items() {
		buf = appendCanonical(buf, item)
	}
	return buf
}

func appendCanonicalMap(buf []byte, v Value) []byte {
	var entries [][]byte
	for key, value := range v.Entries() {
		entries = append(entries, appendCanonical(appendCanonical(nil, key), value))
	}
	slices.SortFunc(entries, bytes.Compare)
	return append(appendCount(buf, tagMap, len(entries)), slices.Concat(entries...)...)
}

// Of returns the canonical encoding of a tuple's key, which is itself a tuple of the key's fields.
// The string may change at the next call.
func (k *Key) Of(encoded string) string {
	view := Tuple{encoded: encoded}
	if len(k.positions) == 1 {
		if text, ok := ShortText(encoded); ok && k.positions[0] == 0 {
			return encoded[:1+len(text)]
		}
	}
	k.scratch = k.scratch[:0]
	for _, position := range k.positions {
		k.scratch = appendCanonical(k.scratch, view.At(position))
	}
	return unsafe.String(unsafe.SliceData(k.scratch), len(k.scratch))
}

// Canonical returns all of a tuple's values as Key.Of would.
func Canonical(encoded string) string {
	var canonical []byte
	for encoded != "" {
		var v Value
		v, encoded = cut(encoded)
		canonical = appendCanonical(canonical, v)
	}
	return string(canonical)
}

// Canonical returns an encoding that is the same for values that are equal as keys.
func (v Value) Canonical() string { return string(appendCanonical(nil, v)) }

// GroupOf returns the key group of what Key.Of returned.
func GroupOf(key string) int {
	if v, rest := cut(key); rest == "" && v.Kind() == String {
		return KeyGroup(HashText(first(v.Text())))
	}
	return KeyGroup(xxh3.HashString(key))
}
