// Package bloom is a Bloom filter with all of a key's bits in one word, so that a test costs one trip to memory.
package bloom

// Filter has four bits for each hash that has been added. It must have at least one word.
type Filter []uint64

func (f Filter) word(hash uint64) *uint64 { return &f[uint64(uint32(hash>>29))*uint64(len(f))>>32] }

func bitsOf(hash uint64) uint64 {
	return 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

// Add adds a hash.
func (f Filter) Add(hash uint64) { *f.word(hash) |= bitsOf(hash) }

// MayHave is true for each hash that has been added, and for a few others.
func (f Filter) MayHave(hash uint64) bool { return ^*f.word(hash)&bitsOf(hash) == 0 }
