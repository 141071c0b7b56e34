package tuple

import (
	"reflect"
	"unsafe"
)

// Plain is the plan of a struct that holds only strings, numbers, bools and times. Encoding one cannot fail,
// and a copy of one is as good as its encoding: it shares nothing that could change, and leaves nothing out.
type Plain struct{ steps []step }

// Plain returns nil unless T is such a struct.
func (e Encoder[T]) Plain() *Plain {
	if !isPlain(reflect.TypeFor[T]()) {
		return nil
	}
	return &Plain{e.steps}
}

func isPlain(t reflect.Type) bool {
	for f := range t.Fields() {
		switch form := formOf(f.Type); {
		case f.Tag.Get("gale") == "-":
			return false
		case form == formStruct && f.Anonymous && isPlain(f.Type):
		case form != formBool && form != formInt && form != formUint && form != formFloat && form != formString && form != formTime:
			return false
		}
	}
	return true
}

// Append encodes the struct at v.
func (p *Plain) Append(buf []byte, v unsafe.Pointer) []byte {
	buf, _ = appendSteps(buf, p.steps, v)
	return buf
}

// TextKey returns where in the struct a key is, if the key is one string.
func (p *Plain) TextKey(k *Key) (offset uintptr, ok bool) {
	s := p.steps[k.positions[0]]
	return s.offset, len(k.positions) == 1 && s.op == opString
}
