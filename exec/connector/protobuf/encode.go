package protobuf

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/tuple"
)

func (t messageType) Append(buf []byte, v tuple.Value) ([]byte, error) {
	m, err := new(encoder).message(t.MessageDescriptor, v, true)
	if err != nil {
		return buf, err
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(buf, m)
}

// encoder makes one message of a tuple's values.
type encoder struct{ budget record.Budget }

// message refuses a key that is no field, except at the top, where a tuple also has fields such as its offset. A null leaves its field unset.
func (e *encoder) message(d protoreflect.MessageDescriptor, v tuple.Value, top bool) (*dynamicpb.Message, error) {
	defer e.budget.Leave()
	if err := e.budget.Enter(false); err != nil {
		return nil, err
	} else if v.Kind() != tuple.Map {
		return nil, record.Misfit(v, string(d.FullName()))
	}
	m, found := dynamicpb.NewMessage(d), false
	for key, value := range v.Entries() {
		f := d.Fields().ByName(protoreflect.Name(key.String()))
		if f == nil && !top {
			return nil, fmt.Errorf("the message %s has no field %.40q", d.FullName(), key.String())
		}
		if found = found || f != nil; f == nil || value.Kind() == tuple.Nil {
			continue
		}
		if oneof := f.ContainingOneof(); oneof != nil && m.WhichOneof(oneof) != nil {
			return nil, fmt.Errorf("%s and %s both have values, but are one of %s", m.WhichOneof(oneof).Name(), f.Name(), oneof.Name())
		} else if err := e.field(m, f, value); err != nil {
			return nil, record.At(f.Name(), err)
		}
	}
	if top && !found && d.Fields().Len() > 0 {
		return nil, fmt.Errorf("it has none of the fields of the message %s", d.FullName())
	}
	return m, nil
}

func (e *encoder) field(m *dynamicpb.Message, f protoreflect.FieldDescriptor, v tuple.Value) error {
	switch {
	case f.IsList() && v.Kind() != tuple.List:
		return record.Misfit(v, "repeated")
	case f.IsMap() && v.Kind() != tuple.Map:
		return record.Misfit(v, "map")
	case f.IsList():
		list := m.Mutable(f).List()
		for i, item := range v.Items() {
			value, err := e.value(f, item)
			if err != nil {
				return record.At(i, err)
			}
			list.Append(value)
		}
	case f.IsMap():
		entries := m.Mutable(f).Map()
		for k, item := range v.Entries() {
			key, err := e.value(f.MapKey(), k)
			if err != nil {
				return err
			}
			value, err := e.value(f.MapValue(), item)
			if err != nil {
				return record.At(k.String(), err)
			}
			entries.Set(key.MapKey(), value)
		}
	default:
		value, err := e.value(f, v)
		if err != nil {
			return err
		}
		m.Set(f, value)
	}
	return nil
}

func (e *encoder) value(f protoreflect.FieldDescriptor, v tuple.Value) (none protoreflect.Value, err error) {
	if err := e.budget.Value(); err != nil {
		return none, err
	}
	if f.Message() == nil {
		value, fits := scalar(f, v)
		if !fits && f.Enum() != nil {
			return none, record.Misfit(v, string(f.Enum().FullName()))
		} else if !fits {
			return none, record.Misfit(v, f.Kind().String())
		}
		return value, nil
	}
	if known := wellKnownAs(f.Message()); known != nil {
		fields, fits := known.write(v)
		if !fits {
			return none, record.Misfit(v, string(f.Message().FullName()))
		} else if v, err = tuple.ValueOf(fields); err != nil {
			return none, err
		}
	}
	m, err := e.message(f.Message(), v, false)
	if err != nil {
		return none, err
	}
	return protoreflect.ValueOfMessage(m), nil
}

func scalar(f protoreflect.FieldDescriptor, v tuple.Value) (_ protoreflect.Value, fits bool) {
	switch f.Kind() {
	case protoreflect.BoolKind:
		truth, fits := record.Bool(v)
		return protoreflect.ValueOfBool(truth), fits
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		n, fits := record.Int(v, 32)
		return protoreflect.ValueOfInt32(int32(n)), fits
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		n, fits := record.Uint(v, 32)
		return protoreflect.ValueOfUint32(uint32(n)), fits
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		n, fits := record.Uint(v, 64)
		return protoreflect.ValueOfUint64(n), fits
	case protoreflect.FloatKind:
		x, fits := record.Float(v, 32)
		return protoreflect.ValueOfFloat32(float32(x)), fits
	case protoreflect.DoubleKind:
		x, fits := record.Float(v, 64)
		return protoreflect.ValueOfFloat64(x), fits
	case protoreflect.StringKind:
		text, fits := record.Text(v)
		return protoreflect.ValueOfString(text), fits
	case protoreflect.BytesKind:
		raw, fits := v.Bytes()
		return protoreflect.ValueOfBytes(raw), fits
	case protoreflect.EnumKind:
		name, _ := v.Text()
		if named := f.Enum().Values().ByName(protoreflect.Name(name)); named != nil {
			return protoreflect.ValueOfEnum(named.Number()), true
		}
		n, fits := record.Int(v, 32)
		number := protoreflect.EnumNumber(n)
		return protoreflect.ValueOfEnum(number), fits && (!f.Enum().IsClosed() || f.Enum().Values().ByNumber(number) != nil)
	}
	n, fits := record.Int(v, 64)
	return protoreflect.ValueOfInt64(n), fits
}
