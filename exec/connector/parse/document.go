package parse

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gale/gale/conf/bom"
	"github.com/gale/gale/exec/tuple"
)

// Document gives the values of some fields for each record of a whole file, which is JSON objects or else CSV with a header.
// Fields are found as the formats JSON and CSV find them.
func Document(content []byte, fields []string, each func(values []any) error) error {
	content = []byte(bom.Decode(string(content)))
	switch trimmed := bytes.TrimSpace(content); {
	case !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0:
		return errors.New("it is not UTF-8 text; save it as that")
	case len(trimmed) == 0:
		return errors.New("it is empty; for no records, leave a header or []")
	case trimmed[0] != '[' && trimmed[0] != '{':
		return csvDocument(string(content), fields, each)
	}
	object, paths := new(jsonObject), pathsOf(fields)
	return Objects(content, func(raw json.RawMessage) error {
		if err := object.read(string(raw)); err != nil {
			return err
		}
		values := make([]any, len(fields))
		for i, path := range paths {
			value, err := object.find(path)
			if err != nil {
				return err
			}
			values[i] = tuple.FromJSON(value.decoded())
		}
		return each(values)
	})
}

// Objects gives each JSON object of a text, for the length of the call. They may be one a line, indented, or in an array.
// An error names its line.
func Objects(text []byte, each func(json.RawMessage) error) error {
	text = []byte(bom.Decode(string(text)))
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

// csvDocument refuses the whole file for one bad record, since a table with a row missing would pass for the truth.
func csvDocument(text string, fields []string, each func([]any) error) error {
	table := CSV(0, fields...)
	framer, format, schema := NewFramer([]Format{table}, func(raw string) string { return strings.TrimRight(raw, "\r\n") }), converting(table), &tuple.Schema{Fields: fields}
	if framer.Settle(text, Final, "", time.Time{}); framer.dialect.header.named < len(fields) {
		return fmt.Errorf("it has no header with the columns %q; it begins %.100q", fields, text)
	}
	var row tuple.Row
	for at, line := 0, 1; at < len(text); {
		raw := text[at : at+framer.Cut(text[at:], Final)]
		r := framer.Append(nil, raw, int64(at), IsBlank(text[at+len(raw):]))[0]
		r.origin.header = r.Header
		format.from(r.origin)
		err := format.Parse(r.Text, row.Reset())
		if err == nil {
			encoded, _ := row.Encoded() // text always encodes
			values := make([]any, 0, len(fields))
			for _, value := range tuple.New(schema, 0, string(encoded)).All() {
				if values = append(values, value); value.Kind() == tuple.Nil {
					values[len(values)-1] = nil
				}
			}
			err = each(values)
		}
		if errors.Is(err, errTotal) {
			return fmt.Errorf("line %d: the row looks like a row of totals; delete it or, if it is a record, move it to the top", line)
		} else if err != nil && !errors.Is(err, ErrNoRecord) && !errors.Is(err, errAbove) {
			return fmt.Errorf("line %d: %w", line, err)
		}
		at, line = at+len(raw), line+max(strings.Count(raw, "\n"), 1)
	}
	return nil
}

// IsBlank reports whether the rest of a file has no record: only white space and bare separators.
func IsBlank(text string) bool { return strings.TrimLeft(text, spaces+`,;|"`) == "" }
