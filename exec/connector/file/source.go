package file

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"time"

	"golang.org/x/text/encoding"

	"github.com/gale/gale/conf/bom"
	"github.com/gale/gale/exec/connector/parse"
)

const (
	// pollEvery is how often files with nothing new are tried again, and scanEvery how often patterns are.
	pollEvery = 10 * time.Millisecond
	scanEvery = 250 * time.Millisecond
	// Both wait longer when looking takes long, so that it uses at most this share of the time.
	lookingShare = 20
	// recordTime is how long a followed file must be unchanged before its last record of several lines counts as whole.
	recordTime = time.Second
)

// source reads a file set's lines into a window. It knows nothing of tuples.
type source struct {
	files   fileSet
	window  window
	warn    func(error)
	scratch []byte
	lines   []line
	// recordStart is nil if each line is a record.
	recordStart *regexp.Regexp
	// formats are those of the parsers downstream. Decoder is nil for UTF-8.
	formats []parse.Format
	decoder *encoding.Decoder

	turn               int // the partition to read next
	nextPoll, nextScan time.Time
	lastWarning        string
}

// skip moves every file that has no position yet past the lines that it had when it was found.
func (s *source) skip(found []match) error {
	sizes := map[fileID]int64{}
	for _, m := range found {
		sizes[idOf(m.info)] = m.info.Size()
	}
	for _, p := range s.files.partitions {
		if p.reader == nil || p.read.Offset > 0 {
			continue
		}
		if size := min(sizes[idOf(p.reader.info)], p.reader.info.Size()); size > 0 {
			if err := p.reader.skipTo(size, s.buffer()); err != nil {
				return fmt.Errorf("find the end of %s: %w", p.name, err)
			}
			p.advance()
			p.Acked = p.read
		}
	}
	return nil
}

func (s *source) buffer() []byte {
	if s.scratch == nil {
		s.scratch = make([]byte, lineRoom)
	}
	return s.scratch
}

// resting reports whether read has nothing to do for now.
func (s *source) resting(now time.Time) bool {
	return s.window.full() || now.Before(s.nextPoll) || s.files.spent()
}

// read adds some lines to the window if it can. It returns io.EOF when no more will ever come.
func (s *source) read(now time.Time) error {
	if s.resting(now) {
		return nil
	}
	if s.files.follow && !now.Before(s.nextScan) {
		s.scan(now)
	}
	began, unfinished := time.Now(), false
	for range s.files.partitions {
		s.turn %= len(s.files.partitions)
		p := s.files.partitions[s.turn]
		if p.reader != nil && !p.finished {
			if progressed, err := s.readFrom(p, now); progressed || err != nil {
				// Whole files go one after another. Followed ones take turns, so that a busy one starves none.
				if s.files.follow {
					s.turn++
				}
				return err
			}
			unfinished = unfinished || !p.finished
		}
		s.turn++
	}
	if !s.files.follow && !unfinished {
		return io.EOF
	}
	s.nextPoll = now.Add(max(pollEvery, lookingShare*time.Since(began)))
	return nil
}

// scan only warns of a file that cannot be read, so that the others carry on. The next scan tries it again.
func (s *source) scan(now time.Time) {
	began := time.Now()
	if err := s.files.scan(now); err == nil {
		s.lastWarning = ""
	} else if err.Error() != s.lastWarning {
		s.lastWarning = err.Error()
		s.warn(err)
	}
	s.nextScan = now.Add(max(scanEvery, lookingShare*time.Since(began)))
}

func (s *source) readFrom(p *partition, now time.Time) (progressed bool, err error) {
	abandoned := !p.unmatched.IsZero() && now.Sub(p.unmatched) > lingerTime
	final := !s.files.follow || p.reader.packed || abandoned
	before := p.reader.at
	f := s.framingFor(&p.parsing, p.reader, p.Header, final)
	f.quiet = (f.start != nil || f.framer != nil) && p.reader.unchangedFor(now) >= recordTime
	c, err := p.reader.next(s.buffer(), f)
	switch _, isIO := errors.AsType[*fs.PathError](err); {
	case err == nil:
		if !p.unmatched.IsZero() && !abandoned {
			p.unmatched = now
		}
		p.advance()
		s.files.noteRead(p)
		s.add(p, c, before, f)
		return true, nil
	case errors.Is(err, io.EOF):
		if p.finished, p.endSeen = final, p.reader.size()+1; abandoned {
			p.detach()
		}
		return false, nil
	case errors.Is(err, errRewritten):
		p.rewritten()
		s.scan(now)
		return true, nil
	case isIO:
		return false, err
	default:
		size := p.reader.size()
		if p.finished = true; p.Broken == size && before.Offset == p.Acked.Offset {
			return false, nil
		}
		s.files.noteRead(p)
		cause := fmt.Errorf("the rest of %s cannot be unpacked: %w", p.name, err)
		s.window.add(line{partition: p, flaw: &flaw{cause: cause, start: before.Offset, broken: size}})
		return true, nil
	}
}

// add splits a chunk into records. The rest of a line end that was read in part is no line of its own.
func (s *source) add(p *partition, c chunk, before cursor, f *framing) {
	if c.tooLong != "" {
		s.window.add(line{partition: p, raw: c.text, end: c.end, flaw: tooLong(c.start, c.end, c.tooLong)})
		return
	}
	if c.text == "" {
		return
	}
	s.lines = splitChunk(s.lines[:0], p, c, f)
	lines := s.lines
	defer clear(lines)
	if first := lines[0]; before.completes(first.raw) || c.start == 0 && bom.Decode(first.raw) == "" {
		lines = lines[1:]
		s.window.add(first)
		s.window.ack(s.window.next - 1)
	}
	if p.framer != nil {
		s.addRecords(p, lines, f.final && c.last)
		return
	}
	for _, l := range lines {
		s.window.add(l)
	}
}

func splitChunk(lines []line, p *partition, c chunk, f *framing) []line {
	end := c.start
	for raw := range f.records(c.text) {
		l := line{partition: p, raw: raw, end: end + int64(len(raw))}
		if len(raw) > MaxLine && len(withoutLineEnd(raw)) > MaxLine {
			l.flaw = tooLong(end, l.end, raw[:headSize])
		}
		lines, end = append(lines, l), l.end
	}
	return lines
}

func tooLong(start, end int64, sample string) *flaw {
	return &flaw{cause: fmt.Errorf("the line has %d bytes, more than the limit of %d MiB", end-start, MaxLine>>20), start: start, sample: sample}
}

// content returns a line as it is emitted, and the offset of its first byte.
func (s *source) content(l *line) (text string, offset int64) {
	switch {
	case l.flaw != nil:
		return l.flaw.sample, l.flaw.start
	case l.record != nil:
		return l.record.Text, l.record.Offset
	}
	return s.clean(l.raw), l.end - int64(len(l.raw))
}
