package parse

import (
	"slices"
	"strings"
	"unicode"

	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

// A CSV file's dialect is settled by its first sampleRecords records, and its header is among the first headerRecords.
const (
	sampleRecords = 200
	headerRecords = 30
)

// dialect is what the top of a CSV file says of all its records.
type dialect struct {
	// separator is 0 if several fit.
	separator rune
	marks     marks
	padded    bool
	width     int
	header    header
	// rows are the sampled records that are neither a header nor above one.
	rows []sampled
	// numeric means that some column holds only numbers or times, so that a row of words stands out.
	numeric bool
	// totalIsName means that a row with a label such as Total stands above other rows, as that of a firm or a measurement does.
	totalIsName bool
	// roles has the records that are no rows, by offset.
	roles map[int64]role
	// fit ranks the readings of one file: a header's names count most, then rows of the right width, and then that no cell has another separator.
	fit [3]int
}

// sampled is a record from the top of a file.
type sampled struct {
	offset int64
	text   string
	cells  []string
	// spaced means that an empty row stands above it.
	spaced bool
}

// dialectOf reads the top of a file with each separator, and returns the reading that fits best.
func (f *csvFormat) dialectOf(top string, end Ending, clean func(string) string) (best dialect) {
	firstLine := top
	if length := lineLength(top); length > 0 {
		firstLine = top[:length]
	}
	tied := false
	for i, separator := range f.separators(separatorIn(clean(firstLine))) {
		if i > 0 && best.width > 1 && !strings.ContainsRune(top, separator) {
			continue
		}
		d := f.dialectWith(separator, sample(top, separator, end, clean))
		switch order := slices.Compare(d.fit[:], best.fit[:]); {
		case i == 0 || order > 0 || order == 0 && d.header.line != "" && d.width > best.width:
			best, tied = d, false
		case order == 0:
			tied = true
		}
	}
	best.numeric, best.marks = len(numericColumns(best.rows)) > 0, marksOf(best.separator, best.rows)
	for i := 1; i < len(best.rows); i++ {
		best.totalIsName = best.totalIsName || looksLikeTotals(best.rows[i-1].cells) && !isWords(best.rows[i]) && !looksLikeTotals(best.rows[i].cells)
	}
	best.rows = nil
	if tied && best.header.line == "" {
		best.separator = 0
	}
	return best
}

func sample(top string, separator rune, end Ending, clean func(string) string) (records []sampled) {
	for at, spaced := 0, false; at < len(top) && len(records) < sampleRecords; {
		length := cutCSV(top[at:], separator, 0, end)
		if length == 0 {
			break
		}
		r := sampled{offset: int64(at), text: clean(top[at : at+length]), spaced: spaced}
		r.cells, _ = splitCells(nil, r.text, separator) // a bad record only shows less
		at, spaced = at+length, len(filled(r.cells)) == 0
		if !spaced && separatorIn(r.text) == 0 {
			records = append(records, r)
		}
	}
	return records
}

func (f *csvFormat) dialectWith(separator rune, records []sampled) dialect {
	d := dialect{separator: separator, width: len(f.Names), roles: map[int64]role{}}
	rows, room := records, d.width
	if at := f.findHeader(separator, records); at >= 0 {
		d.header, rows = f.headerWith(records[at].text, separator), records[at+1:]
		d.width, room, d.fit[0] = len(filled(d.header.cells)), len(d.header.cells), d.header.named
		d.roles[records[at].offset] = noRecord
		for _, r := range records[:at] {
			d.roles[r.offset] = noRecord
			if count := countFunc(r.cells, isSet); d.width == 1 && !records[at].spaced || count > 1 && (len(r.cells) >= d.width || count == len(f.Names)) {
				d.roles[r.offset] = aboveHeader
			}
		}
		if len(rows) > 2 && isUnits(rows[0], rows[1:]) {
			d.roles[rows[0].offset], rows = units, rows[1:]
		}
	} else if len(rows) > 0 && rows[0].offset == 0 && d.width > 2 && len(filled(rows[0].cells)) == 1 {
		d.roles[0] = title
	}
	fits := func(r sampled) bool { return len(r.cells) >= d.width && len(filled(r.cells)) <= room }
	if d.width > 1 || d.header.named > 0 {
		d.fit[1] = countFunc(rows, fits)
	}
	if d.header.line == "" && d.fit[1] > 0 && !slices.ContainsFunc(rows, hasSeparator) {
		d.fit[2] = 1
	}
	d.padded = 2*countFunc(rows, func(r sampled) bool { return fits(r) && len(r.cells) > room }) > len(rows)
	d.rows = rows
	return d
}

// findHeader returns the first record that names the most fields, or else one of words above columns of numbers, or -1.
func (f *csvFormat) findHeader(separator rune, records []sampled) (found int) {
	if f.NoHeader {
		return -1
	}
	found, best := -1, 0
	for i, r := range records[:min(len(records), headerRecords)] {
		named := f.headerWith(r.text, separator).named
		if named < min(2, len(f.Names)) {
			continue
		}
		score := 2 * named
		if isWords(r) {
			score++
		}
		if score > best {
			found, best = i, score
		}
		if best > 2*len(f.Names) { // no record can do better
			break
		}
	}
	if found >= 0 || len(records) == 0 {
		return found
	}
	// Titles are narrower than the table.
	width := len(filled(records[min(len(records), headerRecords)-1].cells))
	first := slices.IndexFunc(records, func(r sampled) bool { return len(filled(r.cells)) >= width })
	r, below := records[first], records[first+1:]
	if isWords(r) && !recurs(r, below) && (f.headerWith(r.text, separator).named > 0 || len(numericColumns(below)) > 0) {
		return first
	}
	return -1
}

func countFunc[T any](items []T, counts func(T) bool) (count int) {
	for _, item := range items {
		if counts(item) {
			count++
		}
	}
	return count
}

// hasSeparator reports whether a cell holds one, other than as a number's comma.
func hasSeparator(r sampled) bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool {
		return strings.ContainsAny(cell, string(anySeparator)) && !tuple.IsAmount(cell)
	})
}

