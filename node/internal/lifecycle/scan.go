package lifecycle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/node/api"
)

const (
	// pageBytes is how much of one state is read at a time, and about the most of it that one line of an export holds.
	pageBytes = 1 << 20
	// maxListed bounds the bytes of the keys that are held to be sorted.
	maxListed = 64 << 20
)

// Scan reads the state of a bolt's keys, or of a range of them, as of one commit and until ctx ends. Keys are stored by their hash, so any range reads them all.
func (m *Manager) Scan(ctx context.Context, name, component string, options api.ScanOptions) (iter.Seq2[api.KeyState, error], error) {
	state, read, err := m.Shards.Snapshot(ctx, name)
	if err != nil {
		return nil, err
	}
	slots, err := slotsOf(state, name, component)
	if err != nil {
		return nil, err
	}
	if fields := slots[0].Key; max(len(options.From), len(options.To)) > len(fields) {
		return nil, failure(Invalid, "the key of %q is [%s], so a range takes at most %d values at each end", component, strings.Join(fields, ", "), len(fields))
	}
	return scan(slots, read, options), nil
}

// cell is what a bolt has for one key, or a part of that.
type cell struct {
	key string
	// entries has those of each slot.
	entries []control.Entries
	more    bool
	// place is the key's in gale's order, if that is needed.
	place tuple.SortKey
}

func scan(slots []conf.Slot, read func(control.Query) (control.Answer, error), options api.ScanOptions) iter.Seq2[api.KeyState, error] {
	schema := &tuple.Schema{Fields: slots[0].Key}
	v, size := newView(slots, read), pageBytes
	if v.builtin != nil { // the parts of one window must be together
		size = maxCell
	}
	cells := cellsOf(v.slots, read, size)
	if len(options.From)+len(options.To)+options.Limit > 0 {
		cells = within(cells, len(schema.Fields), boundOf(options.From), boundOf(options.To).End())
	}
	if options.Limit > 0 {
		cells = lowest(cells, options.Limit)
	}
	return func(yield func(api.KeyState, error) bool) {
		stopped, open := errors.New("the reader has stopped"), false
		for c, err := range cells {
			key := tuple.New(schema, 0, c.key).AppendJSON(nil)
			send := func(shown shownState, more bool) error {
				if open = more; !yield(api.KeyState{Key: key, State: shown, More: more}, nil) {
					return stopped
				}
				return nil
			}
			var last shownState
			if err == nil {
				last, err = v.show(c.key, c.entries, pageBytes, func(part shownState) error { return send(part, true) })
			}
			if err == nil && (len(last) > 0 || open) {
				err = send(last, c.more)
			}
			if err != nil {
				if !errors.Is(err, stopped) {
					yield(api.KeyState{}, err)
				}
				return
			}
		}
	}
}

// cursor goes through the live entries of one slot in one shard, a page at a time.
type cursor struct {
	read     func(control.Query) (control.Answer, error)
	shard    int
	from, to []byte
	page     []storedEntry
}

type storedEntry struct{ key, value []byte }

// head returns what follows the slot in the next entry's cell prefix, or nil at the end.
func (c *cursor) head() ([]byte, error) {
	for len(c.page) == 0 && c.from != nil {
		answer, err := c.read(control.Query{Shard: c.shard, Spans: control.Entries{}.With(c.from, c.to), Limit: pageBytes})
		if err != nil {
			return nil, err
		}
		var last []byte
		now := time.Now()
		for key, value := range answer.Entries.All() {
			if _, _, live := control.SplitExpiry(value, now); live {
				c.page = append(c.page, storedEntry{key, value})
			}
			last = key
		}
		if c.from = nil; answer.Cut {
			c.from = slices.Concat(last, []byte{0})
		}
	}
	if len(c.page) == 0 {
		return nil, nil
	}
	key := c.page[0].key
	_, rest := control.SplitCell(key)
	return key[control.SlotSize : len(key)-len(rest)], nil
}

