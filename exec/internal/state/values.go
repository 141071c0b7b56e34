package state

import (
	"reflect"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/view"
)

// Values is a state with one T for each key.
type Values[T any] struct {
	cells[T]
	coding Coding[T]
	// flat means that a T is all within its cell.
	flat bool
	log  undoLog[valueBefore[T]]
}

// OpenValues adds a state to a scope.
func OpenValues[T any](s *Scope, slot conf.Slot, coding Coding[T]) *Values[T] {
	v := &Values[T]{coding: coding, flat: !hasPointers(reflect.TypeFor[T]())}
	v.open(s, slot, v)
	return v
}

// Get returns a key's value, if it has one.
func (v *Values[T]) Get(key string) (value T, ok bool) {
	r := v.get(key)
	if r.cell == nil || v.vacant(r) {
		return value, false
	}
	if v.coding.Refers && v.coding.copies(v.scope) { // the caller may change it in place, and then set it
		v.remember(r.cell)
	}
	return r.contents, true
}

// Edit returns where a key's value is, which is the zero T if it had none.
func (v *Values[T]) Edit(key string) *T {
	r := v.byKey.find(key)
	if r.cell != nil && r.flags&changed != 0 {
		v.scope.Touches++
	} else {
		r = v.change(key, v.complete(key, r))
	}
	v.remember(r.cell)
	r.flags |= present
	return &r.contents
}

func (v *Values[T]) change(key string, found ref[T]) ref[T] {
	if found.cell != nil && v.vacant(found) {
		found.flags, found.contents = found.flags&^present, *new(T)
	}
	return v.edit(key, found)
}

// Delete removes a key's value.
func (v *Values[T]) Delete(key string) {
	if r := v.get(key); r.cell != nil && r.flags&present != 0 {
		r = v.change(key, r)
		v.log.add(v.scope, valueBefore[T]{at: r.cell, was: r.contents, present: r.flags&present != 0})
		r.flags, r.contents = r.flags&^present, *new(T)
	}
}

type valueBefore[T any] struct {
	at      *cell[T]
	was     T
	present bool
	deep    *deepCopy
}

func (v *Values[T]) remember(c *cell[T]) {
	before := v.log.next(v.scope)
	before.at, before.was, before.present, before.deep = c, c.contents, c.flags&present != 0, nil
	if v.coding.Refers && before.present {
		before.deep = v.coding.copy(v.scope, &c.contents)
	}
}

func (v *Values[T]) stepped() bool { return v.log.stepped(v.scope) }

func (v *Values[T]) undo() bool {
	return v.log.undo(v.scope, func(b *valueBefore[T]) bool {
		b.at.contents = b.was
		b.at.setPresent(b.present)
		return v.coding.restore(b.deep, &b.at.contents)
	})
}

// noteFor returns the note of a value with an encoding of that size. A flat one that never expires needs none.
func (v *Values[T]) noteFor(expiry int64, size int) note {
	if v.flat && expiry == 0 {
		return note{}
	} else if v.flat {
		size = 0
	}
	return note{expiry, noteSize + 2*size}
}

func (v *Values[T]) load(r ref[T], _, stored []byte) error {
	expiry, value, live := control.SplitExpiry(stored, v.scope.Now)
	if !live {
		return nil
	}
	v.annotate(r, v.noteFor(expiry, len(value)), true)
	if v.flat {
		return v.coding.Decode(view.String(value), &r.contents)
	}
	return v.coding.Decode(string(value), &r.contents)
}

func (v *Values[T]) pack(buf []byte, r ref[T]) []byte {
	n := v.byKey.note(r.handle)
	if n.size > noteSize+2*largestPacked {
		return nil
	}
	stored, err := v.coding.Append(control.AppendExpiry(buf, n.expiry), &r.contents)
	if err != nil {
		return nil
	}
	return stored
}

func (v *Values[T]) save(r ref[T], w *writer) error {
	if r.flags&present == 0 {
		w.put(nil, nil)
		v.annotate(r, note{}, false)
		return nil
	}
	size, err := v.coding.save(&r.contents, nil, w)
	v.annotate(r, v.noteFor(w.expiry, size), true)
	return err
}
