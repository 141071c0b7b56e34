package parse

import (
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// Ending says what follows a piece of a file.
type Ending uint8

const (
	// Growing means that a longer piece may be had, now or later.
	Growing Ending = iota
	// Quiet means that the file has no more for now, and has not changed for a while.
	Quiet
	// Full means that the piece is as long as a record may be.
	Full
	// Final means that nothing follows.
	Final
)

// Record is what a file spout emits for parsers.
type Record struct {
	Text   string
	Offset int64
	// Header is the CSV header that it stands under. NewHeader means that it is that one, and replaces another.
	Header    string
	NewHeader bool
	origin    origin
}

// Note returns what its text must carry to the parsers, or "".
func (r *Record) Note() string {
	if r.origin == (origin{}) {
		return ""
	}
	return r.origin.note()
}

// Framer cuts one file into the records that its parsers take, and finds what the rest of the file says about each. It does no I/O.
type Framer struct {
	formats []Format
	// clean gives a record's text from its bytes.
	clean func(raw string) string

	layout  layout
	table   *csvFormat
	dialect dialect
	// later is the last header that was not the file's first.
	later   header
	written int64
	repeats repeats
	row     tuple.Row
}

// layout is how a file's records are told apart.
type layout uint8

const (
	byLines layout = iota
	byCells
	byObjects
	byParts
)

// NewFramer takes the formats of the parsers that read the file. A task's framers may share them.
func NewFramer(formats []Format, clean func(raw string) string) *Framer {
	return &Framer{formats: formats, clean: clean}
}

// NeedsFile reports whether a Framer could do anything for a format.
func NeedsFile(format Format) bool {
	switch innermost(format).(type) {
	case *csvFormat, *jsonFormat, criFormat, *regex:
		return true
	}
	t, ok := format.(timed)
	return ok && t.hasTimes()
}

// Settle takes the top of the file, the last header that an earlier run met below it, and when the file last changed.
// It must come before the first record, and may come again as the file grows. It reports whether more text would change nothing.
func (f *Framer) Settle(top string, end Ending, header string, changed time.Time) (settled bool) {
	f.layout, f.table, f.written = byLines, nil, 0
	start := strings.TrimSpace(top[markLength(top):])
	for _, format := range f.formats {
		if t, ok := format.(timed); ok && t.hasTimes() && time.Since(changed) > 30*24*time.Hour && changed.Year() > 2000 {
			f.written = changed.Unix()
		}
		switch format := innermost(format).(type) {
		case *csvFormat:
			if d := format.dialectOf(top, end, f.clean); f.table == nil || slices.Compare(d.fit[:], f.dialect.fit[:]) > 0 {
				f.table, f.dialect = format, d
			}
		case *jsonFormat:
			if isDocument(start) {
				f.layout = byObjects
			}
		case criFormat, *regex:
			if _, ok := partOf(start[:max(lineLength(start+"\n")-1, 0)]); ok {
				f.layout = byParts
			}
		}
	}
	if f.table != nil && f.layout == byLines {
		f.layout = byCells
	}
	if f.table != nil && header != "" && f.later.line == "" {
		f.later = f.table.headerOf(header, f.table.separators(0))
	}
	return end >= Full || strings.Count(top, "\n") > sampleRecords
}

// Cuts reports whether the file's records may be other than its lines.
func (f *Framer) Cuts() bool { return f.layout != byLines }

// Cut returns the length of text's first record, or 0 if it does not end there.
func (f *Framer) Cut(text string, end Ending) (length int) {
	switch f.layout {
	case byObjects:
		return cutObject(text, end)
	case byParts:
		return cutParts(text, end)
	}
	if f.later.line != "" {
		return cutCSV(text, f.later.separator, len(filled(f.later.cells)), end)
	} else if f.dialect.separator == 0 {
		return cutCSV(text, ',', f.dialect.width, end)
	}
	return cutCSV(text, f.dialect.separator, f.dialect.width, end)
}

// Skipper is for a record that is too long to hold, and starts with that text. It returns a function that takes the record piece by piece,
// and returns its end within a piece or else -1. With nil, the record ends at the next line end.
func (f *Framer) Skipper(start string) func(piece string) int {
	if f.layout == byObjects {
		return new(objectScanner).end
	} else if f.layout == byParts {
		return new(partScanner).end
	} else if f.layout == byCells && lineLength(start) > 0 {
		return skipQuoted()
	}
	return nil
}

// Append appends the records of what Cut found at an offset. Only a container's log has several there. Final marks the last of a file that will not grow.
func (f *Framer) Append(records []Record, raw string, offset int64, final bool) []Record {
	o := origin{written: f.written, inFile: f.written != 0}
	if f.layout == byParts {
		return appendJoined(records, raw, Record{Offset: offset, origin: o}, f.clean)
	}
	r := Record{Text: f.clean(raw), Offset: offset, origin: o}
	if f.layout == byObjects {
		r.Text = strings.Trim(r.Text, betweenObjects)
	} else if f.table != nil {
		f.place(&r, final)
	}
	return append(records, r)
}

// place finds a CSV record's part in its table.
func (f *Framer) place(r *Record, final bool) {
	d, o := &f.dialect, &r.origin
	o.inFile, o.separator, o.marks, o.padded, o.role = true, d.separator, d.marks, d.padded, d.roles[r.Offset]
	if o.role == ordinary && f.isHeader(r.Text) {
		o.role, r.NewHeader = noRecord, true
	} else if o.role == ordinary && (final || !d.totalIsName) {
		o.role = mayBeTotals
	}
	if r.Header = d.header.line; f.later.line != "" {
		r.Header = f.later.line
	}
	if f.later.line != "" && f.later.separator != d.separator {
		o.separator, o.marks = f.later.separator, marksOf(f.later.separator, nil)
	} else if r.Header != d.header.line { // the columns may have moved
		o.marks = marks{others: d.marks.others}
	}
}

// isHeader notes a later header, as files that were joined end to end have. It names every field or, in a table with numbers, has only words and names some.
func (f *Framer) isHeader(text string) bool {
	for _, format := range f.formats {
		table, ok := innermost(format).(*csvFormat)
		if !ok || table.NoHeader || !table.mayName(text) {
			continue
		}
		h := table.headerOf(strings.Clone(text), table.separators(0))
		if h.named == len(table.Names) && (h.named > 1 || isWords(sampled{cells: h.cells})) ||
			h.named > 0 && f.dialect.numeric && len(h.cells) > 1 && isWords(sampled{cells: h.cells}) {
			f.later = h
			return true
		}
	}
	return false
}

// mayName rules out most rows without taking them apart: those that start with a digit, and those in which no field's name stands alone.
func (f *csvFormat) mayName(text string) bool {
	if text == "" || text[0] >= '0' && text[0] <= '9' {
		return false
	}
	text = folded(text)
	isBorder := func(i int) bool { return i < 0 || i == len(text) || text[i]-'a' > 'z'-'a' && text[i]-'0' > 9 }
	return slices.ContainsFunc(f.folded, func(name string) bool {
		for at := 0; at < len(text); at++ {
			next := strings.Index(text[at:], name)
			if at += next; next < 0 {
				break
			} else if isBorder(at-1) && isBorder(at+len(name)) {
				return true
			}
		}
		return false
	})
}

// localTime returns a record's first local time, by the first parser that finds one.
func (f *Framer) localTime(r *Record) (t localTime) {
	for _, format := range f.formats {
		if reader, ok := format.(timed); ok && reader.hasTimes() && t.first.IsZero() {
			o := r.origin
			o.header = r.Header
			reader.from(o)
			_ = format.Parse(r.Text, f.row.Reset()) // a repeated time is an error, and is found all the same
			t = reader.localTime()
		}
	}
	return t
}

// eachLocalTime gives the local times of a run of records. Where the clocks cannot have changed within it, it gives only the first and the last.
func (f *Framer) eachLocalTime(records []Record, each func(*Record, localTime)) {
	if !slices.ContainsFunc(f.formats, changesClocks) {
		return
	}
	var first, final localTime
	from, to := 0, len(records)-1
	for ; from <= to && first.first.IsZero(); from++ {
		first = f.localTime(&records[from])
	}
	if first.first.IsZero() {
		return
	}
	each(&records[from-1], first)
	for ; to >= from && final.first.IsZero(); to-- {
		final = f.localTime(&records[to])
	}
	if final.first.IsZero() {
		return
	}
	start, end := first.first.ZoneBounds()
	if steady := first.second.IsZero() && final.second.IsZero() && final.first.After(start) && (end.IsZero() || final.first.Before(end)); !steady {
		for i := from; i <= to; i++ {
			if t := f.localTime(&records[i]); !t.first.IsZero() {
				each(&records[i], t)
			}
		}
	}
	each(&records[to+1], final)
}

func changesClocks(format Format) bool {
	t, ok := format.(timed)
	return ok && t.hasTimes() && t.localZone() != time.UTC
}

// Survey takes a file's records from its start, for Resolve.
func (f *Framer) Survey(records []Record) {
	f.eachLocalTime(records, func(r *Record, t localTime) { f.repeats.add(r.Offset, t) })
}

// Resolve tells each record whose local time came twice which instant it stands for, where the file's order shows that.
// Survey is called only for those. It gives another framer more of the file, and returns it with whether there was more.
func (f *Framer) Resolve(records []Record, survey func() (surveyor *Framer, more bool)) {
	var surveyor *Framer
	more := true
	f.eachLocalTime(records, func(r *Record, t localTime) {
		if t.second.IsZero() {
			return
		}
		for more && (surveyor == nil || !surveyor.repeats.knows(r.Offset)) {
			surveyor, more = survey()
		}
		r.origin.instant = surveyor.repeats.instant(r.Offset, t)
	})
}
