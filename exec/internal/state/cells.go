package state

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"unsafe"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

// mapOverhead is about what an index or a Go map, and the allocator, add to an entry, in bytes.
const mapOverhead = 80

// cell is all that one state has for one key.
type cell[C any] struct {
	// dirty is the last transaction that may have changed it.
	dirty    uint64
	contents C
	key      string
	size     int
}

// form is how the contents of one kind of cell are stored.
type form[C any] interface {
	// load adds a stored entry, whose key ends with sub.
	load(c *C, sub []byte, expiry int64, value string) error
	// save puts each entry that has changed.
	save(c *C, w *writer) error
	// size returns about how many bytes the entries take, which is 0 only if there are none.
	size(c *C) int
	stepped() bool
	undo() bool
}

// cells is the cache of one state.
type cells[C any] struct {
	byKey index[C]
	scope *Scope
	slot  conf.Slot
	form  form[C]
	// partial means that a key which is not cached may be stored.
	partial bool
	dirty   []*cell[C]
}

// open loads the state if it is small. A large one is read as it is needed.
func (t *cells[C]) open(s *Scope, slot conf.Slot, f form[C]) {
	*t = cells[C]{scope: s, slot: slot, form: f}
	s.tables = append(s.tables, t)
	var answers []control.Answer
	answers, t.partial = s.readIfSmall(slot)
	for _, answer := range answers {
		t.take(answer.Entries)
	}
}

func (t *cells[C]) cold() bool    { return t.partial }
func (t *cells[C]) stepped() bool { return t.form.stepped() }
func (t *cells[C]) undo() bool    { return t.form.undo() }

func (t *cells[C]) add(key string) *cell[C] {
	c := &cell[C]{key: strings.Clone(key)}
	t.byKey.add(c)
	t.resize(c)
	return c
}

func (t *cells[C]) resize(c *cell[C]) {
	size := int(unsafe.Sizeof(*c)) + mapOverhead + len(c.key) + t.form.size(&c.contents)
	t.scope.cached, c.size = t.scope.cached+size-c.size, size
}

// get returns a key's cell, or nil if it has none.
func (t *cells[C]) get(key string) *cell[C] {
	c := t.byKey.find(key)
	if c == nil && t.partial {
		c = t.fetchOne(key)
	}
	return c
}

// ErrUnread is the panic that ends a call whose state can no longer be read. It would otherwise act on an empty key.
var ErrUnread = errors.New("the task stopped while it read its state")

// fetchOne is called from within a component's code.
func (t *cells[C]) fetchOne(key string) *cell[C] {
	if !t.fetch(func(yield func(string) bool) { yield(key) }) {
		panic(ErrUnread)
	}
	return t.byKey.find(key)
}

// edit returns a key's cell, which the transaction will save.
func (t *cells[C]) edit(key string) *cell[C] {
	c := t.get(key)
	if c == nil {
		c = t.add(key)
	}
	if t.scope.Touches++; c.dirty != t.scope.Number {
		c.dirty, t.dirty = t.scope.Number, append(t.dirty, c)
		t.scope.changed += c.size
	}
	return c
}

func (t *cells[C]) fetch(keys iter.Seq[string]) (answered bool) {
	var spans [conf.Shards]control.Entries
	for key := range keys {
		t.ask(key, &spans)
	}
	var queries []control.Query
	for shard, wanted := range spans {
		if len(wanted) > 0 {
			queries = append(queries, control.Query{Shard: shard, Spans: wanted})
		}
	}
	if len(queries) == 0 {
		return true
	}
	answers := t.scope.Read(queries)
	for _, answer := range answers {
		t.take(answer.Entries)
	}
	return answers != nil
}

func (t *cells[C]) ask(key string, spans *[conf.Shards]control.Entries) {
	if t.byKey.find(key) != nil {
		return
	}
	t.add(key)
	s, group := t.scope, tuple.GroupOf(key)
	var end []byte
	if s.key = control.AppendCell(s.key[:0], t.slot.ID, group, key); t.slot.Kind != conf.ValueState {
		end = control.After(s.key)
	}
	spans[group/control.GroupsPerShard] = spans[group/control.GroupsPerShard].With(s.key, end)
}

