package parse

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

var anySeparator = []rune{',', ';', '\t', '|'}

// CSV returns the format whose fields are a row's cells, as text: by name under a header, and otherwise in order. An empty cell is nil.
// With separator 0, each row uses whichever of comma, semicolon, tab and bar gives a cell for each field.
func CSV(separator rune, fields ...string) Format {
	f := &csvFormat{fields: fields, separators: []rune{separator}, buffer: bufio.NewReader(nil)}
	if separator == 0 && len(fields) > 1 {
		f.separators = anySeparator
	} else if separator == 0 {
		f.separators = []rune{','}
	}
	return f
}

type csvFormat struct {
	fields     []string
	separators []rune
	buffer     *bufio.Reader
	// columns is nil unless header names the fields.
	header  string
	columns *columns
	// reordered means that the last header in a stream of bare rows had another order than the fields.
	reordered bool
}

func (f *csvFormat) Fields() []string { return f.fields }

func (f *csvFormat) Parse(text string, row *tuple.Row) error {
	if strings.Trim(text, string(f.separators)+` "`) == "" || len(text) == len("sep=;") && strings.HasPrefix(text, "sep=") {
		return ErrNoRecord
	}
	if f.columns != nil && text == f.header {
		return ErrNoRecord
	}
	cells, err := f.split(text)
	if err != nil {
		return err
	}
	if err := f.checkHeader(cells); err != nil {
		return err
	}
	for _, cell := range cells {
		if cell == "" {
			row.Nil()
		} else {
			row.Text(cell)
		}
	}
	return nil
}

func (f *csvFormat) split(text string) (fitting []string, _ error) {
	if f.columns != nil {
		return f.byName(text)
	}
	var fault error
	for _, separator := range f.separators {
		if len(f.separators) > 1 && !strings.ContainsRune(text, separator) {
			continue
		}
		switch cells, err := f.fitted(text, separator, len(f.fields)); {
		case err == nil && fitting != nil:
			return nil, errors.New("the row fits the fields with more than one separator; set separator")
		case err == nil:
			fitting = cells
		case fault == nil:
			fault = err
		}
	}
	switch {
	case fitting != nil:
		return fitting, nil
	case fault != nil:
		return nil, fault
	}
	return nil, fmt.Errorf("the row has 1 cell for %d fields", len(f.fields))
}

func (f *csvFormat) cells(text string, separator rune) ([]string, error) {
	f.buffer.Reset(strings.NewReader(text))
	reader := csv.NewReader(f.buffer)
	reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t' && separator != ' '
	rows, err := reader.ReadAll()
	if fault, ok := errors.AsType[*csv.ParseError](err); ok && strings.Count(text, `"`)%2 == 1 {
		return nil, fmt.Errorf("not a CSV row: %w; if a cell has a line break, give the spout a record_start", fault.Err)
	} else if ok {
		return nil, fmt.Errorf("not a CSV row: %w", fault.Err)
	} else if err != nil || len(rows) != 1 {
		return nil, errors.Join(errors.New("the text is not one CSV row"), err)
	}
	return rows[0], nil
}

func (f *csvFormat) fitted(text string, separator rune, width int) ([]string, error) {
	cells, err := f.cells(text, separator)
	if err != nil {
		return nil, err
	}
	return fit(cells, width)
}

func fit(cells []string, width int) ([]string, error) {
	for len(cells) > width && cells[len(cells)-1] == "" { // spreadsheets pad rows
		cells = cells[:len(cells)-1]
	}
	if len(cells) != width {
		return nil, fmt.Errorf("the row has %d cells for %d fields", len(cells), width)
	}
	return cells, nil
}

// checkHeader fails for a row whose cells are the fields' names, and for the rows after one that has them in another order.
func (f *csvFormat) checkHeader(cells []string) error {
	if slices.EqualFunc(cells, f.fields, names) {
		f.reordered = false
		return ErrNoRecord
	}
	f.reordered = f.reordered || !slices.ContainsFunc(f.fields, func(field string) bool {
		return !slices.ContainsFunc(cells, func(cell string) bool { return names(cell, field) })
	})
	if f.reordered {
		return errors.New("the last header has its columns in another order than the fields, and only a file spout's rows are read by name: list the fields in its order")
	}
	return nil
}
