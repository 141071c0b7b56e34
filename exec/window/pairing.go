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

// pairing is what joins have in common: their sides, and how a pair becomes a row.
type pairing struct {
	key   []string
	sides [2]Side
	// fields holds what is emitted of each side.
	fields [2][]string
}

func newPairing(key []string, left, right Side) (pairing, error) {
	p := pairing{key: key, sides: [2]Side{left, right}}
	if len(key) == 0 {
		return p, &conf.Problem{Key: "key", Message: "a join needs a key"}
	} else if left.Component == right.Component && left.Stream == right.Stream {
		return p, errors.New("a join needs two different streams")
	}
	for i, side := range p.sides {
		p.fields[i] = slices.DeleteFunc(slices.Clone(side.Fields), func(field string) bool { return slices.Contains(key, field) })
	}
	return p, nil
}

// declare gives a join its fields, which begin with some times of its own. Unless the spec has an Idle, an outer one waits for evidence.
func (p *pairing) declare(t *topology.Topology, c *Bolt, spec *Spec, kept topology.State, times ...string) *Bolt {
	left, right := p.sides[0], p.sides[1]
	topology.Meaning(kept, "sides", fmt.Sprint(left.Component, "/", left.Stream, " and ", right.Component, "/", right.Stream))
	if (left.Outer || right.Outer) && spec.Time != Arrival && spec.Idle == 0 {
		c.AwaitsInputs()
	}
	names := slices.Concat(times, p.key)
	for i, side := range p.sides {
		prefix := side.Component
		if left.Component == right.Component {
			prefix = side.Stream
		}
		for _, field := range p.fields[i] {
			if slices.Contains(p.sides[1-i].Fields, field) || slices.Contains(times, field) {
				field = prefix + "_" + field
			}
			names = append(names, field)
		}
	}
	return revised(spec, c).Outputs(names...).MatchesKeys().Typed(func([]conf.Types) (conf.Types, error) {
		sides := [2]conf.Types{t.TypesOf(left.Component, left.Stream), t.TypesOf(right.Component, right.Stream)}
		return p.types(names, len(times), sides), checkKey(p.key, sides)
	})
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
func (p *pairing) types(names []string, times int, sides [2]conf.Types) conf.Types {
	ordered, common := slices.Repeat([]conf.Type{conf.TimeType}, times), conf.CommonTypes(sides[:])
	for _, field := range p.key {
		ordered = append(ordered, common[field])
	}
	for side, fields := range p.fields {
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

func (p *pairing) sideOf(source tuple.Source) (int, error) {
	side := slices.IndexFunc(p.sides[:], func(s Side) bool { return s.Component == source.Component && s.Stream == source.Stream })
	if side < 0 {
		return 0, topology.Reject(errors.New("it is from neither side of the join"))
	}
	return side, nil
}

// valuesOf returns those of the key and then of a side's other fields. It finds them by name, since a version with other fields may have stored the row.
func (p *pairing) valuesOf(side int, row tuple.Value) []tuple.Value {
	values := make([]tuple.Value, len(p.key)+len(p.fields[side]))
	for name, value := range row.Entries() {
		field, _ := name.Text()
		if i := slices.Index(p.fields[side], field); i >= 0 {
			values[len(p.key)+i] = value
			continue
		}
		for i := range p.key {
			if p.key[i] == field {
				values[i] = value
			}
		}
	}
	return values
}

// appendPair takes the key and then the fields of each side, or nil for a side that has none.
func (p *pairing) appendPair(row *topology.Row, pair [2][]tuple.Value) *topology.Row {
	keyed := pair[0]
	if keyed == nil {
		keyed = pair[1]
	}
	for _, value := range keyed[:len(p.key)] {
		if at, ok := value.Time(); ok {
			row.Time(at.UTC())
		} else {
			row.Value(value)
		}
	}
	for side, values := range pair {
		for i := range p.fields[side] {
			if values == nil {
				row.Nil()
			} else {
				row.Value(values[len(p.key)+i])
			}
		}
	}
	return row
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
