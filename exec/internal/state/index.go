package state

import (
	"hash/maphash"
	"iter"
	"math/bits"
	"math/rand/v2"

	"github.com/gale/gale/exec/tuple"
)

// index finds cells by key. Every tuple of a stateful bolt looks here, and a Go map would miss the CPU's cache twice more
// for each: this is one open-addressed array that holds short keys in place.
type index[C any] struct {
	// places has a length of 0 or a power of two, and always some that are free.
	places []place[C]
	used   int
}

type place[C any] struct {
	imprint
	cell *cell[C]
}

// imprint tells apart keys of up to 16 bytes, and nearly all others.
type imprint struct {
	low, high    uint64
	length, hash uint32
}

const longestInPlace = 16

// Keys come from outside, so their hashes must not be foreseeable.
var (
	longSeed = maphash.MakeSeed()
	seeds    = [3]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64() | 1}
)

func imprintOf(key string) (p imprint) {
	switch n := len(key); {
	case tuple.IsWord(key):
		p.low, p.high = tuple.WordOf(key).Halves()
	case n > longestInPlace:
		p.low = maphash.String(longSeed, key)
	case n > 0:
		p.low = uint64(key[0]) | uint64(key[n/2])<<8 | uint64(key[n-1])<<16
	}
	a, b := bits.Mul64(p.low^seeds[0], p.high^seeds[1])
	p.length, p.hash = uint32(len(key)), uint32((a^b+uint64(len(key)))*seeds[2]>>32)
	return p
}

// find returns a key's cell, or nil.
func (x *index[C]) find(key string) *cell[C] {
	if x.used == 0 {
		return nil
	}
	want, mask := imprintOf(key), len(x.places)-1
	for i := int(want.hash) & mask; ; i = (i + 1) & mask {
		p := &x.places[i]
		if p.cell == nil || p.low == want.low && p.high == want.high && p.length == want.length && (len(key) <= longestInPlace || p.cell.key == key) {
			return p.cell
		}
	}
}

// add takes a cell whose key it does not have.
func (x *index[C]) add(c *cell[C]) {
	if x.used++; x.used > len(x.places)/8*5 {
		old := x.places
		x.places = make([]place[C], max(16, 2*len(old)))
		for _, p := range old {
			if p.cell != nil {
				x.put(p)
			}
		}
	}
	x.put(place[C]{imprintOf(c.key), c})
}

func (x *index[C]) put(p place[C]) {
	mask := len(x.places) - 1
	i := int(p.hash) & mask
	for x.places[i].cell != nil {
		i = (i + 1) & mask
	}
	x.places[i] = p
}

// removeAt closes the gap, so that no cell has a free place between its hash and itself.
func (x *index[C]) removeAt(gap int) {
	mask := len(x.places) - 1
	for i := (gap + 1) & mask; x.places[i].cell != nil; i = (i + 1) & mask {
		if (i-int(x.places[i].hash))&mask >= (i-gap)&mask {
			x.places[gap], gap = x.places[i], i
		}
	}
	x.places[gap], x.used = place[C]{}, x.used-1
}

// scattered yields places and their cells, which may be removed meanwhile; it then misses a few.
// It jumps about, since emptying one stretch after another would crowd the rest.
func (x *index[C]) scattered() iter.Seq2[int, *cell[C]] {
	return func(yield func(int, *cell[C]) bool) {
		mask, at, stride := len(x.places)-1, rand.Int(), int(float64(len(x.places))*0.618)|1
		for range x.places {
			at = (at + stride) & mask
			for seen := (*cell[C])(nil); x.places[at].cell != nil && x.places[at].cell != seen; {
				if seen = x.places[at].cell; !yield(at, seen) {
					return
				}
			}
		}
	}
}
