package kafka

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// pools lets the client use again the memory of fetched batches whose records have all been acked.
type pools struct {
	records slabs[kgo.Record]
	bytes   slabs[byte]
	// growth is about the most by which recent batches grew when they were decompressed, in sixteenths.
	growth atomic.Int64
}

// mostGuessed bounds the memory that is taken for a batch whose size is not known yet.
const mostGuessed = 4 << 20

func (p *pools) GetRecords(n int) []kgo.Record  { return p.records.get(n) }
func (p *pools) PutRecords(slab []kgo.Record)   { p.records.put(slab) }
func (p *pools) PutDecompressBytes(slab []byte) { p.bytes.put(slab) }

// GetDecompressBytes guesses. The client makes a larger slice if it must.
func (p *pools) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	return p.bytes.get(int(min(int64(len(compressed))*p.growth.Load()/16, mostGuessed)))
}

func (p *pools) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, m kgo.FetchBatchMetrics) {
	if m.CompressionType != 0 && m.CompressedBytes > 0 {
		seen := min(int64(m.UncompressedBytes)*17/int64(m.CompressedBytes), 16*32) + 1
		p.growth.Store(max(seen, p.growth.Load()*15/16))
	}
}

// slabs has four sizes of slice for each power of two, since the client clears the whole of one that it gives back.
type slabs[T any] struct{ bySize [4 * bits.UintSize]sync.Pool }

// sizeClass returns the largest size that is at most n, which is 4 or more, and its number.
func sizeClass(n int) (size, class int) {
	shift := bits.Len(uint(n)) - 3
	return n >> shift << shift, 4*shift + n>>shift - 4
}

func (s *slabs[T]) get(n int) []T {
	n = max(n, 4)
	size, class := sizeClass(n + 1<<(bits.Len(uint(n))-3) - 1)
	if slab, ok := s.bySize[class].Get().(*[]T); ok {
		return *slab
	}
	return make([]T, size)
}

func (s *slabs[T]) put(slab []T) {
	if cap(slab) >= 4 {
		size, class := sizeClass(cap(slab))
		s.bySize[class].Put(new(slab[:size:size]))
	}
}
