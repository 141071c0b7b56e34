package state

import "github.com/gale/gale/exec/internal/bloom"

// filter is a Bloom filter of keys that grows in layers.
type filter struct {
	layers []block[uint64]
	// bytes is the size of all, and inLast counts the keys of the last.
	bytes, inLast int
}

// A layer is full at keysInWord, where it is wrong about one new key in two hundred. At uselessAt it is about most.
const firstLayer, keysInWord, uselessAt = 64, 4, 40

func (f *filter) has(hash uint64) bool {
	for i := range f.layers {
		if bloom.Filter(f.layers[i].items).MayHave(hash) {
			return true
		}
	}
	return false
}

// add reports whether the filter is still of use. It grows no larger than about a size.
func (f *filter) add(hash uint64, most int) (useful bool) {
	if f.has(hash) {
		return true
	}
	if last := len(f.layers) - 1; last < 0 || f.inLast >= keysInWord*len(f.layers[last].items) && f.bytes < most/2 {
		words := max(min(7*f.bytes, most-f.bytes)/8, most/4096, firstLayer)
		f.layers, f.bytes, f.inLast = append(f.layers, newBlock[uint64](words)), f.bytes+8*words, 0
	}
	words := f.layers[len(f.layers)-1].items
	bloom.Filter(words).Add(hash)
	f.inLast++
	return f.inLast < uselessAt*len(words)
}
