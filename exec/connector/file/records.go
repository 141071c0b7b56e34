package file

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/gale/gale/conf/bom"
	"github.com/gale/gale/exec/connector/parse"
)

// topSize is the most of a file's text that settles how it is parsed.
const topSize = 256 << 10

// parsing is what a partition knows of its text for the parsers downstream.
type parsing struct {
	framer  *parse.Framer
	settled bool
	// survey reads ahead of the partition, from the start. There is one only once a local time that came twice has been met.
	survey *survey
}

type survey struct {
	parsing
	reader *lineReader
}

// clean returns a record's text from its bytes. Files that were joined end to end have a byte order mark at the start of each part.
func (s *source) clean(raw string) string {
	text := withoutLineEnd(raw)
	if unmarked := bom.Decode(text); len(unmarked) != len(text) {
		text = unmarked
	} else if s.decoder != nil {
		text, _ = s.decoder.String(text) // it replaces what it cannot decode
	}
	if strings.Contains(text, "\r") {
		text = toLF.Replace(text)
	}
	return text
}

// framingFor returns how to cut a file's next records, having settled that by its top if need be.
func (s *source) framingFor(p *parsing, r *lineReader, header string, final bool) *framing {
	f := &framing{start: s.recordStart, final: final}
	if len(s.formats) == 0 {
		return f
	} else if p.framer == nil {
		p.framer = parse.NewFramer(s.formats, s.clean)
	}
	if !p.settled && (r.packed || r.size() > r.at.Offset) {
		top := s.buffer()[:topSize]
		n, err := r.text.ReadAt(top, 0) // any other error comes again when the records are read
		p.settled = p.framer.Settle(string(top[:n]), f.ending(n == topSize, errors.Is(err, io.EOF)), header, r.info.ModTime())
	}
	if f.start == nil && p.framer.Cuts() {
		f.framer = p.framer
	}
	return f
}

// recordsOf returns the records in a chunk's lines, with how many each line has.
func (p *parsing) recordsOf(lines []line, final bool) (records []parse.Record, counts []int) {
	last := len(lines) - 1
	for final && last > 0 && parse.IsBlank(lines[last].raw) {
		last--
	}
	records, counts = make([]parse.Record, 0, len(lines)), make([]int, len(lines))
	for i, l := range lines {
		if before := len(records); l.flaw == nil {
			records = p.framer.Append(records, l.raw, l.end-int64(len(l.raw)), final && i == last)
			counts[i] = len(records) - before
		}
	}
	return records, counts
}

// addRecords adds lines as the parsers' records. Of several records in one line, only the last moves the position.
func (s *source) addRecords(p *partition, lines []line, final bool) {
	records, counts := p.recordsOf(lines, final)
	p.framer.Resolve(records, func() (*parse.Framer, bool) { return s.survey(p) })
	for i, l := range lines {
		for ; counts[i] > 1; counts[i]-- {
			s.window.add(line{partition: p, record: &records[0]})
			records = records[1:]
		}
		if counts[i] == 1 {
			l.record, records = &records[0], records[1:]
		}
		if l.record != nil && l.record.NewHeader {
			p.header = l.record.Header
		}
		s.window.add(l)
	}
}

// survey reads one more chunk ahead, and reports whether there was one.
func (s *source) survey(p *partition) (_ *parse.Framer, more bool) {
	if p.survey == nil {
		p.survey = &survey{}
	}
	ahead := p.survey
	if ahead.reader == nil || ahead.reader.file != p.reader.file {
		ahead.reader = p.reader.twin(ahead.reader)
	}
	f := s.framingFor(&ahead.parsing, ahead.reader, "", !s.files.follow || p.reader.packed)
	c, err := ahead.reader.next(s.buffer(), f) // an error only ends the survey, which leaves the times ambiguous
	if err == nil && c.tooLong == "" {
		records, _ := ahead.recordsOf(slices.Collect(f.lines(p, c)), false)
		ahead.framer.Survey(records)
	}
	return ahead.framer, err == nil
}