func isSet(cell string) bool { return cell != "" }

func isMeasure(cell string) bool {
	return strings.ContainsAny(cell, "0123456789") && (tuple.IsAmount(cell) || instant.Resembles(cell))
}

// isWords reports whether each cell could be a column's name. An index column, which comes first, often has none.
func isWords(r sampled) bool {
	cells := filled(r.cells)
	if len(cells) > 1 && cells[0] == "" {
		cells = cells[1:]
	}
	return !slices.ContainsFunc(cells, func(cell string) bool {
		return tuple.IsMissing(cell) || isMeasure(cell) || !strings.ContainsFunc(cell, unicode.IsLetter)
	})
}

// numericColumns lists the columns in which most rows have a number or a time, and none has anything else but a row of totals or a later header.
func numericColumns(rows []sampled) (columns []int) {
	measures, others := map[int]int{}, map[int]bool{}
	for _, r := range rows {
		if looksLikeTotals(r.cells) || len(r.cells) > 1 && isWords(r) {
			continue
		}
		for i, cell := range r.cells {
			if isMeasure(cell) {
				measures[i]++
			} else if !tuple.IsMissing(cell) {
				others[i] = true
			}
		}
	}
	for i, count := range measures {
		if 2*count > len(rows) && !others[i] {
			columns = append(columns, i)
		}
	}
	return columns
}

// isUnits reports whether a row has no number or time at all, and words where the other rows have those.
// One such word beside other text is more likely a record whose number is yet to come.
func isUnits(r sampled, others []sampled) bool {
	if slices.ContainsFunc(r.cells, isMeasure) || recurs(r, others) {
		return false
	}
	numeric, words, texts := numericColumns(others), 0, 0
	for column, cell := range r.cells {
		switch {
		case tuple.IsMissing(cell):
		case slices.Contains(numeric, column):
			words++
		case cell[0] != '(' && cell[0] != '[':
			texts++
		}
	}
	return words > 1 || words == 1 && texts == 0
}

// recurs reports whether a row shares a word in the same column with the next row, or with a later one that cannot be a header. Names and units do not.
func recurs(r sampled, below []sampled) bool {
	return slices.ContainsFunc(below, func(other sampled) bool {
		for i, cell := range r.cells[:min(len(r.cells), len(other.cells))] {
			if cell == other.cells[i] && !tuple.IsMissing(cell) {
				return !isWords(other) || other.offset == below[0].offset && other.text != r.text
			}
		}
		return false
	})
}
