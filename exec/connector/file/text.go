package file

import (
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/gale/gale/conf/bom"
)

// maxZstdWindow is the most memory that a zstd file may ask for. The zstd program has the same default.
const maxZstdWindow = 128 << 20

// magicSize is how many of a file's first bytes show its form.
const magicSize = 10

const parquet, avro = "Parquet", "Avro"

type unpacker func(io.Reader) (io.Reader, error)

// packings has each form that a file's first bytes, in hexadecimal, can show. Those with no unpacker would otherwise pass for lines of text.
var packings = []struct {
	name   string
	magic  *regexp.Regexp
	unpack unpacker
}{
	{"gzip", regexp.MustCompile(`^1f8b`), func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"bzip2", regexp.MustCompile(`^425a683[1-9](314159265359|177245385090)`), func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
	{"xz", regexp.MustCompile(`^fd377a585a00`), func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }},
	{"zstd", regexp.MustCompile(`^(28b52ffd|5.2a4d18)`), func(r io.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)) // one goroutine, so nothing to close
	}},
	{parquet, regexp.MustCompile(`^5041523115`), nil},
	{avro, regexp.MustCompile(`^4f626a01`), nil},
	{"zip or .xlsx", regexp.MustCompile(`^504b0304`), nil},
	{"lz4", regexp.MustCompile(`^04224d18`), nil},
	{"lzma", regexp.MustCompile(`^5d0000`), nil},
	{"7z", regexp.MustCompile(`^377abcaf271c`), nil},
	{"that of compress", regexp.MustCompile(`^1f9d`), nil},
}

// textOf returns a file's text as UTF-8, and whether the file is packed: compressed, or UTF-16 with its mark.
func textOf(f *os.File) (text io.ReaderAt, packed bool, err error) {
	head := make([]byte, magicSize)
	n, err := f.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	decode := decoderOf(head[:n])
	if decode == nil {
		return f, false, nil
	}
	return &unpacked{file: f, decode: decode}, true, nil
}

// decoderOf returns what gives the text of a file that starts with some bytes, or nil if it is not packed.
func decoderOf(head []byte) unpacker {
	head = head[:min(len(head), magicSize)]
	magic := hex.EncodeToString(head)
	for _, p := range packings {
		if !p.magic.MatchString(magic) {
			continue
		}
		return func(r io.Reader) (io.Reader, error) {
			if p.name == parquet {
				return nil, errors.New("it is a Parquet file, which needs a spout with `format: parquet`")
			} else if p.name == avro {
				return nil, errors.New("it is an Avro file, which needs a spout with `format: avro`")
			} else if p.unpack == nil {
				return nil, fmt.Errorf("its format is %s, and gale unpacks only gzip, zstd, bzip2 and xz", p.name)
			}
			r, err := p.unpack(bufio.NewReader(r))
			if err != nil {
				return nil, err
			}
			return asUTF8(r), nil
		}
	}
	if isUTF16(head) {
		return func(r io.Reader) (io.Reader, error) { return asUTF8(r), nil }
	}
	return nil
}

// isUTF16 reports whether decoding changes more than the mark. A UTF-8 mark stays in the text, since offsets count it.
func isUTF16(head []byte) bool {
	return !strings.HasSuffix(string(head), bom.Decode(string(head))) || len(head) == 2 && bom.Decode(string(head)) == ""
}

func asUTF8(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(4)
	switch {
	case isUTF16(head):
		return bom.NewReader(buffered)
	case err != nil: // which Peek has taken from the stream
		return io.MultiReader(strings.NewReader(string(head)), failing{err})
	}
	return buffered
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// unpacked is the text of a packed file. A read that starts before the last one did decodes from the top.
type unpacked struct {
	file   io.ReaderAt
	decode unpacker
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
