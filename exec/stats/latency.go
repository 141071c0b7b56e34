package stats

import (
	"maps"
	"math/bits"
	"slices"
	"time"
)

// Latencies counts sampled times by bucket. There are eight buckets to each doubling,
// so the middle of a bucket is within 7% of any time in it.
type Latencies map[int]uint64

// LatencyBuckets is the number of buckets. The last takes every time past two hours.
const LatencyBuckets = 41 * 8

// LatencyBucket returns the bucket of a time.
func LatencyBucket(d time.Duration) int {
	n := uint64(max(d, 0))
	shift := max(bits.Len64(n)-4, 0)
	return min(shift*8+int(n>>shift), LatencyBuckets-1)
}

// LatencyIn returns the middle of a bucket.
func LatencyIn(bucket int) time.Duration {
	shift := max(bucket/8-1, 0)
	return time.Duration(bucket-shift*8)<<shift + time.Duration(1)<<shift/2
}

// Add adds other's samples to l, which must not be nil.
func (l Latencies) Add(other Latencies) {
	for bucket, count := range other {
		l[bucket] += count
	}
}

// Quantile returns the time that a share q of the samples do not exceed, or 0 if there are none.
func (l Latencies) Quantile(q float64) time.Duration {
	var total, seen uint64
	for _, count := range l {
		total += count
	}
	for _, bucket := range slices.Sorted(maps.Keys(l)) {
		if seen += l[bucket]; float64(seen) >= q*float64(total) {
			return LatencyIn(bucket)
		}
	}
	return 0
}
