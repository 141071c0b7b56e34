package multilang

import (
	"cmp"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/gale/gale/exec/multilang/large"
	"github.com/gale/gale/exec/multilang/wire"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// mostWhole is about the size of a map or list beyond which it is stored entry by entry.
const mostWhole = 8 << 10

// saving stores what a child has given back for the present key. It writes only what differs from what was lent.
type saving struct {
	scriptState
	out topology.Keyed
	// patched has the ids of the large values that came back as patches. Those may have moved, so they outlast their old places.
	patched map[int64]bool
	// record is nil until it is needed. Writes counts the entries that have been set or deleted.
	record        *keyRecord
	writes, depth int
	err           error
}

// save takes names and values in turn, which are all of the state, or else one patch of the names.
func (s scriptState) save(values []any, out topology.Keyed) error {
	v := saving{scriptState: s, out: out}
	v.findPatches(values)
	if p, isPatch := patchOfNames(values); isPatch {
		v.patchNames(p)
	} else {
		v.replaceNames(values)
	}
	if v.record != nil {
		v.renew()
	}
	return v.err
}

func (s *saving) patchNames(p wire.Patch) {
	for _, name := range p.Deleted {
		s.deleteName(textOf(name))
	}
	for i := 0; i < len(p.Set); i += 2 {
		old, had := s.names.Get(s.out, textOf(p.Set[i]))
		s.setName(textOf(p.Set[i]), p.Set[i+1], old, s.keyRecord().names.Keep(old, had))
	}
}

func (s *saving) replaceNames(values []any) {
	var order large.Order
	gone, size := maps.Collect(s.names.All(s.out)), 0
	for _, old := range gone {
		order.Last = max(order.Last, large.PlaceOf(old))
	}
	for i := 0; i+1 < len(values); i += 2 {
		name := textOf(values[i])
		old, had := gone[name]
		size += named{name, s.setName(name, values[i+1], old, s.placeInTurn(&order, name, old, had))}.size()
		delete(gone, name)
	}
	for name := range gone {
		s.deleteName(name)
	}
	if size > mostLent { // the names will come back as patches, which do not read them all
		s.keyRecord().names.Last = order.Last
	}
}

func patchOfNames(values []any) (p wire.Patch, isPatch bool) {
	if len(values) == 1 {
		return wire.PatchOf(values[0])
	}
	return p, false
}

func textOf(name any) string {
	text, _ := name.(string)
	return text
}

func (s *saving) findPatches(value any) {
	if p, isPatch := wire.PatchOf(value); isPatch {
		if s.patched == nil {
			s.patched = map[int64]bool{}
		}
		s.patched[p.Ref.ID], value = true, p.Set
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.findPatches(item)
		}
	case wire.Object:
		for _, item := range value.Values {
			s.findPatches(item)
		}
	}
}

// setName writes a name whose entries alone have changed too, so that it expires from then.
func (s *saving) setName(name string, sent any, old tuple.Value, place int64) tuple.Value {
	writes := s.writes
	value := s.placed(s.stored(sent, old), place)
	if unchanged(old, value) && s.writes == writes {
		return value
	}
	if _, isRef := large.RefOf(value); isRef {
		s.keyRecord()
	}
	s.names.Set(s.out, strings.Clone(name), value)
	return value
}

// placed leaves as it is a name that was stored with no place.
func (s *saving) placed(value tuple.Value, place int64) tuple.Value {
	if place == 0 || s.err != nil {
		return value
	}
	value, s.err = large.Placed(value, place)
	return value
}

func (s *saving) deleteName(name string) {
	old, _ := s.names.Get(s.out, name)
	s.release(old)
	s.names.Delete(s.out, name)
}

func unchanged(old, value tuple.Value) bool {
	return same(old, value) && large.PlaceOf(old) == large.PlaceOf(value)
}

func same(a, b tuple.Value) bool { return a == b || a.Kind() == tuple.Nil && b.Kind() == tuple.Nil }

