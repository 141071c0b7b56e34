package state

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/gale/gale/exec/control"
)

// largeList is what a list has once memory may lack some of its items.
type largeList[T any] struct {
	// page is the stored items from one index up to another, as they were last read.
	page     []indexed[T]
	from, to uint64
	bytes    int
	// The items before the index saved can be read again once the transaction savedBy has settled.
	saved, savedBy uint64
}

// pageAt returns some of the unloaded items from one index up to another, and where the rest begin.
func (l *Lists[T]) pageAt(r ref[items[T]], from, to uint64) (_ []indexed[T], rest uint64) {
	large := r.contents.large
	if from < large.from || from >= large.to {
		prefix, _, group := l.prefixOf(nil, l.byKey.keyOf(r))
		answer := l.scope.readSpan(group, itemKey(prefix, from), itemKey(prefix, to), min(rangeRead, l.scope.readLimit())/4)
		large.page, large.from, large.to, large.bytes = nil, from, to, len(answer.Entries)
		for stored, value := range answer.Entries.All() {
			it := indexed[T]{index: binary.BigEndian.Uint64(stored[len(prefix):])}
			if expiry, value, live := control.SplitExpiry(value, l.scope.Now); live {
				l.check(l.coding.load(&it.item, expiry, string(value)))
				large.page = append(large.page, it)
			}
			if answer.Cut {
				large.to = it.index + 1
			}
		}
		l.resize(r)
	}
	at := func(index uint64) int {
		i, _ := slices.BinarySearchFunc(large.page, index, func(it indexed[T], index uint64) int { return cmp.Compare(it.index, index) })
		return i
	}
	return large.page[at(from):at(to)], min(large.to, to)
}

func (l *Lists[T]) skipExpiredUnloaded(r ref[items[T]]) {
	for c := &r.contents; c.unloaded > 0; {
		page, rest := l.pageAt(r, c.first(), c.loadedFrom())
		if i := slices.IndexFunc(page, func(it indexed[T]) bool { return !l.scope.expired(it.expiry) }); i >= 0 {
			c.unloaded = c.loadedFrom() - page[i].index
			return
		}
		c.unloaded = c.loadedFrom() - rest
	}
}

// openLarge finds the last index by bisection, so that it takes as long for any length.
func (l *Lists[T]) openLarge(r ref[items[T]], key string) {
	prefix, end, group := l.prefixOf(nil, key)
	firstFrom := func(index uint64) (_ uint64, found bool) {
		stored, _, _, found := l.scope.readSpan(group, itemKey(prefix, index), end, 1).Entries.First()
		if found {
			index = binary.BigEndian.Uint64(stored[len(prefix):])
		}
		return index, found
	}
	first, _ := firstFrom(0)
	last, beyond := first, uint64(math.MaxInt64)
	for last+1 < beyond {
		if index, found := firstFrom(last + (beyond-last)/2); found {
			last = index
		} else {
			beyond = index
		}
	}
	r.contents = items[T]{unloaded: beyond - first, stored: first, saved: beyond, next: beyond, large: new(largeList[T])}
	l.resize(r)
}

// shed can forget only what was saved before it was last called.
func (l *Lists[T]) shed(r ref[items[T]]) {
	c, s := &r.contents, l.scope
	if c.large == nil {
		c.large = new(largeList[T])
	}
	if c.large.savedBy > s.Settled {
		return
	}
	first, count := c.first(), 0
	for count < len(c.all) && c.all[count].index < c.large.saved {
		count++
	}
	c.shift(count)
	c.unloaded, c.all, c.dropped = c.loadedFrom()-first, slices.Clone(c.all), 0
	c.large.saved, c.large.savedBy = c.saved, s.Number-1
	l.resize(r)
}
