package store

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/gale/gale/exec/control"
)

// sorted makes a run of changes that are in the order in which they were made.
func sorted(changes control.Entries) run { return new(sorter).sort(changes) }

// sorter is a stable radix sort, on eight bytes of the keys at a time. A comparison sort takes four times as long, mostly to fetch keys.
type sorter struct {
	run
	items, spare []sortItem
}

type sortItem struct {
	digits uint64
	// start is where its entry is, and size is that of its key.
	start, size uint32
}

// fewItems are sorted by comparing them.
const fewItems = 12

// sort returns a run that is good until the next call.
func (s *sorter) sort(changes control.Entries) run {
	s.run, s.items = run{entries: changes, starts: s.starts[:0]}, s.items[:0]
	var deletedAt []uint32
	for rest := changes; len(rest) > 0; {
		start := uint32(len(changes) - len(rest))
		key, value, after, whole := rest.First()
		if rest = after; len(key) > 0 {
			s.items = append(s.items, sortItem{start: start, size: uint32(len(key))})
		} else if from, to, is := control.DeletedRange(key, value); is && whole {
			s.deleted, deletedAt = append(s.deleted, bounds{bytes.Clone(from), bytes.Clone(to)}), append(deletedAt, start)
		}
	}
	s.spare = slices.Grow(s.spare[:0], len(s.items))
	s.add(s.items, 0)
	for i, b := range s.deleted {
		s.run = s.without(b, deletedAt[i])
	}
	return s.run
}

func (s *sorter) keyOf(item sortItem) []byte {
	return s.entries[item.start+uint32(bits.Len32(item.size)+6)/7:][:item.size]
}

// digitsOf returns eight bytes of a key, padded with zeros.
func digitsOf(key []byte, depth int) uint64 {
	if left := len(key) - depth; left >= 8 {
		return binary.BigEndian.Uint64(key[depth:])
	} else if left <= 0 {
		return 0
	} else if len(key) >= 8 {
		return binary.BigEndian.Uint64(key[len(key)-8:]) << (64 - 8*left)
	}
	var padded [8]byte
	copy(padded[:], key[depth:])
	return binary.BigEndian.Uint64(padded[:])
}

// add adds to the run the last item of each key, of some whose keys, if padded with zeros, agree up to a depth.
func (s *sorter) add(items []sortItem, depth int) {
	var differing uint64
	for i := range items {
		items[i].digits = digitsOf(s.keyOf(items[i]), depth)
		differing |= items[i].digits ^ items[0].digits
	}
	s.order(items, differing)
	for len(items) > 0 {
		same, sizesDiffer, longest := 1, false, items[0].size
		for ; same < len(items) && items[same].digits == items[0].digits; same++ {
			sizesDiffer, longest = sizesDiffer || items[same].size != items[0].size, max(longest, items[same].size)
		}
		switch {
		case same > 1 && int(longest) > depth+8:
			s.add(items[:same], depth+8)
		case sizesDiffer:
			s.addBySize(items[:same])
		default:
			s.starts = append(s.starts, items[same-1].start)
		}
		items = items[same:]
	}
}

// addBySize is add for keys that differ only in how many zeros they end with.
func (s *sorter) addBySize(items []sortItem) {
	slices.SortStableFunc(items, func(a, b sortItem) int { return int(a.size) - int(b.size) })
	for i, item := range items {
		if i+1 == len(items) || item.size != items[i+1].size {
			s.starts = append(s.starts, item.start)
		}
	}
}

// order sorts items by their digits, of which only some bits differ.
func (s *sorter) order(items []sortItem, differing uint64) {
	if len(items) <= fewItems {
		for i := 1; i < len(items); i++ {
			for j := i; j > 0 && items[j].digits < items[j-1].digits; j-- {
				items[j], items[j-1] = items[j-1], items[j]
			}
		}
		return
	}
	from, to := items, s.spare[:len(items)]
	for differing != 0 {
		shift := uint(bits.TrailingZeros64(differing))
		distribute(to, from, shift)
		from, to, differing = to, from, differing&^(0xff<<shift)
	}
	copy(items, from)
}

func distribute(to, from []sortItem, shift uint) {
	var places [256]uint32
	for i := range from {
		places[byte(from[i].digits>>(shift&63))]++
	}
	var sum uint32
	for i := range places {
		places[i], sum = sum, sum+places[i]
	}
	for _, item := range from {
		place := &places[byte(item.digits>>(shift&63))]
		to[*place] = item
		*place++
	}
}
