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
	t := &Sorted{slot: slot}
	s.tables, s.onHeap = append(s.tables, t), true
	for _, answer := range t.readIfSmall(s, slot) {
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

func (t *Sorted) count() int           { return t.byKey.count }
func (t *Sorted) warm(hashes []uint64) { t.byKey.warm(hashes) }

// cell returns nil for a key that is known to have nothing.
func (t *Sorted) cell(key string) *sortedCell {
	c := t.find(key)
	if c == nil && t.mayLack(key) {
		c = t.add(key)
	}
	return c
}

// pageAt returns the index of the page that covers a sort key, which it may have to read. The key may then have a new cell.
func (t *Sorted) pageAt(c *sortedCell, sortKey string, limit int) (_ *sortedCell, at int) {
	at, found := c.pages.find(sortKey)
	if found {
		return c, at
	}
	if s := t.scope; t.loaded > s.Budget/4 && s.cached > s.Budget { // one call may go through more than memory holds
		key := c.key
		t.evict(s.Budget * 3 / 4)
		c = t.cell(key) // it has a gap, so if it has gone it is known to be lacking
	}
	// A small gap is closed whole, or sort keys that come in falling order would cost a read each.
	if at, _ = c.pages.find(sortKey); limit <= pointRead || len(c.pages) == 0 {
		from := ""
		if at > 0 {
			from = c.pages[at-1].to
		}
		t.read(c, from, limit)
	}
	if at, found = c.pages.find(sortKey); !found {
		t.read(c, sortKey, limit)
		at, _ = c.pages.find(sortKey)
	}
	return c, at
}

// read fills a gap from a sort key on, as far as the limit allows. It is called from within a component's code.
func (t *Sorted) read(c *sortedCell, from string, limit int) {
	to := endOfKeys
	if at, _ := c.pages.find(from); at < len(c.pages) {
		to = c.pages[at].from
	}
	prefix, group := t.appendPrefix(nil, c.key)
	prefix = slices.Clip(prefix)
	answer := t.scope.readSpan(group, append(prefix, from...), append(prefix, to...), min(limit, t.scope.readLimit()))
	t.load(c, strings.Clone(from), to, answer)
}

// load makes pages of the answer for part of a gap.
func (t *Sorted) load(c *sortedCell, from, to string, answer control.Answer) {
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
		t.grow(p.size())
		t.loaded += p.size()
	}
	at, _ := c.pages.find(from)
	c.pages = slices.Insert(c.pages, at, loaded...)
}

// fetch reads keys in their stored order, up to a limit for each shard. Those beyond that are read when they are used.
func (t *Sorted) fetch(keys iter.Seq[string]) (answered bool) {
	type wanted struct {
		prefix []byte
		cell   *sortedCell
	}
	var byShard [conf.Shards][]wanted
	for key := range keys {
		if t.find(key) == nil && t.mayLack(key) {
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
			queries = append(queries, control.Query{Shard: shard, Spans: spans, Limit: t.scope.readLimit()/conf.Shards + 1})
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
		var last *sortedCell
		for key, entries := range byCell(answer.Entries) {
			for ; rest[0].cell.key != key; rest = rest[1:] {
				t.load(rest[0].cell, "", endOfKeys, control.Answer{})
			}
			last, rest = rest[0].cell, rest[1:]
			t.load(last, "", endOfKeys, control.Answer{Entries: entries})
		}
		if answer.Cut {
			last.pages[len(last.pages)-1].to = t.lastSortKey(answer.Entries) + "\x00"
			continue
		}
		for _, w := range rest {
			t.load(w.cell, "", endOfKeys, control.Answer{})
		}
	}
	return true
}

func (t *Sorted) lastSortKey(entries control.Entries) string {
	return string(t.sortKeyOf(lastKey(entries)))
}
