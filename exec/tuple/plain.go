package tuple

import (
	"encoding/binary"
	"reflect"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/internal/view"
)

// Plain is the plan of a struct that holds only strings, numbers, bools and times. Encoding one cannot fail,
// and can wait, since a copy shares nothing that could change, and leaves nothing out.
type Plain struct {
	steps []step
	// texts has the offsets of its strings, and fixed about the size of all else.
	texts []uintptr
	fixed int
	// times has the offsets of its times.
	times []uintptr
}

// Plain returns nil unless T is such a struct.
func (e Encoder[T]) Plain() *Plain {
	if !isPlain(reflect.TypeFor[T]()) {
		return nil
	}
	p := &Plain{steps: e.steps}
	for _, s := range e.steps {
		if p.fixed += 2; s.op == opString {
			p.texts = append(p.texts, s.offset)
		} else if s.op == opTime {
			p.fixed, p.times = p.fixed+10, append(p.times, s.offset)
		} else {
			p.fixed += 4
		}
	}
	return p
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

// Size returns about the size of the encoding of the struct at v. It is no less than that of its strings.
func (p *Plain) Size(v unsafe.Pointer) int {
	size := p.fixed
	if len(p.texts) == 1 {
		return size + len(*(*string)(unsafe.Add(v, p.texts[0])))
	}
	for _, offset := range p.texts {
		size += len(*(*string)(unsafe.Add(v, offset)))
	}
	return size
}

// HasTimes reports whether a copy needs AsDecoded.
func (p *Plain) HasTimes() bool { return len(p.times) > 0 }

// AsDecoded makes the struct at v what decoding would give. Its times lose their zones' names and their monotonic clock.
func (p *Plain) AsDecoded(v unsafe.Pointer) {
	for _, at := range p.times {
		t := (*time.Time)(unsafe.Add(v, at))
		_, offset := t.Zone()
		*t = timeAt(t.Unix(), int64(t.Nanosecond()), offset)
	}
}

// Time returns a field of the struct at v, if that is a time.
func (p *Plain) Time(v unsafe.Pointer, field int) (_ time.Time, ok bool) {
	if uint(field) >= uint(len(p.steps)) || p.steps[field].op != opTime {
		return time.Time{}, false
	}
	return *(*time.Time)(unsafe.Add(v, p.steps[field].offset)), true
}

// Append encodes the struct at v.
func (p *Plain) Append(buf []byte, v unsafe.Pointer) []byte {
	for i := range p.steps {
		if s := &p.steps[i]; s.op == opString {
			buf = appendString(buf, *(*string)(unsafe.Add(v, s.offset)))
		} else if s.op == opInt64 {
			buf = appendInt(buf, *(*int64)(unsafe.Add(v, s.offset)))
		} else {
			buf = s.appendNumber(buf, unsafe.Add(v, s.offset))
		}
	}
	return buf
}

// AppendSized encodes that many neighbouring structs, each as AppendText would its encoding.
func (p *Plain) AppendSized(buf []byte, first unsafe.Pointer, stride uintptr, count int) []byte {
	const longestWord = 18
	offset, isText := onlyText(p.steps)
	for i := range uintptr(count) {
		v, start := unsafe.Add(first, i*stride), len(buf)
		if isText && cap(buf)-start >= longestWord {
			if text := *(*string)(unsafe.Add(v, offset)); IsWord(text) {
				buf = buf[:start+len(text)+2]
				buf[start] = byte(len(text) + 1)
				putWord(unsafe.Pointer(&buf[start+1]), text)
				continue
			}
		}
		buf = FillSize(p.Append(append(buf, 0), v), start)
	}
	return buf
}

// Column sets a column to a field of as many neighbouring structs as it has rows, or to null if they have no such field.
func (p *Plain) Column(to *Column, field int, first unsafe.Pointer, stride uintptr) {
	if field >= len(p.steps) {
		clear(to.Cells)
		return
	}
	s := &p.steps[field]
	if s.op == opString {
		to.texts = resized(to.texts, len(to.Cells))
		cells, texts, offset := to.Cells, to.texts, s.offset
		for row := range texts {
			cells[row], texts[row] = TextCell, *(*string)(unsafe.Add(first, uintptr(row)*stride+offset))
		}
		return
	}
	var times []byte
	if s.op == opTime {
		times = make([]byte, 0, 12*len(to.Cells))
	}
	for row := range to.Cells {
		switch v := unsafe.Add(first, uintptr(row)*stride+s.offset); s.op {
		case opInt64:
			to.SetInt(row, *(*int64)(v))
		case opFloat64:
			to.SetFloat(row, *(*float64)(v))
		case opTime:
			start := len(times)
			times = appendTime(times, *(*time.Time)(v))
			to.SetText(row, EncodedCell, view.String(times[start:]))
		default:
			var room [binary.MaxVarintLen64 + 1]byte
			to.Set(row, Value{string(s.appendNumber(room[:0], v))})
		}
	}
}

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

// IntKey is TextKey for a key that is one int64.
func (p *Plain) IntKey(k *Key) (offset uintptr, ok bool) {
	s := p.steps[k.positions[0]]
	return s.offset, len(k.positions) == 1 && !k.matching && s.op == opInt64
}

// AppendIntHashes appends the hashes of that many keys of one int64, which are stride bytes apart.
// It encodes many before it hashes any, since a CPU stalls on reading at once what it has just written byte by byte.
func AppendIntHashes(hashes []uint64, first unsafe.Pointer, stride uintptr, count int) []uint64 {
	var encoded [64][1 + binary.MaxVarintLen64]byte
	var sizes [len(encoded)]uint8
	for done := 0; done < count; done += len(encoded) {
		some := sizes[:min(count-done, len(encoded))]
		for i := range some {
			some[i] = uint8(len(appendInt(encoded[i][:0], *(*int64)(unsafe.Add(first, uintptr(done+i)*stride)))))
		}
		for i, size := range some {
			hashes = append(hashes, xxh3.Hash(encoded[i][:size]))
		}
	}
	return hashes
}
