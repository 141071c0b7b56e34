package relation

import "github.com/gale/gale/exec/tuple"

// A ranking that is too large for one value of state is stored on shelves, and is whole only while its timer runs.
// Its value then has at most mostUnshelved bytes, as many again that were added since, and one more row.
const mostUnshelved, shelfSize = tuple.MaxSize / 4, tuple.MaxSize / 16

// shelf is some of a ranking's rows or slots.
type shelf struct {
	Rows  []ranked `gale:"r"`
	Slots []slot   `gale:"s"`
}

// mostFraming bounds what the encoding of a row or a slot adds to its strings.
const mostFraming = 32

func (r ranked) size() int { return len(r.Key) + len(r.Row) + mostFraming }
func (s slot) size() int   { return len(s.Holder) + len(s.Published) + mostFraming }

// within returns how many items come to no more than a size.
func within[T interface{ size() int }](items []T, most int) (count, size int) {
	for count < len(items) && size+items[count].size() <= most {
		count, size = count+1, size+items[count].size()
	}
	return count, size
}

// shelve moves all of a ranking's rows and slots to new shelves, if they are too large to stay.
func (t *top) shelve(r *ranking, out *out) error {
	r.Added = 0
	rows, size := within(r.Rows, mostUnshelved)
	if slots, _ := within(r.Slots, mostUnshelved-size); rows == len(r.Rows) && slots == len(r.Slots) {
		return nil
	}
	for ; len(r.Rows)+len(r.Slots) > 0; r.Shelves++ {
		var s shelf
		if len(r.Rows) > 0 {
			s.Rows, r.Rows = cutShelf(r.Rows)
		} else {
			s.Slots, r.Slots = cutShelf(r.Slots)
		}
		if err := t.shelves.Set(out, tuple.SortKey("").WithInts(r.Shelves), s); err != nil {
			return err
		}
	}
	r.Rows, r.Slots, r.Settled = nil, nil, 0
	return nil
}

func cutShelf[T interface{ size() int }](items []T) (some, rest []T) {
	count, _ := within(items, shelfSize)
	return items[:max(count, 1)], items[max(count, 1):]
}

// unshelve makes a ranking whole. It must then be settled.
func (t *top) unshelve(r *ranking, out *out) {
	for i := range r.Shelves {
		key := tuple.SortKey("").WithInts(i)
		s, _ := t.shelves.Get(out, key)
		r.Rows, r.Slots = append(r.Rows, s.Rows...), append(r.Slots, s.Slots...)
		t.shelves.Delete(out, key)
	}
	r.Shelves = 0
}