// stored returns what is to take the place of an old value, having written the entries of one that is large.
func (s *saving) stored(sent any, old tuple.Value) tuple.Value {
	p, isPatch := wire.PatchOf(sent)
	list, isList := sent.([]any)
	object, isMap := sent.(wire.Object)
	if !isList && !isMap || roomAfter(sent, mostWhole) >= 0 {
		s.release(old)
		value, err := wire.ValueOf(sent)
		s.err = cmp.Or(s.err, err)
		return value
	}
	s.depth++
	defer func() { s.depth-- }()
	ref, isRef := large.RefOf(old)
	switch {
	case s.depth > tuple.MaxDepth:
		s.err = cmp.Or(s.err, large.ErrTooDeep)
		return old
	case isPatch:
		s.release(old)
		return s.patch(p).Value()
	case !isRef || ref.List != isList || s.patched[ref.ID]:
		s.release(old)
		ref = s.create(isList)
	}
	writes := s.writes
	if isList {
		s.replaceItems(&ref, list)
	} else {
		s.replaceEntries(&ref, object)
	}
	if s.writes != writes {
		ref.Version = newVersion()
	}
	return ref.Value()
}

// roomAfter takes about a value's size from some room, and stops once that is below 0. A patch takes it all.
func roomAfter(value any, room int) int {
	switch value := value.(type) {
	case string:
		return room - 2 - len(value)
	case []byte:
		return room - 2 - len(value)
	case []any:
		for i := 0; i < len(value) && room >= 0; i++ {
			room = roomAfter(value[i], room)
		}
	case wire.Object:
		if _, isPatch := wire.PatchOf(value); isPatch {
			return -1
		}
		for i := 0; i < len(value.Names) && room >= 0; i++ {
			room = roomAfter(value.Values[i], room-2-len(value.Names[i]))
		}
	}
	return room - 8
}

func (s *saving) create(list bool) large.Ref {
	record := s.keyRecord()
	record.lastID++
	ref := large.Ref{ID: record.lastID, List: list, Version: newVersion()}
	// An expired value with that id may have left some entries.
	s.deleteRange(&large.Ref{ID: ref.ID}, ref.Start(), ref.End())
	s.entries.DeleteRange(s.out, ref.Place(0), ref.Place(math.MaxInt64), math.MaxInt)
	return ref
}

func (s *saving) patch(p wire.Patch) large.Ref {
	ref := p.Ref
	if ref.List {
		s.keepItems(&ref, p.First, p.Len)
		for i := 0; i < len(p.Set); i += 2 {
			index, _ := p.Set[i].(int64)
			s.setItem(&ref, index, p.Set[i+1])
		}
		return ref
	}
	for _, name := range p.Deleted {
		k := ref.Entry(textOf(name))
		if old, had := s.entries.Get(s.out, k); had {
			s.delete(&ref, k, old)
		}
	}
	order := large.Order{Last: ref.First}
	for i := 0; i < len(p.Set); i += 2 {
		s.setEntry(&ref, textOf(p.Set[i]), p.Set[i+1], order.Keep)
	}
	ref.First = order.Last
	return ref
}

func (s *saving) replaceEntries(ref *large.Ref, entries wire.Object) {
	stays := make(map[string]bool, len(entries.Names))
	for _, name := range entries.Names {
		stays[name] = true
	}
	for k, old := range s.entriesOf(s.out, *ref) {
		if !stays[large.NameOf(k)] {
			s.delete(ref, k, old)
		}
	}
	order := large.Order{Last: ref.First}
	for i, name := range entries.Names {
		s.setEntry(ref, name, entries.Values[i], func(old tuple.Value, had bool) int64 { return s.placeInTurn(&order, name, old, had) })
	}
	ref.First = order.Last
}

// replaceItems looks for the first item among the old ones, so that a list which has lost its oldest keeps the rest in place.
func (s *saving) replaceItems(ref *large.Ref, items []any) {
	first := ref.First
	if head, err := wire.ValueOf(items[0]); err == nil {
		for k, old := range s.entriesOf(s.out, *ref) {
			if same(old, head) {
				first = large.IndexOf(k)
				break
			}
		}
	}
	s.keepItems(ref, first, int64(len(items)))
	for i, item := range items {
		s.setItem(ref, first+int64(i), item)
	}
}

// keepItems deletes those outside a range.
func (s *saving) keepItems(ref *large.Ref, first, length int64) {
	s.deleteRange(ref, ref.Item(ref.First), ref.Item(first))
	s.deleteRange(ref, ref.Item(first+length), ref.End())
	ref.First = first
}

func (s *saving) setItem(ref *large.Ref, index int64, sent any) {
	k := ref.Item(index)
	old, had := s.entries.Get(s.out, k)
	s.set(ref, k, s.stored(sent, old), old, had)
}

