// Package tuple holds values and schemas, with their encoding and the key hash.
//
// A tuple is its values' encodings, one after another. Each starts with a tag, so any tuple can be
// read without its Go type. Decoded strings are slices of the encoded one, which never changes.
package tuple

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
)

// Limits on one tuple.
const (
	MaxSize  = 16 << 20
	MaxDepth = 64
)

const (
	tagNil        = iota
	tagFalse      // no payload
	tagTrue       // no payload
	tagInt        // zigzag varint
	tagUint       // varint, only above MaxInt64
	tagFloat      // 8 bytes, little-endian
	tagString     // length, bytes
	tagBytes      // length, bytes
	tagTime       // Unix seconds, nanoseconds, zone offset in seconds
	tagList       // count, values
	tagMap        // count, then keys and values in order of encoded key
	tagRegistered // name, value
	tagDecimal    // length, digits as Decimal.String gives them
	tagUntyped    // text, which may be noted
	tagNoted      // note, text

	tagSmallInt    = 0x40 // plus a number below 64
	tagShortString = 0x80 // plus a length below 128, then bytes
)

var (
	errCorrupt = errors.New("the encoded value is cut short or corrupt")
	errTooDeep = fmt.Errorf("the value is nested more than %d deep, or contains itself", MaxDepth)
)

func appendString(buf []byte, s string) []byte {
	if len(s) < 0x80 {
		return append(append(buf, tagShortString|byte(len(s))), s...)
	}
	return append(appendCount(buf, tagString, len(s)), s...)
}

func appendBytes(buf, b []byte) []byte {
	if b == nil {
		return append(buf, tagNil)
	}
	return append(appendCount(buf, tagBytes, len(b)), b...)
}

func appendCount(buf []byte, tag byte, n int) []byte {
	return binary.AppendUvarint(append(buf, tag), uint64(n))
}

func appendInt(buf []byte, n int64) []byte {
	if uint64(n) < 0x40 {
		return append(buf, tagSmallInt|byte(n))
	}
	return binary.AppendVarint(append(buf, tagInt), n)
}

func appendUint(buf []byte, n uint64) []byte {
	if n <= math.MaxInt64 {
		return appendInt(buf, int64(n))
	}
	return binary.AppendUvarint(append(buf, tagUint), n)
}

func appendFloat(buf []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(append(buf, tagFloat), math.Float64bits(f))
}

func appendBool(buf []byte, b bool) []byte {
	if b {
		return append(buf, tagTrue)
	}
	return append(buf, tagFalse)
}

func appendTime(buf []byte, t time.Time) []byte {
	_, offset := t.Zone()
	buf = binary.AppendVarint(append(buf, tagTime), t.Unix())
	buf = binary.AppendUvarint(buf, uint64(t.Nanosecond()))
	return binary.AppendVarint(buf, int64(offset))
}

// Uvarint reads a varint from the start of s, and returns its size, which is 0 if there is none.
func Uvarint(s string) (n uint64, size int) {
	for i := 0; i < len(s) && i < binary.MaxVarintLen64; i++ {
		n |= uint64(s[i]&0x7f) << (7 * i)
		if s[i] < 0x80 {
			return n, i + 1
		}
	}
	return 0, 0
}

func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

// sizeOf returns the size of the value at the start of s, having checked all of it, or 0 if it is corrupt.
func sizeOf(s string, depth int) int {
	if s == "" || depth > MaxDepth {
		return 0
	}
	size := 1
	switch tag := s[0]; {
	case tag >= tagShortString:
		size += int(tag - tagShortString)
	case tag >= tagSmallInt, tag <= tagTrue:
	case tag == tagFloat:
		size += 8
	case tag == tagInt, tag == tagUint:
		return sizeOfVarints(s, 1)
	case tag == tagTime:
		return sizeOfVarints(s, 3)
	case tag == tagRegistered, tag == tagNoted:
		return sizeOfValues(s, 1, 2, depth)
	case tag == tagUntyped:
		return sizeOfValues(s, 1, 1, depth)
	case tag <= tagDecimal:
		n, width := Uvarint(s[1:])
		if width == 0 || n > uint64(len(s)) {
			return 0
		}
		switch tag {
		case tagList:
			return sizeOfValues(s, 1+width, int(n), depth)
		case tagMap:
			return sizeOfValues(s, 1+width, 2*int(n), depth)
		}
		size += width + int(n)
	default:
		return 0
	}
	if size > len(s) {
		return 0
	}
	return size
}

func sizeOfVarints(s string, count int) int {
	size := 1
	for range count {
		_, width := Uvarint(s[size:])
		if width == 0 {
			return 0
		}
		size += width
	}
	return size
}

func sizeOfValues(s string, size, count, depth int) int {
	for range count {
		n := sizeOf(s[size:], depth+1)
		if n == 0 {
			return 0
		}
		size += n
	}
	return size
}

// Cut returns the first of some encoded values, or nil if there is none, and the rest.
func Cut(encoded string) (first Value, rest string) { return cut(encoded) }

// cut splits the first value from s. The value is the zero Value if s is empty or corrupt.
func cut(s string) (first Value, rest string) {
	n := sizeOf(s, 0)
	return Value{s[:n]}, s[n:]
}
