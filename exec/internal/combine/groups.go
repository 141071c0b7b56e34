package combine

import (
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/tuple"
)

// groups numbers keys from 0, in the order in which they first come. A key is the text of a cell, or for EncodedCell the encoding of its values.
type groups struct {
	// places is open-addressed, and has a group plus one. It is never much more than half full.
	places *[2 * maxGroups]uint16
	// The keys that come most also come first, so their imprints lie together in the CPU's cache.
	imprints []imprint
	keys     []string
	keyBytes int
	arena    tuple.Arena
}

// imprint is all of a key of up to 16 bytes, and the hash of a longer one.
type imprint struct {
	low, high uint64
	// form is the key's length and its cell.
	form uint64
}

const longestImprinted = 16

// Keys come from outside, so their places must not be foreseeable.
var seeds = [2]uint64{rand.Uint64(), rand.Uint64()}

func (p imprint) cell() tuple.Cell { return tuple.Cell(p.form) }

// of returns a key's group. It keeps no part of the key.
func (g *groups) of(cell tuple.Cell, key string) int32 {
	want := imprint{form: uint64(len(key))<<8 | uint64(cell)}
	switch {
	case tuple.IsWord(key):
		want.low, want.high = tuple.WordOf(key).Halves()
	case len(key) > longestImprinted:
		want.low = xxh3.HashStringSeed(key, seeds[0])
	case key != "":
		want.low = uint64(key[0]) | uint64(key[len(key)/2])<<8 | uint64(key[len(key)-1])<<16
	}
	high, low := bits.Mul64(want.low^seeds[0], want.high^seeds[1])
	for at := uint16((high ^ low) * 0x9e3779b97f4a7c15 >> 48); ; at++ {
		group := int32(g.places[at]) - 1
		if group < 0 {
			return g.add(at, want, key)
		}
		if p := &g.imprints[group]; p.low == want.low && p.high == want.high && p.form == want.form && (len(key) <= longestImprinted || g.keys[group] == key) {
			return group
		}
	}
}

func (g *groups) add(at uint16, p imprint, key string) int32 {
	g.imprints, g.keys, g.keyBytes = append(g.imprints, p), append(g.keys, g.arena.Keep([]byte(key))), g.keyBytes+len(key)
	g.places[at] = uint16(len(g.keys))
	return int32(len(g.keys) - 1)
}

// encoded returns a group's key as its values were encoded.
func (g *groups) encoded(group int, row *tuple.Row) string {
	switch key := g.keys[group]; g.imprints[group].cell() {
	case tuple.TextCell:
		row.Reset().Text(key)
	case tuple.UntypedCell:
		row.Reset().Untyped(key)
	default:
		return key
	}
	encoded, _ := row.Encoded() // text always is
	return g.arena.Keep(encoded)
}

func (g *groups) reset() {
	clear(g.places[:])
	clear(g.keys)
	g.imprints, g.keys, g.keyBytes = g.imprints[:0], g.keys[:0], 0
}
