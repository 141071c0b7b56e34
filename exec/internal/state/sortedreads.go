package state

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

// About how many bytes are read at once for one entry, and for a range.
const pointRead, rangeRead = 4 << 10, 128 << 10

// OpenSorted adds a state to a scope, and loads it if it is small.
func OpenSorted(s *Scope, slot conf.Slot) *Sorted {
	t := &Sorted{scope: s, slot: slot}
	s.tables = append(s.tables, t)
	var answers []control.Answer
	answers, t.partial = s.readIfSmall(slot)
	for _, answer := range answers {
		for key, entries := range byCell(answer.Entries) {
			t.load(t.add(key), "", endOfKeys, control.Answer{Entries: entries})
		}
	}
	return t
}

// byCell yields each key of state with its entries.
func byCell(all control.Entries) iter.Seq2[string, control.Entries] {
	return func(yield func(string, control.Entries) bool) {
		var last []byte
		var entries control.Entries
		for stored, value := range all.All() {
			key, _ := control.SplitCell(stored)
			if len(entries) > 0 && !bytes.Equal(key, last) {
				if !yield(string(last), entries) {
					return
				}
				entries = entries[:0]
			}
			last, entries = key, entries.With(stored, value)
		}
		if len(entries) > 0 {
			yield(string(last), entries)
		}
	}
}

func (t *Sorted) cold() bool { return t.partial }

// cell returns nil for a key that is known to have nothing.
func (t *Sorted) cell(key string) *cell[pages] {
	c := t.byKey.find(key)
	if c == nil && t.partial {
		c = t.add(key)
	}
	return c
}

// pageAt returns the index of the page that covers a sort key, which it may have to read. The key may then have a new cell.
func (t *Sorted) pageAt(c *cell[pages], sortKey string, limit int) (_ *cell[pages], at int) {
	at, found := c.contents.find(sortKey)
	if found {
		return c, at
	}
	if s := t.scope; t.loaded > s.Budget/4 && s.cached > s.Budget { // one call may go through more than memory holds
		t.evict(s.Budget * 3 / 4)
		c = t.cell(c.key) // it has a gap, so if it has gone the state is partial
	}
	// A small gap is closed whole, or sort keys that come in falling order would cost a read each.
	if at, _ = c.contents.find(sortKey); limit <= pointRead || len(c.contents) == 0 {
		from := ""
		if at > 0 {
			from = c.contents[at-1].to
		}
		t.read(c, from, limit)
	}
	if at, found = c.contents.find(sortKey); !found {
		t.read(c, sortKey, limit)
		at, _ = c.contents.find(sortKey)
	}
	return c, at
}

// read fills a gap from a sort key on, as far as the limit allows. It is called from within a component's code.
func (t *Sorted) read(c *cell[pages], from string, limit int) {
	to := endOfKeys
	if at, _ := c.contents.find(from); at < len(c.contents) {
		to = c.contents[at].from
	}
	prefix, group := t.appendPrefix(nil, c.key)
	prefix = slices.Clip(prefix)
	answers := t.scope.Read([]control.Query{{Shard: group / control.GroupsPerShard, Limit: max(min(limit, t.scope.Budget/16), 1),
		Spans: control.Entries{}.With(append(prefix, from...), append(prefix, to...))}})
	if answers == nil {
		panic(ErrUnread)
	}
	t.load(c, strings.Clone(from), to, answerAt(answers, 0))
}

// answerAt allows for the empty list that Read returns when nothing has ever been stored.
func answerAt(answers []control.Answer, i int) control.Answer {
	if i < len(answers) {
		return answers[i]
	}
	return control.Answer{}
}

// load makes pages of the answer for part of a gap.
func (t *Sorted) load(c *cell[pages], from, to string, answer control.Answer) {
	p := &page{from: from, to: to}
	loaded := pages{p}
	for stored, value := range answer.Entries.All() {
		sortKey := t.sortKeyOf(stored)
		expiry, value, live := control.SplitExpiry(value, t.scope.Now)
		if !live {
			continue
		}
		both := string(sortKey) + string(value)
		e := sortedEntry{key: both[:len(sortKey)], value: both[len(sortKey):], expiry: expiry, stored: true}
		if len(p.entries) >= pageEntries/2 || p.bytes >= pageBytes/2 {
			p.to = string(sortKey)
			p = &page{from: p.to, to: to}
			loaded = append(loaded, p)
		}
		p.insert(len(p.entries), e)
	}
	if answer.Cut {
		p.to = t.lastSortKey(answer.Entries) + "\x00"
	}
	for _, p := range loaded {
		t.scope.cached, t.loaded = t.scope.cached+p.size(), t.loaded+p.size()
	}
	at, _ := c.contents.find(from)
	c.contents = slices.Insert(c.contents, at, loaded...)
}

// fetch reads keys in their stored order, up to a limit for each shard. Those beyond that are read when they are used.
func (t *Sorted) fetch(keys iter.Seq[string]) (answered bool) {
	type wanted struct {
		prefix []byte
		cell   *cell[pages]
	}
	var byShard [conf.Shards][]wanted
	for key := range keys {
		if t.byKey.find(key) == nil {
			group := tuple.GroupOf(key)
			shard := &byShard[group/control.GroupsPerShard]
			*shard = append(*shard, wanted{control.AppendCell(nil, t.slot.ID, group, key), t.add(key)})
		}
	}
	var queries []control.Query
	for shard, all := range byShard {
		slices.SortFunc(all, func(a, b wanted) int { return bytes.Compare(a.prefix, b.prefix) })
		var spans control.Entries
		for _, w := range all {
			spans = spans.With(w.prefix, control.After(w.prefix))
		}
		if len(all) > 0 {
			queries = append(queries, control.Query{Shard: shard, Spans: spans, Limit: max(t.scope.Budget/16/conf.Shards, 1)})
		}
	}
	if len(queries) == 0 {
		return true
	}
	answers := t.scope.Read(queries)
	if answers == nil {
		return false
	}
	for i, query := range queries {
		answer, rest := answerAt(answers, i), byShard[query.Shard]
		var last *cell[pages]
		for key, entries := range byCell(answer.Entries) {
			for ; rest[0].cell.key != key; rest = rest[1:] {
				t.load(rest[0].cell, "", endOfKeys, control.Answer{})
			}
			last, rest = rest[0].cell, rest[1:]
			t.load(last, "", endOfKeys, control.Answer{Entries: entries})
		}
		if answer.Cut {
			last.contents[len(last.contents)-1].to = t.lastSortKey(answer.Entries) + "\x00"
			continue
		}
		for _, w := range rest {
			t.load(w.cell, "", endOfKeys, control.Answer{})
		}
	}
	return true
}

func (t *Sorted) lastSortKey(entries control.Entries) string {
	var sortKey []byte
	for stored := range entries.All() {
		sortKey = t.sortKeyOf(stored)
	}
	return string(sortKey)
}
