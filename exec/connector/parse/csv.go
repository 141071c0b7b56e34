package parse

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// Totals says what becomes of a row that looks like a spreadsheet's row of totals.
type Totals string

// It may as well be a record, so it is rejected unless the user says what it is.
const (
	RejectTotals Totals = "reject"
	SkipTotals   Totals = "skip"
	KeepTotals   Totals = "keep"
)

// Table describes CSV.
type Table struct {
	// Names are the fields.
	Names []string
	// Separator 0 is whichever of comma, semicolon, tab and bar fits.
	Separator rune
	// ByPosition takes the cells in order, whatever a header calls them.
	ByPosition bool
	// NoHeader also does, and takes no row for a header.
	NoHeader bool
	// Totals is RejectTotals if it is empty.
	Totals Totals
}

// CSV is Table.Format for a table with nothing unusual about it.
func CSV(separator rune, fields ...string) Format {
	return Table{Names: fields, Separator: separator}.Format()
}

// Format returns the format whose fields are a record's cells, as untyped text: by name under a header, and otherwise in order.
// An empty cell is nil.
func (t Table) Format() Format {
	t.ByPosition = t.ByPosition || t.NoHeader
	f := &csvFormat{Table: t}
	for _, name := range t.Names {
		f.folded = append(f.folded, folded(name))
	}
	return f
}

type csvFormat struct {
	Table
	folded []string
	// origin is that of the next text, and header is its header, read.
	origin origin
	header header
	// Of a stream of bare rows, begun means that one has been read, and differs is the last header if that is not the fields.
	begun   bool
	differs error
	cells   []string
}

func (f *csvFormat) Fields() []string { return f.Names }

func (f *csvFormat) types() conf.Types { return allUntyped(f.Names) }

// separators lists those that are possible, given the one that a file has shown.
func (f *csvFormat) separators(settled rune) []rune {
	switch {
	case f.Separator != 0:
		return []rune{f.Separator}
	case settled != 0:
		return []rune{settled}
	}
	return anySeparator
}

func (f *csvFormat) from(o origin) {
	if o.header != f.origin.header || o.separator != f.origin.separator {
		f.header = f.headerOf(o.header, f.separators(o.separator))
	}
	f.origin = o
}

var (
	errAbove = errors.New("it stands above the file's header, so it may be a title or a record of another table")
	errTitle = errors.New("the file's first row has only its first cell, so it is taken for a title")
	errUnits = errors.New("it stands below the header and has words where the other rows have numbers, so it is taken for a row of units")
	errTotal = errors.New("it looks like a row of totals; set `totals: skip` to pass over such rows, or `totals: keep` if they are records")
	errBytes = errors.New("the text is not UTF-8; save the file as that, or give the file spout its encoding, as in `encoding: windows-1252`")

	roleErrors = map[role]error{noRecord: ErrNoRecord, aboveHeader: errAbove, title: errTitle, units: errUnits}
)

func (f *csvFormat) Parse(text string, row *tuple.Row) error {
	if err := roleErrors[f.origin.role]; err != nil {
		return err
	} else if !utf8.ValidString(text) || !utf8.ValidString(f.origin.header) && f.header.fault != nil {
		return errBytes
	} else if text == f.origin.header || separatorIn(text) != 0 {
		return ErrNoRecord
	}
	byName := f.origin.header != "" && !f.ByPosition
	if !f.origin.inFile && !byName && !f.NoHeader && f.mayName(text) {
		if err := f.checkHeader(text); err != nil {
			return err
		}
	}
	cells, err := f.split(text)
	if f.differs != nil && !f.origin.inFile && !byName && !errors.Is(err, ErrNoRecord) {
		return f.differs
	} else if err != nil {
		return err
	}
	if f.Totals != KeepTotals && looksLikeTotals(cells) && (f.origin.role == mayBeTotals || slices.Contains(cells, "") || !isName(cells[0])) {
		if f.Totals == SkipTotals {
			return ErrNoRecord
		}
		return errTotal
	}
	if byName && f.header.fault != nil {
		return f.header.fault
	}
	f.begun = true
	for i := range f.Names {
		if cell := cells[f.columnOf(i)]; cell == "" {
			row.Nil()
		} else {
			row.Untyped(cell)
		}
	}
	return nil
}

// columnOf returns where a field is in a record that parses.
func (f *csvFormat) columnOf(field int) int {
	if f.origin.header != "" && !f.ByPosition {
		return f.header.places[field]
	}
	return field
}

// separatorIn reads the line by which a file tells Excel its separator.
func separatorIn(line string) rune {
	if len(line) >= len("sep=;") && len(line) < 64 && strings.EqualFold(line[:4], "sep=") && strings.Trim(line[4:], line[4:5]) == "" {
		return rune(line[4])
	}
	return 0
}

