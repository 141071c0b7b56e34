package state

import (
	"fmt"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

// writer puts one cell's entries.
type writer struct {
	scope   *Scope
	changes *Changes
	group   int
	cell    []byte
	expiry  int64
}

func (w *writer) put(sub, value []byte) {
	key := append(w.cell, sub...)
	w.cell = key[:len(w.cell)] // so that it keeps the room
	w.changes.Put(w.group, key, value)
}

// Coding is how values of a type are stored.
type Coding[T any] struct {
	tuple.Codec[T]
	// Borrows means that a value may point into a batch of tuples, and so keep all of that in memory.
	Borrows bool
	// Refers means that a copy of a value shares memory with it that can change.
	Refers bool
	// Uncopied means that such a value is copied only when the scope is Careful.
	Uncopied bool
}

// item is one stored value. Its size is 0 until it has been saved.
type item[T any] struct {
	value  T
	expiry int64
	size   int
}

func (c Coding[T]) load(it *item[T], expiry int64, encoded string) error {
	it.expiry, it.size = expiry, len(encoded)
	return c.Decode(encoded, &it.value)
}

func (c Coding[T]) saveItem(it *item[T], sub []byte, w *writer) (err error) {
	it.expiry = w.expiry
	it.size, err = c.save(&it.value, sub, w)
	return err
}

func (c Coding[T]) save(value *T, sub []byte, w *writer) (size int, err error) {
	s := w.scope
	s.value = control.AppendExpiry(s.value[:0], w.expiry)
	head := len(s.value)
	if s.value, err = c.Append(s.value, value); err != nil {
		return 0, err
	}
	if size = len(s.value) - head; size > tuple.MaxSize {
		return 0, fmt.Errorf("one value is larger than the limit of %d MiB; keep it in a map or a list", tuple.MaxSize>>20)
	}
	if w.put(sub, s.value); c.Borrows {
		err = c.Decode(string(s.value[head:]), value)
	}
	return size, err
}
