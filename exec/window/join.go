package window

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Side is one of the two streams of a join.
type Side struct {
	Component, Stream string
	Fields            []string
	// Outer keeps its tuples that match none, with nulls for the other side's fields.
	Outer bool
}

// SideOf describes a stream whose fields are declared.
func SideOf[T any](s topology.Stream[T], outer bool) Side {
	source := s.Source()
	return Side{Component: source.Component, Stream: source.Stream, Fields: s.FieldNames(), Outer: outer}
}

// AddJoin adds a bolt that pairs the tuples of two streams which have the same key and fall in the same tumbling window.
// When the window closes it emits each pair: start, end, the key, the left's other fields, and the right's. A name that
// both have, or start or end, gets its component's id and _ before it. As in SQL, a key with a null matches nothing.
func AddJoin(t *topology.Topology, id string, parallelism int, spec Spec, left, right Side, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	switch {
	case spec.Size == 0 || spec.Slide != 0:
		return nil, &conf.Problem{Key: "size", Message: "a join's windows tumble, and their size is a time"}
	case len(spec.By) == 0:
		return nil, &conf.Problem{Key: "key", Message: "a join needs a key"}
	case left.Component == right.Component && left.Stream == right.Stream:
		return nil, errors.New("a join needs two different streams")
	}
	j := &join{size: int64(spec.Size), key: spec.By, sides: [2]Side{left, right},
		rows: topology.NewSortedMap[tuple.Value]("rows"), cursors: topology.NewMap[int64, cursor]("progress"), earlier: newEarlierJoin()}
	topology.Meaning(j.states()[0], "sides", fmt.Sprint(left.Component, "/", left.Stream, " and ", right.Component, "/", right.Stream))
	names := slices.Concat([]string{"start", "end"}, spec.By)
	for i, side := range j.sides {
		j.fields[i] = slices.DeleteFunc(slices.Clone(side.Fields), func(field string) bool { return slices.Contains(spec.By, field) })
		prefix := side.Component
		if left.Component == right.Component {
			prefix = side.Stream
		}
		for _, field := range j.fields[i] {
			if slices.Contains(j.sides[1-i].Fields, field) || field == "start" || field == "end" {
				field = prefix + "_" + field
			}
			names = append(names, field)
		}
	}
	return add(t, id, parallelism, &spec, j, inputs).Outputs(names...).MatchesKeys().Typed(func([]conf.Types) (conf.Types, error) {
		sides := [2]conf.Types{t.TypesOf(left.Component, left.Stream), t.TypesOf(right.Component, right.Stream)}
		return j.types(names, sides), checkKey(spec.By, sides)
	}), nil
}

// checkKey refuses a field whose two sides could never be equal. Text may read as anything.
func checkKey(key []string, sides [2]conf.Types) error {
	open := []conf.Type{"", conf.TextType, conf.UntypedType, conf.BytesType}
	for _, field := range key {
		if a, b := sides[0][field], sides[1][field]; a != b && (!a.IsNumber() || !b.IsNumber()) && !slices.Contains(open, a) && !slices.Contains(open, b) {
			return &conf.Problem{Key: "key", Message: fmt.Sprintf("%q is of type %s on the left and %s on the right, so nothing would match", field, a, b)}
		}
	}
	return nil
}

// types gives the types of the fields that the join emits, which have these names.
func (j *join) types(names []string, sides [2]conf.Types) conf.Types {
	ordered, common := []conf.Type{conf.TimeType, conf.TimeType}, conf.CommonTypes(sides[:])
	for _, field := range j.key {
		ordered = append(ordered, common[field])
	}
	for side, fields := range j.fields {
		for _, field := range fields {
			ordered = append(ordered, sides[side][field])
		}
	}
	types := conf.Types{}
	for i, name := range names {
		types[name] = ordered[i]
	}
	return types
}

type join struct {
	size  int64
	key   []string
	sides [2]Side
	// fields holds what is emitted of each side.
	fields [2][]string
	// rows has, under a window's start, how many tuples it has had. After that come those, as maps, by side, spelling and number.
	rows *topology.SortedMap[tuple.Value]
	// cursors is by start, for a window that takes more than one step to emit.
	cursors *topology.Map[int64, cursor]
	earlier earlierJoin
}

// closing stands for the count of a window that has been partly emitted.
var closing tuple.Value

// buffers are lent to one call at a time, since a join's tasks all share it.
type buffers struct {
	row topology.Row
	// values is for a block of each side.
	values [2][]tuple.Value
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func valueOf(row *topology.Row) (tuple.Value, error) {
	encoded, err := row.Encoded()
	return tuple.New(nil, 0, string(encoded)).At(0), err
}

func (j *join) states() []topology.State {
	return []topology.State{j.earlier.counts, j.earlier.kept, j.rows, j.cursors}
}

func (j *join) add(in topology.Tuple, at int64, out *topology.Out[topology.Tuple]) (err error) {
	source, start := in.Source(), floorTo(at, j.size)
	side := slices.IndexFunc(j.sides[:], func(s Side) bool { return s.Component == source.Component && s.Stream == source.Stream })
	if side < 0 {
		return topology.Reject(errors.New("it is from neither side of the join"))
	}
	if start+j.size <= out.Watermark().UnixNano() {
		return errLate
	}
	out.WithKey(out.Key(), func() { err = j.addTo(start, side, in, out) }) // a matching key is slow to work out, so do that once
	return err
}

func (j *join) addTo(start int64, side int, in topology.Tuple, out *topology.Out[topology.Tuple]) (err error) {
	window := timeKey(start)
	stored, open := j.rows.Get(out, window)
	count, takesMore := stored.Int()
	if !open {
		if count, err = j.migrate(start, out); err != nil {
			return err
		}
		out.SetTimer(timeOf(start + j.size))
	} else if !takesMore {
		return errLate
	}
	return j.keep(window, side, count, in, out)
}

// keep stores a window's next tuple.
func (j *join) keep(window topology.SortKey, side int, number int64, in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	b := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(b)
	key := make([]tuple.Value, 0, 4)
	for _, field := range j.key {
		key = append(key, in.Field(field))
	}
	row, err := valueOf(b.row.Reset().Any(in))
	if err != nil {
		return err
	}
	count, _ := valueOf(b.row.Reset().Int(number + 1))
	at := spell(make(spelling, 0, 4), key).under(window.WithInts(int64(side))).WithInts(number)
	return cmp.Or(j.rows.Set(out, window, count), j.rows.Set(out, at, row))
}

// spelling has, for each field of the key, its text if that reads as a number, and otherwise "".
// Two texts of one number, as 01067 and 1067 are, have one key of state. Each meets that number, but not the other.
type spelling []string

func spell(s spelling, key []tuple.Value) spelling {
	for _, value := range key {
		text := ""
		if value.Kind() == tuple.String {
			reading, _ := value.Reading(time.UTC) // text with two readings has a key of its own
			if _, isNumber := reading.(tuple.Decimal); isNumber {
				text = value.String()
			}
		}
		s = append(s, text)
	}
	return s
}

func (s spelling) meets(other spelling) bool {
	return slices.EqualFunc(s, other, func(a, b string) bool { return a == b || a == "" || b == "" })
}

// under returns the prefix of a side's rows with this spelling.
func (s spelling) under(side topology.SortKey) topology.SortKey {
	for _, text := range s {
		side = side.WithText(text)
	}
	return side
}
