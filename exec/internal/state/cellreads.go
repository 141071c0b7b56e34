package state

import (
	"bytes"
	"errors"
	"fmt"
	"iter"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

// ErrUnread is the panic that ends a call whose state can no longer be read. It would otherwise act on an empty key.
var ErrUnread = errors.New("the task stopped while it read its state")

// readSpan reads one range of a key's entries, or for no end one entry. It is called from within a component's code.
func (s *Scope) readSpan(group int, from, to []byte, limit int) control.Answer {
	answers := s.Read([]control.Query{{Shard: group / control.GroupsPerShard, Spans: control.Entries{}.With(from, to), Limit: max(limit, 1)}})
	if answers == nil {
		panic(ErrUnread)
	}
	return answerAt(answers, 0)
}

// answerAt allows for the empty list that Read returns when nothing has ever been stored.
func answerAt(answers []control.Answer, i int) control.Answer {
	if i < len(answers) {
		return answers[i]
	}
	return control.Answer{}
}

func lastKey(entries control.Entries) (last []byte) {
	for last = range entries.All() {
	}
	return last
}

func (t *cells[C]) warm(hashes []uint64) {
	if t.byKey.warm(hashes); t.packed.bytes > 0 {
		t.packed.warm(hashes)
	}
}

func (t *cells[C]) cold() bool { return t.partial || t.packed.bytes > 0 }

func (t *cells[C]) count() int { return t.byKey.count }

// prefixOf returns what all of a key's stored keys begin with, and where they end.
func (t *cells[C]) prefixOf(buf []byte, key string) (prefix, end []byte, group int) {
	group = tuple.GroupOf(key)
	if prefix = control.AppendCell(buf, t.slot.ID, group, key); t.slot.Kind != conf.ValueState {
		end = control.After(prefix)
	}
	return prefix, end, group
}

func (t *cells[C]) fetchOne(key string) ref[C] {
	t.misses++
	prefix, end, group := t.prefixOf(nil, key)
	answer := t.scope.readSpan(group, prefix, end, t.scope.readLimit())
	r := t.byKey.find(key)
	if r.cell == nil {
		r = t.add(key)
	}
	if answer.Cut {
		t.form.(collection[C]).openLarge(r, key)
	} else {
		t.take(answer.Entries, nil)
	}
	r.flags &^= unread
	return r
}

// fetch reads up to a limit. The keys beyond that stay unread until they are used.
func (t *cells[C]) fetch(keys iter.Seq[string]) (answered bool) {
	var spans [conf.Shards]control.Entries
	s := t.scope
	if t.packUnused(); !t.partial {
		return true
	}
	for key := range keys {
		if t.byKey.find(key).cell == nil && t.unpack(key).cell == nil && t.mayLack(key) {
			t.add(key)
			t.misses++
			prefix, end, group := t.prefixOf(s.key[:0], key)
			s.key, spans[group/control.GroupsPerShard] = prefix, spans[group/control.GroupsPerShard].With(prefix, end)
		}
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
	answers := s.readAbout(queries, s.readLimit())
	for i, answer := range answers {
		var cut []byte
		if answer.Cut {
			cut = cellOf(lastKey(answer.Entries))
		}
		t.take(answer.Entries, cut)
		for prefix := range queries[i].Spans.All() {
			if key, _ := control.SplitCell(prefix); answer.Cut && bytes.Compare(prefix, cut) >= 0 {
				t.byKey.find(view.String(key)).flags |= unread
			}
		}
	}
	return answers != nil
}

// refill takes a key that is being listed while there is room, since that costs far less than to fetch it later.
func (t *cells[C]) refill(key string, entries control.Entries, whole bool) (has bool) {
	r := t.byKey.find(key)
	if r.cell == nil && t.packed.bytes > 0 {
		r = t.unpack(key)
	}
	if r.cell != nil {
		return r.flags&unread == 0
	}
	if s := t.scope; !whole && t.slot.Kind != conf.ValueState || len(entries) > s.largeCell() || s.cached > s.Budget/4*3 {
		return false
	}
	r = t.add(key)
	for stored, value := range entries.All() {
		_, sub := control.SplitCell(stored)
		t.check(t.form.load(r, sub, value))
	}
	return true
}

// take loads entries, up to a stored key unless that is nil.
func (t *cells[C]) take(entries control.Entries, end []byte) {
	for stored, value := range entries.All() {
		if end != nil && bytes.Compare(stored, end) >= 0 {
			return
		}
		key, sub := control.SplitCell(stored)
		r := t.byKey.find(view.String(key))
		if r.cell == nil {
			r = t.add(view.String(key))
		}
		t.check(t.form.load(r, sub, value))
	}
}

// check ends the attempt if a stored entry could not be decoded.
func (t *cells[C]) check(err error) {
	if err != nil {
		t.scope.Damaged(fmt.Errorf("read the state %q: %w", t.slot.Name, err))
	}
}
