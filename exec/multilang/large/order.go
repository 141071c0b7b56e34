package large

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// A state's names and a large map's entries each have a place, a number that rises in their order of insertion.
// It is stored as a note on the value, so it expires with that and readers that need no order do not see it.
// A large map also has an index from place to name.

// ErrTooDeep is for a value beyond tuple.MaxDepth.
var ErrTooDeep = errors.New("it is nested too deeply")

var emptyText, _ = tuple.ValueOf("") // text can travel

// Placed returns a value with its place.
func Placed(value tuple.Value, place int64) (tuple.Value, error) {
	noted, _ := new(tuple.Row).Noted("", place).Encoded() // numbers can travel
	note := strings.TrimSuffix(string(noted), emptyText.Encoded())
	placed := tuple.New(nil, 0, note+value.Encoded()).At(0)
	if placed.Encoded() == "" {
		return placed, ErrTooDeep
	}
	return placed, nil
}

// PlaceOf is 0 for a value that was stored with none. Such names come first, sorted.
func PlaceOf(value tuple.Value) int64 {
	place, _ := value.Note().Int()
	return place
}

// Place returns the sort key under which a map's index has the name at a place.
func (r Ref) Place(place int64) tuple.SortKey {
	return Ref{}.Start() + r.Item(place)
}

// PlaceAt reverses Place.
func PlaceAt(k tuple.SortKey) int64 { return int64(binary.BigEndian.Uint64([]byte(k[2*idSize:]))) }

// Order places the entries of a map.
type Order struct {
	// Last is the highest place that has been given.
	Last int64
	// The latest entry that InTurn has left where it was, and whether it has since had to put one last.
	kept     int64
	keptName string
	moved    bool
}

// Keep leaves an entry where it was, and puts a new one last.
func (o *Order) Keep(old tuple.Value, had bool) int64 {
	if had {
		return PlaceOf(old)
	}
	o.Last++
	return o.Last
}

// InTurn is called for all entries in their new order. They stay where they were for as long as that agrees with it.
func (o *Order) InTurn(name string, old tuple.Value, had bool) int64 {
	place := PlaceOf(old)
	o.moved = o.moved || !had || place < o.kept || place == o.kept && name < o.keptName
	o.kept, o.keptName = place, name
	return o.Keep(old, !o.moved)
}
