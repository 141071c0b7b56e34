package state

import (
	"hash/maphash"
	"math/bits"
	"unsafe"
)

// cell is all that one state has for one key. It never moves, and has no pointer unless its contents have.
type cell[C any] struct {
	key storedKey
	// flags has those below, and above them the low bits of the last transaction that saved it.
	flags    uint32
	contents C
}

const (
	// present means that the key has something, and changed that the transaction under way will save it.
	present = 1 << iota
	changed
	// used means that it has been found since eviction last passed it.
	used
	// unread means that the key may have something stored, which is not in the cell.
	unread
	flagBits = iota
)

// handle is a cell's segment, and below that its number there.
type handle uint32

// ref is a cell, which is nil for none, and its handle.
type ref[C any] struct {
	*cell[C]
	handle
}

const segmentBits, numberBits = 3, 29

// index is cells by key, in flat arrays: 29 to 32 bytes for a short key and a number.
// It is in segments, so that growing or evicting stops its task for an eighth of it at a time.
type index[C any] struct {
	segments [1 << segmentBits]segment[C]
	count    int
	// turn is the segment to evict from next.
	turn int
}

type segment[C any] struct {
	// places is open-addressed, and is made again after cells have been removed. A place is 0 if it is free.
	// Otherwise its bits in mask are a cell's number plus one, and the rest are of the key's hash.
	places block[uint32]
	mask   uint32
	chunks []block[cell[C]]
	// Of the cells that have been made, count are in use and the others are listed from free. Hand is where eviction goes on.
	made, count, free, hand uint32
	// texts has long keys, in its first textSize bytes.
	texts    block[byte]
	textSize int
	// notes is by number, and is only as long as the last that is set needs.
	notes block[note]
}

// note is what only some states need to know of a cell.
type note struct {
	expiry int64
	// size is about the bytes that the contents refer to.
	size int
}

const noteSize = int(unsafe.Sizeof(note{})) * 5 / 4

// Chunks double in size from the first to the largest, so that small states stay small.
const firstChunk, largestChunk = 1 << 2, 1 << 18

func chunkOf(number uint32) (chunk int, offset uint32) {
	n := number + firstChunk
	shift := uint(min(bits.Len32(n), bits.Len32(largestChunk))-1) & 31
	return int(shift) - bits.Len32(firstChunk) + int(n>>shift), n & (1<<shift - 1)
}

func (s *segment[C]) at(number uint32) *cell[C] {
	chunk, offset := chunkOf(number)
	return &s.chunks[chunk].items[offset]
}

func (h handle) segment() int   { return int(h >> numberBits) }
func (h handle) number() uint32 { return uint32(h) & (1<<numberBits - 1) }

func segmentOf(hash uint64) uint32 { return uint32(hash >> (64 - segmentBits)) }

func home(hash uint64, places int) int {
	return int(uint64(uint32(hash>>(32-segmentBits))) * uint64(places) >> 32)
}

func (x *index[C]) at(h handle) ref[C] { return ref[C]{x.segments[h.segment()].at(h.number()), h} }

// keyOf returns a cell's key, which lasts until the index is next changed.
func (x *index[C]) keyOf(r ref[C]) string { return x.segments[r.segment()].keyOf(&r.key) }

func (s *segment[C]) keyOf(k *storedKey) string {
	if k.form() == longKey {
		return unsafe.String(&s.texts.items[uint32(k.low())], k.low()>>32)
	}
	return unsafe.String(&k[0], k.form())
}

func (s *segment[C]) hashOf(k *storedKey) uint64 {
	if k.form() == longKey {
		return maphash.String(longSeed, s.keyOf(k))
	}
	return hashInPlace(k.low(), k.high())
}

func (x *index[C]) note(h handle) note {
	if notes := x.segments[h.segment()].notes.items; int(h.number()) < len(notes) {
		return notes[h.number()]
	}
	return note{}
}

func (x *index[C]) setNote(h handle, n note) {
	if notes := &x.segments[h.segment()].notes; n != (note{}) || int(h.number()) < len(notes.items) {
		notes.reserve(int(h.number()) + 1)
		notes.items[h.number()] = n
	}
}

