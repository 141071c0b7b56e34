package file

import (
	"errors"
	"io"
	"io/fs"
	"time"
)

// Scanner cuts a whole file that is not on this machine into the records that the spout would emit.
type Scanner struct {
	source    source
	partition partition
	// next is the id of the window's next line.
	next uint64
}

// Record is what a Scanner finds.
type Record struct {
	Text   string
	Offset int64
	// Header is the CSV header that it stands under, and Note what its text carries to the parsers.
	Header, Note string
	// A Scanner that begins at End, under the header Resume, gives the records after it. End is 0 if no position lies before the next.
	End    int64
	Resume string
	// Flaw is why it must be rejected.
	Flaw error
}

// Scanners returns what makes the Scanners of one task, which uses one at a time. Each begins at an offset of the unpacked text, under a header.
func (o SpoutOptions) Scanners() (func(file io.ReaderAt, changed time.Time, offset int64, header string) (*Scanner, error), error) {
	start, charset, err := o.compile("")
	if err != nil {
		return nil, err
	}
	shared := source{recordStart: start, decoder: decoderFor(charset)}
	if o.Formats != nil {
		shared.formats = o.Formats()
	}
	return func(file io.ReaderAt, changed time.Time, offset int64, header string) (*Scanner, error) {
		head := make([]byte, magicSize)
		n, err := file.ReadAt(head, 0)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if shared.buffer(); shared.window.ring == nil {
			shared.window.ring = make([]line, 1024)
		}
		s := &Scanner{source: shared}
		s.partition.header, s.partition.Header = header, header
		s.partition.reader = &lineReader{info: changedAt{at: changed}, text: file, packed: true, at: cursor{Offset: offset}}
		if decode := decoderOf(head[:n]); decode != nil {
			s.partition.reader.text = &unpacked{file: file, decode: decode}
		}
		return s, s.resume(offset)
	}, nil
}

// resume learns whether the line before an offset ended in the middle of its line end.
func (s *Scanner) resume(offset int64) error {
	if offset == 0 {
		return nil
	}
	r, last := s.partition.reader, make([]byte, 1)
	s.source.framingFor(&s.partition.parsing, r, s.partition.header, true) // which reads the top, so that a packed file is unpacked only once
	s.partition.settled = true
	if n, err := r.text.ReadAt(last, offset-1); n == 0 {
		return err
	}
	r.at = cursorAfter(string(last), offset)
	return nil
}

// changedAt is all that a reader needs to know of a file that has no inode.
type changedAt struct {
	fs.FileInfo
	at time.Time
}

func (c changedAt) ModTime() time.Time { return c.at }

// Next returns io.EOF at the end. After any other error the rest cannot be read.
func (s *Scanner) Next() (Record, error) {
	p, w := &s.partition, &s.source.window
	for {
		for ; s.next < w.next; s.next++ {
			l := w.line(s.next)
			if l == nil {
				continue
			}
			r := Record{End: l.end}
			r.Text, r.Offset = s.source.content(l)
			if l.flaw != nil {
				r.Flaw = l.flaw.cause
			} else if l.record != nil {
				r.Header, r.Note = l.record.Header, l.record.Note()
			}
			w.ack(s.next)
			r.Resume = p.Header
			return r, nil
		}
		before, f := p.reader.at, s.source.framingFor(&p.parsing, p.reader, p.header, true)
		c, err := p.reader.next(s.source.buffer(), f)
		if err != nil {
			return Record{}, err
		}
		s.source.add(p, c, before, f)
	}
}
