package file

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"regexp"
	"slices"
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

	turn               int // the open partition to read next
	nextPoll, nextScan time.Time
	// trouble is the last error that was warned of, while it lasts.
	trouble string
}

// skip moves every file that has no position yet past the lines that it had when it was found.
func (s *source) skip(found []match) error {
	sizes := map[uint64]int64{}
	for _, m := range found {
		sizes[inodeOf(m.info)] = m.info.Size()
	}
	for _, p := range s.files.partitions {
		size := min(sizes[p.Inode], p.Stamp.Bytes)
		if p.absent() || p.read.Offset > 0 || p.Role != "" || size == 0 {
			continue
		}
		waiting := p.queued
		if waiting {
			if err := s.files.openQueued(p, time.Now()); err != nil {
				return err
			}
		}
		if p.reader == nil {
			continue
		}
		if err := p.reader.skipTo(size, s.buffer()); err != nil {
			return fmt.Errorf("find the end of %s: %w", p.name, err)
		}
		p.advance()
		p.Acked, p.began, p.Unsized, p.changed = p.read, p.read, false, true
		if waiting && !p.unread() {
			s.files.release(p, time.Now())
		} else if waiting {
			s.files.detach(p)
			p.queued = true // it is still in the queue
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
	files := &s.files
	s.watch(now)
	var reading *partition
	if s.turn < len(files.open) {
		reading = files.open[s.turn]
	}
	if err := files.fill(now); err != nil && !files.follow {
		return err
	} else if err != nil {
		s.report(err)
	}
	if s.turn >= len(files.open) || files.open[s.turn] != reading { // some were closed
		s.turn = max(slices.Index(files.open, reading), 0)
	}
	if s.reportLoss() {
		return nil
	}
	began, unfinished := time.Now(), len(files.queue) > 0
	for left := len(files.open); left > 0 && len(files.open) > 0; left-- {
		// Whole files go one after another. Followed ones take turns, so that a busy one starves none.
		s.turn %= len(files.open)
		p := files.open[s.turn]
		if files.follow {
			s.turn++
		}
		if !p.finished {
			if progressed, err := s.readInOrder(p, now); progressed || err != nil {
				return err
			}
		}
		if !files.follow {
			s.turn++
		}
		unfinished = unfinished || !p.finished
	}
	if !files.follow && !unfinished && !files.stale {
		return io.EOF
	}
	if !files.follow && files.stale {
		return files.scan(now)
	}
	s.nextPoll = now.Add(max(pollEvery, lookingShare*time.Since(began)))
	return nil
}

// watch scans, if it is time. It only warns of a file that cannot be read, so that the others carry on. The next scan tries it again.
func (s *source) watch(now time.Time) {
	if !s.files.follow || now.Before(s.nextScan) {
		return
	}
	began := time.Now()
	s.report(s.files.scan(now))
	s.nextScan = now.Add(max(scanEvery, lookingShare*time.Since(began)))
}

func (s *source) report(err error) {
	if err == nil {
		s.trouble = ""
	} else if err.Error() != s.trouble {
		s.trouble = err.Error()
		s.warn(err)
	}
}

// reportLoss adds the report of one text that is gone, if there is one.
func (s *source) reportLoss() bool {
	if len(s.files.lost) == 0 {
		return false
	}
	p := s.files.lost[0]
	s.files.lost = s.files.lost[1:]
	s.files.noteRead(p)
	s.window.add(line{partition: p, flaw: p.loss(p.read.Offset)})
	return true
}

// readInOrder reads from a partition, or from an older text of its log. A log's new text waits while the place of an older one is in doubt.
func (s *source) readInOrder(p *partition, now time.Time) (progressed bool, err error) {
	if p.needsAudit(s.files.follow) && p.reader != nil {
		if err := p.stepAudit(now, s.files.follow); errors.Is(err, errRewritten) {
			return true, s.rescan(p, now)
		} else if err != nil || !s.files.follow {
			return err == nil, err
		}
	}
	if p.idle && p.unmatched.IsZero() && p.reader.stamp() == p.Stamp {
		return false, nil
	}
	first := p.log.first(p)
	if s.files.follow && p.log.holdsBack(first) {
		return false, nil
	}
	if first.queued {
		if err := s.files.openQueued(first, now); first.reader == nil || first.needsAudit(s.files.follow) {
			return err == nil, err
		}
	}
	progressed, err = s.readFrom(first, now)
	return progressed || first != p, err
}

func (s *source) readFrom(p *partition, now time.Time) (progressed bool, err error) {
	abandoned := !p.unmatched.IsZero() && now.Sub(p.unmatched) > lingerTime
	final := !s.files.follow || p.reader.packed || abandoned
	before, size := p.reader.at, p.reader.size()
	f := s.framingFor(&p.parsing, p.reader, p.header, final)
	f.quiet = (f.start != nil || f.framer != nil) && p.reader.unchangedFor(now) >= recordTime
	c, err := p.reader.next(s.buffer(), f)
	if err == nil || errors.Is(err, io.EOF) {
		if changed := p.check(now); changed != nil {
			p.reader.at, p.reader.seen, p.reader.passing, err = before, p.Seen, nil, changed
		}
	}
	switch _, isIO := errors.AsType[*fs.PathError](err); {
	case err == nil:
		if !p.unmatched.IsZero() && !abandoned {
			p.unmatched = now
		}
		p.advance()
		p.idle, p.endSeen = false, 0
		s.files.noteRead(p)
		s.add(p, c, before, f)
		return true, nil
	case errors.Is(err, io.EOF):
		return s.noteEnd(p, size, f), nil
	case errors.Is(err, errRewritten):
		return true, s.rescan(p, now)
	case isIO:
		return false, err
	default:
		p.finished, p.idle, p.Size = true, true, p.read.Offset
		if p.Broken == size && before.Offset == p.Acked.Offset {
			return false, nil
		}
		s.files.noteRead(p)
		cause := fmt.Errorf("the rest of %s cannot be unpacked: %w", p.name, err)
		s.window.add(line{partition: p, flaw: &flaw{cause: cause, start: before.Offset, broken: size}})
		return true, nil
	}
}

// rescan follows the finding that a partition's file has been rewritten.
func (s *source) rescan(p *partition, now time.Time) error {
	s.files.rewritten(p)
	if !s.files.follow {
		return s.files.scan(now)
	}
	s.report(s.files.scan(now))
	return nil
}

// noteEnd follows a read that found nothing in a file of some size. It reports a loss if the text is known to have been longer.
func (s *source) noteEnd(p *partition, size int64, f *framing) (reported bool) {
	end := p.read.Offset
	if p.reader.packed {
		p.changed, p.Unsized = p.changed || p.Unsized, false
	} else if size == p.Stamp.Bytes {
		end = max(end, size)
	} else {
		return false // it has changed since the read
	}
	p.finished, p.endSeen = f.final, size+1
	p.idle = f.final || end == p.read.Offset || f.quiet || f.start == nil && f.framer == nil
	if end >= p.Size || p.reporting {
		return false
	}
	s.files.noteRead(p)
	s.window.add(line{partition: p, flaw: p.loss(end)})
	return true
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
	first := true
	for l := range f.lines(p, c) {
		switch {
		case first && (before.completes(l.raw) || c.start == 0 && bom.Decode(l.raw) == ""):
			s.window.add(l)
			s.window.ack(s.window.next - 1)
		case p.framer == nil:
			s.window.add(l)
		default:
			s.lines = append(s.lines, l)
		}
		first = false
	}
	if p.framer != nil {
		s.addRecords(p, s.lines, f.final && c.last)
		s.lines = slices.Delete(s.lines, 0, len(s.lines))
	}
}

// lines splits a chunk that the framing has just measured.
func (f *framing) lines(p *partition, c chunk) iter.Seq[line] {
	return func(yield func(line) bool) {
		end := c.start
		for raw := range f.records(c.text) {
			l := line{partition: p, raw: raw, end: end + int64(len(raw))}
			if len(raw) > MaxLine && len(withoutLineEnd(raw)) > MaxLine {
				l.flaw = tooLong(end, l.end, raw[:headSize])
			}
			end = l.end
			if !yield(l) {
				return
			}
		}
	}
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
