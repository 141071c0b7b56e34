package parse

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

var anySeparator = []rune{',', ';', '\t', '|'}

// header is a line of column names, as one CSV format reads it.
type header struct {
	line      string
	separator rune
	cells     []string
	// places has each field's column, or -1, and named counts those that have one.
	places []int
	named  int
	// fault says why no row under it can be read by name.
	fault error
}

// folded makes names equal that differ in letter case, in how accents are stored, or in what stands between words.
func folded(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || unicode.IsSpace(r) {
			return '_'
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(strings.TrimSpace(name)))
}

// headerOf reads a line with the separator that names the most fields, or else that gives the most cells.
func (f *csvFormat) headerOf(line string, separators []rune) (best header) {
	for _, separator := range separators {
		h := f.headerWith(line, separator)
		if best.places == nil || h.named > best.named || h.named == best.named && len(h.cells) > len(best.cells) {
			best = h
		}
	}
	return best
}

func (f *csvFormat) headerWith(line string, separator rune) header {
	h := header{line: line, separator: separator}
	h.cells, _ = splitCells(nil, line, separator) // what is no record names little
	names := make([]string, len(h.cells))
	for i, cell := range h.cells {
		names[i] = folded(cell)
	}
	if len(names) > 0 { // as tcpdump's and other tools' headers start
		names[0] = folded(strings.TrimPrefix(h.cells[0], "#"))
	}
	for i, field := range f.Names {
		candidates, name := h.cells, field
		if !slices.Contains(h.cells, field) {
			candidates, name = names, f.folded[i]
		}
		place := slices.Index(candidates, name)
		h.places = append(h.places, place)
		switch {
		case place >= 0:
			if h.named++; slices.Contains(candidates[place+1:], name) {
				h.fault = fmt.Errorf("the file's header has the column %q twice", field)
			}
		case h.fault == nil:
			h.fault = fmt.Errorf("the file's header has no column %q (it is %.200q); to take the columns in order whatever their names, set `columns: position`, or `columns: no-header` if that line is a record", field, line)
		}
	}
	return h
}
