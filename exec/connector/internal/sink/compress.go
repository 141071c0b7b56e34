package sink

import (
	"bytes"

	"github.com/klauspost/compress/s2"

	"github.com/gale/gale/exec/topology"
)

// compressedPrefix starts no bundle: it announces a tuple of 32 GiB. So a version that does not know it fails, and drops nothing.
const compressedPrefix = "\x01\xff\xff\xff\xff\x7f"

// compress shrinks a bundle, if that is worth it. Each of its bytes is copied, replicated and synced before it is written.
func compress(bundle []byte) []byte {
	const least = 64 << 10
	if len(bundle) < least || s2.MaxEncodedLen(len(bundle)) < 0 {
		return bundle
	}
	block := s2.Encode(nil, bundle)
	if len(block) > len(bundle)/4*3 {
		return bundle
	}
	return append([]byte(compressedPrefix), block...)
}

func unbundle(prepared []byte) (_ []topology.Tuple, err error) {
	if block, ok := bytes.CutPrefix(prepared, []byte(compressedPrefix)); ok {
		if prepared, err = s2.Decode(nil, block); err != nil {
			return nil, err
		}
	}
	return topology.Unbundle(prepared)
}
