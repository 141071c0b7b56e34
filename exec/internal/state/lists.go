package state

import (
	"encoding/binary"
	"iter"
	"slices"
	"unsafe"

	"github.com/gale/gale/conf"
)

// Lists is a state with a list for each key, which grows at its end and shrinks at its start.
type Lists[T any] struct {
	cells[items[T]]
	coding Coding[T]
	log    undoLog[listBefore[T]]
}

type items[T any] struct {
	// all[:saved] are stored, each under its index. Those of dropped are stored too, and are to be deleted.
	all     []indexed[T]
	saved   int
	dropped []uint64
	next    uint64
	bytes   int
}

type indexed[T any] struct {
	item[T]
	index uint64
}

// OpenLists adds a state to a scope.
func OpenLists[T any](s *Scope, slot conf.Slot, coding Coding[T]) *Lists[T] {
	l := &Lists[T]{coding: coding}
	l.open(s, slot, l)
	return l
}

// live returns a key's items, less those at the start that have expired.
func (l *Lists[T]) live(key string) []indexed[T] {
	c := l.get(key)
	if c == nil {
		return nil
	}
	for list := &c.contents; len(list.all) > 0 && l.scope.expired(list.all[0].expiry); {
		list.shift()
	}
	return c.contents.all
}

func (c *items[T]) shift() {
	c.bytes, c.saved = c.bytes-c.all[0].size, max(c.saved-1, 0)
	c.all[0], c.all = indexed[T]{}, c.all[1:]
}

// Len returns the length of a key's list.
func (l *Lists[T]) Len(key string) int { return len(l.live(key)) }

// All yields a key's items, oldest first.
func (l *Lists[T]) All(key string) iter.Seq[T] {
	all := l.live(key)
	return func(yield func(T) bool) {
		for i := range all {
			if !yield(all[i].value) {
				return
			}
		}
	}
}

// Append adds an item.
func (l *Lists[T]) Append(key string, value T) {
	c := &l.edit(key).contents
	l.log.add(l.scope, listBefore[T]{at: c})
	c.all, c.next = append(c.all, indexed[T]{item[T]{value: value}, c.next}), c.next+1
	l.scope.changed += int(unsafe.Sizeof(c.all[0])) + mapOverhead
}

// Drop removes up to n of the oldest items.
func (l *Lists[T]) Drop(key string, n int) {
	if n = min(n, l.Len(key)); n <= 0 {
		return
	}
	c := &l.edit(key).contents
	l.log.add(l.scope, listBefore[T]{at: c, dropped: slices.Clone(c.all[:n]), saved: min(c.saved, n)})
	for range n {
		if c.saved > 0 {
			c.dropped = append(c.dropped, c.all[0].index)
		}
		c.shift()
	}
}

// listBefore undoes a Drop, of whose items some were saved, or else an Append.
type listBefore[T any] struct {
	at      *items[T]
	dropped []indexed[T]
	saved   int
}

func (l *Lists[T]) stepped() bool { return l.log.stepped(l.scope) }

func (l *Lists[T]) undo() bool {
	return l.log.undo(l.scope, func(b *listBefore[T]) bool {
		c := b.at
		if b.dropped == nil {
			c.all, c.next = slices.Delete(c.all, len(c.all)-1, len(c.all)), c.next-1
			return true
		}
		for _, it := range b.dropped {
			c.bytes += it.size
		}
		c.all, c.saved, c.dropped = append(b.dropped, c.all...), c.saved+b.saved, c.dropped[:len(c.dropped)-b.saved]
		return true
	})
}

func (l *Lists[T]) load(c *items[T], sub []byte, expiry int64, value string) error {
	c.all = append(c.all, indexed[T]{index: binary.BigEndian.Uint64(sub)})
	c.next, c.saved, c.bytes = c.all[c.saved].index+1, c.saved+1, c.bytes+len(value)
	return l.coding.load(&c.all[c.saved-1].item, expiry, value)
}

func (l *Lists[T]) save(c *items[T], w *writer) error {
	var sub [8]byte
	for _, index := range c.dropped {
		w.put(binary.BigEndian.AppendUint64(sub[:0], index), nil)
	}
	for c.dropped = nil; c.saved < len(c.all); c.saved++ {
		it := &c.all[c.saved]
		if err := l.coding.save(&it.item, binary.BigEndian.AppendUint64(sub[:0], it.index), w); err != nil {
			return err
		}
		c.bytes += it.size
	}
	for len(c.all) > 0 && l.scope.expired(c.all[0].expiry) {
		c.shift()
	}
	return nil
}

func (l *Lists[T]) size(c *items[T]) int {
	return 2*c.bytes + len(c.all)*int(unsafe.Sizeof(indexed[T]{}))
}
