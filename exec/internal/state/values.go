package state

import "github.com/gale/gale/conf"

// Values is a state with one T for each key.
type Values[T any] struct {
	cells[single[T]]
	coding Coding[T]
	log    undoLog[valueBefore[T]]
}

type single[T any] struct {
	present bool
	item[T]
}

// OpenValues adds a state to a scope.
func OpenValues[T any](s *Scope, slot conf.Slot, coding Coding[T]) *Values[T] {
	v := &Values[T]{coding: coding}
	v.open(s, slot, v)
	return v
}

// Get returns a key's value, if it has one.
func (v *Values[T]) Get(key string) (value T, ok bool) {
	if c := v.get(key); c != nil && c.contents.present && !v.scope.expired(c.contents.expiry) {
		if v.coding.Refers && v.coding.copies(v.scope) { // the caller may change it in place, and then set it
			v.remember(&c.contents)
		}
		return c.contents.value, true
	}
	return value, false
}

// Edit returns where a key's value is, which is the zero T if it had none.
func (v *Values[T]) Edit(key string) *T {
	if c := v.byKey.find(key); c != nil && c.dirty == v.scope.Number && c.contents.present {
		v.scope.Touches++
		v.remember(&c.contents)
		return &c.contents.value
	}
	c := &v.edit(key).contents
	if v.scope.expired(c.expiry) {
		*c = single[T]{}
	}
	v.remember(c)
	c.present, c.expiry = true, 0
	return &c.value
}

// Delete removes a key's value.
func (v *Values[T]) Delete(key string) {
	if c := v.get(key); c != nil && c.contents.present {
		if c = v.edit(key); !v.scope.expired(c.contents.expiry) {
			v.log.add(v.scope, valueBefore[T]{at: &c.contents, was: c.contents})
		}
		c.contents = single[T]{}
	}
}

type valueBefore[T any] struct {
	at   *single[T]
	was  single[T]
	deep *deepCopy
}

func (v *Values[T]) remember(c *single[T]) {
	before := v.log.next(v.scope)
	before.at, before.was, before.deep = c, *c, nil
	if v.coding.Refers && c.present {
		before.deep = v.coding.copy(v.scope, &c.value)
	}
}

func (v *Values[T]) stepped() bool { return v.log.stepped(v.scope) }

func (v *Values[T]) undo() bool {
	return v.log.undo(v.scope, func(b *valueBefore[T]) bool {
		*b.at = b.was
		return v.coding.restore(b.deep, &b.at.value)
	})
}

func (v *Values[T]) load(c *single[T], _ []byte, expiry int64, value string) error {
	c.present = true
	return v.coding.load(&c.item, expiry, value)
}

func (v *Values[T]) save(c *single[T], w *writer) error {
	if !c.present {
		w.put(nil, nil)
		return nil
	}
	return v.coding.save(&c.item, nil, w)
}

func (v *Values[T]) size(c *single[T]) int { return 2 * c.size }
