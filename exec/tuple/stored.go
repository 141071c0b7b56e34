package tuple

import (
	"fmt"
	"reflect"
	"unsafe"
)

// Codec encodes a value of any type that can travel, on its own. A struct's fields are stored by name,
// so a type that has gained some still reads what was stored before.
// A field that is tagged omit:"zero" is left out while it is zero.
type Codec[T any] struct{ layout *layout }

// NewCodec returns an error for a type that cannot travel.
func NewCodec[T any]() (Codec[T], error) {
	t := reflect.TypeFor[T]()
	return Codec[T]{layoutOf(field{name: "value", typ: t}, 0)}, check(t, map[reflect.Type]bool{})
}

// Append appends the value's encoding.
func (c Codec[T]) Append(buf []byte, v *T) (_ []byte, err error) {
	if buf, err = c.layout.append(buf, unsafe.Pointer(v)); err != nil {
		return buf, fmt.Errorf(`field "value": %w`, err)
	}
	return buf, nil
}

// Decode reverses Append. Strings in v are parts of encoded.
func (c Codec[T]) Decode(encoded string, v *T) error {
	if c.layout.form != formUnsupported {
		if _, fits := c.layout.decode(encoded, unsafe.Pointer(v)); fits {
			return nil
		}
	}
	return decodeSteps(encoded, []step{c.layout.step}, unsafe.Pointer(v))
}

var formNames = map[form]string{
	formBool: "bool", formInt: "integer", formUint: "unsigned integer", formFloat: "float", formString: "string", formBytes: "bytes",
	formTime: "time", formDecimal: "decimal", formUntyped: "string", formValue: "any", formTuple: "tuple", formText: "marshalled text", formBinary: "marshalled bytes", formAny: "any",
	formList: "list", formMap: "map", formStruct: "struct",
}

// Describe adds to parts what a type is, under a name, and what each part of it is, under names that follow from that.
// It reports whether a value of the type can share memory with a tuple that it was taken from.
func Describe(t reflect.Type, name string, parts map[string]string) (borrows bool) {
	return describe(t, name, parts, map[reflect.Type]bool{})
}

func describe(t reflect.Type, name string, parts map[string]string, above map[reflect.Type]bool) (borrows bool) {
	if above[t] {
		return false
	}
	above[t] = true
	defer delete(above, t)
	s := shapeOf(t)
	parts[name] = formNames[s.form]
	switch s.form {
	case formPointer:
		return describe(t.Elem(), name, parts, above)
	case formList:
		return describe(t.Elem(), name+"[]", parts, above)
	case formMap:
		borrows = describe(t.Key(), name+".keys", parts, above)
		return describe(t.Elem(), name+"[]", parts, above) || borrows
	case formStruct:
		for _, f := range s.fields {
			borrows = describe(f.typ, name+"."+f.name, parts, above) || borrows
		}
	case formInt, formUint, formFloat:
		if t.Size() < 8 {
			parts[name] = t.Kind().String()
		}
	case formString, formUntyped, formValue, formTuple, formAny:
		return true
	}
	return borrows
}
