package parse

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// JSON returns the format of one object a text. A field with dots reaches into nested objects,
// unless a member has that very name. A member that is missing is nil.
func JSON(fields ...string) Format { return jsonFormat(fields) }

type jsonFormat []string

func (f jsonFormat) Fields() []string { return f }

func (f jsonFormat) Parse(text string, row *tuple.Row) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var whole any
	if err := decoder.Decode(&whole); err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more text after the JSON value")
	}
	object, ok := whole.(map[string]any)
	if !ok {
		return errors.New("the JSON value is not an object")
	}
	return addMembers(row, object, f)
}

// addMembers refuses an object with none of the fields, which would pass as a row of nulls.
func addMembers(row *tuple.Row, object map[string]any, fields []string) error {
	found := false
	for _, field := range fields {
		value, has := member(object, field)
		found = found || has
		row.Any(tuple.FromJSON(value))
	}
	if !found {
		return fmt.Errorf("it has none of the fields %s", strings.Join(fields, ", "))
	}
	return nil
}

// member prefers the exact name, then a path, then the one name that differs only in letter case.
func member(object map[string]any, name string) (value any, found bool) {
	if value, found = object[name]; found {
		return value, true
	}
	if outer, rest, nested := strings.Cut(name, "."); nested {
		if inner, ok := object[outer].(map[string]any); ok {
			return member(inner, rest)
		}
	}
	for key, candidate := range object {
		if strings.EqualFold(key, name) {
			if found {
				return nil, false
			}
			value, found = candidate, true
		}
	}
	return value, found
}
