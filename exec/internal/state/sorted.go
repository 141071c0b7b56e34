package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

// Sorted is a state with encoded values for each key, in the order of their sort keys. It caches pages, not whole keys.
// A page is read before it is changed, and stays until the change has settled, so it is always the whole truth for its range.
type Sorted struct {
	byKey index[sortedCell]
	coverage
	slot conf.Slot
	// timed means that each key begins with a time, by which it is stored.
	timed bool
	dirty []*sortedCell
	log   undoLog[sortedBefore]
	// moves counts the events after which an entry may be in another place.
	moves uint64
	// loaded is the size of what has been read since the last eviction.
	loaded int
	// tidied is how many cells were left when the empty ones last went.
	tidied int
}

// sortedCell is what memory has of one key. Eviction empties it, even within a step.
type sortedCell struct {
	key   string
	pages pages
	// dirty is the last transaction that changed it.
	dirty uint64
}

// Get returns one entry's value.
func (t *Sorted) Get(key, sortKey string) (value string, ok bool) {
	c := t.cell(key)
	if c == nil || sortKey >= endOfKeys {
		return "", false
	}
	c, at := t.pageAt(c, sortKey, pointRead)
	p := c.pages[at]
	if i, found := p.find(sortKey); found && !t.scope.expired(p.entries[i].expiry) {
		return p.entries[i].value, true
	}
	return "", false
}

// Set adds or replaces an entry. It keeps the sort key and the value as they are.
func (t *Sorted) Set(key, sortKey, value string) error {
	if err := checkEntry(sortKey, value); err != nil {
		return err
	}
	c := t.cell(key)
	if c == nil {
		c = t.addEmpty(key)
	}
	c, at := t.pageAt(c, sortKey, pointRead)
	t.log.add(t.scope, t.put(c, at, sortedEntry{key: sortKey, value: value, changed: true}))
	return nil
}

func checkEntry(sortKey, value string) error {
	if sortKey >= endOfKeys {
		return errors.New("a bound is not a sort key")
	} else if len(sortKey)+len(value) > tuple.MaxSize {
		return fmt.Errorf("one entry is larger than the limit of %d MiB", tuple.MaxSize>>20)
	}
	return nil
}

// addNew is Set for an entry that is known not to be stored. Where no page covers it, it gets one of its own in place of a read.
func (t *Sorted) addNew(key, sortKey, value string) error {
	if err := checkEntry(sortKey, value); err != nil {
		return err
	}
	c := t.cell(key)
	t.log.add(t.scope, t.put(c, t.coverNew(c, sortKey), sortedEntry{key: sortKey, value: value, changed: true}))
	return nil
}

// coverNew returns the index of the page for a sort key that is known not to be stored.
func (t *Sorted) coverNew(c *sortedCell, sortKey string) int {
	at, found := c.pages.find(sortKey)
	if !found {
		c.pages = slices.Insert(c.pages, at, &page{from: sortKey, to: sortKey + "\x00"})
		t.grow(pageOverhead)
	}
	return at
}

// pin adds to a page an entry that an earlier transaction has saved, and keeps the page until that has settled.
func (t *Sorted) pin(c *sortedCell, at int, e sortedEntry, number uint64) {
	p := c.pages[at]
	if i, found := p.find(e.key); !found {
		p.insert(i, e)
		t.grow(e.size())
	}
	p.dirty, t.moves = max(p.dirty, number), t.moves+1
}

// appendPrefix appends what all of a key's stored keys begin with.
func (t *Sorted) appendPrefix(buf []byte, key string) (_ []byte, group int) {
	if !t.timed {
		group = tuple.GroupOf(key)
		return control.AppendCell(buf, t.slot.ID, group, key), group
	}
	at, key := key[:timeSize], key[timeSize:]
	group = tuple.GroupOf(key)
	buf = binary.BigEndian.AppendUint16(append(control.AppendSlot(buf, t.slot.ID), at...), uint16(group))
	return tuple.AppendText(buf, key), group
}

