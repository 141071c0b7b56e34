package state

import (
	"math"
	"runtime"

	"github.com/gale/gale/exec/internal/view"
)

// packed holds small entries as they are stored, in about 8 bytes for a short key and a number. It is for committed values that are not in use.
// It is a hash table of buckets with no overflow: a full one loses its oldest entries.
type packed struct {
	segments [1 << segmentBits]packedSegment
	// bytes is the size of all buckets.
	bytes int
	// lost is told of each key that is dropped.
	lost func(key string)
}

type packedSegment struct {
	buckets block[bucket]
	used    int
}

// bucket is how many of its bytes are in use, and then entries, oldest first.
// An entry is the lengths of its key and value, in half a byte each or else after longLengths in a byte each, and then those.
type bucket [bucketSize]byte

const bucketSize, longLengths, largestPacked = 256, 0xff, 64

func (b *bucket) entries() []byte { return b[1:][:b[0]] }

func firstPacked(entries []byte) (key, value []byte, size int) {
	keySize, valueSize, start := int(entries[0]>>4), int(entries[0]&15), 1
	if entries[0] == longLengths {
		keySize, valueSize, start = int(entries[1]), int(entries[2]), 3
	}
	return entries[start:][:keySize], entries[start+keySize:][:valueSize], start + keySize + valueSize
}

func appendPacked(buf []byte, key string, value []byte) []byte {
	if len(key) < 15 && len(value) < 16 {
		buf = append(buf, byte(len(key)<<4|len(value)))
	} else {
		buf = append(buf, longLengths, byte(len(key)), byte(len(value)))
	}
	return append(append(buf, key...), value...)
}

func (p *packed) bucketOf(hash uint64) (*packedSegment, *bucket) {
	s := &p.segments[segmentOf(hash)]
	if len(s.buckets.items) == 0 {
		return s, nil
	}
	return s, &s.buckets.items[home(hash, len(s.buckets.items))]
}

func (s *packedSegment) remove(b *bucket, at, size int) {
	copy(b.entries()[at:], b.entries()[at+size:])
	b[0], s.used = b[0]-byte(size), s.used-size
}

// take removes a key's entry, and appends its value. It returns nil if there is none.
func (p *packed) take(buf []byte, key string) []byte {
	s, b := p.bucketOf(imprintOf(key).hash)
	if b == nil {
		return nil
	}
	for at, entries := 0, b.entries(); at < len(entries); {
		found, value, size := firstPacked(entries[at:])
		if len(found) == len(key) && (key == "" || found[len(key)-1] == key[len(key)-1] && found[len(key)/2] == key[len(key)/2] && string(found) == key) {
			buf = append(buf, value...)
			s.remove(b, at, size)
			return buf
		}
		at += size
	}
	return nil
}

// put adds an entry for a key that has none, and reports whether it could. The table grows by no more than spare bytes.
// While it can still grow it loses nothing for a new entry.
func (p *packed) put(key string, value []byte, spare int) bool {
	if len(key)+len(value) > largestPacked {
		return false
	}
	hash := imprintOf(key).hash
	s, b := p.bucketOf(hash)
	count := len(s.buckets.items)
	more := min(count/2+1, spare/len(p.segments)/bucketSize)
	grows := more > count/16
	if grows && s.used >= count*bucketSize*5/8 {
		p.resize(s, count+more)
		_, b = p.bucketOf(hash)
	}
	var room [largestPacked + 3]byte
	entry := appendPacked(room[:0], key, value)
	if b == nil || grows && int(b[0])+len(entry) > math.MaxUint8 {
		return false
	}
	p.add(s, b, entry)
	return true
}

func (p *packed) add(s *packedSegment, b *bucket, entry []byte) {
	for int(b[0])+len(entry) > math.MaxUint8 {
		key, _, size := firstPacked(b.entries())
		p.lost(view.String(key))
		s.remove(b, 0, size)
	}
	b[0], s.used = b[0]+byte(copy(b[1+int(b[0]):], entry)), s.used+len(entry)
}

func (p *packed) resize(s *packedSegment, count int) {
	old := s.buckets
	*s, p.bytes = packedSegment{buckets: newBlock[bucket](count)}, p.bytes+(count-len(old.items))*bucketSize
	for i := range old.items {
		for entries := old.items[i].entries(); len(entries) > 0; {
			key, _, size := firstPacked(entries)
			if _, b := p.bucketOf(imprintOf(view.String(key)).hash); b != nil {
				p.add(s, b, entries[:size])
			} else {
				p.lost(view.String(key))
			}
			entries = entries[size:]
		}
	}
	old.free()
}

// shrink takes a quarter from the largest segment.
func (p *packed) shrink() {
	largest := &p.segments[0]
	for i := range p.segments {
		if len(p.segments[i].buckets.items) > len(largest.buckets.items) {
			largest = &p.segments[i]
		}
	}
	p.resize(largest, len(largest.buckets.items)*3/4)
}

func (p *packed) warm(hashes []uint64) {
	var sum byte
	for _, hash := range hashes {
		if _, b := p.bucketOf(hash); b != nil {
			sum += b[0] + b[bucketSize/4] + b[bucketSize/2] + b[bucketSize*3/4]
		}
	}
	runtime.KeepAlive(sum)
}
