package statespout

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gale/gale/exec/tuple"
)

// readRows gives each row's values for some columns, of which the first is the key. The content says which format it has.
func readRows(content []byte, columns []string, each func([]any) error) error {
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	switch trimmed := bytes.TrimSpace(content); {
	case !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0:
		return errors.New("it is not UTF-8 text; save it as that")
	case len(trimmed) == 0:
		return errors.New("it is empty; for no records, leave a header or []")
	case trimmed[0] == '[' || trimmed[0] == '{':
		return readJSON(trimmed, columns, each)
	}
	if !bytes.Contains(content, []byte("\n")) {
		content = bytes.ReplaceAll(content, []byte("\r"), []byte("\n"))
	}
	return readCSV(content, columns, each)
}

func readJSON(content []byte, columns []string, each func([]any) error) error {
	decoder := json.NewDecoder(bytes.NewReader(content))
	if decoder.UseNumber(); content[0] == '[' {
		if !json.Valid(content) {
			return fmt.Errorf("it is not one whole JSON list: %w", json.Unmarshal(content, new(any)))
		}
		_, _ = decoder.Token() // the bracket
	}
	for n := 1; content[0] == '{' && int(decoder.InputOffset()) < len(content) || decoder.More(); n++ {
		var object map[string]any
		err := decoder.Decode(&object)
		if err == nil {
			values := make([]any, len(columns))
			for i, name := range columns {
				values[i] = tuple.FromJSON(object[name])
			}
			err = each(values)
		}
		if err != nil {
			return fmt.Errorf("object %d: %w", n, err)
		}
	}
	return nil
}

// nextRow passes over empty rows, and trims each cell.
func nextRow(r *csv.Reader) (row []string, err error) {
	for err == nil && strings.Join(row, "") == "" {
		row, err = r.Read()
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
	}
	return row, err
}

// findHeader takes the separator with which the first row has all the columns.
func findHeader(content []byte, columns []string) (*csv.Reader, []string, error) {
	var widest []string
	for _, separator := range ",;\t|" {
		r := csv.NewReader(bytes.NewReader(content))
		r.Comma, r.FieldsPerRecord = separator, -1
		header, err := nextRow(r)
		if err == nil && !slices.ContainsFunc(columns, func(name string) bool { return !slices.Contains(header, name) }) {
			return r, header, nil
		} else if err == nil && len(header) > len(widest) {
			widest = header
		}
	}
	return nil, nil, fmt.Errorf("its first row must name the columns %q, but has %.60q", columns, widest[:min(len(widest), 20)])
}

func readCSV(content []byte, columns []string, each func([]any) error) error {
	r, header, err := findHeader(content, columns)
	if err != nil {
		return err
	}
	for {
		row, err := nextRow(r)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line, _ := r.FieldPos(0)
		if len(row) != len(header) {
			return fmt.Errorf("line %d has %d values, and the header %d", line, len(row), len(header))
		}
		values := make([]any, len(columns))
		for i, name := range columns {
			values[i] = row[slices.Index(header, name)]
		}
		if err := each(values); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}
