package state

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

// binsInBudget is how many bins a full archive has, so its horizon moves in steps of that share.
const binsInBudget = 32

// extent is how one task's entries of an archive are spread over time.
type extent struct {
	// horizon is the time up to which they are forgotten, and latest that of the last.
	horizon, latest int64
	// bins are in order. Each counts the entries after the bin before it, up to its own time.
	bins []bin
}

type bin struct {
	through int64
	bytes   int
}

func newExtent() extent { return extent{horizon: math.MinInt64, latest: math.MinInt64} }

// count leaves out timeless entries, which are never forgotten.
func (e *extent) count(at int64, bytes, budget int) {
	if e.latest = max(e.latest, at); at == tuple.Timeless {
		return
	}
	i, _ := slices.BinarySearchFunc(e.bins, at, func(b bin, at int64) int { return cmp.Compare(b.through, at) })
	switch small := budget / binsInBudget; {
	case i < len(e.bins) && (e.bins[i].through == at || e.bins[i].bytes < small):
	case i > 0 && e.bins[i-1].bytes < small:
		i--
		e.bins[i].through = at
	default:
		e.bins = slices.Insert(e.bins, i, bin{through: at})
	}
	e.bins[i].bytes += bytes
}

// shrink drops the oldest bins until the rest fit a budget or are needed, and returns the time of the last that it dropped.
func (e *extent) shrink(budget int, needed int64) (through int64) {
	total := 0
	for _, b := range e.bins {
		total += b.bytes
	}
	for through = math.MinInt64; len(e.bins) > 1 && total > budget && e.bins[0].through <= needed; e.bins = e.bins[1:] {
		through, total = e.bins[0].through, total-e.bins[0].bytes
	}
	return through
}

func (e *extent) append(buf []byte) []byte {
	buf = binary.AppendVarint(binary.AppendVarint(buf, e.horizon), e.latest)
	for _, b := range e.bins {
		buf = binary.AppendVarint(binary.AppendVarint(buf, b.through), int64(b.bytes))
	}
	return buf
}

// restore takes the extents that tasks have stored, each under its range of key groups, and reports whether there was any.
// A task with a new range gets its share of the bins of those that overlap it.
func (e *extent) restore(stored control.Entries, first, end int) (found bool) {
	var own, shares []bin
	for key, value := range stored.All() {
		from, to := int(binary.BigEndian.Uint32(key[len(key)-8:])), int(binary.BigEndian.Uint32(key[len(key)-4:]))
		_, value, _ := control.SplitExpiry(value, time.Time{})
		r := tuple.Reader{Rest: string(value)}
		e.horizon, e.latest, found = max(e.horizon, r.Varint()), max(e.latest, r.Varint()), true
		for overlap := min(to, end) - max(from, first); overlap > 0 && r.Rest != "" && r.Err() == nil; {
			b := bin{r.Varint(), int(r.Varint()) * overlap / (to - from)}
			if shares = append(shares, b); from == first && to == end {
				own = append(own, b)
			}
		}
	}
	if e.bins = own; own == nil {
		e.bins = slices.SortedFunc(slices.Values(shares), func(a, b bin) int { return cmp.Compare(a.through, b.through) })
	}
	e.bins = slices.DeleteFunc(e.bins, func(b bin) bool { return b.through <= e.horizon })
	return found
}
