package tuple

import (
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/gale/gale/conf"
)

// step handles one field of a struct in place. The common types have a step of their own;
// the rest go through reflection, which allocates only for lists, maps, pointers and marshalers.
type step struct {
	op     op
	offset uintptr
	name   string
	typ    reflect.Type
}

type op uint8

const (
	opSkip op = iota
	opReflect
	opString
	opInt64
	opUint64
	opFloat64
	opTime
	opBool
	opInt32
	opInt16
	opInt8
	opUint32
	opUint16
	opUint8
	opFloat32
)

func stepFor(f field) step {
	s := step{op: opReflect, offset: f.offset, name: f.name, typ: f.typ}
	switch size := f.typ.Size(); shapeOf(f.typ).form {
	case formString:
		s.op = opString
	case formTime:
		s.op = opTime
	case formBool:
		s.op = opBool
	case formInt:
		s.op = [...]op{1: opInt8, 2: opInt16, 4: opInt32, 8: opInt64}[size]
	case formUint:
		s.op = [...]op{1: opUint8, 2: opUint16, 4: opUint32, 8: opUint64}[size]
	case formFloat:
		s.op = [...]op{4: opFloat32, 8: opFloat64}[size]
	}
	return s
}

// appendNumber encodes a number, a bool or a time.
func (s *step) appendNumber(buf []byte, p unsafe.Pointer) []byte {
	switch s.op {
	case opInt64:
		return appendInt(buf, *(*int64)(p))
	case opInt32:
		return appendInt(buf, int64(*(*int32)(p)))
	case opInt16:
		return appendInt(buf, int64(*(*int16)(p)))
	case opInt8:
		return appendInt(buf, int64(*(*int8)(p)))
	case opUint64:
		return appendUint(buf, *(*uint64)(p))
	case opUint32:
		return appendInt(buf, int64(*(*uint32)(p)))
	case opUint16:
		return appendInt(buf, int64(*(*uint16)(p)))
	case opUint8:
		return appendInt(buf, int64(*(*uint8)(p)))
	case opFloat64:
		return appendFloat(buf, *(*float64)(p))
	case opFloat32:
		return appendFloat(buf, float64(*(*float32)(p)))
	case opBool:
		return appendBool(buf, *(*bool)(p))
	}
	return appendTime(buf, *(*time.Time)(p))
}

// stepsFor views a struct as a stream's fields.
func stepsFor(t reflect.Type) ([]step, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("a tuple's type must be a struct, whose fields name its values, and %s is not one", t)
	}
	s := structShape(t)
	if err := checkFields(s, map[reflect.Type]bool{}); err != nil {
		return nil, err
	}
	steps := make([]step, len(s.fields))
	for i, f := range s.fields {
		steps[i] = stepFor(f)
	}
	return steps, nil
}

// Encoder writes a struct as a tuple, by a plan made once.
type Encoder[T any] struct{ steps []step }

// NewEncoder reports an error if any part of a T cannot travel.
func NewEncoder[T any]() (Encoder[T], error) {
	steps, err := stepsFor(reflect.TypeFor[T]())
	return Encoder[T]{steps}, err
}

// Fields returns the fields' names: each one's gale tag, or else its Go name in lower case.
func (e Encoder[T]) Fields() []string {
	names := make([]string, len(e.steps))
	for i, s := range e.steps {
		names[i] = s.name
	}
	return names
}

// Append encodes *v. The pointer escapes, so callers keep one scratch T.
func (e Encoder[T]) Append(buf []byte, v *T) ([]byte, error) {
	return appendSteps(buf, e.steps, unsafe.Pointer(v))
}

func appendSteps(buf []byte, steps []step, base unsafe.Pointer) (_ []byte, err error) {
	for i := range steps {
		s := &steps[i]
		switch p := unsafe.Add(base, s.offset); s.op {
		case opString:
			buf = appendString(buf, *(*string)(p))
		case opReflect:
			if buf, err = appendReflected(buf, reflect.NewAt(s.typ, p).Elem(), 0); err != nil {
				return buf, fmt.Errorf("field %q: %w", s.name, err)
			}
		default:
			buf = s.appendNumber(buf, p)
		}
	}
	return buf, nil
}

// Decoder reads a stream's tuples into a struct that has some or all of its fields.
type Decoder[T any] struct{ steps []step }

// NewDecoder reports an error if T has a field that the stream lacks. The source names the stream in it.
func NewDecoder[T any](source string, fields []string) (Decoder[T], error) {
	wanted, err := stepsFor(reflect.TypeFor[T]())
	if err != nil {
		return Decoder[T]{}, err
	}
	steps, used := make([]step, len(fields)), 0
	for _, s := range wanted {
		i := slices.Index(fields, s.name)
		if i < 0 {
			return Decoder[T]{}, &conf.Problem{Message: conf.NoSuchField(source, s.name, fields)}
		}
		steps[i], used = s, max(used, i+1)
	}
	return Decoder[T]{steps[:used]}, nil
}

// Decode sets every field of *v that the stream carries. Strings share memory with encoded.
func (d Decoder[T]) Decode(encoded string, v *T) error {
	return decodeSteps(encoded, d.steps, unsafe.Pointer(v))
}

// OnlyText returns the one field of *v, if that is a string and the stream's first.
func (d Decoder[T]) OnlyText(v *T) *string {
	if offset, ok := onlyText(d.steps); ok {
		return (*string)(unsafe.Add(unsafe.Pointer(v), offset))
	}
	return nil
}

// ShortText returns a tuple's first value, if that is a string of under 128 bytes.
func ShortText(encoded string) (text string, ok bool) {
	if encoded == "" {
		return "", false
	}
	if end := int(encoded[0]) - tagShortString + 1; end > 0 && end <= len(encoded) {
		return encoded[1:end], true
	}
	return "", false
}

func decodeSteps(encoded string, steps []step, base unsafe.Pointer) error {
	for i := range steps {
		s := &steps[i]
		p := unsafe.Add(base, s.offset)
		if s.op == opString {
			if text, ok := ShortText(encoded); ok {
				*(*string)(p), encoded = text, encoded[1+len(text):]
				continue
			}
		}
		if s.op == opInt64 && encoded != "" && encoded[0] == tagInt {
			if u, width := Uvarint(encoded[1:]); width > 0 {
				*(*int64)(p), encoded = unzigzag(u), encoded[1+width:]
				continue
			}
		}
		var v Value
		if v, encoded = cut(encoded); v.raw == "" {
			return errCorrupt
		}
		if s.store(v, p) {
			continue
		}
		if err := decodeReflected(v, reflect.NewAt(s.typ, p).Elem()); err != nil {
			return fmt.Errorf("field %q: %w", s.name, err)
		}
	}
	return nil
}

func (s *step) store(v Value, p unsafe.Pointer) (stored bool) {
	switch s.op {
	case opSkip:
		stored = true
	case opString:
		*(*string)(p), stored = v.Text()
	case opInt64:
		*(*int64)(p), stored = v.Int()
	case opUint64:
		*(*uint64)(p), stored = v.Uint()
	case opFloat64:
		*(*float64)(p), stored = v.Float()
	case opTime:
		*(*time.Time)(p), stored = v.Time()
	}
	return stored
}