// sortKeyOf returns the rest of a stored key.
func (t *Sorted) sortKeyOf(stored []byte) []byte {
	if t.timed {
		stored = stored[timeSize:] // which leaves as much before the key as a cell has
	}
	_, sortKey := control.SplitCell(stored)
	return sortKey
}

// Range yields the entries from one sort key up to another. It sees changes made meanwhile beyond the last that it yielded.
func (t *Sorted) Range(key, from, to string, yield func(sortKey, value string) bool) {
	c := t.cell(key)
	for to = min(to, endOfKeys); c != nil && from < to; {
		var at int
		c, at = t.pageAt(c, from, rangeRead)
		p, moves, key := c.pages[at], t.moves, c.key
		first, _ := p.find(from)
		from = p.to
		for _, e := range p.entries[first:] {
			if e.key >= to || !t.scope.expired(e.expiry) && !yield(e.key, e.value) {
				return
			}
			if t.moves != moves {
				c, from = t.cell(key), e.key+"\x00"
				break
			}
		}
	}
}

// DeleteRange deletes up to most entries from one sort key up to another. It returns where to go on, which is to if none are left.
func (t *Sorted) DeleteRange(key, from, to string, most int) (rest string) {
	for c := t.cell(key); c != nil && from < min(to, endOfKeys); {
		var at int
		c, at = t.pageAt(c, from, min(rangeRead, pointRead*min(most, rangeRead)))
		p := c.pages[at]
		first, _ := p.find(from)
		end, _ := p.find(to)
		count := min(end-first, max(most, 0))
		if from, most = p.to, most-count; count > 0 {
			t.remove(c, p, first, first+count)
		}
		if count < end-first {
			return p.entries[first].key
		}
	}
	return to
}

func (t *Sorted) remove(c *sortedCell, p *page, from, to int) {
	for _, e := range p.entries[from:to] {
		t.log.add(t.scope, sortedBefore{c, e, true})
	}
	t.change(c, p)
	before := p.bytes
	p.remove(from, to)
	t.grow(p.bytes - before)
}

func (t *Sorted) put(c *sortedCell, at int, e sortedEntry) sortedBefore {
	p, before := c.pages[at], sortedBefore{in: c, was: sortedEntry{key: e.key}}
	t.change(c, p)
	grown := e.size()
	if i, found := p.find(e.key); found {
		before.was, before.existed = p.entries[i], true
		e.stored, grown = before.was.stored, grown-before.was.size()
		p.entries[i], p.bytes = e, p.bytes+grown
	} else {
		p.insert(i, e)
	}
	if p.full() {
		c.pages, grown = slices.Insert(c.pages, at+1, p.split()), grown+pageOverhead
	}
	t.grow(grown)
	t.scope.changed += max(grown, 0)
	return before
}

// change pins a page, and has the transaction save it.
func (t *Sorted) change(c *sortedCell, p *page) {
	s := t.scope
	s.Touches++
	t.moves++
	if c.dirty != s.Number {
		c.dirty, t.dirty, s.changed = s.Number, append(t.dirty, c), s.changed+t.sizeOf(c.key)
	}
	if p.dirty != s.Number {
		p.dirty, s.changed = s.Number, s.changed+p.size()
	}
}

// find returns nil for a key that has no cell.
func (t *Sorted) find(key string) *sortedCell {
	if r := t.byKey.find(key); r.cell != nil {
		return &r.contents
	}
	return nil
}

// sizeOf returns that of a cell with no pages.
func (t *Sorted) sizeOf(key string) int { return t.byKey.sizeOf(key) + len(key) + 16 }

// add makes a cell with no pages.
func (t *Sorted) add(key string) *sortedCell {
	c := &t.byKey.add(key).contents
	c.key = strings.Clone(key)
	t.grow(t.sizeOf(key))
	return c
}

