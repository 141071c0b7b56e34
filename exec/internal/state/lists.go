package state

import (
	"encoding/binary"
	"iter"
	"slices"
	"unsafe"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// Lists is a state with a list for each key, which grows at its end and shrinks at its start.
type Lists[T any] struct {
	cells[items[T]]
	coding Coding[T]
	log    undoLog[listBefore[T]]
}

// items is one key's list. Each item is stored under its index.
type items[T any] struct {
	// all is the latest items. Those just before it, as many as unloaded, are only in the store.
	all      []indexed[T]
	unloaded uint64
	// The indexes from stored up to saved have been saved, and those of them that are before the first item are to be deleted.
	stored, saved, next uint64
	// bytes is the size of the saved items in all, and dropped counts those before it that its array still has.
	bytes, dropped int
	large          *largeList[T]
}

type indexed[T any] struct {
	item[T]
	index uint64
}

type listBefore[T any] struct {
	at  *items[T]
	was items[T]
}

// OpenLists adds a state to a scope.
func OpenLists[T any](s *Scope, slot conf.Slot, coding Coding[T]) *Lists[T] {
	l := &Lists[T]{coding: coding}
	l.open(s, slot, l)
	return l
}

// loadedFrom returns the index after the unloaded items.
func (c *items[T]) loadedFrom() uint64 {
	if len(c.all) > 0 {
		return c.all[0].index
	}
	return c.next
}

func (c *items[T]) first() uint64 { return c.loadedFrom() - c.unloaded }
func (c *items[T]) len() int      { return int(c.unloaded) + len(c.all) }

// shift takes the first items out of all. It leaves them in the array, for an undo or an iteration.
func (c *items[T]) shift(n int) {
	for i := range n {
		c.bytes -= c.all[i].size
	}
	c.all, c.dropped = c.all[n:], c.dropped+n
}

// live returns a key's cell, less the items at the start that have expired.
func (l *Lists[T]) live(key string) ref[items[T]] {
	r := l.get(key)
	if r.cell != nil {
		l.skipExpiredUnloaded(r)
		l.skipExpired(&r.contents)
	}
	return r
}

func (l *Lists[T]) skipExpired(c *items[T]) {
	for c.unloaded == 0 && len(c.all) > 0 && l.scope.expired(c.all[0].expiry) {
		c.shift(1)
	}
}

// Len returns the length of a key's list.
func (l *Lists[T]) Len(key string) int {
	if r := l.live(key); r.cell != nil {
		return r.contents.len()
	}
	return 0
}

// All yields a key's items, oldest first.
func (l *Lists[T]) All(key string) iter.Seq[T] {
	r := l.live(key)
	var list items[T]
	if r.cell != nil {
		list = r.contents
	}
	return func(yield func(T) bool) {
		each := func(some []indexed[T]) (whole bool) {
			return !slices.ContainsFunc(some, func(it indexed[T]) bool { return !yield(it.value) })
		}
		for from, to := list.first(), list.loadedFrom(); from < to; {
			var page []indexed[T]
			if page, from = l.pageAt(r, from, to); !each(page) {
				return
			}
		}
		each(list.all)
	}
}

func (l *Lists[T]) change(key string, found ref[items[T]]) *items[T] {
	c := &l.edit(key, found).contents
	l.log.add(l.scope, listBefore[T]{c, *c})
	return c
}

// A new list's first index is the transaction's number, shifted by indexBits. So it is above any that an expired list has left in the store.
const indexBits = 24

// Append adds an item.
func (l *Lists[T]) Append(key string, value T) {
	c := l.change(key, l.get(key))
	if c.next == 0 {
		first := l.scope.Number << indexBits
		c.stored, c.saved, c.next = first, first, first
	}
	c.all, c.next = append(c.all, indexed[T]{item[T]{value: value}, c.next}), c.next+1
	l.scope.changed += int(unsafe.Sizeof(c.all[0])) + mapOverhead
}

// Drop removes up to n of the oldest items.
func (l *Lists[T]) Drop(key string, n int) {
	r := l.live(key)
	if r.cell == nil || min(n, r.contents.len()) <= 0 {
		return
	}
	c := l.change(key, r)
	unloaded := min(n, int(c.unloaded))
	c.unloaded -= uint64(unloaded)
	c.shift(min(n-unloaded, len(c.all)))
}

func (l *Lists[T]) stepped() bool { return l.log.stepped(l.scope) }

func (l *Lists[T]) undo() bool {
	return l.log.undo(l.scope, func(b *listBefore[T]) bool {
		*b.at = b.was
		return true
	})
}

func (l *Lists[T]) load(r ref[items[T]], sub, stored []byte) (err error) {
	c, it := &r.contents, indexed[T]{index: binary.BigEndian.Uint64(sub)}
	if expiry, value, live := control.SplitExpiry(stored, l.scope.Now); live {
		err = l.coding.load(&it.item, expiry, string(value))
		c.all, c.bytes = append(c.all, it), c.bytes+it.size
	}
	c.saved, c.next = it.index+1, it.index+1
	c.stored = c.first()
	l.resize(r)
	return err
}

// deletedOneByOne is the most items that are; more go as a range, which slows reads of the store until it is compacted.
const deletedOneByOne = 4096

func (l *Lists[T]) save(r ref[items[T]], w *writer) error {
	c := &r.contents
	var sub [8]byte
	l.skipExpired(c)
	end := min(c.first(), c.saved)
	if end > c.stored+deletedOneByOne {
		w.changes.DeleteRange(w.group, itemKey(w.cell, c.stored), itemKey(w.cell, end))
		c.stored = end
	}
	for ; c.stored < end; c.stored++ {
		w.put(binary.BigEndian.AppendUint64(sub[:0], c.stored), nil)
	}
	for i := max(len(c.all)-int(c.next-c.saved), 0); i < len(c.all); i++ {
		it := &c.all[i]
		if err := l.coding.saveItem(&it.item, binary.BigEndian.AppendUint64(sub[:0], it.index), w); err != nil {
			return err
		}
		c.bytes += it.size
	}
	c.stored, c.saved = c.first(), c.next
	l.resize(r)
	return nil
}

func itemKey(prefix []byte, index uint64) []byte {
	return binary.BigEndian.AppendUint64(slices.Clip(prefix), index)
}

func (l *Lists[T]) resize(r ref[items[T]]) {
	c := &r.contents
	if c.dropped > len(c.all) {
		c.all, c.dropped = slices.Clone(c.all), 0
	}
	bytes, count := c.bytes, c.dropped+len(c.all)
	if c.large != nil {
		bytes, count = bytes+c.large.bytes, count+len(c.large.page)
	}
	l.annotate(r, note{size: noteSize + 2*bytes + count*int(unsafe.Sizeof(indexed[T]{}))}, c.len() > 0)
}
