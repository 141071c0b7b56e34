package state

import (
	"fmt"
	"reflect"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

// mapOverhead is about what a Go map and the allocator add to an entry, in bytes.
const mapOverhead = 48

// form is how the contents of one kind of cell are stored. Load and save keep the cell's size, and whether it is present.
type form[C any] interface {
	// load adds a stored entry, whose key ends with sub. It keeps no part of its arguments.
	load(r ref[C], sub, stored []byte) error
	// save puts each entry that has changed.
	save(r ref[C], w *writer) error
	stepped() bool
	undo() bool
}

// collection is the form of cells with many entries, of which memory may have only some.
type collection[C any] interface {
	// openLarge is load for a key that has too many entries to read.
	openLarge(r ref[C], key string)
	// shed forgets the entries that can be read again.
	shed(r ref[C])
}

// packer is the form of cells with one entry.
type packer[C any] interface {
	// pack appends it as it is stored, or returns nil if it is large.
	pack(buf []byte, r ref[C]) []byte
}

// cells is the cache of one state.
type cells[C any] struct {
	byKey index[C]
	coverage
	slot  conf.Slot
	form  form[C]
	dirty []handle
	// tidied is how many cells were left when the empty ones last went.
	tidied int
	// Once the cells of a packer take a quarter of the budget, those that are not in use move to packed. Unpacked is the size of those that then stayed.
	packed   packed
	unpacked int
}

// open loads the state if it is small. A large one is read as it is needed.
func (t *cells[C]) open(s *Scope, slot conf.Slot, f form[C]) {
	*t = cells[C]{slot: slot, form: f}
	t.packed.lost = t.lose
	s.tables, s.onHeap = append(s.tables, t), s.onHeap || hasPointers(reflect.TypeFor[C]())
	for _, answer := range t.readIfSmall(s, slot) {
		t.take(answer.Entries, nil)
	}
}

func (t *cells[C]) stepped() bool { return t.form.stepped() }
func (t *cells[C]) undo() bool    { return t.form.undo() }

func (t *cells[C]) add(key string) ref[C] {
	r := t.byKey.add(key)
	r.flags = stamp(t.scope.Settled)
	t.grow(t.byKey.sizeOf(key))
	return r
}

// annotate sets a cell's note, and whether it has anything.
func (t *cells[C]) annotate(r ref[C], n note, has bool) {
	t.grow(n.size - t.byKey.note(r.handle).size)
	t.byKey.setNote(r.handle, n)
	r.setPresent(has)
}

func (c *cell[C]) setPresent(has bool) {
	if c.flags &^= present; has {
		c.flags |= present
	}
}

// get returns a key's cell, which is nil if it has none.
func (t *cells[C]) get(key string) ref[C] { return t.complete(key, t.byKey.find(key)) }

// complete is get for a key that has been looked for.
func (t *cells[C]) complete(key string, found ref[C]) ref[C] {
	if found.cell == nil && t.packed.bytes > 0 {
		found = t.unpack(key)
	}
	if found.cell == nil && t.mayLack(key) || found.cell != nil && found.flags&unread != 0 {
		return t.fetchOne(key)
	}
	return found
}

// edit returns a key's cell, which the transaction will save. Found is what get has returned.
func (t *cells[C]) edit(key string, found ref[C]) ref[C] {
	if found.cell == nil {
		found = t.add(key)
	}
	if t.scope.Touches++; found.flags&changed == 0 {
		found.flags, t.dirty = found.flags|changed, append(t.dirty, found.handle)
		t.scope.changed += changeSize + t.byKey.sizeOf(key) + min(t.byKey.note(found.handle).size, t.scope.largeCell())
	}
	return found
}

// changeSize is about what the smallest change takes on its way to the store, with its copies.
const changeSize = 64

// largeCell is the size beyond which a key's entries can be evicted while it is being changed.
func (s *Scope) largeCell() int { return min(s.Budget/16, 256<<10) }

// readLimit is about the most stored bytes that are read at once.
func (s *Scope) readLimit() int { return min(s.Budget/16, 8<<20) }

func stamp(number uint64) uint32 { return uint32(number) << flagBits }

// unsettledAt reports whether a stamp is of a transaction that may not have committed. Stamps wrap, so very rarely it says so of an old one.
func (s *Scope) unsettledAt(stamped uint32) bool {
	return uint64((stamp(s.Number)-stamped&^(1<<flagBits-1))>>flagBits) < s.Number-s.Settled
}

func (t *cells[C]) seal(changes *Changes) error {
	s := t.scope
	w := writer{scope: s, changes: changes, expiry: s.expiry(t.slot)}
	for i, h := range t.dirty {
		if i%warmedAtOnce == 0 {
			t.byKey.warmCells(t.dirty[i:min(i+warmedAtOnce, len(t.dirty))])
		}
		r := t.byKey.at(h)
		key := t.byKey.keyOf(r)
		w.group = tuple.GroupOf(key)
		w.cell = control.AppendCell(w.cell[:0], t.slot.ID, w.group, key)
		if err := t.form.save(r, &w); err != nil {
			return fmt.Errorf("save the state %q: %w", t.slot.Name, err)
		}
		r.flags = r.flags&(present|used) | stamp(s.Number)
	}
	if t.dirty = t.dirty[:0]; t.byKey.count > 2*t.tidied+fewCells {
		t.tidy()
	}
	t.list(t.refill)
	t.packUnused()
	return nil
}

// fewCells are not worth going through.
const fewCells = 4096

// expiry returns when what is written now expires.
func (s *Scope) expiry(slot conf.Slot) int64 {
	if slot.Expiry == 0 {
		return 0
	}
	return s.Now.Add(slot.Expiry).UnixMilli()
}

func (s *Scope) expired(expiry int64) bool { return expiry != 0 && expiry <= s.Now.UnixMilli() }

// vacant reports whether a cell has nothing, or only what has expired.
func (t *cells[C]) vacant(r ref[C]) bool {
	return r.flags&present == 0 || r.flags&changed == 0 && t.scope.expired(t.byKey.note(r.handle).expiry)
}

// tidy drops vacant cells, so that a state whose keys come and go stays small, and whole in memory.
func (t *cells[C]) tidy() {
	t.byKey.removeIf(func(r ref[C]) bool { return t.vacant(r) && t.release(r) })
	t.tidied = t.byKey.count
}

func (t *cells[C]) pinned(r ref[C]) bool { return r.flags&changed != 0 || t.scope.unsettledAt(r.flags) }

// release reports whether a cell can go, and if so takes it that it does.
func (t *cells[C]) release(r ref[C]) bool {
	if t.pinned(r) {
		if large, can := t.form.(collection[C]); can && t.byKey.note(r.handle).size > t.scope.largeCell() {
			large.shed(r)
		}
		return false
	}
	if !t.vacant(r) && !t.pack(r) {
		t.lose(t.byKey.keyOf(r))
	}
	t.forget(r)
	return true
}

func (t *cells[C]) forget(r ref[C]) {
	t.grow(-t.byKey.sizeOf(t.byKey.keyOf(r)) - t.byKey.note(r.handle).size)
}

func (t *cells[C]) evict(downTo int) {
	enough := func() bool { return t.scope.cached <= downTo }
	if !t.partial && !enough() {
		t.tidy()
	}
	for !enough() && t.packed.bytes > 2*t.cellBytes() {
		before := t.packed.bytes
		t.packed.shrink()
		t.grow(t.packed.bytes - before)
	}
	t.byKey.evict(enough, t.release)
}
