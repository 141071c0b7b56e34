package file

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// textOf returns a file's text as UTF-8, and whether the file is packed: gzip, or UTF-16 with its mark.
func textOf(f *os.File) (text io.ReaderAt, packed bool, err error) {
	magic := make([]byte, 2)
	if _, err := f.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	switch string(magic) {
	case "\x1f\x8b":
		return &unpacked{file: f, decode: func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }}, true, nil
	case "\xff\xfe", "\xfe\xff":
		return &unpacked{file: f, decode: func(r io.Reader) (io.Reader, error) {
			return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), nil
		}}, true, nil
	}
	return f, false, nil
}

// unpacked is the text of a packed file. A read that starts before the last one did decodes from the top.
type unpacked struct {
	file   *os.File
	decode func(io.Reader) (io.Reader, error)
	stream *bufio.Reader
	offset int64
}

func (u *unpacked) ReadAt(buf []byte, offset int64) (int, error) {
	if u.stream == nil || offset < u.offset {
		decoded, err := u.decode(io.NewSectionReader(u.file, 0, math.MaxInt64))
		if err != nil {
			return 0, err
		}
		u.stream, u.offset = bufio.NewReaderSize(decoded, lineRoom), 0
	}
	skipped, err := u.stream.Discard(int(offset - u.offset))
	if u.offset += int64(skipped); err != nil {
		return 0, err
	}
	ahead, err := u.stream.Peek(len(buf))
	if len(ahead) == 0 {
		u.stream = nil
	}
	return copy(buf, ahead), err
}
