package tuple

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/gale/gale/conf"
)

var formTypes = map[form]conf.Type{
	formBool: conf.BoolType, formInt: conf.IntType, formUint: conf.IntType, formFloat: conf.FloatType, formDecimal: conf.DecimalType,
	formString: conf.TextType, formText: conf.TextType, formUntyped: conf.UntypedType, formBytes: conf.BytesType, formBinary: conf.BytesType,
	formTime: conf.TimeType, formList: conf.ListType, formMap: conf.MapType, formStruct: conf.MapType, formTuple: conf.MapType,
}

func typeOf(t reflect.Type) conf.Type {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return formTypes[formOf(t)]
}

// Types returns the types of the fields, but for those that may hold anything.
func (e Encoder[T]) Types() conf.Types {
	types := conf.Types{}
	for _, s := range e.steps {
		if t := typeOf(s.typ); t != "" {
			types[s.name] = t
		}
	}
	return types
}

// Check reports the first of T's fields that no value of a stream with these types could fit.
func (d Decoder[T]) Check(source string, types conf.Types) error {
	for _, s := range d.steps {
		if s.op != opSkip && !mayFit(types[s.name], typeOf(s.typ)) {
			return fmt.Errorf("the field %q of %s is of type %s, which does not fit a %s", s.name, source, types[s.name], s.typ)
		}
	}
	return nil
}

func mayFit(from, to conf.Type) bool {
	textual := []conf.Type{conf.TextType, conf.UntypedType, conf.BytesType}
	switch {
	case from == "" || to == "" || from == to || from.IsNumber() && to.IsNumber():
		return true
	case from == conf.UntypedType:
		return to != conf.ListType && to != conf.MapType
	}
	return (from == conf.DecimalType || slices.Contains(textual, from)) && slices.Contains(textual, to)
}

// Retyped gives a key's values the types of their fields, which the canonical encoding leaves out.
func (t Tuple) Retyped(types conf.Types) Tuple {
	if !slices.ContainsFunc(t.Fields(), func(field string) bool { return types[field] == conf.UntypedType || types[field] == conf.DecimalType }) {
		return t
	}
	var row Row
	for field, value := range t.All() {
		row.Value(value.retyped(types[field]))
	}
	t.encoded = string(row.encoded)
	return t
}

func (v Value) retyped(t conf.Type) Value {
	if t == conf.UntypedType && v.Kind() == String && !v.IsUntyped() {
		return Value{string(rune(tagUntyped)) + v.raw}
	} else if t != conf.DecimalType {
		return v
	} else if d, ok := v.Decimal(); ok {
		return Value{string(appendDecimal(nil, d))}
	}
	return v
}
