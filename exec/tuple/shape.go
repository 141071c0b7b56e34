package tuple

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// form is how a Go type travels.
type form uint8

const (
	formUnsupported form = iota
	formBool
	formInt
	formUint
	formFloat
	formString
	formBytes
	formTime
	formDecimal
	formUntyped
	formValue
	formTuple
	formText
	formBinary
	formAny
	formPointer
	formList
	formMap
	formStruct
)

// shape describes one level of a Go type, so a type that contains itself needs no care.
type shape struct {
	form form
	// fields are a struct's as declared; sorted has them in the order of a map's encoded keys.
	fields, sorted []field
	err            error
}

type field struct {
	name   string
	index  []int
	offset uintptr
	typ    reflect.Type
	// omitted means that a Codec may leave it out while it is zero.
	omitted bool
}

func (s *shape) field(name string) *field {
	i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == name })
	if i < 0 {
		return nil
	}
	return &s.fields[i]
}

var shapes sync.Map // reflect.Type → *shape

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{form: formOf(t)}
	switch s.form {
	case formUnsupported:
		s.err = fmt.Errorf("a %s cannot travel in a tuple", t)
	case formStruct:
		s = structShape(t)
	}
	shapes.Store(t, s)
	return s
}

func formOf(t reflect.Type) form {
	switch t {
	case reflect.TypeFor[time.Time]():
		return formTime
	case reflect.TypeFor[Decimal]():
		return formDecimal
	case reflect.TypeFor[Untyped]():
		return formUntyped
	case reflect.TypeFor[Value]():
		return formValue
	case reflect.TypeFor[Tuple]():
		return formTuple
	}
	if f := marshalerForm(t); f != formUnsupported {
		return f
	}
	switch t.Kind() {
	case reflect.Bool:
		return formBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return formInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return formUint
	case reflect.Float32, reflect.Float64:
		return formFloat
	case reflect.String:
		return formString
	case reflect.Slice, reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 {
			return formBytes
		}
		return formList
	case reflect.Map:
		return formMap
	case reflect.Pointer:
		return formPointer
	case reflect.Interface:
		return formAny
	case reflect.Struct:
		return formStruct
	default:
		return formUnsupported
	}
}

func marshalerForm(t reflect.Type) form {
	if borrowsMarshaler(t) {
		return formUnsupported
	}
	type text interface {
		encoding.TextMarshaler
		encoding.TextUnmarshaler
	}
	type binary interface {
		encoding.BinaryMarshaler
		encoding.BinaryUnmarshaler
	}
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[text]()):
		return formText
	case pointer.Implements(reflect.TypeFor[binary]()):
		return formBinary
	default:
		return formUnsupported
	}
}

// borrowsMarshaler reports whether a struct may have its methods from one embedded field of several,
// in which case they would drop the others.
func borrowsMarshaler(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.NumField() < 2 {
		return false
	}
	for f := range t.Fields() {
		embedded := f.Type
		if embedded.Kind() == reflect.Pointer {
			embedded = embedded.Elem()
		}
		methods := reflect.PointerTo(embedded)
		if f.Anonymous && (methods.Implements(reflect.TypeFor[encoding.TextMarshaler]()) ||
			methods.Implements(reflect.TypeFor[encoding.BinaryMarshaler]())) {
			return true
		}
	}
	return false
}

// structShape lists a struct's fields, with those of embedded structs in their place.
func structShape(t reflect.Type) *shape {
	s := &shape{form: formStruct}
	if err := s.addFields(t, nil, 0); err != nil {
		return &shape{err: err}
	}
	s.sorted = slices.SortedFunc(slices.Values(s.fields), func(a, b field) int {
		return slices.Compare(appendString(nil, a.name), appendString(nil, b.name))
	})
	return s
}

func (s *shape) addFields(t reflect.Type, index []int, offset uintptr) error {
	for f := range t.Fields() {
		tag := f.Tag.Get("gale")
		next := field{name: cmp.Or(tag, strings.ToLower(f.Name)), index: slices.Concat(index, f.Index), offset: offset + f.Offset, typ: f.Type,
			omitted: f.Tag.Get("omit") == "zero"}
		switch {
		case tag == "-" || f.Name == "_":
		case f.Anonymous && tag == "" && formOf(f.Type) == formStruct:
			if err := s.addFields(f.Type, next.index, next.offset); err != nil {
				return err
			}
		case !f.IsExported():
			return fmt.Errorf(`%s has the unexported field %s, which would be lost: export it or tag it gale:"-"`, t, f.Name)
		case s.field(next.name) != nil:
			return fmt.Errorf("%s has two fields named %q", t, next.name)
		default:
			s.fields = append(s.fields, next)
		}
	}
	return nil
}

// check reports the first part of a type that cannot travel. What an interface holds is checked at each emit.
func check(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] {
		return nil
	}
	seen[t] = true
	s := shapeOf(t)
	switch s.form {
	case formPointer, formList:
		return check(t.Elem(), seen)
	case formMap:
		return cmp.Or(check(t.Key(), seen), check(t.Elem(), seen))
	case formStruct:
		return checkFields(s, seen)
	default:
		return s.err
	}
}

func checkFields(s *shape, seen map[reflect.Type]bool) error {
	for _, f := range s.fields {
		if err := check(f.typ, seen); err != nil {
			return fmt.Errorf("field %q: %w", f.name, err)
		}
	}
	return s.err
}
