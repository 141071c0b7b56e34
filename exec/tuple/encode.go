package tuple

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"
)

// appendAny encodes a value whose type the reader will not know, so a registered type carries its name.
func appendAny(buf []byte, v any, depth int) ([]byte, error) {
	if depth > MaxDepth {
		return buf, errTooDeep
	}
	switch v := v.(type) {
	case nil:
		return append(buf, tagNil), nil
	case string:
		return appendString(buf, v), nil
	case int:
		return appendInt(buf, int64(v)), nil
	case int64:
		return appendInt(buf, v), nil
	case float64:
		return appendFloat(buf, v), nil
	case bool:
		return appendBool(buf, v), nil
	case []byte:
		return appendBytes(buf, v), nil
	case time.Time:
		return appendTime(buf, v), nil
	case Decimal:
		return appendDecimal(buf, v), nil
	case Tuple:
		return appendTuple(buf, v, depth)
	case json.Number:
		return appendAny(buf, FromJSON(v), depth)
	}
	value := reflect.ValueOf(v)
	if name, ok := registeredNames.Load(value.Type()); ok {
		buf = appendString(append(buf, tagRegistered), name.(string))
		depth++
	}
	return appendReflected(buf, value, depth)
}

func appendValue(buf []byte, v Value) []byte {
	if v.raw == "" {
		return append(buf, tagNil)
	}
	return append(buf, v.raw...)
}

func appendReflected(buf []byte, v reflect.Value, depth int) ([]byte, error) {
	if depth > MaxDepth {
		return buf, errTooDeep
	}
	shape := shapeOf(v.Type())
	switch shape.form {
	case formBool:
		return appendBool(buf, v.Bool()), nil
	case formInt:
		return appendInt(buf, v.Int()), nil
	case formUint:
		return appendUint(buf, v.Uint()), nil
	case formFloat:
		return appendFloat(buf, v.Float()), nil
	case formString:
		return appendString(buf, v.String()), nil
	case formBytes:
		return appendBytes(buf, addressable(v).Bytes()), nil
	case formTime:
		return appendTime(buf, v.Interface().(time.Time)), nil
	case formDecimal:
		return appendDecimal(buf, v.Interface().(Decimal)), nil
	case formUntyped:
		return appendString(append(buf, tagUntyped), v.String()), nil
	case formValue:
		return appendEncoded(buf, v.Interface().(Value), depth)
	case formTuple:
		return appendTuple(buf, v.Interface().(Tuple), depth)
	case formText:
		text, err := addressable(v).Addr().Interface().(encoding.TextMarshaler).MarshalText()
		return appendString(buf, string(text)), err
	case formBinary:
		data, err := addressable(v).Addr().Interface().(encoding.BinaryMarshaler).MarshalBinary()
		return append(appendCount(buf, tagBytes, len(data)), data...), err
	case formAny:
		return appendAny(buf, v.Interface(), depth)
	case formPointer:
		if v.IsNil() {
			return append(buf, tagNil), nil
		}
		return appendReflected(buf, v.Elem(), depth+1)
	case formList:
		return appendList(buf, v, depth+1)
	case formMap:
		if v.IsNil() { // appendMap allocates on entry
			return append(buf, tagNil), nil
		}
		return appendMap(buf, v, depth+1)
	case formStruct:
		return appendStruct(buf, v, shape, depth+1)
	default:
		return buf, shape.err
	}
}

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func appendEncoded(buf []byte, v Value, depth int) ([]byte, error) {
	if v.raw != "" && sizeOf(v.raw, depth) == 0 {
		return buf, errTooDeep
	}
	return appendValue(buf, v), nil
}

// appendTuple keeps the order of the fields, so that each is at the same position when the tuple is read back.
func appendTuple(buf []byte, t Tuple, depth int) (_ []byte, err error) {
	buf = appendCount(buf, tagMap, len(t.Fields()))
	for name, value := range t.All() {
		if buf, err = appendEncoded(appendString(buf, name), value, depth+1); err != nil {
			return buf, err
		}
		if len(buf) > MaxSize {
			return buf, ErrTooLarge
		}
	}
	return buf, nil
}

func appendList(buf []byte, v reflect.Value, depth int) (_ []byte, err error) {
	if v.Kind() == reflect.Slice && v.IsNil() {
		return append(buf, tagNil), nil
	}
	buf = appendCount(buf, tagList, v.Len())
	for i := 0; i < v.Len() && err == nil; i++ {
		if buf, err = appendReflected(buf, v.Index(i), depth); len(buf) > MaxSize {
			return buf, ErrTooLarge
		}
	}
	return buf, err
}

// appendMap orders the entries, so that equal maps are equal keys. No encoding is a prefix of another,
// so ordering whole entries orders their keys.
func appendMap(buf []byte, v reflect.Value, depth int) ([]byte, error) {
	entries := make([][]byte, 0, v.Len())
	size := len(buf)
	for key, value := range v.Seq2() {
		entry, err := appendReflected(nil, key, depth)
		if err == nil {
			entry, err = appendReflected(entry, value, depth)
		}
		if err != nil {
			return buf, err
		}
		if size += len(entry); size > MaxSize {
			return buf, ErrTooLarge
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, bytes.Compare)
	buf = appendCount(buf, tagMap, len(entries))
	for _, entry := range entries {
		buf = append(buf, entry...)
	}
	return buf, nil
}

func appendStruct(buf []byte, v reflect.Value, shape *shape, depth int) (_ []byte, err error) {
	buf = appendCount(buf, tagMap, len(shape.fields))
	for _, f := range shape.sorted {
		if buf, err = appendReflected(appendString(buf, f.name), v.FieldByIndex(f.index), depth); err != nil {
			return buf, err
		}
		if len(buf) > MaxSize {
			return buf, ErrTooLarge
		}
	}
	return buf, nil
}

// ErrTooLarge is the error for a tuple past MaxSize.
var ErrTooLarge = fmt.Errorf("the tuple is larger than the limit of %d MiB", MaxSize>>20)
