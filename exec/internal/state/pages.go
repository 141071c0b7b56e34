package state

import (
	"slices"
	"sort"
	"strings"
	"unsafe"
)

// A page is split when it has more entries or bytes than these, since one change pins all of it until that has settled.
const pageEntries, pageBytes = 128, 64 << 10

// endOfKeys is above every sort key.
const endOfKeys = "\xff"

// page has all of one key's entries from one sort key up to another, in order, with every change made to them.
type page struct {
	from, to string
	entries  []sortedEntry
	// deleted has the sort keys of stored entries that the transaction under way has deleted.
	deleted []string
	// dirty is the last transaction that changed it.
	dirty uint64
	// bytes is the size of the entries.
	bytes int
}

const pageOverhead = int(unsafe.Sizeof(page{})) + 32

type sortedEntry struct {
	key, value string
	// expiry is 0 until it has been saved.
	expiry int64
	// stored means that an earlier transaction has put its key.
	stored, changed bool
}

func (e *sortedEntry) size() int { return int(unsafe.Sizeof(*e)) + 16 + len(e.key) + len(e.value) }

func (p *page) size() int { return pageOverhead + p.bytes }

func (p *page) full() bool {
	return len(p.entries) > pageEntries || p.bytes > pageBytes && len(p.entries) > 1
}

// find returns where an entry is, or would be.
func (p *page) find(key string) (at int, found bool) {
	at = sort.Search(len(p.entries), func(i int) bool { return p.entries[i].key >= key })
	return at, at < len(p.entries) && p.entries[at].key == key
}

func (p *page) insert(at int, e sortedEntry) {
	if i := slices.Index(p.deleted, e.key); i >= 0 {
		e.stored, p.deleted = true, slices.Delete(p.deleted, i, i+1)
	}
	p.entries, p.bytes = slices.Insert(p.entries, at, e), p.bytes+e.size()
}

// remove takes out the entries from one index up to another.
func (p *page) remove(from, to int) {
	for _, e := range p.entries[from:to] {
		if p.bytes -= e.size(); e.stored {
			p.deleted = append(p.deleted, e.key)
		}
	}
	p.entries = slices.Delete(p.entries, from, to)
}

// split returns the upper half.
func (p *page) split() *page {
	half := len(p.entries) / 2
	upper := &page{from: strings.Clone(p.entries[half].key), to: p.to, entries: slices.Clone(p.entries[half:]), dirty: p.dirty}
	for i := range upper.entries {
		upper.bytes += upper.entries[i].size()
	}
	p.to, p.entries, p.bytes = upper.from, slices.Clone(p.entries[:half]), p.bytes-upper.bytes
	p.deleted = slices.DeleteFunc(p.deleted, func(key string) bool {
		if key >= upper.from {
			upper.deleted = append(upper.deleted, key)
		}
		return key >= upper.from
	})
	return upper
}

// pages is what memory has of one key, in order. A gap between them has no unsettled change, so what is committed is right for it.
type pages []*page

// find returns the page that covers a sort key, or else where one would go.
func (ps pages) find(key string) (at int, found bool) {
	at = sort.Search(len(ps), func(i int) bool { return ps[i].to > key })
	return at, at < len(ps) && ps[at].from <= key
}

// empty reports whether the key is known to have no entries.
func (ps pages) empty() bool {
	return len(ps) == 1 && ps[0].from == "" && ps[0].to == endOfKeys && len(ps[0].entries) == 0
}

// joined makes each empty page part of its neighbour. They must have been saved.
func (ps pages) joined() pages {
	kept := ps[:min(len(ps), 1)]
	for _, p := range ps[len(kept):] {
		last := kept[len(kept)-1]
		if last.to != p.from || len(last.entries) > 0 && len(p.entries) > 0 {
			kept = append(kept, p)
			continue
		}
		if last.to, last.dirty = p.to, max(last.dirty, p.dirty); len(p.entries) > 0 {
			last.entries, last.bytes = p.entries, p.bytes
		}
	}
	clear(ps[len(kept):])
	return kept
}
