package stats

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// Figure names one thing that is measured. Times are in nanoseconds.
type Figure string

// The sums of a tally.
const (
	Emitted     Figure = "emitted"
	Transferred Figure = "transferred"
	Executed    Figure = "executed"
	Acked       Figure = "acked"
	Failed      Figure = "failed"
	SetAside    Figure = "rejected"
	Restarts    Figure = "restarts"
	// Finished counts a spout's tuples that have been acked and, in transactions, have committed.
	Finished Figure = "finished"
	// Elapsed is how long a task has been measured. Its executor was Busy for part of that, and HeldBack for another.
	Elapsed  Figure = "elapsed"
	Busy     Figure = "busy"
	HeldBack Figure = "held_back"
	// OwnBusy is a task's share of Busy, where an executor runs several.
	OwnBusy Figure = "own_busy"
	// CPU is a worker's.
	CPU     Figure = "cpu"
	Counter Figure = "counter"
)

// The samples of a tally. Observed is a user's histogram, and also the sum of its values.
const (
	ExecuteTime  Figure = "execute"
	ProcessTime  Figure = "process"
	CompleteTime Figure = "complete"
	CommitTime   Figure = "commit"
	Observed     Figure = "histogram"
)

// The levels of a measure.
const (
	// Pending counts a spout's open trees, or the inputs that a bolt holds.
	Pending Figure = "pending"
	// Backlog counts the inputs that have committed while they wait at a bolt.
	Backlog Figure = "backlog"
	// LagRecords counts a spout's input that is not finished, and LagBytes what of it is unread. LagUnknown means that they leave out its source.
	LagRecords Figure = "lag_records"
	LagBytes   Figure = "lag_bytes"
	LagUnknown Figure = "lag_unknown"
	// LagTime is the seconds that those records would take at the recent rate. Nodes work it out.
	LagTime Figure = "lag_time"
	// Keyed counts the recent inputs of a bolt with a fields grouping, and HotKey those with one key, as JSON.
	Keyed  Figure = "keyed"
	HotKey Figure = "hot_key"
	// Watermark is in Unix milliseconds.
	Watermark Figure = "watermark"
	// Memory is a worker's, in bytes.
	Memory Figure = "memory"
	Gauge  Figure = "gauge"
)

// HotKeys is how many of a component's commonest keys are shown.
const HotKeys = 5

const figureSeparator = "\x00"

// Of narrows a figure to a stream, to an input's component and stream, or to one of a user's metrics.
func (f Figure) Of(names ...string) Figure {
	return f + figureSeparator + Figure(strings.Join(names, figureSeparator))
}

// Split undoes Of for one name.
func (f Figure) Split() (base Figure, name string) {
	before, name, _ := strings.Cut(string(f), figureSeparator)
	return Figure(before), name
}

// Tally holds figures that add up, over tasks and over time. What is absent is zero.
type Tally struct {
	Sums    map[Figure]float64   `json:"sums,omitempty"`
	Samples map[Figure]Histogram `json:"samples,omitempty"`
}

// Count adds to one sum.
func (t *Tally) Count(f Figure, n float64) {
	if n == 0 {
		return
	}
	if t.Sums == nil {
		t.Sums = map[Figure]float64{}
	}
	if t.Sums[f] += n; t.Sums[f] == 0 {
		delete(t.Sums, f)
	}
}

// Sample adds to one bucket of a histogram.
func (t *Tally) Sample(f Figure, bucket int, n float64) {
	if t.Samples == nil {
		t.Samples = map[Figure]Histogram{}
	}
	h := t.Samples[f]
	if h == nil {
		h = Histogram{}
		t.Samples[f] = h
	}
	h[bucket] += n
}

// Add adds other's figures, with its sums multiplied by a factor. It keeps nothing of other's.
func (t *Tally) Add(other Tally, factor float64) {
	for f, n := range other.Sums {
		t.Count(f, n*factor)
	}
	for f, h := range other.Samples {
		for bucket, n := range h {
			t.Sample(f, bucket, n)
		}
	}
}

// Since returns what has been added to a tally since it was earlier.
func (t Tally) Since(earlier Tally) (change Tally) {
	change.Add(Tally{Sums: t.Sums}, 1)
	change.Add(Tally{Sums: earlier.Sums}, -1)
	for f, h := range t.Samples {
		for bucket, n := range h {
			if n -= earlier.Samples[f][bucket]; n > 0 {
				change.Sample(f, bucket, n)
			}
		}
	}
	return change
}

// Histogram counts values by bucket. As in Latencies, there are eight to each doubling.
type Histogram map[int]float64

// bucketShift leaves a float's exponent and the first three bits of its mantissa.
const bucketShift = 49

// Bucket returns the bucket of a value. Bucket 0 has those that are not positive.
func Bucket(value float64) int { return int(math.Float64bits(max(value, 0)) >> bucketShift) }

func middleOf(bucket int) float64 {
	if bucket == 0 {
		return 0
	}
	return math.Float64frombits(uint64(bucket)<<bucketShift | 1<<(bucketShift-1))
}

// Total returns how many values there are, and about what they add up to.
func (h Histogram) Total() (count, sum float64) {
	for bucket, n := range h {
		count, sum = count+n, sum+n*middleOf(bucket)
	}
	return count, sum
}

// Quantiles returns, for each of some rising shares, the value that so many do not exceed. With no values all are 0.
func (h Histogram) Quantiles(shares ...float64) []float64 {
	total, _ := h.Total()
	values, seen := make([]float64, 0, len(shares)), 0.0
	for _, bucket := range slices.Sorted(maps.Keys(h)) {
		for seen += h[bucket]; len(values) < len(shares) && seen >= shares[len(values)]*total; {
			values = append(values, middleOf(bucket))
		}
	}
	return values[:len(shares)]
}

// Measure is all that one start of a worker has measured of a task or, for task 0, of itself.
type Measure struct {
	Task      int    `json:"task"`
	Component string `json:"component"`
	// Index is the task's place among its component's.
	Index int `json:"index,omitempty"`
	Tally
	// Levels are how things stand now. A task that has left the worker has none.
	Levels map[Figure]float64 `json:"levels,omitempty"`
}
