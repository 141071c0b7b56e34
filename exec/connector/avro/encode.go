package avro

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/tuple"
)

// encoder writes one record. Its budget also counts the branches that it tries in vain.
type encoder struct {
	buf    []byte
	budget record.Budget
}

func (t *recordType) Append(buf []byte, v tuple.Value) ([]byte, error) {
	e := encoder{buf: buf}
	if t.union != nil {
		e.long(int64(t.branch))
	}
	var err error
	switch {
	case t.kind == recordKind && v.Kind() == tuple.Map:
		err = e.record(t.node, v, true)
	case v.Kind() == tuple.Map && slices.ContainsFunc(t.branches, func(n *node) bool { return n.kind == recordKind }):
		err = fmt.Errorf("the schema is the union %s; say with message which of those to write", t.node)
	default:
		err = e.value(t.node, v)
	}
	return e.buf, err
}

func (e *encoder) long(n int64) { e.buf = binary.AppendVarint(e.buf, n) }

func appendSized[T string | []byte](buf []byte, raw T) []byte {
	return append(binary.AppendVarint(buf, int64(len(raw))), raw...)
}

func (e *encoder) value(n *node, v tuple.Value) error {
	if err := e.budget.Value(); err != nil {
		return err
	}
	switch kind := v.Kind(); {
	case n.kind == unionKind:
		return e.union(n, v)
	case n.kind == arrayKind && kind == tuple.List, (n.kind == mapKind || n.kind == recordKind) && kind == tuple.Map:
		return e.nested(n, v)
	case !e.scalar(n, v):
		return record.Misfit(v, n.String())
	}
	return nil
}

func (e *encoder) scalar(n *node, v tuple.Value) (fits bool) {
	switch n.kind {
	case nullKind:
		return v.Kind() == tuple.Nil
	case booleanKind:
		truth, fits := record.Bool(v)
		if e.buf = append(e.buf, 0); truth {
			e.buf[len(e.buf)-1] = 1
		}
		return fits
	case intKind, longKind:
		var number int64
		if n.logical != nil {
			number, fits = n.logical.toLong(v)
		} else {
			number, fits = record.Int(v, 64)
		}
		e.long(number)
		return fits && (n.kind == longKind || number == int64(int32(number)))
	case floatKind:
		f, fits := record.Float(v, 32)
		e.buf = binary.LittleEndian.AppendUint32(e.buf, math.Float32bits(float32(f)))
		return fits
	case doubleKind:
		f, fits := record.Float(v, 64)
		e.buf = binary.LittleEndian.AppendUint64(e.buf, math.Float64bits(f))
		return fits
	case stringKind:
		text, fits := record.Text(v)
		e.buf = appendSized(e.buf, text)
		return fits
	case bytesKind, fixedKind:
		var raw []byte
		if n.logical != nil {
			raw, fits = n.logical.toBytes(n, v)
		} else {
			raw, fits = v.Bytes()
		}
		if n.kind == bytesKind {
			e.long(int64(len(raw)))
		}
		e.buf = append(e.buf, raw...)
		return fits && (n.kind == bytesKind || len(raw) == n.size)
	case enumKind:
		symbol, _ := v.Text()
		place, fits := n.places[symbol]
		e.long(int64(place))
		return fits
	}
	return false
}

var typesOfKinds = map[tuple.Kind]conf.Type{
	tuple.Bool: conf.BoolType, tuple.Int: conf.IntType, tuple.Float: conf.FloatType, tuple.DecimalKind: conf.DecimalType, tuple.String: conf.TextType,
	tuple.Bytes: conf.BytesType, tuple.Time: conf.TimeType, tuple.List: conf.ListType, tuple.Map: conf.MapType,
}

// keeps reports whether a branch would give a value back as it is.
func keeps(branch *node, v tuple.Value) bool {
	switch f, _ := v.Float(); {
	case branch.galeType() != typesOfKinds[v.Kind()]:
		return false
	case branch.kind == floatKind:
		return math.IsNaN(f) || record.Widen(float32(f)) == f
	case branch.logical != nil && branch.logical.family == "date":
		at, _ := v.Time()
		return at.Unix()%secondsADay == 0 && at.Nanosecond() == 0
	}
	return true
}

// union writes the first branch that keeps the value or, failing that, the first that it fits.
func (e *encoder) union(n *node, v tuple.Value) error {
	start := len(e.buf)
	var within error
	for _, keeping := range []bool{true, false} {
		for i, branch := range n.branches {
			if keeps(branch, v) != keeping {
				continue
			}
			e.long(int64(i))
			err := e.value(branch, v)
			if err == nil || errors.Is(err, record.ErrLimit) {
				return err
			} else if e.buf = e.buf[:start]; keeping {
				within = cmp.Or(within, err)
			}
		}
	}
	if within != nil {
		return within
	}
	return record.Misfit(v, n.String())
}

func (e *encoder) nested(n *node, v tuple.Value) error {
	defer e.budget.Leave()
	if err := e.budget.Enter(n.kind == arrayKind); err != nil {
		return err
	} else if n.kind == recordKind {
		return e.record(n, v, false)
	}
	if v.Len() > 0 {
		e.long(int64(v.Len()))
	}
	for i, item := range v.Items() {
		if err := e.value(n.items, item); err != nil {
			return record.At(i, err)
		}
	}
	for key, value := range v.Entries() {
		e.buf = appendSized(e.buf, key.String())
		if err := e.value(n.items, value); err != nil {
			return record.At(key.String(), err)
		}
	}
	e.long(0)
	return nil
}

// record refuses a key that is no field, except at the top, where a tuple also has fields such as its offset.
func (e *encoder) record(n *node, v tuple.Value, top bool) error {
	values, found := make([]tuple.Value, len(n.fields)), false
	for key, value := range v.Entries() {
		if place, ok := n.places[key.String()]; ok {
			values[place], found = value, true
		} else if !top {
			return fmt.Errorf("the record %s has no field %.40q", n, key.String())
		}
	}
	if top && !found && len(n.fields) > 0 {
		return fmt.Errorf("it has none of the fields of the record %s", n)
	}
	for i := range n.fields {
		if err := e.field(&n.fields[i], values[i]); err != nil {
			return record.At(n.fields[i].name, err)
		}
	}
	return nil
}

// field writes the default for a value that is absent, or is a null that the type lacks.
func (e *encoder) field(f *field, v tuple.Value) error {
	if absent := v == (tuple.Value{}); f.fallback == nil || !absent && (v.Kind() != tuple.Nil || f.typ.takesNull()) {
		return e.value(f.typ, v)
	}
	encoded, err := f.fallback()
	e.buf = append(e.buf, encoded...)
	return cmp.Or(err, e.budget.Bytes(len(encoded)))
}
