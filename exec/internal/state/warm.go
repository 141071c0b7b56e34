package state

import (
	"runtime"
	"slices"
)

// A table that is far larger than the CPU's cache costs two trips to memory for each key, one after the other.
// A loop that only loads has many of those under way at once, and leaves the rest of the work to find them in the cache.

// manyCells is how many a scope has before that is worth a pass over a batch's keys.
const manyCells = 1 << 16

// warmedAtOnce is how many cells are loaded ahead of their saving.
const warmedAtOnce = 64

// OutgrowsCPU reports whether Warm could be of use.
func (s *Scope) OutgrowsCPU() bool {
	return slices.ContainsFunc(s.tables, func(t table) bool { return t.count() > manyCells })
}

// Hash returns what Warm takes for a key.
func Hash(key string) uint64 { return imprintOf(key).hash }

// Warm brings the cells of some keys into the CPU's cache. That has room for about a hundred.
func (s *Scope) Warm(hashes []uint64) {
	for _, t := range s.tables {
		t.warm(hashes)
	}
}

func (x *index[C]) warm(hashes []uint64) {
	if x.count < manyCells/4 {
		return
	}
	var sum uint32
	for _, hash := range hashes {
		if places := x.segments[segmentOf(hash)].places.items; len(places) > 0 {
			sum += places[home(hash, len(places))]
		}
	}
	var room [warmedAtOnce]handle
	found := room[:0]
	for _, hash := range hashes {
		s := &x.segments[segmentOf(hash)]
		for _, place := range s.places.items[home(hash, len(s.places.items)):] {
			if number := place ^ uint32(hash)&^s.mask; place == 0 {
				break
			} else if number <= s.mask {
				found = append(found, handle(segmentOf(hash)<<numberBits|(number-1)))
				break
			}
		}
		if len(found) == len(room) {
			x.warmCells(found)
			found = found[:0]
		}
	}
	x.warmCells(found)
	runtime.KeepAlive(sum)
}

func (s *segment[C]) warmPlaces(hashes []uint64) {
	var sum uint32
	for _, hash := range hashes {
		sum += s.places.items[home(hash, len(s.places.items))]
	}
	runtime.KeepAlive(sum)
}

func (x *index[C]) warmCells(handles []handle) {
	var sum uint32
	for _, h := range handles {
		c := x.at(h).cell
		sum += uint32(c.key[0]) + c.flags
	}
	runtime.KeepAlive(sum)
}
