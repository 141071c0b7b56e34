// Package large is the stored form of a script's large maps and lists, which are kept entry by entry. It does no I/O.
//
// A Ref stands where such a value would be: under a name of the state, or in an entry of another. It is never part of a plain value.
package large

import (
	"encoding/binary"

	"github.com/gale/gale/exec/tuple"
)

// The names of a script's states. Names is a map, and Entries a sorted map.
const (
	Names   = "state"
	Entries = "large values"
)

// Ref describes a large value.
type Ref struct {
	// ID tells it from the key's others. 0 stands for the names of the state.
	ID   int64
	List bool
	// First is the index of a list's first item, which rises as items are dropped. For a map it is the highest place given.
	First, Len int64
	// Bytes is about the size of its own entries.
	Bytes int64
	// Version stays the same for as long as all changes come from a child entry by entry, so that the child may cache those.
	Version int64
}

// Numbers is the form in which a Ref is stored and sent.
func (r Ref) Numbers() [6]int64 {
	numbers := [6]int64{r.ID, 0, r.First, r.Len, r.Bytes, r.Version}
	if r.List {
		numbers[1] = 1
	}
	return numbers
}

// FromNumbers reverses Numbers.
func FromNumbers(n [6]int64) Ref { return Ref{n[0], n[1] == 1, n[2], n[3], n[4], n[5]} }

// Value is a map whose key is a number, which no script can store.
func (r Ref) Value() tuple.Value {
	value, _ := tuple.ValueOf(map[int][6]int64{0: r.Numbers()}) // numbers can travel
	return value
}

// RefOf reverses Value.
func RefOf(v tuple.Value) (_ Ref, isRef bool) {
	if v.Kind() != tuple.Map || v.Len() != 1 {
		return Ref{}, false
	}
	var numbers [6]int64
	for key, list := range v.Entries() {
		if key.Kind() != tuple.Int || list.Len() != len(numbers) {
			return Ref{}, false
		}
		for i, n := range list.Items() {
			numbers[i], _ = n.Int()
		}
	}
	return FromNumbers(numbers), true
}

const idSize = 8

// Start is the sort key with which those of all its entries begin.
func (r Ref) Start() tuple.SortKey {
	return tuple.SortKey(binary.BigEndian.AppendUint64(nil, uint64(r.ID)))
}

// End is above them all.
func (r Ref) End() tuple.SortKey { return Ref{ID: r.ID + 1}.Start() }

// Entry returns the sort key of a map's entry.
func (r Ref) Entry(name string) tuple.SortKey { return r.Start() + tuple.SortKey(name) }

// Item returns the sort key of a list's item.
func (r Ref) Item(index int64) tuple.SortKey {
	return tuple.SortKey(binary.BigEndian.AppendUint64([]byte(r.Start()), uint64(index)))
}

// NameOf reverses Entry.
func NameOf(k tuple.SortKey) string { return string(k[idSize:]) }

// IndexOf reverses Item.
func IndexOf(k tuple.SortKey) int64 { return int64(binary.BigEndian.Uint64([]byte(k[idSize:]))) }
