package topology

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/keyed"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// State declares managed state: a Value, a Map, a List or a SortedMap for each key. It holds no data itself, so all tasks share it.
//
// The key is that of the input under way: the fields that the bolt is grouped by. What a transaction changes
// commits with it, or not at all.
type State interface{ declared() *declaration }

// Keyed is a bolt's Out, which knows the task and the key.
type Keyed interface{ keyed() *keyed.State }

func (o *outputs) keyed() *keyed.State { return o.state }

type declaration struct {
	description        conf.State
	code               task.State
	uncopied, unshared bool
	err                error
}

var declarations atomic.Int32

func (d *declaration) init(name string, kind conf.StateKind, open func(*state.Scope, conf.Slot) any) {
	d.description = conf.State{Name: name, Kind: kind, Shape: map[string]string{}}
	d.code = task.State{Name: name, Index: int(declarations.Add(1)) - 1, Open: open}
	if conf.IsSystem(name) {
		d.err = fmt.Errorf("names that begin with __ are gale's own")
	}
}

// Name returns the name that the state was declared with.
func (d *declaration) Name() string { return d.description.Name }

func (d *declaration) declared() *declaration { return d }

func codingOf[T any](d *declaration, part string) state.Coding[T] {
	codec, err := tuple.NewCodec[T]()
	d.err = cmp.Or(d.err, err)
	return state.Coding[T]{Codec: codec, Refers: state.Refers(reflect.TypeFor[T]()), Borrows: tuple.Describe(reflect.TypeFor[T](), part, d.description.Shape)}
}

func (d *declaration) expire(after time.Duration) {
	if d.description.Expiry = after; after <= 0 {
		d.err = fmt.Errorf("its expiry of %s is not above 0", after)
	}
}

// in returns the task's cache of the state.
func (d *declaration) in(t *keyed.State) any {
	if d.code.Index >= len(t.Tables) || t.Tables[d.code.Index] == nil {
		d.unkept(t)
	}
	return t.Tables[d.code.Index]
}

func (d *declaration) unkept(t *keyed.State) {
	panic(fmt.Errorf("the state %q was not given to Keeps of bolt %q", d.description.Name, t.Task.Component.ID))
}

// Keeps gives a bolt managed state, which makes the topology run in transactions.
func (c *Component[I, O]) Keeps(states ...State) *Component[I, O] {
	for _, s := range states {
		d := s.declared()
		if d.err != nil {
			c.node.report(fmt.Errorf("state %q: %w", d.description.Name, d.err))
		} else if c.node.description.Kind != conf.Bolt {
			c.node.report(fmt.Errorf("only a bolt can keep the state %q; a spout has positions", d.description.Name))
		}
		c.node.description.States = append(c.node.description.States, d.description)
		c.node.code.States = append(c.node.code.States, d.code)
	}
	return c
}

// Meaning records something that the values of a state depend on, such as the size of their windows.
// A version of the topology in which that differs is refused, as one that would misread them.
func Meaning(s State, name, value string) { s.declared().description.Shape[name] = value }

// Display tells `gale get` how to show the states of a built-in, of which this is one. Call it before Keeps.
func Display(s State, how string) { s.declared().description.Display = how }

// Unshared says that no part of a state's values is ever taken from a tuple. They then need no copy when they are saved.
func Unshared(s State) { s.declared().unshared = true }

// Uncopied spares a state's values the copy that lets a failed input be undone. It is for a bolt that hardly ever fails, as its first failure then costs a rollback.
func Uncopied(states ...State) []State {
	for _, s := range states {
		s.declared().uncopied = true
	}
	return states
}

func sparing[T any](d *declaration, coding state.Coding[T]) state.Coding[T] {
	coding.Uncopied, coding.Borrows = d.uncopied, coding.Borrows && !d.unshared
	return coding
}

// Value is one T for each key.
type Value[T any] struct{ declaration }

// NewValue declares a state. T can be any type that can travel in a tuple, and a struct may later gain fields.
func NewValue[T any](name string) *Value[T] {
	v := &Value[T]{}
	var coding state.Coding[T]
	v.init(name, conf.ValueState, func(s *state.Scope, slot conf.Slot) any {
		return state.OpenValues(s, slot, sparing(&v.declaration, coding))
	})
	coding = codingOf[T](&v.declaration, "value")
	return v
}

// Expiring makes a value go that long after it was last written. Call it before Keeps.
func (v *Value[T]) Expiring(after time.Duration) *Value[T] {
	v.expire(after)
	return v
}

func (v *Value[T]) of(out Keyed) (*state.Values[T], string) {
	t := out.keyed()
	return v.in(t).(*state.Values[T]), t.Key()
}

// Get returns the key's value, if it has one. To change what that refers to, use Edit.
func (v *Value[T]) Get(out Keyed) (T, bool) {
	values, key := v.of(out)
	return values.Get(key)
}

