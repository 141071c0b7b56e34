package file

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// textOf returns a file's text as UTF-8, and whether the file is packed: gzip, or UTF-16 with its mark.
func textOf(f *os.File) (text io.ReaderAt, packed bool, err error) {
	magic := make([]byte, 10)
	if _, err := f.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	if kind := archiveKind(string(magic)); kind != "" {
		return &unpacked{file: f, decode: func(io.Reader) (io.Reader, error) {
			return nil, fmt.Errorf("its format is %s, and gale unpacks only gzip", kind)
		}}, true, nil
	}
	switch string(magic[:2]) {
	case "\x1f\x8b":
		return &unpacked{file: f, decode: func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }}, true, nil
	case "\xff\xfe", "\xfe\xff":
		return &unpacked{file: f, decode: func(r io.Reader) (io.Reader, error) {
			return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), nil
		}}, true, nil
	}
	return f, false, nil
}

// archiveKind names the other forms that rotated logs take, whose bytes would pass for lines of text.
func archiveKind(magic string) string {
	switch {
	case strings.HasPrefix(magic, "\xfd7zXZ\x00"):
		return "xz"
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"):
		return "zstd"
	case strings.HasPrefix(magic, "PK\x03\x04"):
		return "zip"
	case strings.HasPrefix(magic, "BZh") && strings.HasSuffix(magic, "1AY&SY"):
		return "bzip2"
	}
	return ""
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
