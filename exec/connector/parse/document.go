package parse

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gale/gale/exec/tuple"
)

// titleLines is how many lines with text may stand above a header.
const titleLines = 10

// Document gives the values of some fields for each record of a whole file, which is JSON objects or else CSV with a header.
// Fields are found as the formats JSON and CSV find them.
func Document(content []byte, fields []string, each func(values []any) error) error {
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content) // neither decoder fails
	switch trimmed := bytes.TrimSpace(content); {
	case !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0:
		return errors.New("it is not UTF-8 text; save it as that")
	case len(trimmed) == 0:
		return errors.New("it is empty; for no records, leave a header or []")
	case trimmed[0] != '[' && trimmed[0] != '{':
		return csvDocument(string(content), fields, each)
	}
	return Objects(content, func(raw json.RawMessage) error {
		var object map[string]any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if err := decoder.Decode(&object); err != nil {
			return err
		}
		values := make([]any, len(fields))
		for i, field := range fields {
			value, _ := member(object, field)
			values[i] = tuple.FromJSON(value)
		}
		return each(values)
	})
}

// Objects gives each JSON object of a text, for the length of the call. They may be one a line, indented, or in an array.
// An error names its line.
func Objects(text []byte, each func(json.RawMessage) error) error {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	decoder := json.NewDecoder(bytes.NewReader(text))
	inArray := bytes.HasPrefix(bytes.TrimSpace(text), []byte("["))
	if inArray {
		_, _ = decoder.Token() // it is the bracket
	}
	for raw := json.RawMessage(nil); ; {
		var err error
		if inArray && !decoder.More() {
			if _, err = decoder.Token(); err != nil {
				return atOffset(text, int(decoder.InputOffset()), errors.New("the array is not closed"))
			}
			inArray = false
		}
		start := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], ", \t\r\n"))
		switch err = decoder.Decode(&raw); {
		case errors.Is(err, io.EOF) && !inArray:
			return nil
		case err != nil:
			err = fmt.Errorf("this is not JSON: %w", err)
		case raw[0] != '{':
			err = errors.New("this is JSON, but not an object")
		case !utf8.Valid(raw):
			err = errors.New("this is not UTF-8")
		default:
			err = each(raw)
		}
		if err != nil {
			return atOffset(text, start, err)
		}
	}
}

func atOffset(text []byte, offset int, err error) error {
	return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:offset], []byte("\n")), err)
}

func csvDocument(text string, fields []string, each func([]any) error) error {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	f := CSV(0, fields...).(*csvFormat)
	f.separators = anySeparator
	rest, above, err := f.skipHeader(text)
	if err != nil {
		return err
	}
	r := csv.NewReader(strings.NewReader(rest))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = f.columns.separator, -1, f.columns.separator != '\t'
	for rows, totals := 0, 0; ; {
		cells, err := r.Read()
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", above+fault.StartLine, fault.Err)
		} else if err != nil && totals > 0 && rows > 1 {
			return fmt.Errorf("line %d: the last row looks like a row of totals; delete it or, if it is a record, move it up", totals)
		} else if err != nil {
			return nil // text in memory can only end
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if strings.Join(cells, "") == "" {
			continue
		}
		line, _ := r.FieldPos(0)
		if err := f.giveRow(cells, each); err != nil {
			return fmt.Errorf("line %d: %w", above+line, err)
		}
		if rows, totals = rows+1, 0; looksLikeTotals(cells) {
			totals = above + line
		}
	}
}

var totalsRow = regexp.MustCompile(`(?i)^\n*((grand|sub) ?)?(totals?|sum):?\n\PL*$`)

// looksLikeTotals reports whether a row's only word is a label such as Total. Such a row may also be a record, so it is never just dropped.
func looksLikeTotals(cells []string) bool { return totalsRow.MatchString(strings.Join(cells, "\n")) }

// skipHeader returns the text below the first line that names every field, and that line's number.
func (f *csvFormat) skipHeader(text string) (rest string, number int, _ error) {
	var above []string
	for line := range strings.Lines(text) {
		text, number, line = text[len(line):], number+1, strings.TrimRight(line, "\r\n")
		if f.under(line); f.columns != nil && f.columns.named == len(f.fields) {
			return text, number, f.checkNamedOnce()
		} else if strings.Trim(line, string(anySeparator)+" ") != "" {
			above = append(above, line)
		}
		if len(above) > titleLines {
			break
		}
	}
	return "", 0, fmt.Errorf("it has no header with the columns %q; it begins %.100q", f.fields, above[:min(len(above), 2)])
}

func (f *csvFormat) checkNamedOnce() error {
	header, _ := f.cells(f.header, f.columns.separator) // it has just been read
	for i, field := range f.fields {
		if slices.ContainsFunc(header[f.columns.places[i]+1:], func(cell string) bool { return names(cell, field) }) {
			return fmt.Errorf("its header has the column %q twice", field)
		}
	}
	return nil
}

// giveRow passes over a repeat of the header.
func (f *csvFormat) giveRow(cells []string, each func([]any) error) error {
	cells, err := fit(cells, f.columns.width)
	if err != nil {
		return err
	}
	values, isHeader := make([]any, len(f.fields)), true
	for i, place := range f.columns.places {
		if isHeader = isHeader && names(cells[place], f.fields[i]); cells[place] != "" {
			values[i] = cells[place]
		}
	}
	if isHeader {
		return nil
	}
	return each(values)
}
