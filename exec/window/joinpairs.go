package window

import (
	"encoding/binary"
	"slices"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// stepBytes is about how much one firing reads and emits. Its timer is then set again, so that a transaction can end first.
const stepBytes = 1 << 20

// joinCursor is for a row whose pairs take more than one firing. It is finished before any other of its key.
type joinCursor struct {
	// Row is a change, or else a left row that is due.
	Row      joinRow
	IsChange bool
	From     place
	Matched  bool
}

// firing is one call of a join's timer.
type firing struct {
	*join
	out           *tupleOut
	bytes         int
	row, previous topology.Row
}

func (j *join) fire(at int64, out *tupleOut) error {
	if err := j.migrate(at-j.size, out); err != nil {
		return err
	}
	if clock, _ := out.Clocks(); clock < at {
		j.reopen(out, at)
	}
	done, err := (&firing{join: j, out: out}).run(at)
	if done {
		j.fired(out, at)
	} else {
		out.SetTimer(timeOf(at))
	}
	return err
}

// run reports whether it has done all that is due by a time.
func (f *firing) run(at int64) (done bool, err error) {
	out := f.out
	if c, found := f.cursor.Get(out); found {
		f.cursor.Delete(out)
		if c.IsChange {
			done, err = f.apply(c)
		} else {
			done, err = f.close(c)
		}
		if !done {
			return false, err
		}
	}
	for k, change := range f.changes.Range(out, "", topology.SortKey("").End()) {
		if f.bytes > stepBytes {
			return false, nil
		}
		f.changes.Delete(out, k)
		if done, err = f.apply(joinCursor{Row: change, IsChange: true}); !done {
			return false, err
		}
	}
	for side := range f.sides {
		for _, row := range f.rows.Range(out, intsKey(int64(side)), intsKey(int64(side), f.lastDue(side, at)+1)) {
			c := joinCursor{Row: row, From: place{Open: !f.isReopened(out, f.due(side, row.At))}}
			if f.bytes > stepBytes {
				return false, nil
			}
			if done, err = f.close(c); !done {
				return false, err
			}
		}
	}
	return true, nil
}

// close pairs a row that is due, and archives it.
func (f *firing) close(c joinCursor) (done bool, err error) {
	row := &c.Row
	now := f.read(row)
	if row.Side == leftSide {
		if done, err = f.pair(nil, now, &c); !done {
			return false, err
		}
		row.Matched = c.Matched
	}
	if !row.Matched {
		f.emitAlone(nil, now, row.Revision)
	}
	f.rows.Delete(f.out, row.key())
	return true, f.store(&placed{*row, true}, true, f.out)
}

// apply adds, replaces or removes a row, and emits what that changes.
func (f *firing) apply(c joinCursor) (done bool, err error) {
	change := &c.Row
	out, old := f.out, f.find(change, f.out)
	archived := old != nil && old.archived
	var was, now *operandRow
	if old != nil {
		old.Revision = change.Revision
		was = f.read(&old.joinRow)
	}
	if !change.Revoked {
		now = f.read(change)
	}
	if (change.Side == rightSide || archived) && (was != nil || now != nil) {
		if done, err = f.pair(was, now, &c); !done {
			return false, err
		}
	}
	if change.Matched = c.Matched; archived {
		f.emitAlone(unless(old.Matched, was), unless(change.Matched, now), change.Revision+1)
	}
	switch {
	case now == nil && archived:
		f.archive.Delete(out, f.archiveTime(change.Side, change.At), change.key())
	case now == nil:
		f.rows.Delete(out, change.key())
	case archived:
		err = f.store(&placed{*change, true}, false, out)
	default:
		err = f.hold(change, out)
		f.reopen(out, f.due(change.Side, change.At))
	}
	return err == nil, err
}

func unless(matched bool, row *operandRow) *operandRow {
	if matched {
		return nil
	}
	return row
}

// operandRow is a row with the values of its key and then of its other fields.
type operandRow struct {
	*joinRow
	values   []tuple.Value
	identity tuple.Identity
}

func (f *firing) read(row *joinRow) *operandRow {
	f.bytes += 64
	var id tuple.Identity
	binary.BigEndian.PutUint64(id[:], uint64(row.At))
	return &operandRow{row, f.valuesOf(row.Side, row.Tuple), id.With(row.ID)}
}

// meets is false for nil.
func (f *firing) meets(a, b *operandRow) bool {
	if a == nil {
		return false
	}
	key, other := a.values[:len(f.key)], b.values[:len(f.key)]
	return slices.Equal(key, other) || spell(nil, key).meets(spell(nil, other))
}

// pair emits how a row's pairs change when it is no longer as it was. Either may be nil. If that takes too long, it leaves a cursor.
func (f *firing) pair(was, now *operandRow, c *joinCursor) (done bool, _ error) {
	own := now
	if own == nil {
		own = was
	}
	if slices.ContainsFunc(own.values[:len(f.key)], func(v tuple.Value) bool { return v.Kind() == tuple.Nil }) {
		return true, nil
	}
	for at, partner := range f.partnersOf(own.joinRow, c.From, f.out) {
		if f.bytes > stepBytes {
			c.From = at
			f.cursor.Set(f.out, *c)
			return false, nil
		}
		other := f.read(&partner.joinRow)
		before, after := unless(!f.meets(was, other), was), unless(!f.meets(now, other), now)
		if c.Matched = c.Matched || after != nil; before == nil && after == nil {
			continue
		}
		matched, revision := partner.Matched, own.Revision+partner.Revision
		if f.sides[partner.Side].Outer {
			matched = after != nil || f.matchesOthers(other, own)
		}
		if c.IsChange || partner.archived {
			revision++
		}
		if partner.archived && matched && !partner.Matched {
			f.emitAlone(other, nil, partner.Revision+1)
		}
		f.emit(before, after, other, revision)
		if partner.archived && !matched && partner.Matched {
			f.emitAlone(nil, other, partner.Revision+1)
		}
		if matched != partner.Matched {
			partner.Matched = matched
			if err := f.store(&partner, false, f.out); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// matchesOthers reports whether a row has a partner but for one.
func (f *firing) matchesOthers(row, except *operandRow) bool {
	for _, partner := range f.partnersOf(row.joinRow, place{}, f.out) {
		if other := f.read(&partner.joinRow); other.identity != except.identity && f.meets(row, other) {
			return true
		}
	}
	return false
}

func (f *firing) emitAlone(was, now *operandRow, revision int) {
	if was != nil && f.sides[was.Side].Outer || now != nil && f.sides[now.Side].Outer {
		f.emit(was, now, nil, revision)
	}
}

// emit sends how the result of a row and a partner, or of the row alone, has changed.
func (f *firing) emit(was, now, partner *operandRow, revision int) {
	c, previous := topology.Change{Revision: revision}, (*topology.Row)(nil)
	switch {
	case now == nil:
		c.Kind, now = topology.Revoked, was
	case was != nil && slices.Equal(was.values, now.values):
		return
	case was != nil:
		c.Kind, previous = topology.Replaced, f.fill(&f.previous, was, partner)
	}
	row := f.fill(&f.row, now, partner)
	encoded, _ := row.Encoded() // only Any can fail
	if f.bytes += len(encoded); !f.keepsClosed {
		f.out.EmitRow(row)
		return
	}
	first, ids := now, [2]tuple.Identity{}
	if ids[now.Side] = now.identity; partner != nil {
		if ids[partner.Side] = partner.identity; partner.Side == leftSide {
			first = partner
		}
	}
	c.ID, c.Start, c.End = ids[leftSide].With(string(ids[rightSide][:])), first.At, first.At
	if f.size > 0 {
		c.Start, c.End = floorTo(first.At, f.size), f.due(leftSide, first.At)
	}
	f.out.EmitChange(row, c, previous)
}

func (f *firing) fill(row *topology.Row, own, partner *operandRow) *topology.Row {
	var pair [2][]tuple.Value
	if pair[own.Side] = own.values; partner != nil {
		pair[partner.Side] = partner.values
	}
	if row.Reset(); f.size > 0 {
		row.Time(timeOf(floorTo(own.At, f.size))).Time(timeOf(f.due(leftSide, own.At)))
	}
	return f.appendPair(row, pair)
}