func (t *cells[C]) take(entries control.Entries) {
	for stored, value := range entries.All() {
		key, sub := control.SplitCell(stored)
		expiry, value, live := control.SplitExpiry(value, t.scope.Now)
		if !live {
			continue
		}
		c := t.byKey.find(string(key))
		if c == nil {
			c = t.add(string(key))
		}
		if err := t.form.load(&c.contents, sub, expiry, string(value)); err != nil {
			t.scope.Damaged(fmt.Errorf("read the state %q: %w", t.slot.Name, err))
		}
		t.resize(c)
	}
}

func (t *cells[C]) seal(changes *Changes) error {
	w := writer{scope: t.scope, changes: changes, expiry: t.scope.expiry(t.slot)}
	for _, c := range t.dirty {
		w.group = tuple.GroupOf(c.key)
		w.cell = control.AppendCell(w.cell[:0], t.slot.ID, w.group, c.key)
		if err := t.form.save(&c.contents, &w); err != nil {
			return fmt.Errorf("save the state %q: %w", t.slot.Name, err)
		}
		t.resize(c)
	}
	clear(t.dirty)
	t.dirty = t.dirty[:0]
	return nil
}

// expiry returns when what is written now expires.
func (s *Scope) expiry(slot conf.Slot) int64 {
	if slot.Expiry == 0 {
		return 0
	}
	return s.Now.Add(slot.Expiry).UnixMilli()
}

func (s *Scope) expired(expiry int64) bool { return expiry != 0 && expiry <= s.Now.UnixMilli() }

// What changed within lately transactions is evicted last, unless patience cells in a row did.
const lately, patience = 16, 256

// evict drops empty cells first, which keeps a state whose keys come and go whole in memory.
// The rest go at random, and those that changed lately go last, unless nearly all did.
func (t *cells[C]) evict(downTo int) {
	if !t.partial {
		t.drop(downTo, math.MaxInt, func(c *cell[C]) bool { return t.form.size(&c.contents) == 0 })
	}
	t.drop(downTo, patience, func(c *cell[C]) bool { return c.dirty+lately <= t.scope.Settled })
	t.drop(downTo, math.MaxInt, func(*cell[C]) bool { return true })
}

// drop gives up once that many cells in a row have stayed.
func (t *cells[C]) drop(downTo, patience int, goes func(*cell[C]) bool) {
	s, stayed := t.scope, 0
	for at, c := range t.byKey.scattered() {
		if stayed++; s.cached <= downTo || stayed > patience {
			return
		}
		if c.dirty <= s.Settled && goes(c) {
			t.byKey.removeAt(at)
			s.cached, t.partial, stayed = s.cached-c.size, t.partial || t.form.size(&c.contents) > 0, 0
		}
	}
}

// writer puts one cell's entries.
type writer struct {
	scope   *Scope
	changes *Changes
	group   int
	cell    []byte
	expiry  int64
}

func (w *writer) put(sub, value []byte) { w.changes.Put(w.group, append(w.cell, sub...), value) }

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

func (c Coding[T]) save(it *item[T], sub []byte, w *writer) (err error) {
	s := w.scope
	s.value = control.AppendExpiry(s.value[:0], w.expiry)
	head := len(s.value)
	if s.value, err = c.Append(s.value, &it.value); err != nil {
		return err
	}
	if it.expiry, it.size = w.expiry, len(s.value)-head; it.size > tuple.MaxSize {
		return fmt.Errorf("one value is larger than the limit of %d MiB; keep it in a map or a list", tuple.MaxSize>>20)
	}
	if w.put(sub, s.value); c.Borrows {
		return c.Decode(string(s.value[head:]), &it.value)
	}
	return nil
}
