package tuple

import (
	"encoding/binary"
	"slices"
)

// Reader takes the parts of a frame in turn. Once it has run short, every part is zero and Err says so.
type Reader struct {
	Rest  string
	short bool
}

// Err reports whether the frame ran short.
func (r *Reader) Err() error {
	if r.short {
		return errCorrupt
	}
	return nil
}

func (r *Reader) take(n uint64) (part string) {
	if n > uint64(len(r.Rest)) {
		r.Rest, r.short = "", true
		return ""
	}
	part, r.Rest = r.Rest[:n], r.Rest[n:]
	return part
}

// Uvarint takes an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	n, size := Uvarint(r.Rest)
	if size == 0 {
		r.Rest, r.short = "", true
	}
	r.Rest = r.Rest[size:]
	return n
}

// Varint takes a signed varint.
func (r *Reader) Varint() int64 { return unzigzag(r.Uvarint()) }

// Uint64 takes eight bytes, little-endian.
func (r *Reader) Uint64() uint64 {
	if part := r.take(8); part != "" {
		return binary.LittleEndian.Uint64([]byte(part))
	}
	return 0
}

// Text takes what AppendText wrote.
func (r *Reader) Text() string { return r.take(r.Uvarint()) }

// AppendText appends a length and then the text.
func AppendText(buf []byte, text string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}

// FillSize makes all after the byte at start into what AppendText would have appended there.
func FillSize(buf []byte, start int) []byte {
	size := len(buf) - start - 1
	if size < 0x80 {
		buf[start] = byte(size)
		return buf
	}
	var prefix [binary.MaxVarintLen32]byte
	return slices.Replace(buf, start, start+1, binary.AppendUvarint(prefix[:0], uint64(size))...)
}
