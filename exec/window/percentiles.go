package window

import (
	"maps"
	"math"
	"slices"
)

// ExactPercentiles is how many numbers Percentiles keeps as they are.
const ExactPercentiles = 4096

// bucketRatio is the ratio of the bounds of a bucket, whose middle is then within 1% of all that is in it.
const bucketRatio = 1.02

// Percentiles finds values by rank: exactly among up to ExactPercentiles numbers, and to within 1% among more.
type Percentiles struct {
	Exact []float64
	// Buckets counts numbers by the middle of their bucket.
	Buckets map[float64]int64
	// unbounded keeps every number.
	unbounded bool `gale:"-"`
}

// Add takes a number that is not NaN.
func (p *Percentiles) Add(f float64) {
	p.Exact = append(p.Exact, f)
	p.bound()
}

// Merge takes another's numbers.
func (p *Percentiles) Merge(other Percentiles) {
	p.Exact = append(p.Exact, other.Exact...)
	if len(other.Buckets) > 0 && p.Buckets == nil {
		p.Buckets = map[float64]int64{}
	}
	for middle, count := range other.Buckets {
		p.Buckets[middle] += count
	}
	p.bound()
}

func (p *Percentiles) bound() {
	if len(p.Buckets) == 0 {
		if len(p.Exact) <= ExactPercentiles || p.unbounded {
			return
		}
		p.Buckets = map[float64]int64{}
	}
	for _, f := range p.Exact {
		step := math.Round(math.Log(math.Abs(f)) / math.Log(bucketRatio))
		p.Buckets[math.Copysign(math.Pow(bucketRatio, step), f)]++
	}
	if p.Exact = p.Exact[:0]; cap(p.Exact) > 1 {
		p.Exact = nil
	}
}

// At returns the least number that at least that percentage of them are not above. It is NaN for no numbers.
func (p Percentiles) At(percent float64) float64 {
	rankIn := func(count int64) int64 { return max(int64(math.Ceil(percent*float64(count)/100-1e-9)), 1) }
	if len(p.Exact) > 0 {
		return slices.Sorted(slices.Values(p.Exact))[rankIn(int64(len(p.Exact)))-1]
	}
	var total, seen int64
	for _, count := range p.Buckets {
		total += count
	}
	for _, middle := range slices.Sorted(maps.Keys(p.Buckets)) {
		if seen += p.Buckets[middle]; seen >= rankIn(total) {
			return middle
		}
	}
	return math.NaN()
}
