package store

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/bloom"
)

// run is changes in the order of their keys, with one for each key. It never changes.
type run struct {
	entries control.Entries
	// starts has where each change is in entries.
	starts []uint32
	// deleted is ranges that were deleted before those changes. Earlier runs have lost their changes in them, so they bear only on the data.
	deleted []bounds
	// filter has the keys, but only in a run that is to be read.
	filter bloom.Filter
}

// filtered returns the runs, each with a filter. Most keys that are read have not changed lately, since workers cache those.
func (rs runs) filtered() runs {
	if !slices.ContainsFunc(rs, func(r run) bool { return r.filter == nil }) {
		return rs
	}
	rs = slices.Clone(rs)
	for i := range rs {
		if r := &rs[i]; r.filter == nil {
			r.filter = make([]uint64, len(r.starts)/5+1)
			for _, start := range r.starts {
				r.filter.Add(xxh3.Hash(keyAt(r.entries, start)))
			}
		}
	}
	return rs
}

type bounds struct{ from, to []byte }

// without returns the run less the changes in a range that begin before an offset.
func (r run) without(b bounds, before uint32) run {
	first, end := r.search(b.from), r.search(b.to)
	if first < end {
		kept := slices.DeleteFunc(slices.Clone(r.starts[first:end]), func(start uint32) bool { return start < before })
		r.starts = slices.Concat(r.starts[:first], kept, r.starts[end:])
	}
	return r
}

func (r run) at(i int) (key, value []byte) {
	key, value, _, _ = r.entries[r.starts[i]:].First()
	return key, value
}

func keyAt(entries control.Entries, start uint32) []byte {
	size, width := binary.Uvarint(entries[start:])
	return entries[int(start)+width:][:size]
}

// search returns the index of the first key that is not below another.
func (r run) search(key []byte) int {
	return sort.Search(len(r.starts), func(i int) bool { return bytes.Compare(keyAt(r.entries, r.starts[i]), key) >= 0 })
}

// runs are oldest first, so a later one's change of a key is the one that counts.
type runs []run

// with returns the runs and a later one. It merges those of like size, so that there are only about log n.
func (rs runs) with(later run) runs {
	rs = append(slices.Clip(rs), later)
	for _, b := range later.deleted {
		for i := range len(rs) - 1 {
			rs[i] = rs[i].without(b, math.MaxUint32)
		}
	}
	first, size := len(rs)-1, len(later.entries)
	for ; first > 0 && len(rs[first-1].entries) <= 2*size && size < largestMerged; first-- {
		size += len(rs[first-1].entries)
	}
	if first == len(rs)-1 {
		return rs
	}
	merged := run{entries: make(control.Entries, 0, size), deleted: rs[first:].deleted()}
	for c := rs[first:].from(nil); c.valid(); c.next() {
		merged.starts, merged.entries = append(merged.starts, uint32(len(merged.entries))), merged.entries.With(c.key, c.value)
	}
	return append(rs[:first:first], merged)
}

// largestMerged keeps offsets within 32 bits, and one merge short.
const largestMerged = 64 << 20

// get returns a key's latest change, which is nil for a deletion. The runs must have filters.
func (rs runs) get(key []byte) (value []byte, changed bool) {
	hash := xxh3.Hash(key)
	for _, r := range slices.Backward(rs) {
		if !r.filter.MayHave(hash) {
			continue
		}
		if i := r.search(key); i < len(r.starts) {
			if found, value := r.at(i); bytes.Equal(found, key) {
				return value, true
			}
		}
	}
	return nil, false
}

func (rs runs) deleted() (all []bounds) {
	for _, r := range rs {
		all = append(all, r.deleted...)
	}
	return all
}

// deletedUpTo returns the end of a deleted range that has a key, or nil.
func (rs runs) deletedUpTo(key []byte) []byte {
	for i := range rs {
		for _, b := range rs[i].deleted {
			if bytes.Compare(key, b.from) >= 0 && bytes.Compare(key, b.to) < 0 {
				return b.to
			}
		}
	}
	return nil
}

// cursor goes through the latest change of each key, in order.
type cursor struct {
	// heads has the runs with more to come. The first has the key and the value.
	heads      []head
	key, value []byte
}

type head struct {
	run
	key, value []byte
	age        int
}

// from returns a cursor at the first key that is not below another.
func (rs runs) from(key []byte) *cursor {
	c := new(cursor)
	for i, r := range rs {
		if r.starts = r.starts[r.search(key):]; len(r.starts) > 0 {
			c.heads = slices.Insert(c.heads, 0, head{run: r, age: len(rs) - i})
			c.settle()
		}
	}
	return c
}

func (c *cursor) valid() bool { return len(c.heads) > 0 }

func (c *cursor) next() {
	for passed := c.key; c.valid() && bytes.Equal(c.key, passed); {
		c.heads[0].starts = c.heads[0].starts[1:]
		c.settle()
	}
}

// settle reads the first head's entry, and moves it to its place.
func (c *cursor) settle() {
	h := c.heads
	if len(h[0].starts) > 0 {
		h[0].key, h[0].value = h[0].at(0)
		for i := 1; i < len(h) && h[i].before(&h[i-1]); i++ {
			h[i], h[i-1] = h[i-1], h[i]
		}
	} else if c.heads = h[1:]; !c.valid() {
		return
	}
	c.key, c.value = c.heads[0].key, c.heads[0].value
}

func (h *head) before(other *head) bool {
	order := bytes.Compare(h.key, other.key)
	return order < 0 || order == 0 && h.age < other.age
}
