package tuple

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/view"
)

// KeyGroups is the number of groups that keys fall into. Tasks own ranges of groups.
const KeyGroups = 1 << 16

// KeyGroup returns the group of a key's hash.
func KeyGroup(hash uint64) int { return int(hash >> 48) }

// Key hashes some fields of tuples. The hash is part of the wire format. A key of one string has HashText's;
// any other has XXH3 of the fields' canonical encodings, in which whole floats are integers, all NaNs are one,
// decimals are integers or floats where they can be, times have no zone, types have no names and text has no marks.
// A Key belongs to one goroutine.
type Key struct {
	positions []int
	matching  bool
	scratch   []byte
}

// NewKey makes the key of the named fields, all of which the stream must have.
func NewKey(key, streamFields []string) *Key {
	k := &Key{}
	for _, name := range key {
		if name == conf.IdentityField {
			k.positions = append(k.positions, len(streamFields))
		} else {
			k.positions = append(k.positions, slices.Index(streamFields, name))
		}
	}
	return k
}

// Matching, if on, gives each number, time and boolean one spelling as text, and text that reads as one of those the same.
// That is how a join brings its two sides together.
func (k *Key) Matching(on bool) *Key {
	k.matching = on
	return k
}

// gather puts the canonical encoding of a tuple's key in scratch.
func (k *Key) gather(row Tuple) string {
	k.scratch = k.scratch[:0]
	for _, position := range k.positions {
		if k.matching {
			k.scratch = appendMatching(k.scratch, row.At(position))
		} else {
			k.scratch = appendCanonical(k.scratch, row.At(position))
		}
	}
	return view.String(k.scratch)
}

func appendMatchingInt(buf []byte, n int64) []byte {
	start := len(buf)
	buf = strconv.AppendInt(append(buf, 0), n, 10)
	buf[start] = tagShortString | byte(len(buf)-start-1)
	return buf
}

func appendMatching(buf []byte, v Value) []byte {
	if n, fits := v.Int(); fits && v.Kind() == Int {
		return appendMatchingInt(buf, n)
	}
	place, err := v.Ordered()
	if d, isNumber := place.Number(); isNumber {
		return appendString(buf, d.Trim().String())
	} else if place.rank == rankTime {
		return appendString(buf, place.time.UTC().Format(time.RFC3339Nano))
	} else if text := place.text; strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		return appendString(buf, strings.ToLower(text))
	} else if err == nil && place.rank == rankText {
		return appendString(buf, text)
	}
	return appendCanonical(buf, v)
}

// Hash returns the hash of an encoded tuple's key.
func (k *Key) Hash(encoded []byte) uint64 {
	row := Tuple{encoded: view.String(encoded)} // does not outlive this call
	if k.matching {
		return hashOfKey(k.gather(row))
	} else if len(k.positions) == 1 {
		if size := sizeOfInt(row.encoded); size > 0 && k.positions[0] == 0 {
			return xxh3.HashString(row.encoded[:size])
		} else if v := row.At(k.positions[0]).bare(); v.Kind() == String {
			return HashText(first(v.Text()))
		}
	}
	return xxh3.HashString(k.gather(row))
}

// HashText returns the hash of a key that is one string.
func HashText(text string) uint64 {
	if IsWord(text) {
		return WordOf(text).Hash(len(text))
	}
	return xxh3.HashString(text)
}

// AppendTextHashes appends HashText of that many strings, which are stride bytes apart.
// Words and other strings are hashed in a pass each, since a CPU could not guess which comes next.
func AppendTextHashes(hashes []uint64, first unsafe.Pointer, stride uintptr, count int) []uint64 {
	var others [256]uint8
	for done := 0; done < count; done += len(others) {
		had, chunk := len(hashes), unsafe.Add(first, uintptr(done)*stride)
		hashes = slices.Grow(hashes, len(others))[:had+min(count-done, len(others))]
		for _, i := range others[:hashWords(hashes[had:], chunk, stride, &others)] {
			hashes[had+int(i)] = xxh3.HashString(*(*string)(unsafe.Add(chunk, uintptr(i)*stride)))
		}
	}
	return hashes
}

// hashWords lists the strings that are no words, and gives them the hash of a stand-in.
//
//go:noinline
func hashWords(hashes []uint64, first unsafe.Pointer, stride uintptr, others *[256]uint8) (found int) {
	texts := [2]*string{1: new("word")}
	for i := range hashes {
		texts[0], others[uint8(found)] = (*string)(unsafe.Add(first, uintptr(i)*stride)), uint8(i)
		other := 0
		if !IsWord(*texts[0]) {
			other = 1
		}
		text := *texts[other&1]
		found += other
		hashes[i] = WordOf(text).Hash(len(text))
	}
	return found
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
	case DecimalKind:
		return appendCanonicalDecimal(buf, v)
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

// appendCanonicalDecimal gives a decimal the encoding of the integer or float that prints as it does, if there is one.
func appendCanonicalDecimal(buf []byte, v Value) []byte {
	if n, ok := v.Int(); ok {
		return appendInt(buf, n)
	} else if n, ok := v.Uint(); ok {
		return appendUint(buf, n)
	}
	d := first(v.Decimal())
	if back, ok := DecimalOfFloat(d.Float()); ok && back.Cmp(d) == 0 {
		return appendFloat(buf, d.Float())
	}
	return appendDecimal(buf, d.Trim())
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
	if len(k.positions) == 1 && !k.matching && k.positions[0] == 0 {
		if text, ok := ShortText(encoded); ok {
			return encoded[:1+len(text)]
		} else if size := sizeOfInt(encoded); size > 0 {
			return encoded[:size]
		}
	}
	return k.gather(Tuple{encoded: encoded})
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
func GroupOf(key string) int { return KeyGroup(hashOfKey(key)) }

// sizeOfInt returns that of a tuple's first value if it has tagInt, and otherwise 0.
func sizeOfInt(encoded string) int {
	if encoded == "" || encoded[0] != tagInt {
		return 0
	}
	for i := 1; i < len(encoded); i++ {
		if encoded[i] < 0x80 {
			return i + 1
		}
	}
	return 0
}

func hashOfKey(key string) uint64 {
	if key == "" || key[0] == tagInt {
		return xxh3.HashString(key)
	}
	if v, rest := cut(key); rest == "" && v.Kind() == String {
		return HashText(first(v.Text()))
	}
	return xxh3.HashString(key)
}
