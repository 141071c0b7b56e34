package tuple

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
)

// decodeReflected stores v in target. It shares no slice, map or pointer with what target held before.
// Nil becomes the zero value.
func decodeReflected(v Value, target reflect.Value) error {
	shape := shapeOf(target.Type())
	target.SetZero()
	kind := v.Kind()
	if kind == Nil || decodeScalar(v, target, shape.form) {
		return nil
	}
	if v.IsUntyped() && shape.form >= formBool && shape.form <= formDecimal && shape.form != formBytes {
		return decodeUntyped(v, target, shape.form)
	}
	text, isText := v.Bytes()
	if kind == DecimalKind && shape.form == formText { // another library's decimal
		text, isText = []byte(v.String()), true
	}
	switch {
	case shape.form == formText && isText:
		return target.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText(text)
	case shape.form == formBinary && isText:
		return target.Addr().Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary(text)
	case shape.form == formBytes && isText && target.Kind() == reflect.Slice:
		target.SetBytes(text)
		return nil
	case shape.form == formBytes && isText && target.Len() == len(text):
		copy(target.Bytes(), text)
		return nil
	case shape.form == formPointer:
		target.Set(reflect.New(target.Type().Elem()))
		return decodeReflected(v, target.Elem())
	case shape.form == formAny:
		if value := reflect.ValueOf(v.Any()); value.IsValid() && value.Type().AssignableTo(target.Type()) {
			target.Set(value)
			return nil
		}
	case shape.form == formList && kind == List && (target.Kind() == reflect.Slice || target.Len() == v.Len()):
		return decodeList(v, target)
	case shape.form == formMap && kind == Map:
		return decodeMap(v, target)
	case shape.form == formStruct && kind == Map:
		return decodeStruct(v, target, shape)
	case shape.form == formTuple && kind == Map:
		target.Set(reflect.ValueOf(tupleOf(v)))
		return nil
	}
	return fmt.Errorf("the %s %.40q does not fit a %s", kind, v.String(), target.Type())
}

// decodeUntyped stores untyped text as the boolean, number or time that it reads as.
func decodeUntyped(v Value, target reflect.Value, form form) (err error) {
	var reading any
	if truth, ok := ReadBool(v.String()); ok && form == formBool {
		reading = truth
	} else if reading, err = v.Reading(nil); err != nil {
		return err
	}
	if read, _ := ValueOf(reading); reading == nil || !decodeScalar(read, target, form) { // each reading can travel
		return fmt.Errorf("the text %.40q does not fit a %s", v.String(), target.Type())
	}
	return nil
}

func decodeScalar(v Value, target reflect.Value, form form) (stored bool) {
	switch form {
	case formBool:
		b, ok := v.Bool()
		target.SetBool(b)
		return ok
	case formInt:
		n, ok := v.Int()
		target.SetInt(n)
		return ok && !target.OverflowInt(n)
	case formUint:
		n, ok := v.Uint()
		target.SetUint(n)
		return ok && !target.OverflowUint(n)
	case formFloat:
		f, ok := v.Float()
		target.SetFloat(f)
		return ok && !target.OverflowFloat(f)
	case formString, formUntyped:
		s, ok := v.Text()
		if !ok {
			s, ok = v.digits()
		}
		target.SetString(s)
		return ok
	case formDecimal:
		d, ok := v.Decimal()
		target.Set(reflect.ValueOf(d))
		return ok
	case formTime:
		t, ok := v.Time()
		target.Set(reflect.ValueOf(t))
		return ok
	case formValue:
		target.Set(reflect.ValueOf(v))
		return true
	default:
		return false
	}
}

func decodeList(v Value, target reflect.Value) error {
	if target.Kind() == reflect.Slice {
		target.Set(reflect.MakeSlice(target.Type(), v.Len(), v.Len()))
	}
	for i, item := range v.Items() {
		if err := decodeReflected(item, target.Index(i)); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func decodeMap(v Value, target reflect.Value) error {
	target.Set(reflect.MakeMapWithSize(target.Type(), v.Len()))
	k, item := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
	for key, value := range v.Entries() {
		if err := decodeReflected(key, k); err != nil {
			return fmt.Errorf("a key: %w", err)
		}
		if !k.Comparable() {
			return fmt.Errorf("a %s cannot be a key of a %s", key.Kind(), target.Type())
		}
		if err := decodeReflected(value, item); err != nil {
			return fmt.Errorf("key %.40q: %w", key.String(), err)
		}
		target.SetMapIndex(k, item)
	}
	return nil
}

func decodeStruct(v Value, target reflect.Value, shape *shape) error {
	for key, value := range v.Entries() {
		f := shape.field(first(key.Text()))
		if f == nil {
			continue
		}
		if err := decodeReflected(value, target.FieldByIndex(f.index)); err != nil {
			return fmt.Errorf("field %q: %w", f.name, err)
		}
	}
	return nil
}

func tupleOf(v Value) Tuple {
	schema := &Schema{Fields: slices.Grow([]string(nil), v.Len())}
	var room [256]byte
	encoded := room[:0]
	for key, value := range v.Entries() {
		schema.Fields, encoded = append(schema.Fields, key.String()), appendValue(encoded, value)
	}
	return New(schema, 0, string(encoded))
}