// Edit returns where the key's value is, for changes until the bolt's call returns. A new one is the zero T.
func (v *Value[T]) Edit(out Keyed) *T {
	t := out.keyed()
	return v.in(t).(*state.Values[T]).Edit(t.Key())
}

// Set replaces the key's value.
func (v *Value[T]) Set(out Keyed, value T) { *v.Edit(out) = value }

// Delete removes the key's value.
func (v *Value[T]) Delete(out Keyed) {
	values, key := v.of(out)
	values.Delete(key)
}

// Map is a map for each key. A commit stores only the entries that changed. One that outgrows the cache is read an entry at a time.
type Map[K comparable, V any] struct{ declaration }

// NewMap declares a state. A time in a key is kept in UTC, and a key has no pointer or interface in it.
func NewMap[K comparable, V any](name string) *Map[K, V] {
	m := &Map[K, V]{}
	var keys state.Coding[K]
	var values state.Coding[V]
	m.init(name, conf.MapState, func(s *state.Scope, slot conf.Slot) any {
		return state.OpenMaps(s, slot, keys, sparing(&m.declaration, values))
	})
	keys, values = codingOf[K](&m.declaration, "key"), codingOf[V](&m.declaration, "value")
	m.err = cmp.Or(m.err, state.CheckKey[K]())
	m.description.Shape["number of parts in a key"] = fmt.Sprint(partsOf[K]()) // a key that gained a field would be another key
	return m
}

func partsOf[T any]() int {
	parts := map[string]string{}
	tuple.Describe(reflect.TypeFor[T](), "", parts)
	return len(parts)
}

// Expiring makes each entry go that long after it was last written. Call it before Keeps.
func (m *Map[K, V]) Expiring(after time.Duration) *Map[K, V] {
	m.expire(after)
	return m
}

func (m *Map[K, V]) of(out Keyed) (*state.Maps[K, V], string) {
	t := out.keyed()
	return m.in(t).(*state.Maps[K, V]), t.Key()
}

// Get returns an entry, if there is one. To change what that refers to, use Edit.
func (m *Map[K, V]) Get(out Keyed, k K) (V, bool) {
	maps, key := m.of(out)
	return maps.Get(key, k)
}

// Edit returns where an entry is, for changes until the bolt's call returns, and whether it is new.
func (m *Map[K, V]) Edit(out Keyed, k K) (value *V, added bool) {
	maps, key := m.of(out)
	return maps.Edit(key, k)
}

// Len returns how many entries the key has.
func (m *Map[K, V]) Len(out Keyed) int {
	maps, key := m.of(out)
	return maps.Len(key)
}

// Set adds or replaces an entry.
func (m *Map[K, V]) Set(out Keyed, k K, value V) {
	at, _ := m.Edit(out, k)
	*at = value
}

// Delete removes an entry.
func (m *Map[K, V]) Delete(out Keyed, k K) {
	maps, key := m.of(out)
	maps.Delete(key, k)
}

// Clear removes all the key's entries.
func (m *Map[K, V]) Clear(out Keyed) {
	maps, key := m.of(out)
	maps.Clear(key)
}

// All yields the key's entries, in no order. They may be edited and deleted meanwhile.
func (m *Map[K, V]) All(out Keyed) iter.Seq2[K, V] {
	maps, key := m.of(out)
	return maps.All(key)
}

// List is a list for each key. A commit stores only the items that came or went. One that outgrows the cache is read in pages.
type List[T any] struct{ declaration }

// NewList declares a state.
func NewList[T any](name string) *List[T] {
	l := &List[T]{}
	var coding state.Coding[T]
	l.init(name, conf.ListState, func(s *state.Scope, slot conf.Slot) any { return state.OpenLists(s, slot, coding) })
	coding = codingOf[T](&l.declaration, "value")
	return l
}

// Expiring makes each item go that long after it was appended. Call it before Keeps.
func (l *List[T]) Expiring(after time.Duration) *List[T] {
	l.expire(after)
	return l
}

func (l *List[T]) of(out Keyed) (*state.Lists[T], string) {
	t := out.keyed()
	return l.in(t).(*state.Lists[T]), t.Key()
}

// Append adds an item to the end of the key's list.
func (l *List[T]) Append(out Keyed, item T) {
	lists, key := l.of(out)
	lists.Append(key, item)
}

// Len returns the length of the key's list.
func (l *List[T]) Len(out Keyed) int {
	lists, key := l.of(out)
	return lists.Len(key)
}

// All yields the key's items, oldest first. They must not be changed.
func (l *List[T]) All(out Keyed) iter.Seq[T] {
	lists, key := l.of(out)
	return lists.All(key)
}

// Drop removes up to n of the oldest items.
func (l *List[T]) Drop(out Keyed, n int) {
	lists, key := l.of(out)
	lists.Drop(key, n)
}

// Clear removes all the key's items.
func (l *List[T]) Clear(out Keyed) { l.Drop(out, l.Len(out)) }
