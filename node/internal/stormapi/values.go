package stormapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// record is a Thrift struct, by field id. Only the fields that gale uses are named anywhere, at the place of their use.
type record map[int16]any

// list and mapping are Thrift's containers, whose types must be known even when they are empty.
type (
	list struct {
		of    thrift.TType
		items []any
	}
	mapping struct {
		from, to thrift.TType
		// pairs has keys and values in turn.
		pairs []any
	}
)

func records(items ...any) list { return list{thrift.STRUCT, items} }

func (m *mapping) put(key, value any) { m.pairs = append(m.pairs, key, value) }

// encoded is a struct that is passed on without being read.
type encoded []byte

func field[T any](r record, id int16) T {
	value, _ := r[id].(T)
	return value
}

// reader reads one frame.
type reader struct {
	thrift.TProtocol
	ctx    context.Context
	frame  []byte
	unread *thrift.TMemoryBuffer
}

// record reads numbers, texts and maps. Each struct within it is left encoded, so nesting costs no stack of ours.
func (r reader) record() (record, error) {
	fields := record{}
	for {
		_, kind, id, err := r.ReadFieldBegin(r.ctx)
		if err != nil || kind == thrift.STOP {
			return fields, err
		}
		if kind == thrift.MAP {
			fields[id], err = r.mapping()
		} else {
			fields[id], err = r.value(kind)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r reader) value(kind thrift.TType) (any, error) {
	switch kind {
	case thrift.I32:
		return r.ReadI32(r.ctx)
	case thrift.STRING:
		return r.ReadString(r.ctx)
	}
	start := len(r.frame) - r.unread.Len()
	err := r.Skip(r.ctx, kind)
	return encoded(r.frame[start : len(r.frame)-r.unread.Len()]), err
}

func (r reader) mapping() (m mapping, err error) {
	var size int
	m.from, m.to, size, err = r.ReadMapBegin(r.ctx)
	for i := 0; i < 2*size && err == nil; i++ {
		var item any
		item, err = r.value([]thrift.TType{m.from, m.to}[i%2])
		m.pairs = append(m.pairs, item)
	}
	return m, err
}

func newReader(ctx context.Context, frame []byte) reader {
	unread := thrift.NewTMemoryBuffer()
	unread.Write(frame)
	return reader{thrift.NewTBinaryProtocolConf(unread, &thrift.TConfiguration{MaxMessageSize: maxFrame}), ctx, frame, unread}
}

// nested reads a struct within a record. One that is absent has no fields.
func nested(ctx context.Context, r record, id int16) (record, error) {
	if bytes := field[encoded](r, id); bytes != nil {
		return newReader(ctx, bytes).record()
	}
	return nil, nil
}

func typeOf(value any) thrift.TType {
	switch value.(type) {
	case bool:
		return thrift.BOOL
	case int32:
		return thrift.I32
	case int64:
		return thrift.I64
	case float64:
		return thrift.DOUBLE
	case string:
		return thrift.STRING
	case list:
		return thrift.LIST
	case mapping:
		return thrift.MAP
	}
	return thrift.STRUCT
}

func write(ctx context.Context, p thrift.TProtocol, value any) (err error) {
	var parts []any
	switch v := value.(type) {
	case bool:
		return p.WriteBool(ctx, v)
	case int32:
		return p.WriteI32(ctx, v)
	case int64:
		return p.WriteI64(ctx, v)
	case float64:
		return p.WriteDouble(ctx, v)
	case string:
		return p.WriteString(ctx, v)
	case list:
		parts, err = v.items, p.WriteListBegin(ctx, v.of, len(v.items))
	case mapping:
		parts, err = v.pairs, p.WriteMapBegin(ctx, v.from, v.to, len(v.pairs)/2)
	case record:
		for _, id := range slices.Sorted(maps.Keys(v)) {
			err = errors.Join(err, p.WriteFieldBegin(ctx, "", typeOf(v[id]), id), write(ctx, p, v[id]))
		}
		return errors.Join(err, p.WriteFieldStop(ctx))
	default:
		return fmt.Errorf("there is no Thrift type for a %T", value)
	}
	for _, part := range parts {
		err = errors.Join(err, write(ctx, p, part))
	}
	return err
}