// find returns a key's cell, and marks it as used.
func (x *index[C]) find(key string) ref[C] {
	if x.count == 0 {
		return ref[C]{}
	}
	want := imprintOf(key)
	s := &x.segments[segmentOf(want.hash)]
	places := s.places.items
	for i := home(want.hash, len(places)); i < len(places) && places[i] != 0; {
		if number := places[i] ^ uint32(want.hash)&^s.mask; number <= s.mask {
			c := s.at(number - 1)
			if c.key.high() == want.high && (c.key.low() == want.low || len(key) > longestInPlace && s.keyOf(&c.key) == key) {
				c.flags |= used
				return ref[C]{c, handle(segmentOf(want.hash)<<numberBits | (number - 1))}
			}
		}
		if i++; i == len(places) {
			i = 0
		}
	}
	return ref[C]{}
}

// sizeOf returns about the bytes of a key's cell and its place.
func (x *index[C]) sizeOf(key string) int {
	size := int(unsafe.Sizeof(cell[C]{})) + 7
	if len(key) > longestInPlace {
		size += len(key) * 5 / 4
	}
	return size
}

// add makes a cell for a key that has none.
func (x *index[C]) add(key string) ref[C] {
	p := imprintOf(key)
	s := &x.segments[segmentOf(p.hash)]
	if int(s.count) >= mostIn(len(s.places.items)) {
		s.rebuild(placesFor(int(s.count) * 3 / 2))
	}
	number := s.made
	if s.free != 0 {
		number = s.free - 1
		s.free = uint32(s.at(number).key.low())
	} else if chunk, _ := chunkOf(number); chunk == len(s.chunks) {
		s.chunks = append(s.chunks, newBlock[cell[C]](int(min(number+firstChunk, largestChunk))))
	}
	c := s.at(number)
	if len(key) > longestInPlace {
		p.low = s.addText(key)
	}
	c.key.set(p.low, p.high)
	s.made, s.count, x.count = max(s.made, number+1), s.count+1, x.count+1
	s.place(p.hash, number)
	return ref[C]{c, handle(segmentOf(p.hash)<<numberBits | number)}
}

// Places are kept a quarter full while they fit the CPU's cache, where each further probe is a branch guessed wrong.
const fewPlaces = 1 << 14

func mostIn(places int) int {
	if places <= fewPlaces {
		return places / 4
	}
	return places / 5 * 4
}

func placesFor(cells int) int { return max(min(4*cells+16, fewPlaces+1), cells/4*5+16) }

func (s *segment[C]) addText(key string) (low uint64) {
	low = uint64(len(key))<<32 | uint64(s.textSize)
	s.texts.reserve(s.textSize + len(key))
	s.textSize += copy(s.texts.items[s.textSize:], key)
	return low
}

func (s *segment[C]) place(hash uint64, number uint32) {
	places := s.places.items
	i := home(hash, len(places))
	for places[i] != 0 {
		if i++; i == len(places) {
			i = 0
		}
	}
	places[i] = uint32(hash)&^s.mask | (number + 1)
}

// rebuild makes that many places, for the cells in use.
func (s *segment[C]) rebuild(places int) {
	if places == len(s.places.items) {
		clear(s.places.items)
	} else {
		s.places.free()
		s.places = newBlock[uint32](places)
	}
	s.mask = 1<<bits.Len(uint(max(places, int(s.made)))) - 1
	var hashes [warmedAtOnce]uint64
	var numbers [warmedAtOnce]uint32
	for number := uint32(0); number < s.made; {
		count := 0
		for ; count < len(hashes) && number < s.made; number++ {
			if k := &s.at(number).key; k.form() != freeCell {
				hashes[count], numbers[count], count = s.hashOf(k), number, count+1
			}
		}
		s.warmPlaces(hashes[:count])
		for i, hash := range hashes[:count] {
			s.place(hash, numbers[i])
		}
	}
}