// split returns a record's cells, if there are as many as its table has columns.
func (f *csvFormat) split(text string) (fitting []string, fault error) {
	separators, width, room := f.separators(f.origin.separator), len(f.Names), len(f.Names)
	if f.origin.header != "" {
		separators, room = append(make([]rune, 0, 1), f.header.separator), len(f.header.cells)
		if !f.ByPosition {
			width = len(filled(f.header.cells))
		}
	} else if len(f.Names) == 1 {
		separators = separators[:1]
	}
	for _, separator := range separators {
		if len(separators) > 1 && !strings.ContainsRune(text, separator) {
			continue
		}
		cells, err := splitCells(f.cells[:0], text, separator)
		f.cells = cells
		// An empty cell too many is a spreadsheet's padding, but only where the file has that: it may as well come of a separator within a cell.
		padded := f.origin.padded || !f.origin.inFile || len(cells) <= room
		switch {
		case err == nil && len(filled(cells)) == 0:
			return nil, ErrNoRecord
		case err == nil && len(cells) >= width && len(filled(cells)) <= max(width, room) && padded && (!f.ByPosition || len(filled(cells)) <= width):
			if fitting != nil {
				return nil, errors.New("the row fits the fields with more than one separator; set separator")
			}
			if fitting = cells[:width]; len(separators) > 1 {
				fitting = slices.Clone(fitting)
			}
		case fault == nil && err == nil:
			fault = misfit(len(cells), width)
		case fault == nil:
			fault = err
		}
	}
	if fitting != nil {
		return fitting, nil
	} else if fault == nil {
		fault = misfit(1, width)
	}
	return nil, fault
}

func misfit(cells, columns int) error {
	if cells == 1 {
		return fmt.Errorf("the row has 1 cell for %d columns", columns)
	}
	return fmt.Errorf("the row has %d cells for %d columns", cells, columns)
}

// totalsLabels has the labels of a row of totals, and says which could as well name a firm or a measurement.
var totalsLabels = map[string]bool{
	"total": true, "totals": true, "sum": true, "summe": true, "gesamt": true, "totale": true, "totaal": true, "suma": true,
	"grand_total": false, "subtotal": false, "sub_total": false, "gesamtsumme": false, "gesamtergebnis": false, "zwischensumme": false,
	"total_général": false, "sous_total": false, "total_general": false, "totale_complessivo": false, "eindtotaal": false, "subtotaal": false,
}

func isName(label string) bool { return totalsLabels[folded(label)] }

// looksLikeTotals reports whether a row has a label such as Total, and after it only amounts.
func looksLikeTotals(cells []string) bool {
	label := slices.IndexFunc(cells, isSet)
	if label < 0 || len(cells[label]) > 40 || cells[label][0] <= '9' {
		return false
	}
	_, known := totalsLabels[folded(strings.TrimSuffix(cells[label], ":"))]
	if first, _, several := strings.Cut(cells[label], " "); several && !known && slices.Contains(cells, "") { // such as "Summe Januar"
		_, known = totalsLabels[folded(first)]
	}
	return known && slices.ContainsFunc(cells[label+1:], tuple.IsAmount) &&
		!slices.ContainsFunc(cells[label+1:], func(cell string) bool { return cell != "" && !tuple.IsAmount(cell) })
}

// checkHeader fails for a bare row that is a header. If one that differs from the fields comes first, the task waits there for a version that fits.
// That version would misread earlier rows that came again, so after any row the header and the rows under it are rejected instead.
func (f *csvFormat) checkHeader(text string) error {
	h := f.headerOf(text, f.separators(0))
	columns := filled(h.cells)
	all := h.named == len(f.Names)
	isHeader := all && (h.named > 1 || len(columns) == 1) || h.named > 1 && isWords(sampled{cells: h.cells})
	if !isHeader {
		return nil
	} else if f.ByPosition || all && len(columns) == len(f.Names) && slices.IsSorted(h.places) {
		f.differs = nil
		return ErrNoRecord
	}
	err := fmt.Errorf("the header %.200q has other columns than the fields, or another order, and only a file spout's rows are read by name; "+
		"swap to a version that lists its columns as `fields`, or that sets `columns: position` to ignore it", text)
	if !f.begun {
		return Outage{err}
	}
	f.differs = err
	return err
}

// needsOneTask reports whether a format heeds headers that come as rows, which only the task that gets them would see.
func needsOneTask(format Format, header string) bool {
	table, ok := innermost(format).(*csvFormat)
	return ok && header == "" && !table.ByPosition
}
