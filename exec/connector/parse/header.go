package parse

import (
	"fmt"
	"slices"
	"strings"
)

// headed is a Format that reads each text by the header that it was last given, which may be "".
type headed interface {
	under(header string)
	// fillsOneColumn reports whether a text has only the first of its header's two or more columns, be that a field or not.
	fillsOneColumn(text string) bool
}

func (t *typed) under(header string) {
	if inner, ok := t.Format.(headed); ok {
		inner.under(header)
	}
}

func (t *typed) fillsOneColumn(text string) bool {
	inner, ok := t.Format.(headed)
	return ok && inner.fillsOneColumn(text)
}

func (f *csvFormat) fillsOneColumn(text string) bool {
	if f.columns == nil || f.columns.width < 2 {
		return false
	}
	_, err := f.fitted(text, f.columns.separator, 1)
	return err == nil
}

func (f *csvFormat) under(header string) {
	if header != f.header {
		f.header, f.columns = header, f.columnsOf(header)
	}
	f.reordered = false
}

// IsHeader reports whether a line is a header for a format that CSV returned. Below the top of a file it must name every field.
func IsHeader(format Format, line string, top bool) bool {
	f, ok := format.(*csvFormat)
	if !ok || !top && !f.mentionsAll(line) {
		return false
	}
	c := f.columnsOf(line)
	return c != nil && (top || c.named == len(f.fields))
}

// mentionsAll rules out most rows without taking them apart.
func (f *csvFormat) mentionsAll(line string) bool {
	line = folded(line)
	return !slices.ContainsFunc(f.fields, func(field string) bool { return !strings.Contains(line, folded(field)) })
}

// columns is what a header says. Places has each field's column, or -1.
type columns struct {
	separator    rune
	width, named int
	places       []int
}

func names(cell, field string) bool {
	return strings.EqualFold(underscored(strings.TrimSpace(cell)), underscored(field))
}

func underscored(text string) string { return strings.ReplaceAll(text, " ", "_") }
func folded(text string) string      { return strings.ToLower(underscored(text)) }

// columnsOf takes a line for a header if it names all the fields, or at least two of them.
func (f *csvFormat) columnsOf(line string) *columns {
	for _, separator := range f.separators {
		cells, _ := f.cells(line, separator) // what is no row names nothing
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		c, moved := &columns{separator: separator, width: len(cells)}, false
		for i, field := range f.fields {
			place := slices.IndexFunc(cells, func(cell string) bool { return names(cell, field) })
			if c.places = append(c.places, place); place >= 0 {
				c.named, moved = c.named+1, moved || place != i
			}
		}
		if c.named < min(2, len(f.fields)) {
			continue
		}
		if !moved && c.width <= len(f.fields) { // the other columns only go by other names, or by none
			c.width = len(f.fields)
			for i := range c.places {
				c.places[i] = i
			}
		}
		return c
	}
	return nil
}

func (f *csvFormat) byName(text string) ([]string, error) {
	cells, err := f.fitted(text, f.columns.separator, f.columns.width)
	if err != nil {
		return nil, err
	}
	chosen := make([]string, len(f.fields))
	for i, place := range f.columns.places {
		if place < 0 {
			return nil, fmt.Errorf("the file's header has no column %q", f.fields[i])
		}
		chosen[i] = cells[place]
	}
	return chosen, nil
}
