package window

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// display is what it takes to show a bolt's state with none of its code. It is stored with the description of one state.
type display struct {
	Operator string `json:"operator"`
	// Spec has no Zone, since that is stored by name.
	Spec   Spec         `json:"spec,omitzero"`
	Zone   string       `json:"zone,omitempty"`
	Fields []shownField `json:"fields,omitzero"`
	Sides  []string     `json:"sides,omitempty"`
}

type shownField struct {
	Function string  `json:"function"`
	Percent  float64 `json:"percent,omitempty"`
}

// displayOf takes nil for a bolt that does not have the built-in aggregates.
func displayOf(operator string, spec Spec, fields *fieldList) *display {
	d := &display{Operator: operator, Spec: spec}
	if d.Spec.Zone = nil; spec.Zone != nil {
		d.Zone = spec.Zone.String()
	}
	if fields != nil {
		d.Fields = []shownField{}
		for _, f := range fields.all {
			d.Fields = append(d.Fields, shownField{f.function, f.percent})
		}
	}
	return d
}

func (d *display) keepIn(s topology.State) {
	encoded, _ := json.Marshal(d) // it is plain data
	topology.Display(s, string(encoded))
}

// Stored yields what one of a bolt's states has for a key: the rest of each entry's stored key, and its value.
type Stored func(state string) iter.Seq2[string, string]

// Viewer shows the state of a window, an aggregate, a join or a dedupe in the terms of its results.
type Viewer struct {
	display
	key []string
	// fields is nil for a window with an Aggregate of the user's.
	fields *fieldList
}

// NewViewer returns nil for a bolt that is none of those, or whose time zone is unknown here.
func NewViewer(slots []conf.Slot) *Viewer {
	at := slices.IndexFunc(slots, func(s conf.Slot) bool { return s.Display != "" })
	v := new(Viewer)
	if at < 0 || json.Unmarshal([]byte(slots[at].Display), &v.display) != nil || len(v.Fields) != len(slots[at].Aggregates) {
		return nil
	}
	slot := &slots[at]
	if v.key = slot.Key; v.Zone != "" {
		var err error
		if v.Spec.Zone, err = time.LoadLocation(v.Zone); err != nil {
			return nil
		}
	}
	if v.Fields != nil {
		v.fields = &fieldList{running: v.Operator == "aggregate"}
		for i, f := range v.Fields {
			v.fields.all = append(v.fields.all, Field{Name: slot.Aggregates[i].Name, function: f.Function, percent: f.Percent})
		}
		positions, places := slot.Place(slot.Aggregates)
		v.fields.place(positions, len(places))
	}
	return v
}

// Show returns a name for what a key has, and that as JSON, which is nil if nothing is open.
func (v *Viewer) Show(key string, stored Stored) (name string, shown json.RawMessage, _ error) {
	s := &showing{Viewer: v, key: tuple.New(&tuple.Schema{Fields: v.key}, 0, key), stored: stored}
	switch name = "tuples"; v.Operator {
	case "aggregate":
		for _, r := range decoded[running](s, "totals") {
			shown = s.result(new(shownRow), r.Totals).json()
		}
		return "totals", shown, s.err
	case "join":
		s.join()
	case "dedupe":
		s.dedupe()
	default:
		name = "windows"
		s.windows()
	}
	if len(s.rows) > 0 && s.err == nil {
		shown, s.err = json.Marshal(s.rows)
	}
	return name, shown, s.err
}

// showing is one call of Show.
type showing struct {
	*Viewer
	key    tuple.Tuple
	stored Stored
	rows   []json.RawMessage
	err    error
}

func decode[T any](s *showing, codec tuple.Codec[T], encoded string) (value T) {
	if err := codec.Decode(encoded, &value); err != nil {
		s.err = fmt.Errorf("read the state of a %s: %w", s.Operator, err)
	}
	return value
}

func decoded[T any](s *showing, state string) iter.Seq2[tuple.Value, T] {
	return func(yield func(tuple.Value, T) bool) {
		var codec *tuple.Codec[T]
		for sub, encoded := range s.stored(state) {
			if codec == nil {
				made, _ := tuple.NewCodec[T]() // it has been stored
				codec = &made
			}
			if !yield(tuple.New(nil, 0, sub).At(0), decode(s, *codec, encoded)) {
				return
			}
		}
	}
}

type shownRow struct {
	names  []string
	values topology.Row
}

// named returns the row, for the value of one more field.
func (r *shownRow) named(name string) *topology.Row {
	r.names = append(r.names, name)
	return &r.values
}

func (r *shownRow) between(start, end time.Time) *shownRow {
	r.named("start").Time(start)
	r.named("end").Time(end)
	return r
}

func (r *shownRow) json() json.RawMessage {
	encoded, _ := r.values.Encoded() // its values have been stored
	return tuple.New(&tuple.Schema{Fields: r.names}, 0, string(encoded)).AppendJSON(nil)
}

func (s *showing) withKey(row *shownRow) *shownRow {
	for name, value := range s.key.All() {
		row.named(name).Value(value)
	}
	return row
}

func (s *showing) result(row *shownRow, totals []total) *shownRow {
	s.withKey(row)
	for i, at := range s.fields.placing.Load().positions {
		f := &s.fields.all[i]
		f.put(row.named(f.Name), s.fields.at(totals, at))
	}
	return row
}