func (t *Sorted) addEmpty(key string) *sortedCell {
	c := t.add(key)
	c.pages = pages{{to: endOfKeys}}
	t.grow(pageOverhead)
	return c
}

type sortedBefore struct {
	in      *sortedCell
	was     sortedEntry
	existed bool
}

func (t *Sorted) stepped() bool { return t.log.stepped(t.scope) }

func (t *Sorted) undo() bool {
	return t.log.undo(t.scope, func(b *sortedBefore) bool {
		at, _ := b.in.pages.find(b.was.key) // it is pinned
		if b.existed {
			t.put(b.in, at, b.was)
			return true
		}
		p := b.in.pages[at]
		i, _ := p.find(b.was.key)
		t.grow(-p.entries[i].size())
		p.remove(i, i+1)
		return true
	})
}

func (t *Sorted) seal(changes *Changes) error {
	s := t.scope
	w := writer{scope: s, changes: changes, expiry: s.expiry(t.slot)}
	for _, c := range t.dirty {
		w.cell, w.group = t.appendPrefix(w.cell[:0], c.key)
		for _, p := range c.pages {
			if p.dirty == s.Number {
				t.save(p, &w)
			}
		}
		count := len(c.pages)
		c.pages = c.pages.joined()
		t.grow((len(c.pages) - count) * pageOverhead)
	}
	clear(t.dirty)
	if t.dirty = t.dirty[:0]; t.byKey.count > 2*t.tidied+fewCells {
		t.tidy()
	}
	t.list(func(string, control.Entries, bool) bool { return false })
	return nil
}

func (t *Sorted) save(p *page, w *writer) {
	s := t.scope
	put := func(sortKey string, value []byte) {
		s.key = append(append(s.key[:0], w.cell...), sortKey...)
		w.changes.Put(w.group, s.key, value)
	}
	for _, sortKey := range p.deleted {
		put(sortKey, nil)
	}
	kept := p.entries[:0]
	for _, e := range p.entries {
		if e.changed {
			e.changed, e.stored, e.expiry = false, true, w.expiry
			s.value = append(control.AppendExpiry(s.value[:0], e.expiry), e.value...)
			put(e.key, s.value)
		}
		if s.expired(e.expiry) {
			p.bytes -= e.size()
			t.grow(-e.size())
		} else {
			kept = append(kept, e)
		}
	}
	clear(p.entries[len(kept):])
	if p.entries, p.deleted = kept, nil; len(kept) < cap(kept)/4 || len(kept) == 0 {
		p.entries = append([]sortedEntry(nil), kept...)
	}
}

// tidy drops the cells of keys that have nothing, so that a state whose keys come and go stays small, and whole in memory.
func (t *Sorted) tidy() {
	t.moves++
	t.byKey.removeIf(func(r ref[sortedCell]) bool { return r.contents.pages.empty() && t.release(&r.contents, math.MinInt) })
	t.tidied = t.byKey.count
}

func (t *Sorted) evict(downTo int) {
	enough := func() bool { return t.scope.cached <= downTo }
	if t.moves, t.loaded = t.moves+1, 0; !t.partial && !enough() {
		t.tidy()
	}
	t.byKey.evict(enough, func(r ref[sortedCell]) bool { return t.release(&r.contents, downTo) })
}

// release drops settled pages until the scope has no more than a size. It reports whether the cell can go, and if so takes it that it does.
func (t *Sorted) release(c *sortedCell, downTo int) bool {
	s, empty, count := t.scope, c.pages.empty(), len(c.pages)
	c.pages = slices.DeleteFunc(c.pages, func(p *page) bool {
		goes := s.cached > downTo && p.dirty <= s.Settled
		if goes {
			t.grow(-p.size())
		}
		return goes
	})
	if !empty && len(c.pages) < max(count, 1) {
		t.lose(c.key)
	}
	if len(c.pages) == 0 {
		t.grow(-t.sizeOf(c.key))
	}
	return len(c.pages) == 0
}
