package wire

import (
	"iter"
	"strconv"

	"github.com/gale/gale/exec/multilang/large"
	"github.com/gale/gale/exec/tuple"
)

// patchKey is the only key of an object that stands for a Patch.
const patchKey = "\x00large"

// Patch is how a child gives back a large value that it has used entry by entry.
type Patch struct {
	// Ref is as it was lent. First and Len are a list's now.
	Ref        large.Ref
	First, Len int64
	// Set has names or indexes, and values, in turn. New names go last, in that order, and so do those that are in Deleted too.
	Set, Deleted []any
}

// PatchOf reads one of a message's Values.
func PatchOf(value any) (p Patch, isPatch bool) {
	object, _ := value.(Object)
	if len(object.Names) != 1 || object.Names[0] != patchKey {
		return p, false
	}
	parts, _ := object.Values[0].([]any)
	if len(parts) != 5 {
		return p, false
	}
	p.Ref, isPatch = RefOf(parts[0])
	p.First, _ = parts[1].(int64)
	p.Len, _ = parts[2].(int64)
	p.Set, _ = parts[3].([]any)
	p.Deleted, _ = parts[4].([]any)
	return p, isPatch && len(p.Set)%2 == 0
}

// RefOf reads one of a message's Values.
func RefOf(value any) (_ large.Ref, isRef bool) {
	var numbers [6]int64
	list, _ := value.([]any)
	isRef = len(list) == len(numbers)
	for i := 0; isRef && i < len(list); i++ {
		numbers[i], isRef = list[i].(int64)
	}
	return large.FromNumbers(numbers), isRef && numbers[0] >= 0
}

func appendRef(buf []byte, r large.Ref) []byte {
	buf = append(buf, '[')
	for _, n := range r.Numbers() {
		buf = append(strconv.AppendInt(buf, n, 10), ',')
	}
	return closed(buf, ']')
}

// WithLargeState is WithState for a state whose names the child is to read one by one.
func WithLargeState(buf []byte, names large.Ref) []byte {
	return append(appendRef(append(reopened(buf), `,"state":[],"names":`...), names), "}"+End...)
}

// Page gathers some entries for a child, as pairs of a name or index and a value. Those that are large are kept apart,
// and leave a null in their place.
type Page struct {
	Encoder
	plain, refs []byte
}

// Reset empties the page.
func (p *Page) Reset() { p.plain, p.refs = p.plain[:0], p.refs[:0] }

// Size returns that of its JSON.
func (p *Page) Size() int { return len(p.plain) + len(p.refs) }

// HasLarge reports whether any of its values is large.
func (p *Page) HasLarge() bool { return len(p.refs) > 0 }

// Entry adds a map's.
func (p *Page) Entry(name string, value tuple.Value) {
	p.add(value, func(buf []byte) []byte { return appendText(buf, name) })
}

// Item adds a list's.
func (p *Page) Item(index int64, value tuple.Value) {
	p.add(value, func(buf []byte) []byte { return strconv.AppendInt(buf, index, 10) })
}

func (p *Page) add(value tuple.Value, appendKey func([]byte) []byte) {
	if ref, isRef := large.RefOf(value); isRef {
		p.refs = append(appendRef(append(appendKey(append(p.refs, '[')), ','), ref), "],"...)
		value = tuple.Value{}
	}
	p.plain, _ = p.appendValue(append(appendKey(append(p.plain, '[')), ','), value) // what came as JSON can go as JSON
	p.plain = append(p.plain, "],"...)
}

// Whole is Entry for a child that knows nothing of large values. EntriesOf yields theirs in order.
func (p *Page) Whole(name string, value tuple.Value, entriesOf func(large.Ref) iter.Seq2[tuple.SortKey, tuple.Value]) {
	p.plain = append(p.appendWhole(append(appendText(append(p.plain, '['), name), ','), value, entriesOf), "],"...)
}

func (e Encoder) appendWhole(buf []byte, value tuple.Value, entriesOf func(large.Ref) iter.Seq2[tuple.SortKey, tuple.Value]) []byte {
	ref, isRef := large.RefOf(value)
	if !isRef {
		buf, _ = e.appendValue(buf, value) // what came as JSON can go as JSON
		return buf
	}
	brackets := "{}"
	if ref.List {
		brackets = "[]"
	}
	buf = append(buf, brackets[0])
	for k, entry := range entriesOf(ref) {
		if !ref.List {
			buf = append(appendText(buf, large.NameOf(k)), ':')
		}
		buf = append(e.appendWhole(buf, entry, entriesOf), ',')
	}
	return closed(buf, brackets[1])
}

func appendPairs(buf, pairs []byte) []byte { return closed(append(append(buf, '['), pairs...), ']') }

// WithState adds to the last message the values that a child has stored.
func WithState(buf []byte, state *Page) []byte {
	if buf = appendPairs(append(reopened(buf), `,"state":`...), state.plain); len(state.refs) > 0 {
		buf = appendPairs(append(buf, `,"large":`...), state.refs)
	}
	return append(buf, "}"+End...)
}

// AppendPage appends the answer to a read. Next is the name or index with which the rest begin, or nil.
func AppendPage(buf []byte, p *Page, next any) []byte {
	buf = append(appendPairs(append(appendPairs(append(buf, '['), p.plain), ','), p.refs), ',')
	value, _ := tuple.ValueOf(next) // text and numbers can travel
	buf, _ = p.appendValue(buf, value)
	return append(buf, "]"+End...)
}

// AppendSize appends the answer to a read of how many names there are, and of their bytes.
func AppendSize(buf []byte, count, bytes int) []byte { return AppendTaskIDs(buf, []int{count, bytes}) }
