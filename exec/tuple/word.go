package tuple

import (
	"encoding/binary"
	"unsafe"
)

// A word is a string of 4 to 16 bytes, as most keys and many values are. Four overlapping quarters of 4 bytes
// cover one of any such length, so it is hashed and copied with no branch for the CPU to guess wrong.
// Each function here is small enough to be inlined.

// IsWord reports whether a string is a word.
func IsWord(text string) bool { return uint(len(text)-4) <= 12 }

// Quarters are the bytes of a word.
type Quarters struct{ a, b, c, d uint32 }

// WordOf reads a word.
func WordOf(word string) Quarters {
	p, last, inner := unsafe.Pointer(unsafe.StringData(word)), len(word)-4, len(word)>>3<<2
	return Quarters{load(p, 0), load(p, inner), load(p, last-inner), load(p, last)}
}

func load(p unsafe.Pointer, offset int) uint32 {
	return binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(p, offset))[:])
}

// Halves returns the same bytes as two numbers.
func (q Quarters) Halves() (low, high uint64) {
	return uint64(q.a)<<32 | uint64(q.b), uint64(q.c)<<32 | uint64(q.d)
}

// Hash is HashText of a word of that length.
func (q Quarters) Hash(length int) uint64 {
	mixed := fold(uint64(q.a)<<32^uint64(q.b)^0x9e3779b97f4a7c15, uint64(q.c)<<32^uint64(q.d)^0xbf58476d1ce4e5b9)
	return fold(mixed^uint64(length), 0x94d049bb133111eb)
}

// putWord writes a word's encoding, which is one byte longer than it.
func putWord(to unsafe.Pointer, word string) {
	from, last, inner := unsafe.Pointer(unsafe.StringData(word)), len(word)-4, len(word)>>3<<2
	*(*byte)(to), to = tagShortString|byte(len(word)), unsafe.Add(to, 1)
	*(*[4]byte)(to) = *(*[4]byte)(from)
	*(*[4]byte)(unsafe.Add(to, inner)) = *(*[4]byte)(unsafe.Add(from, inner))
	*(*[4]byte)(unsafe.Add(to, last-inner)) = *(*[4]byte)(unsafe.Add(from, last-inner))
	*(*[4]byte)(unsafe.Add(to, last)) = *(*[4]byte)(unsafe.Add(from, last))
}
