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

// ShortRoom is the space that PutShort needs.
const ShortRoom = 0x80 + 32

// PutShort writes the struct at v as it stands in a batch, behind its size, and returns the length of both.
// It returns 0 for a tuple of 128 bytes or more, whose size takes more than one byte.
func (p *Plain) PutShort(room *[ShortRoom]byte, v unsafe.Pointer) int {
	end := 1
	for i := range p.steps {
		s := &p.steps[i]
		field := unsafe.Add(v, s.offset)
		if s.op != opString {
			end = len(s.appendNumber(room[:end], field))
		} else if text := *(*string)(field); IsWord(text) {
			PutWord(unsafe.Pointer(&room[end]), text)
			end += 1 + len(text)
		} else if end+len(text) < 0x80 {
			room[end] = tagShortString | byte(len(text))
			end += 1 + copy(room[end+1:], text)
		} else {
			return 0
		}
		if end > 0x80 {
			return 0
		}
	}
	room[0] = byte(end - 1)
	return end
}

// Append encodes the struct at v.
func (p *Plain) Append(buf []byte, v unsafe.Pointer) []byte {
	for i := range p.steps {
		if s := &p.steps[i]; s.op == opString {
			buf = appendString(buf, *(*string)(unsafe.Add(v, s.offset)))
		} else {
			buf = s.appendNumber(buf, unsafe.Add(v, s.offset))
		}
	}
	return buf
}

// OnlyText returns where in the struct its only field is, if that is a string.
func (p *Plain) OnlyText() (offset uintptr, ok bool) { return onlyText(p.steps) }

func onlyText(steps []step) (offset uintptr, ok bool) {
	if len(steps) != 1 {
		return 0, false
	}
	return steps[0].offset, steps[0].op == opString
}

// TextKey returns where in the struct a key is, if the key is one string.
func (p *Plain) TextKey(k *Key) (offset uintptr, ok bool) {
	s := p.steps[k.positions[0]]
	return s.offset, len(k.positions) == 1 && !k.matching && s.op == opString
}
