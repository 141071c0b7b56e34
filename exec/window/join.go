package window

import (
	"errors"
	"fmt"
	"slices"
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
		counts: topology.NewMap[int64, [2]int64]("windows"), kept: topology.NewMap[[3]int64, topology.Tuple]("tuples"),
		cursors: topology.NewMap[int64, int64]("cursors")}
	topology.Meaning(j.counts, "sides", fmt.Sprint(left.Component, "/", left.Stream, " and ", right.Component, "/", right.Stream))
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
	// counts is by a window's start, and has each side's. Kept is by start, side and number.
	counts *topology.Map[int64, [2]int64]
	kept   *topology.Map[[3]int64, topology.Tuple]
	// cursors has, for a window that is being emitted in steps, how many of the left's tuples are done.
	cursors *topology.Map[int64, int64]
}

func (j *join) states() []topology.State { return []topology.State{j.counts, j.kept, j.cursors} }

func (j *join) add(in topology.Tuple, at int64, out *topology.Out[topology.Tuple]) error {
	source, start := in.Source(), floorTo(at, j.size)
	side := slices.IndexFunc(j.sides[:], func(s Side) bool { return s.Component == source.Component && s.Stream == source.Stream })
	if side < 0 {
		return topology.Reject(errors.New("it is from neither side of the join"))
	}
	if start+j.size <= out.Watermark().UnixNano() {
		return errLate
	}
	counts, added := j.counts.Edit(out, start)
	if added {
		out.SetTimer(timeOf(start + j.size))
	}
	j.kept.Set(out, [3]int64{start, int64(side), counts[side]}, in)
	counts[side]++
	return nil
}

// pairsAtOnce is about how many one firing emits. The window's timer is then set again, so that a transaction can end first.
const pairsAtOnce = 32 << 10

func (j *join) fire(end int64, out *topology.Out[topology.Tuple]) error {
	start := end - j.size
	counts, _ := j.counts.Get(out, start)
	var sides [2][]topology.Tuple
	for side := range sides {
		for number := range counts[side] {
			in, _ := j.kept.Get(out, [3]int64{start, int64(side), number})
			sides[side] = append(sides[side], in)
		}
	}
	emitted := 0
	var row topology.Row
	emit := func(left, right topology.Tuple) {
		row.Reset().Time(timeOf(start)).Time(timeOf(end))
		for _, field := range j.key {
			value := left.Field(field)
			if !left.Has(field) {
				value = right.Field(field)
			}
			if at, ok := value.Time(); ok {
				row.Time(at.UTC())
			} else {
				row.Value(value)
			}
		}
		for side, in := range [2]topology.Tuple{left, right} {
			for _, field := range j.fields[side] {
				row.Value(in.Field(field))
			}
		}
		out.EmitRow(&row)
		emitted++
	}
	rights, lefts := sides[1], sides[0]
	for _, value := range out.KeyTuple().All() {
		if value.Kind() == tuple.Nil {
			rights, lefts = nil, nil
		}
	}
	done, _ := j.cursors.Get(out, start)
	for _, left := range sides[0][done:] {
		if emitted >= max(pairsAtOnce, len(sides[0])) { // each step reads both sides again
			j.cursors.Set(out, start, done)
			out.SetTimer(timeOf(end))
			return nil
		}
		before := emitted
		for _, right := range rights {
			if j.matches(left, right) {
				emit(left, right)
			}
		}
		if emitted == before && j.sides[0].Outer {
			emit(left, topology.Tuple{})
		}
		done++
	}
	for _, right := range sides[1] {
		if j.sides[1].Outer && !slices.ContainsFunc(lefts, func(left topology.Tuple) bool { return j.matches(left, right) }) {
			emit(topology.Tuple{}, right)
		}
	}
	j.forget(start, counts, out)
	return nil
}

func (j *join) forget(start int64, counts [2]int64, out *topology.Out[topology.Tuple]) {
	j.counts.Delete(out, start)
	j.cursors.Delete(out, start)
	for side, count := range counts {
		for number := range count {
			j.kept.Delete(out, [3]int64{start, int64(side), number})
		}
	}
}

// matches takes two tuples that have one key of state. Two texts of one number, as 01067 and 1067 are, each meet that number but not each other.
func (j *join) matches(left, right topology.Tuple) bool {
	return !slices.ContainsFunc(j.key, func(field string) bool {
		a, b := left.Field(field), right.Field(field)
		if a.Kind() != tuple.String || b.Kind() != tuple.String || a.String() == b.String() {
			return false
		}
		reading, _ := a.Reading(time.UTC) // both have one, or their keys would differ
		_, isNumber := reading.(tuple.Decimal)
		return isNumber
	})
}
