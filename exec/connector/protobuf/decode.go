package protobuf

import (
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/connector/schema"
)

// Decoder refuses a message with another name, whose numbers would mean other fields.
func (t messageType) Decoder(written schema.Type) (schema.Decoder, error) {
	if from := written.(messageType); from.Name() != t.Name() {
		return nil, fmt.Errorf("it was written as %s, which cannot be read as %s", from.FullName(), t.FullName())
	}
	var raw []byte
	return func(encoded string) (map[string]any, error) {
		raw = append(raw[:0], encoded...)
		if err := survey(t.MessageDescriptor, raw, &record.Budget{}); err != nil {
			return nil, err
		}
		m := dynamicpb.NewMessage(t.MessageDescriptor)
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(raw, m); err != nil {
			return nil, err
		}
		return new(decoder).fields(m)
	}, nil
}

// decoder turns one message into a tuple's values. Its budget counts the fields that are not set too.
type decoder struct{ budget record.Budget }

func (d *decoder) fields(m protoreflect.Message) (_ map[string]any, err error) {
	declared := m.Descriptor().Fields()
	values := make(map[string]any, declared.Len())
	for i := range declared.Len() {
		f := declared.Get(i)
		if values[string(f.Name())], err = d.field(m, f); err != nil {
			return nil, record.At(f.Name(), err)
		}
	}
	return values, nil
}

func (d *decoder) field(m protoreflect.Message, f protoreflect.FieldDescriptor) (_ any, err error) {
	switch {
	case f.IsList():
		from := m.Get(f).List()
		list := make([]any, from.Len())
		for i := range list {
			if list[i], err = d.value(f, from.Get(i)); err != nil {
				return nil, record.At(i, err)
			}
		}
		return list, d.budget.Value()
	case f.IsMap():
		entries := map[string]any{}
		for key, value := range m.Get(f).Map().Range {
			if entries[key.String()], err = d.value(f.MapValue(), value); err != nil {
				return nil, record.At(key.String(), err)
			}
		}
		return entries, d.budget.Bytes(64) // an empty one has memory too
	case f.HasPresence() && !m.Has(f) && (!f.HasDefault() || f.ContainingOneof() != nil):
		return nil, d.budget.Value()
	}
	return d.value(f, m.Get(f))
}

func (d *decoder) value(f protoreflect.FieldDescriptor, v protoreflect.Value) (any, error) {
	if err := d.budget.Value(); err != nil {
		return nil, err
	}
	switch value := v.Interface().(type) {
	case protoreflect.Message:
		fields, err := d.fields(value)
		if known := wellKnownAs(f.Message()); known != nil && err == nil {
			return known.read(fields)
		}
		return fields, err
	case protoreflect.EnumNumber:
		if named := f.Enum().Values().ByNumber(value); named != nil {
			return string(named.Name()), nil
		}
		return strconv.Itoa(int(value)), nil
	case string:
		if !utf8.ValidString(value) {
			return nil, errors.New("the string is not UTF-8")
		}
		return value, nil
	case []byte:
		if value == nil {
			value = []byte{}
		}
		return value, nil
	case int32:
		return int64(value), nil
	case uint32:
		return int64(value), nil
	case float32:
		return record.Widen(value), nil
	default:
		return value, nil
	}
}

func galeType(f protoreflect.FieldDescriptor) conf.Type {
	switch kind := f.Kind(); {
	case f.IsList():
		return conf.ListType
	case f.Message() != nil:
		if known := wellKnownAs(f.Message()); known != nil {
			return known.typ
		}
		return conf.MapType
	case kind == protoreflect.BoolKind:
		return conf.BoolType
	case kind == protoreflect.FloatKind || kind == protoreflect.DoubleKind:
		return conf.FloatType
	case kind == protoreflect.StringKind || kind == protoreflect.EnumKind:
		return conf.TextType
	case kind == protoreflect.BytesKind:
		return conf.BytesType
	}
	return conf.IntType
}
