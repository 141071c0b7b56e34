package store

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/gale/gale/exec/control"
)

// sorted makes a run of changes that are in the order in which they were made.
func sorted(changes control.Entries) run {
	count := 0
	for range changes.All() {
		count++
	}
	s := sorter{run: run{entries: changes, starts: make([]uint32, 0, count)}, spare: make([]sortItem, count)}
	items, deletedAt := make([]sortItem, 0, count), []uint32(nil)
	for rest := changes; count > 0; count-- {
		start := uint32(len(changes) - len(rest))
		var key, value []byte
		key, value, rest, _ = rest.First()
		if from, to, is := control.DeletedRange(key, value); is {
			s.deleted, deletedAt = append(s.deleted, bounds{bytes.Clone(from), bytes.Clone(to)}), append(deletedAt, start)
		} else {
			items = append(items, sortItem{start: start})
		}
	}
	s.sort(items, 0)
	for i, b := range s.deleted {
		s.run = s.without(b, deletedAt[i])
	}
	return s.run
}

// sorter is a stable radix sort, on eight bytes of the keys at a time. A comparison sort takes four times as long, mostly to fetch keys.
type sorter struct {
	run
	spare []sortItem
}

type sortItem struct {
	digits [8]byte
	start  uint32
}

// fewItems are sorted by comparing them.
const fewItems = 24

// sort adds to the run some items whose keys, if padded with zeros, agree up to a depth.
func (s *sorter) sort(items []sortItem, depth int) {
	var differing uint64
	longest := 0
	for i := 0; i < len(items) && len(items) > fewItems; i++ {
		key := keyAt(s.entries, items[i].start)
		items[i].digits, longest = [8]byte{}, max(longest, len(key))
		copy(items[i].digits[:], key[min(depth, len(key)):])
		differing |= binary.BigEndian.Uint64(items[i].digits[:]) ^ binary.BigEndian.Uint64(items[0].digits[:])
	}
	if longest <= depth {
		s.compare(items)
		return
	}
	for digit := 7; differing != 0; digit, differing = digit-1, differing>>8 {
		if byte(differing) != 0 {
			s.distribute(items, digit)
		}
	}
	for len(items) > 0 {
		same := 1
		for same < len(items) && items[same].digits == items[0].digits {
			same++
		}
		s.sort(items[:same], depth+8)
		items = items[same:]
	}
}

func (s *sorter) distribute(items []sortItem, digit int) {
	var places [256]uint32
	for i := range items {
		places[items[i].digits[digit]]++
	}
	var sum uint32
	for i, count := range places {
		places[i], sum = sum, sum+count
	}
	for _, item := range items {
		place := &places[item.digits[digit]]
		s.spare[*place] = item
		*place++
	}
	copy(items, s.spare)
}

// compare adds the last item of each key.
func (s *sorter) compare(items []sortItem) {
	order := func(a, b sortItem) int { return bytes.Compare(keyAt(s.entries, a.start), keyAt(s.entries, b.start)) }
	slices.SortStableFunc(items, order)
	for i, item := range items {
		if i+1 == len(items) || order(item, items[i+1]) != 0 {
			s.starts = append(s.starts, item.start)
		}
	}
}
