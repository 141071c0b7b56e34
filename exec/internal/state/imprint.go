package state

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"
)

// storedKey is a cell's key. Its last byte is the length of a short key, which is before it, or else one of the forms below.
type storedKey [longestInPlace + 1]byte

const (
	longestInPlace = 11
	// A long key is in its segment's texts. The cell has its offset(4) and length(4), and three bytes of its hash.
	longKey = 0xfe
	// A free cell has the number of the next that is free, plus one.
	freeCell = 0xff
)

func (k *storedKey) low() uint64  { return binary.LittleEndian.Uint64(k[:]) }
func (k *storedKey) high() uint32 { return binary.LittleEndian.Uint32(k[8:]) }
func (k *storedKey) form() byte   { return k[longestInPlace] }

func (k *storedKey) set(low uint64, high uint32) {
	binary.LittleEndian.PutUint64(k[:], low)
	binary.LittleEndian.PutUint32(k[8:], high)
}

// imprint is a key's hash, and the halves of its storedKey. For a long key, only the high half is known.
type imprint struct {
	hash, low uint64
	high      uint32
}

// Keys come from outside, so their hashes must not be foreseeable.
var (
	longSeed = maphash.MakeSeed()
	seeds    = [3]uint64{rand.Uint64(), rand.Uint64() | 1<<63, rand.Uint64() | 1}
)

func imprintOf(key string) (p imprint) {
	switch n := len(key); {
	case uint(n-4) <= longestInPlace-4: // three overlapping loads cover it, with no branch on its length
		load := func(at int) uint64 {
			return uint64(binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(key)), at))[:]))
		}
		second := min(n-4, 4)
		p.low, p.high = load(0)|load(second)<<(8*second&63), uint32(load(n-4)>>8>>(8*(longestInPlace-n)&63))
	case n > longestInPlace:
		p.hash = maphash.String(longSeed, key)
		p.high = longKey<<24 | uint32(p.hash)&(1<<24-1)
		return p
	case n > 0:
		p.low = uint64(key[0]) | uint64(key[n/2])<<(8*(n/2)) | uint64(key[n-1])<<(8*(n-1))
	}
	p.high |= uint32(len(key)) << 24
	p.hash = hashInPlace(p.low, p.high)
	return p
}

func hashInPlace(low uint64, high uint32) uint64 {
	a, b := bits.Mul64(low^seeds[0], uint64(high)^seeds[1])
	a, b = bits.Mul64(a^b, seeds[2])
	return a ^ b
}