func (s *showing) join() {
	add := func(side int, at int64, in tuple.Value) {
		row := new(shownRow)
		if size := int64(s.Spec.Size); size > 0 {
			row.between(timeOf(floorTo(at, size)), timeOf(floorTo(at, size)+size))
		}
		s.withKey(row).named("from").Text(s.Sides[side&1])
		row.named("tuple").Value(in)
		s.rows = append(s.rows, row.json())
	}
	for place, in := range decoded[tuple.Value](s, "tuples") {
		var at [3]int64
		for i, n := range place.Items() {
			at[i], _ = n.Int()
		}
		add(int(at[1]), at[0], in)
	}
	for _, row := range decoded[joinRow](s, "rows") {
		add(row.Side, row.At, row.Tuple)
	}
}

func (s *showing) dedupe() {
	for _, at := range decoded[int64](s, "emitted") {
		row := s.withKey(new(shownRow).between(timeOf(at), timeOf(at).Add(s.Spec.Size)))
		row.named("emitted").Bool(true)
		s.rows = append(s.rows, row.json())
	}
	for _, in := range decoded[timedTuple](s, "waiting") {
		row := s.withKey(new(shownRow))
		row.named("emitted").Bool(false)
		row.named("tuple").Any(in.Tuple)
		s.rows = append(s.rows, row.json())
	}
}

// shownPiece is a pane or a step of a session. Its value is encoded, as it may be of a type of the user's.
type shownPiece = span[tuple.Value]

func (s *showing) windows() {
	var pieces []shownPiece
	switch {
	case s.Spec.Count > 0:
		for _, piece := range decoded[shownPiece](s, "panes") {
			pieces = append(pieces, piece)
		}
		s.runs(pieces, 0, func(_, _ int64) bool { return true })
	case s.Spec.Gap > 0:
		for _, piece := range decoded[shownPiece](s, "sessions") {
			pieces = append(pieces, piece)
		}
		for _, e := range decoded[spilledEntry[shownPiece]](s, "more sessions") {
			pieces = append(pieces, e.Value)
		}
		s.runs(pieces, s.Spec.Gap, func(last, first int64) bool { return first < last+int64(s.Spec.Gap) })
	default:
		s.panes()
	}
}

func byFirst(a, b shownPiece) int { return cmp.Compare(a.First, b.First) }

// runs shows a window for each run of pieces that join.
func (s *showing) runs(pieces []shownPiece, gap time.Duration, joins func(last, first int64) bool) {
	for slices.SortStableFunc(pieces, byFirst); len(pieces) > 0; {
		count, last := 1, pieces[0].Last
		for ; s.fields != nil && count < len(pieces) && joins(last, pieces[count].First); count++ {
			last = max(last, pieces[count].Last)
		}
		s.window(timeOf(pieces[0].First), timeOf(last).Add(gap), pieces[:count])
		pieces = pieces[count:]
	}
}

// mostSliding bounds the sliding windows that are shown for a key, each of which takes a pass over its panes.
const mostSliding = 100

// panes begins with the oldest pane's last window, as the earlier ones may have closed.
func (s *showing) panes() {
	var pieces []shownPiece
	revoked := map[int64]bool{}
	for pane, stale := range decoded[bool](s, "stale") {
		start, _ := pane.Int()
		revoked[start] = !stale
	}
	for pane, a := range decoded[tuple.Value](s, "panes") {
		start, _ := pane.Int()
		pieces = append(pieces, shownPiece{First: start, Value: a})
	}
	for _, e := range decoded[spilledEntry[tuple.Value]](s, "more panes") {
		pieces = append(pieces, shownPiece{First: e.Key, Value: e.Value})
	}
	pieces = slices.DeleteFunc(pieces, func(p shownPiece) bool { return revoked[p.First] })
	slices.SortFunc(pieces, byFirst)
	calendar, size, slide := calendarOf(&s.Spec)
	if s.fields == nil { // which leaves no way to merge them
		size = gcd(size, slide)
		slide = size
	}
	for start := int64(0); len(pieces) > 0 && (size == slide || len(s.rows) < mostSliding); start += slide {
		if len(s.rows) == 0 {
			start = floorTo(pieces[0].First, slide)
		}
		start = max(start, floorTo(pieces[0].First-size, slide)+slide) // the first window that has any
		before := func(end int64) int {
			count, _ := slices.BinarySearchFunc(pieces, shownPiece{First: end}, byFirst)
			return count
		}
		s.window(calendar.start(start), calendar.start(start+size), pieces[:before(start+size)])
		pieces = pieces[before(start+slide):]
	}
}

var totalsCodec, _ = tuple.NewCodec[[]total]() // it can travel

func (s *showing) window(start, end time.Time, pieces []shownPiece) {
	row := new(shownRow).between(start, end)
	if s.fields == nil {
		s.withKey(row).named("value").Value(pieces[0].Value)
	} else {
		var whole []total
		for _, piece := range pieces {
			if piece.Value.Kind() != tuple.Nil {
				s.fields.merge(&whole, decode(s, totalsCodec, piece.Value.Encoded()))
			}
		}
		s.result(row, whole)
	}
	s.rows = append(s.rows, row.json())
}
