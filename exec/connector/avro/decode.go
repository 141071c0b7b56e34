package avro

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/connector/schema"
	"github.com/gale/gale/exec/tuple"
)

// input is bytes that are being read. After its first error it gives zeros.
type input struct {
	rest string
	err  error
}

var errShort = errors.New("the record is cut short, or was not written by this schema")

func (in *input) fail(err error) { in.rest, in.err = "", cmp.Or(in.err, err) }

func (in *input) long() int64 {
	u, size := tuple.Uvarint(in.rest)
	if size == 0 || size == binary.MaxVarintLen64 && in.rest[size-1] > 1 {
		in.fail(errShort)
		return 0
	}
	in.rest = in.rest[size:]
	return int64(u>>1) ^ -int64(u&1)
}

func (in *input) take(size int64) (taken string) {
	if size < 0 || size > int64(len(in.rest)) {
		in.fail(errShort)
		return ""
	}
	taken, in.rest = in.rest[:size], in.rest[size:]
	return taken
}

func (in *input) bits(size int64) (bits uint64) {
	for i, b := range []byte(in.take(size)) {
		bits |= uint64(b) << (8 * i)
	}
	return bits
}

func (in *input) place(among int, what string) int {
	n := in.long()
	if n < 0 || n >= int64(among) {
		in.fail(fmt.Errorf("it has %s %d, where its schema has %d", what, n, among))
	}
	return int(n)
}

type decoder struct {
	input
	resolver
	budget record.Budget
}

func (t *recordType) Decoder(written schema.Type) (schema.Decoder, error) {
	from := written.(*recordType)
	whole := cmp.Or(from.union, from.node)
	d := newDecoder()
	return func(encoded string) (map[string]any, error) {
		d.input = input{rest: encoded}
		fields, err := d.fields(whole, t.node)
		if err == nil && d.rest != "" {
			return nil, fmt.Errorf("%d bytes follow the record, so it was not written by this schema", len(d.rest))
		}
		return fields, err
	}, nil
}

func newDecoder() *decoder {
	return &decoder{resolver: resolver{types: map[pair]*node{}, layouts: map[pair]*layout{}}}
}

// fields reads one record.
func (d *decoder) fields(written, read *node) (map[string]any, error) {
	d.budget = record.Budget{}
	actual := d.branchOf(written)
	value, err := d.value(actual, read)
	if err != nil {
		return nil, err
	} else if fields, ok := value.(map[string]any); ok && actual.kind == recordKind {
		return fields, nil
	}
	return map[string]any{loneField: value}, nil
}

// branchOf reads which branch a union's value is of.
func (d *decoder) branchOf(written *node) *node {
	if written.kind == unionKind {
		if i := d.place(len(written.branches), "branch"); d.err == nil {
			return written.branches[i]
		}
	}
	return written
}

// value reads a value as a type. If that is nil, it only passes over the value, and so judges less of it.
func (d *decoder) value(written, read *node) (value any, err error) {
	if written = d.branchOf(written); d.err != nil {
		return nil, d.err
	} else if err := d.budget.Value(); err != nil {
		return nil, err
	}
	if read != nil {
		if read, err = d.choose(written, read); err != nil {
			return nil, err
		}
	}
	switch written.kind {
	case booleanKind:
		bit := d.bits(1)
		if value = bit == 1; bit > 1 {
			err = fmt.Errorf("the byte %d is no boolean", bit)
		}
	case intKind, longKind:
		if n := d.long(); written.kind == intKind && n != int64(int32(n)) {
			err = fmt.Errorf("%d is too large for an int", n)
		} else if read != nil {
			value, err = fromLong(n, written, read)
		}
	case floatKind:
		f := math.Float32frombits(uint32(d.bits(4)))
		if value = float64(f); read != nil && read.kind == floatKind {
			value = record.Widen(f)
		}
	case doubleKind:
		value = math.Float64frombits(d.bits(8))
	case stringKind, bytesKind, fixedKind:
		size := int64(written.size)
		if written.kind != fixedKind {
			size = d.long()
		}
		if raw := d.take(size); d.err == nil && read != nil {
			value, err = fromBytes(raw, written, read)
		}
	case enumKind:
		if i := d.place(len(written.symbols), "symbol"); d.err == nil && read != nil {
			value, err = fromSymbol(written.symbols[i], read)
		}
	case arrayKind, mapKind, recordKind:
		return d.nested(written, read)
	}
	return value, cmp.Or(d.err, err)
}

