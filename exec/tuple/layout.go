package tuple

import (
	"reflect"
	"unsafe"
)

// layout is a plan for a stored type, made once, so that its structs, slices and pointers need little reflection.
// It writes what appendReflected would, but for fields that are omitted.
type layout struct {
	step
	// form is unsupported for a type that the step alone deals with.
	form  form
	depth int
	// parts are a struct's fields in their stored order, or the one element of a slice or pointer.
	parts []*layout
	// label is a field's encoded name. Zero is the encoding of the value that is left out, if any.
	label, zero string
}

// plannedDepth ends the plan of a type that contains itself.
const plannedDepth = 6

func layoutOf(f field, depth int) *layout {
	l := &layout{step: stepFor(f), depth: depth, label: string(appendString(nil, f.name))}
	if f.omitted {
		zero, _ := appendReflected(nil, reflect.Zero(f.typ), depth) // a type that cannot travel is reported when it is checked
		l.zero = string(zero)
	}
	switch s := shapeOf(f.typ); {
	case depth == plannedDepth:
	case s.form == formValue:
		l.form = s.form
	case s.form == formStruct && len(s.fields) < 0x80:
		l.form = s.form
		for _, part := range s.sorted {
			l.parts = append(l.parts, layoutOf(part, depth+1))
		}
	case s.form == formPointer || s.form == formList && f.typ.Kind() == reflect.Slice:
		l.form, l.parts = s.form, []*layout{layoutOf(field{typ: f.typ.Elem()}, depth+1)}
	}
	return l
}

func (l *layout) append(buf []byte, p unsafe.Pointer) (_ []byte, err error) {
	switch {
	case l.op == opString:
		return appendString(buf, *(*string)(p)), nil
	case l.op != opReflect:
		return l.appendNumber(buf, p), nil
	case l.form == formValue:
		return appendEncoded(buf, *(*Value)(p), l.depth)
	case l.form == formStruct:
		return l.appendFields(buf, p)
	case l.parts == nil:
		return appendReflected(buf, reflect.NewAt(l.typ, p).Elem(), l.depth)
	case *(*unsafe.Pointer)(p) == nil: // with which a slice begins too
		return append(buf, tagNil), nil
	case l.form == formPointer:
		return l.parts[0].append(buf, *(*unsafe.Pointer)(p))
	}
	item, count := l.parts[0], len(*(*[]struct{})(p))
	buf = appendCount(buf, tagList, count)
	for i, size := 0, int(item.typ.Size()); i < count && err == nil; i++ {
		if buf, err = item.append(buf, unsafe.Add(*(*unsafe.Pointer)(p), i*size)); len(buf) > MaxSize {
			return buf, ErrTooLarge
		}
	}
	return buf, err
}

func (l *layout) appendFields(buf []byte, p unsafe.Pointer) (_ []byte, err error) {
	buf = append(buf, tagMap, 0)
	count := len(buf) - 1
	for _, f := range l.parts {
		start := len(buf)
		if buf, err = f.append(append(buf, f.label...), unsafe.Add(p, f.offset)); err != nil {
			return buf, err
		} else if len(buf) > MaxSize {
			return buf, ErrTooLarge
		}
		if string(buf[start+len(f.label):]) == f.zero {
			buf = buf[:start]
		} else {
			buf[count]++
		}
	}
	return buf, nil
}

// decode reads the first of some values. It reports false for what the plan did not expect, which is then for reflection to read or refuse.
func (l *layout) decode(encoded string, p unsafe.Pointer) (rest string, fits bool) {
	switch {
	case encoded == "":
		return "", false
	case l.form == formStruct && encoded[0] == tagMap:
		if l.depth == 0 { // any other is part of a value that is new, or has been zeroed
			reflect.NewAt(l.typ, p).Elem().SetZero()
		}
		return l.decodeFields(encoded[1:], p)
	case l.form == formList && encoded[0] == tagList:
		return l.decodeItems(encoded[1:], p)
	case l.form == formPointer && encoded[0] == tagMap:
		*(*unsafe.Pointer)(p) = reflect.New(l.parts[0].typ).UnsafePointer()
		return l.parts[0].decode(encoded, *(*unsafe.Pointer)(p))
	}
	v, rest := cut(encoded)
	switch {
	case v.raw == "":
		return "", false
	case v.raw[0] == tagNil && l.depth > 0:
	case l.form == formValue && v.raw[0] != tagNil:
		*(*Value)(p) = v
	case l.op == opBool && (v.raw[0] == tagTrue || v.raw[0] == tagFalse):
		*(*bool)(p) = v.raw[0] == tagTrue
	case !l.store(v, p):
		return rest, decodeReflected(v, reflect.NewAt(l.typ, p).Elem()) == nil
	}
	return rest, true
}

func (l *layout) decodeFields(encoded string, p unsafe.Pointer) (rest string, fits bool) {
	count, width := Uvarint(encoded)
	rest = encoded[width:]
	for _, f := range l.parts {
		if count == 0 || len(rest) < len(f.label) || rest[:len(f.label)] != f.label {
			continue
		}
		if rest, fits = f.decode(rest[len(f.label):], unsafe.Add(p, f.offset)); !fits {
			return "", false
		}
		count--
	}
	return rest, width > 0 && count == 0
}

func (l *layout) decodeItems(encoded string, p unsafe.Pointer) (rest string, fits bool) {
	count, width := Uvarint(encoded)
	if width == 0 || count > uint64(len(encoded)) {
		return "", false
	}
	list, item := reflect.NewAt(l.typ, p).Elem(), l.parts[0]
	if list.SetZero(); count == 0 {
		list.Set(reflect.MakeSlice(l.typ, 0, 0))
	}
	list.Grow(int(count))
	list.SetLen(int(count))
	rest, fits = encoded[width:], true
	for i, size := 0, int(item.typ.Size()); i < int(count) && fits; i++ {
		rest, fits = item.decode(rest, unsafe.Add(list.UnsafePointer(), i*size))
	}
	return rest, fits
}