func (s *saving) setEntry(ref *large.Ref, name string, sent any, placeOf func(old tuple.Value, had bool) int64) {
	k := ref.Entry(name)
	old, had := s.entries.Get(s.out, k)
	place := placeOf(old, had)
	s.set(ref, k, s.placed(s.stored(sent, old), place), old, had)
	if place == large.PlaceOf(old) {
		return
	} else if had {
		s.entries.Delete(s.out, ref.Place(large.PlaceOf(old)))
	}
	s.index(*ref, name, place)
}

func (s *saving) index(ref large.Ref, name string, place int64) {
	text, _ := tuple.ValueOf(name) // text can travel
	s.err = cmp.Or(s.err, s.entries.Set(s.out, ref.Place(place), text))
}

func (s *saving) set(ref *large.Ref, k tuple.SortKey, value, old tuple.Value, had bool) {
	if had && unchanged(old, value) {
		return
	} else if had {
		count(ref, k, old, -1)
	}
	count(ref, k, value, 1)
	s.writes++
	s.err = cmp.Or(s.err, s.entries.Set(s.out, k, value))
}

func count(ref *large.Ref, k tuple.SortKey, value tuple.Value, sign int64) {
	ref.Len += sign
	ref.Bytes += sign * int64(len(large.NameOf(k))+max(len(value.Encoded()), 1))
}

func (s *saving) delete(ref *large.Ref, k tuple.SortKey, old tuple.Value) {
	count(ref, k, old, -1)
	s.writes++
	s.release(old)
	s.entries.Delete(s.out, k)
	if !ref.List {
		s.entries.Delete(s.out, ref.Place(large.PlaceOf(old)))
	}
}

func (s *saving) deleteRange(ref *large.Ref, from, to tuple.SortKey) {
	for k, old := range s.entries.Range(s.out, from, to) {
		s.delete(ref, k, old)
	}
}

// release deletes the entries of a value that has lost its place, unless it has another.
func (s *saving) release(old tuple.Value) {
	if ref, isRef := large.RefOf(old); isRef && !s.patched[ref.ID] {
		s.deleteRange(&ref, ref.Start(), ref.End())
	}
}

// An entry must last as long as its name, which any change renews. So a key's entries last for two expiries,
// and are all written again by a change that comes more than one after they last were.
func entryLife(expiry time.Duration) time.Duration {
	const untilSealed = time.Minute
	return 2*min(expiry, forever) + untilSealed
}

// keyRecord is stored beside a key's entries, and with any change of them.
type keyRecord struct {
	lastID int64
	// The entries were all written at renewed or later, in Unix nanoseconds, under that expiry.
	renewed, expiry int64
	// names places those of a state beyond mostLent.
	names large.Order
}

var recordKey = large.Ref{}.Start()

func (s *saving) keyRecord() *keyRecord {
	if s.record == nil {
		numbers := [...]int64{0, time.Now().UnixNano(), int64(s.expiry), 0}
		stored, _ := s.entries.Get(s.out, recordKey)
		for i, n := range stored.Items() {
			numbers[i], _ = n.Int()
		}
		s.record = &keyRecord{numbers[0], numbers[1], numbers[2], large.Order{Last: numbers[3]}}
	}
	return s.record
}

func (s *saving) renew() {
	r, now := s.record, time.Now().UnixNano()
	if changed := r.expiry != int64(s.expiry); changed || s.expiry > 0 && now-r.renewed > r.expiry {
		for name, value := range s.names.All(s.out) {
			if s.rewrite(value) && changed { // or it could outlast them
				s.names.Set(s.out, name, value)
			}
		}
		r.renewed, r.expiry = now, int64(s.expiry)
	}
	stored, _ := tuple.ValueOf([]int64{r.lastID, r.renewed, r.expiry, r.names.Last}) // numbers can travel
	s.err = cmp.Or(s.err, s.entries.Set(s.out, recordKey, stored))
}

func (s *saving) rewrite(value tuple.Value) (isRef bool) {
	ref, isRef := large.RefOf(value)
	if isRef {
		for k, entry := range s.entriesOf(s.out, ref) {
			s.rewrite(entry)
			s.err = cmp.Or(s.err, s.entries.Set(s.out, k, entry))
			if !ref.List {
				s.index(ref, large.NameOf(k), large.PlaceOf(entry))
			}
		}
	}
	return isRef
}