// meaning returns the node whose logical type counts. The reader says whether there is one, and the writer knows its unit or scale.
func meaning(written, read *node) *node {
	if written.logical != nil && read.logical != nil {
		return written
	}
	return read
}

func fromLong(n int64, written, read *node) (any, error) {
	switch l := meaning(written, read).logical; {
	case l != nil:
		return l.fromLong(n)
	case read.kind == floatKind:
		return record.Widen(float32(n)), nil
	case read.kind == doubleKind:
		return float64(n), nil
	}
	return n, nil
}

func fromBytes(raw string, written, read *node) (any, error) {
	switch n := meaning(written, read); {
	case n.logical != nil:
		return n.logical.fromBytes(n, raw)
	case read.kind != stringKind:
		return append([]byte{}, raw...), nil
	case !utf8.ValidString(raw):
		return nil, errors.New("the string is not UTF-8")
	}
	return raw, nil
}

func fromSymbol(symbol string, read *node) (any, error) {
	if _, known := read.places[symbol]; known {
		return symbol, nil
	} else if read.otherwise == "" {
		return nil, fmt.Errorf("the enum %s has neither the symbol %s nor a default", read, symbol)
	}
	return read.otherwise, nil
}

func (d *decoder) nested(written, read *node) (any, error) {
	defer d.budget.Leave()
	if err := d.budget.Enter(written.kind == arrayKind); err != nil {
		return nil, err
	}
	var items *node
	if read != nil {
		items = read.items
	}
	switch written.kind {
	case arrayKind:
		list := []any{}
		err := d.blocks(func() error {
			item, err := d.value(written.items, items)
			if err != nil {
				return record.At(len(list), err)
			}
			list = append(list, item)
			return nil
		})
		return list, err
	case mapKind:
		entries := map[string]any{}
		return entries, d.blocks(func() (err error) {
			key := d.take(d.long())
			if entries[key], err = d.value(written.items, items); err != nil {
				return record.At(key, err)
			}
			return nil
		})
	}
	return d.record(written, read)
}

// blocks reads each item of an array or a map. A count is never trusted with memory.
func (d *decoder) blocks(item func() error) error {
	for count := d.long(); count != 0; count = d.long() {
		if count < 0 {
			count, _ = -count, d.long() // a size in bytes follows
		}
		for range count {
			if err := item(); err != nil {
				return err
			}
		}
	}
	return d.err
}

func (d *decoder) record(written, read *node) (_ map[string]any, err error) {
	if read == nil {
		for i := range written.fields {
			if _, err := d.value(written.fields[i].typ, nil); err != nil {
				return nil, record.At(written.fields[i].name, err)
			}
		}
		return nil, nil
	}
	l, values := d.layoutOf(written, read), make(map[string]any, len(read.fields))
	for i, target := range l.targets {
		if target == nil {
			_, err = d.value(written.fields[i].typ, nil)
		} else {
			values[target.name], err = d.value(written.fields[i].typ, target.typ)
		}
		if err != nil {
			return nil, record.At(written.fields[i].name, err)
		}
	}
	for _, f := range l.missing {
		if values[f.name], err = d.fallback(f); err != nil {
			return nil, record.At(f.name, err)
		}
	}
	return values, nil
}

func (d *decoder) fallback(f *field) (any, error) {
	if f.fallback == nil {
		return nil, errors.New("the record was written without it, and the schema that it is read as has no default")
	}
	encoded, err := f.fallback()
	if err = cmp.Or(err, d.budget.Bytes(len(encoded))); err != nil {
		return nil, err
	}
	defer func(outer input) { d.input = outer }(d.input)
	d.input = input{rest: encoded}
	return d.value(f.typ, f.typ)
}
