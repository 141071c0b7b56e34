package parse

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// JSON returns the format of one object a text. A field with dots reaches into nested objects and lists, whose own keys may have dots too.
// A member that is missing is nil.
func JSON(fields ...string) Format {
	return &jsonFormat{fields: fields, wanted: make([]conf.Type, len(fields))}
}

type jsonFormat struct {
	fields []string
	// wanted has the type that each field is to be converted to, if any. Its numbers then keep every digit.
	wanted []conf.Type
}

func (f *jsonFormat) Fields() []string { return f.fields }

func (f *jsonFormat) Parse(text string, row *tuple.Row) error {
	object, err := objectOf(text)
	if err != nil {
		return err
	}
	found := false
	for i, field := range f.fields {
		value, has, err := member(object, field)
		if found = found || has; err != nil {
			return err
		}
		if number, isNumber := value.(json.Number); isNumber && f.wanted[i] == conf.TextType {
			value = tuple.FromExactJSON(number)
		} else if isNumber && f.wanted[i] != "" && (f.wanted[i] != conf.IntType || !isSmallInt(number)) {
			if value, err = tuple.ParseDecimal(string(number)); err != nil {
				return fmt.Errorf("field %q: %w", field, err)
			}
		}
		row.Any(tuple.FromJSON(value))
	}
	if !found { // it would pass as a row of nulls
		return noneOf(f.fields)
	}
	return nil
}

func isSmallInt(number json.Number) bool {
	_, err := number.Int64()
	return err == nil
}

func noneOf(fields []string) error {
	return fmt.Errorf("it has none of the fields %s", strings.Join(fields, ", "))
}

// objectOf also takes the comma that follows an object which was copied from an array, and the record separator of RFC 7464.
func objectOf(text string) (map[string]any, error) {
	if !utf8.ValidString(text) {
		return nil, errBytes
	}
	trimmed := strings.TrimSuffix(strings.Trim(text, " \t\r\n\x1e"), ",")
	decoder := json.NewDecoder(strings.NewReader(trimmed))
	decoder.UseNumber()
	var whole any
	if err := decoder.Decode(&whole); err != nil {
		return nil, fmt.Errorf("not JSON: %w%s", err, hintAt(trimmed, err))
	}
	if strings.TrimLeft(trimmed[decoder.InputOffset():], " \t\r\n") != "" {
		return nil, errors.New("there is more text after the JSON value")
	}
	object, ok := whole.(map[string]any)
	if !ok {
		return nil, errors.New("the JSON value is not an object")
	}
	return object, nil
}

// hintAt names what other languages allow at the place of a mistake.
func hintAt(text string, err error) string {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok || syntax.Offset < 1 || int(syntax.Offset) > len(text) {
		return ""
	}
	switch before, rest := text[:syntax.Offset-1], text[syntax.Offset-1:]; {
	case strings.HasPrefix(rest, "NaN") || strings.HasPrefix(rest, "Infinity"):
		return "; JSON has no NaN or Infinity, so write null"
	case rest[0] == '/' || rest[0] == '#':
		return "; JSON has no comments"
	case rest[0] == '\'':
		return "; JSON's strings are in double quotes"
	case (rest[0] == '}' || rest[0] == ']') && strings.HasSuffix(strings.TrimSpace(before), ","):
		return "; JSON has no comma after the last item"
	}
	return ""
}

var bracketed = regexp.MustCompile(`\[(\d+)\]`)

// member prefers the exact name, then a path, then the one of those that differs only in letter case.
func member(object map[string]any, name string) (value any, found bool, _ error) {
	if value, found = object[name]; found {
		return value, true, nil
	}
	if strings.Contains(name, "[") {
		name = bracketed.ReplaceAllString(name, ".$1")
	}
	values := follow(nil, object, name, false)
	if len(values) > 0 {
		return values[0], true, nil
	}
	switch values = follow(nil, object, name, true); len(values) {
	case 0:
		return nil, false, nil
	case 1:
		return values[0], true, nil
	}
	return nil, false, fmt.Errorf("%d of its keys differ from %q only in letter case", len(values), name)
}

// follow appends the values that a path leads to, by the longest key first.
func follow(values []any, from any, path string, anyCase bool) []any {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		step := func(inner any) {
			if end == len(path) {
				values = append(values, inner)
			} else {
				values = follow(values, inner, path[end+1:], anyCase)
			}
		}
		switch from := from.(type) {
		case []any:
			if i, err := strconv.ParseUint(path[:end], 10, 31); err == nil && int(i) < len(from) {
				step(from[i])
			}
		case map[string]any:
			if !anyCase {
				if inner, ok := from[path[:end]]; ok {
					step(inner)
				}
				continue
			}
			for key, inner := range from {
				if strings.EqualFold(key, path[:end]) {
					step(inner)
				}
			}
		}
	}
	return values
}
