package file

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// MaxLine is the most bytes that a line may have. A longer one is rejected.
const MaxLine = 1 << 20

const (
	lineRoom = MaxLine + len("\r\n")
	readSize = 64 << 10
)

// cursor is a point between two lines. Offset counts bytes of text, so in a packed file unpacked ones.
type cursor struct {
	Offset int64  `json:"offset"`
	Tail   digest `json:"tail"`
	// Unended means that the line before had no line end when it was read.
	Unended bool `json:"unended,omitempty"`
	// AfterCR means that it ended in a CR, which an LF may yet follow.
	AfterCR bool `json:"after_cr,omitempty"`
}

// cursorAfter returns the cursor at offset, given text that ends there.
func cursorAfter(text string, offset int64) cursor {
	last := text[len(text)-1]
	return cursor{offset, digestOf(text[max(0, len(text)-tailSize):]), last != '\n' && last != '\r', last == '\r'}
}

// completes reports whether a line that starts at the cursor is only the rest of the line end before it.
func (c cursor) completes(raw string) bool {
	return c.Unended && withoutLineEnd(raw) == "" || c.AfterCR && raw == "\n"
}

// chunk is whole lines with their line ends, from start to end.
// Of one line that is too long, it holds only the first bytes in tooLong and the last in text.
type chunk struct {
	text, tooLong string
	start, end    int64
	// last means that the file had no more text.
	last bool
}

// errRewritten means that a file was truncated or written over since it was last read.
var errRewritten = errors.New("the file was rewritten")

// lineReader cuts a file's text into chunks. It keeps no half-written line: it reads that again.
type lineReader struct {
	file   *os.File
	info   os.FileInfo // when it was opened
	text   io.ReaderAt
	packed bool

	head    digest
	at      cursor
	seen    checksum
	failure error  // of a check of identity
	passing *chunk // a line that is too long, as far as it has been read
	skip    func(piece string) int
}

func openLines(path string) (*lineReader, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &lineReader{file: f}
	if r.info, err = f.Stat(); err == nil {
		r.text, r.packed, err = textOf(f)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return r, nil
}

// twin returns a reader of the same open file, which goes on where another stopped, or else starts at the top. Only one of the two is to be closed.
func (r *lineReader) twin(other *lineReader) *lineReader {
	t := &lineReader{file: r.file, info: r.info, text: r.text, packed: r.packed}
	if u, ok := r.text.(*unpacked); ok {
		t.text = &unpacked{file: u.file, decode: u.decode}
	}
	if other != nil {
		t.head, t.at = other.head, other.at
	}
	return t
}

func (r *lineReader) close() { _ = r.file.Close() } // it was only read

// next returns the next chunk, or io.EOF when there is no more for now. The chunk has no text while a long
// line is being passed. scratch holds lineRoom bytes.
func (r *lineReader) next(scratch []byte, f *framing) (chunk, error) {
	c, err := r.read(scratch, f)
	if r.packed {
		if err == nil && c.start == 0 && len(c.text) > r.head.Size && c.tooLong == "" {
			r.head = digestOf(c.text[:min(len(c.text), headSize)])
		}
	} else {
		head := r.head
		if c.text != "" && int64(head.Size) < min(c.end, headSize) {
			head = digestOf(string(r.readAt(scratch[:min(c.end, headSize)], 0)))
		}
		// Checking after the reads, not before, leaves no moment in which new text could pass for old.
		if !r.intact() || r.failure != nil {
			return chunk{}, r.mismatch()
		}
		r.head = head
	}
	if c.text != "" {
		r.at = cursorAfter(c.text, c.end)
	}
	return c, err
}

func (r *lineReader) read(scratch []byte, f *framing) (chunk, error) {
	if r.passing != nil {
		return r.pass(scratch[:readSize], f.final)
	}
	start := r.at.Offset
	for _, size := range []int{readSize, lineRoom} {
		n, err := r.text.ReadAt(scratch[:size], start)
		atEnd := n < size && errors.Is(err, io.EOF)
		if whole := f.whole(scratch[:n], atEnd); whole > 0 {
			r.seen.extend(start, scratch[:whole])
			return chunk{text: string(scratch[:whole]), start: start, end: start + int64(whole), last: atEnd && whole == n}, nil
		} else if n < size {
			return chunk{}, err
		}
	}
	r.seen.extend(start, scratch[:lineRoom])
	r.passing = &chunk{tooLong: string(scratch[:headSize]), text: string(scratch[lineRoom-tailSize : lineRoom]),
		start: start, end: start + int64(lineRoom)}
	r.skip = f.skipper(scratch[:lineRoom])
	return chunk{}, nil
}

func (r *lineReader) pass(scratch []byte, final bool) (chunk, error) {
	n, err := r.text.ReadAt(scratch, r.passing.end)
	end := r.skip(string(scratch[:n]))
	if end >= 0 {
		n = end
	}
	if n > 0 {
		r.seen.extend(r.passing.end, scratch[:n])
		r.passing.text = string(scratch[max(0, n-tailSize):n])
		r.passing.end += int64(n)
		err = nil
	}
	if end < 0 && (!final || !errors.Is(err, io.EOF)) {
		return chunk{}, err
	}
	line := *r.passing
	r.passing = nil
	return line, nil
}

// skipTo moves past every whole line within the file's first size bytes, or past all of a packed file.
func (r *lineReader) skipTo(size int64, scratch []byte) error {
	if !r.packed {
		r.text, r.at = io.NewSectionReader(r.file, 0, size), cursor{Offset: max(0, size-int64(lineRoom))}
		defer func() { r.text = r.file }()
	}
	for {
		if _, err := r.next(scratch, &framing{final: r.packed}); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// size returns the file's size now, or 0 if that cannot be had.
func (r *lineReader) size() int64 { return r.stamp().Bytes }

// stamp returns the file's stamp now, or none if that cannot be had.
func (r *lineReader) stamp() stamp {
	info, err := r.file.Stat()
	if err != nil {
		return stamp{}
	}
	return stampOf(info)
}

func (r *lineReader) unchangedFor(now time.Time) time.Duration {
	info, err := r.file.Stat()
	if err != nil {
		return 0
	}
	return now.Sub(info.ModTime()).Abs()
}

// removed reports whether the file has no name left.
func (r *lineReader) removed() bool {
	info, err := r.file.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0
}
