package sink

import (
	"bytes"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
)

const (
	// compressedPrefix starts no bundle: it announces a tuple of 32 GiB. So a version that does not know it fails, and drops nothing.
	compressedPrefix = "\x01\xff\xff\xff\xff\x7f"
	leastCompressed  = 64 << 10
	// mostKept bytes of bundles cover the transactions that are committing while the server keeps up.
	mostKept = 40 << 20
)

// bulk compresses a Bulky writer's bundles, since each stored byte is copied, replicated and synced before it is written.
// It keeps the latest as they were too, so they are expanded only after a failure or an outage.
type bulk struct {
	// kept is oldest first, and size is the memory of its bundles.
	kept []keptBundle
	size int
}

type keptBundle struct{ prepared, bundle []byte }

// buffers has memory that nothing refers to any more.
var buffers sync.Pool

// buffer returns an empty one with at least that capacity.
func buffer(size int) []byte {
	if spare, ok := buffers.Get().(*[]byte); ok && cap(*spare) >= size {
		return (*spare)[:0]
	}
	return make([]byte, 0, size+size/4)
}

func recycle(spare []byte) {
	if cap(spare) >= leastCompressed {
		buffers.Put(&spare)
	}
}

// pack takes over a bundle's memory, and returns what is to be stored.
func (b *bulk) pack(bundle []byte) []byte {
	prepared, compressed := compress(bundle)
	if compressed && b.size+cap(bundle) <= mostKept {
		b.kept, b.size = append(b.kept, keptBundle{prepared, bundle}), b.size+cap(bundle)
	} else {
		recycle(bundle)
	}
	return prepared
}

// unpack returns the bundle that was packed, here or in another process. If it is spare, it may be recycled once it has been written.
func (b *bulk) unpack(prepared []byte) (bundle []byte, spare bool, err error) {
	block, compressed := bytes.CutPrefix(prepared, []byte(compressedPrefix))
	if !compressed {
		return prepared, false, nil
	}
	if len(b.kept) > 0 && &b.kept[0].prepared[0] == &prepared[0] {
		bundle = b.kept[0].bundle
		b.kept, b.size = slices.Delete(b.kept, 0, 1), b.size-cap(bundle)
		return bundle, true, nil
	}
	bundle, err = s2.Decode(buffer(0), block)
	return bundle, true, err
}

// compress returns new memory, which has the bundle as it is if compressing is not worth it.
func compress(bundle []byte) (prepared []byte, compressed bool) {
	if most := s2.MaxEncodedLen(len(bundle)); len(bundle) >= leastCompressed && most > 0 {
		block := s2.Encode(buffer(most), bundle)
		defer recycle(block)
		if len(block) <= len(bundle)/4*3 {
			return append([]byte(compressedPrefix), block...), true
		}
	}
	return bytes.Clone(bundle), false
}