// take returns the next entries if they are of a cell, up to about a size, and whether it has more.
func (c *cursor) take(of []byte, size int) (entries control.Entries, more bool, _ error) {
	for {
		head, err := c.head()
		if more = bytes.Equal(head, of); err != nil || !more || len(entries) >= size {
			return entries, more, err
		}
		entries, c.page = entries.With(c.page[0].key, c.page[0].value), c.page[1:]
	}
}

// cellsOf merges some slots by key, shard by shard. A cell has about that much of each at most.
func cellsOf(slots []conf.Slot, read func(control.Query) (control.Answer, error), size int) iter.Seq2[cell, error] {
	return func(yield func(cell, error) bool) {
		for shard := range conf.Shards {
			cursors := make([]cursor, len(slots))
			for i, slot := range slots {
				cursors[i] = cursor{read: read, shard: shard, from: control.AppendSlot(nil, slot.ID), to: control.AppendSlot(nil, slot.ID+1)}
			}
			for {
				c, found, err := nextCell(cursors, size)
				if err == nil && !found {
					break
				} else if !yield(c, err) || err != nil {
					return
				}
			}
		}
	}
}

func nextCell(cursors []cursor, size int) (c cell, found bool, _ error) {
	var least []byte
	for i := range cursors {
		head, err := cursors[i].head()
		if err != nil {
			return c, false, err
		}
		if head != nil && (least == nil || bytes.Compare(head, least) < 0) {
			key, _ := control.SplitCell(cursors[i].page[0].key)
			least, c.key = head, string(key)
		}
	}
	if least == nil {
		return c, false, nil
	}
	for i := range cursors {
		entries, more, err := cursors[i].take(least, size)
		if err != nil {
			return c, false, err
		}
		c.entries, c.more = append(c.entries, entries), c.more || more
	}
	return c, true, nil
}

// placeOf returns where a key is in gale's order. A value that has no place there, such as a list, sorts as its text.
func placeOf(key []byte, fields int) (place tuple.SortKey) {
	for i := range fields {
		value := tuple.FieldOf(key, i)
		if longer, err := place.With(value); err == nil {
			place = longer
		} else {
			place = place.WithText(value.String())
		}
	}
	return place
}

// boundOf places typed values. Text that reads as a number or a time has that one's place.
func boundOf(texts []string) tuple.SortKey {
	var row tuple.Row
	for _, text := range texts {
		row.Any(text)
	}
	encoded, _ := row.Encoded() // text always encodes
	return placeOf(encoded, len(texts))
}

// within gives each cell its place, and keeps those from one place up to another.
func within(cells iter.Seq2[cell, error], fields int, from, end tuple.SortKey) iter.Seq2[cell, error] {
	return func(yield func(cell, error) bool) {
		for c, err := range cells {
			if err == nil {
				c.place = placeOf([]byte(c.key), fields)
			}
			if (err != nil || from <= c.place && c.place < end) && !yield(c, err) {
				return
			}
		}
	}
}

// lowest yields the first cells in order, and holds at most twice as many.
func lowest(cells iter.Seq2[cell, error], limit int) iter.Seq2[cell, error] {
	return func(yield func(cell, error) bool) {
		var held []cell
		var ceiling tuple.SortKey
		size := 0
		prune := func() {
			slices.SortStableFunc(held, func(a, b cell) int { return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(a.key, b.key)) })
			keys := 0
			size = 0
			for i, c := range held {
				if size += c.size(); !c.more {
					keys++
				}
				if keys == limit {
					held, ceiling = slices.Delete(held, i+1, len(held)), c.place.Next()
					return
				}
			}
		}
		for c, err := range cells {
			if err == nil && (ceiling == "" || c.place < ceiling) {
				held, size = append(held, c), size+c.size()
				if !c.more && len(held) >= 2*limit || size > 2*maxListed {
					if prune(); size > maxListed {
						err = failure(TooLarge, "those keys have more than the %d MiB that can be sorted; give a lower --limit, or --all", maxListed>>20)
					}
				}
			}
			if err != nil {
				yield(cell{}, err)
				return
			}
		}
		prune()
		for _, c := range held {
			if !yield(c, nil) {
				return
			}
		}
	}
}

func (c cell) size() int {
	size := len(c.key) + len(c.place)
	for _, entries := range c.entries {
		size += len(entries)
	}
	return size
}
