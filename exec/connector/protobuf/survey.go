package protobuf

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/gale/gale/exec/connector/internal/record"
)

var (
	errShort = errors.New("the record is cut short, or is not Protobuf")
	errWire  = errors.New("it was written as another type than the schema gives it")
)

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	}
	return protowire.VarintType
}

// survey checks a message against the limits before anything is allocated for it.
// It also refuses a field of the wrong type, which the library would take for one that is unset.
func survey(m protoreflect.MessageDescriptor, raw []byte, budget *record.Budget) error {
	defer budget.Leave()
	if err := budget.Enter(false); err != nil {
		return err
	}
	for len(raw) > 0 {
		number, typ, tagSize := protowire.ConsumeTag(raw)
		if tagSize < 0 {
			return errShort
		}
		size := protowire.ConsumeFieldValue(number, typ, raw[tagSize:])
		if size < 0 {
			return errShort
		}
		if f := m.Fields().ByNumber(number); f != nil {
			if err := surveyField(f, typ, raw[tagSize:tagSize+size], budget); err != nil {
				return record.At(f.Name(), err)
			}
		}
		raw = raw[tagSize+size:]
	}
	return nil
}

func surveyField(f protoreflect.FieldDescriptor, typ protowire.Type, raw []byte, budget *record.Budget) error {
	switch want := wireType(f.Kind()); {
	case typ == protowire.BytesType && f.Kind() == protoreflect.MessageKind:
		inner, _ := protowire.ConsumeBytes(raw)
		return survey(f.Message(), inner, budget)
	case typ == want && want == protowire.StartGroupType:
		inner, _ := protowire.ConsumeGroup(f.Number(), raw)
		return survey(f.Message(), inner, budget)
	case typ == want:
		return budget.Value()
	case typ != protowire.BytesType || !f.IsList() || want == protowire.StartGroupType:
		return errWire
	default:
		for packed, _ := protowire.ConsumeBytes(raw); len(packed) > 0; {
			size := protowire.ConsumeFieldValue(f.Number(), want, packed)
			if size < 0 {
				return errShort
			} else if err := budget.Value(); err != nil {
				return err
			}
			packed = packed[size:]
		}
		return nil
	}
}
