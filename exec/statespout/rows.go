package statespout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Rows is a state spout whose records are a file's or a table's.
type Rows = topology.Component[topology.None, topology.Tuple]

// Columns says what is taken of each row. Its id is the text of Key.
type Columns struct {
	Key    string
	Fields []string
}

// all has the key first.
func (c Columns) all() []string {
	return append([]string{c.Key}, slices.DeleteFunc(slices.Clone(c.Fields), func(f string) bool { return f == c.Key })...)
}

// idOf is the same for a number and for its text, since a CSV file has only text.
func idOf(v tuple.Value) string {
	if text, ok := v.Text(); ok {
		return text
	} else if v.Kind() == tuple.DecimalKind {
		d, _ := v.Decimal()
		return d.Trim().String()
	}
	return string(v.AppendJSON(nil))
}

// adder returns a function for the rows of one listing, whose first value is the key. Which of two rows with one key is meant cannot be known.
func adder(key string, add func(id string, values ...any)) func(values []any) error {
	seen, row := map[string]bool{}, new(tuple.Row)
	return func(values []any) error {
		encoded, err := row.Reset().Any(values[0]).Encoded()
		if err != nil {
			return err
		} else if values[0] == nil || values[0] == "" {
			return fmt.Errorf("a row has no %q, which is the key", key)
		}
		id := strings.Clone(idOf(tuple.FieldOf(encoded, 0))) // the row's memory is used again
		if seen[id] {
			return fmt.Errorf("two rows have the %s %.100q", key, id)
		}
		seen[id] = true
		add(id, values...)
		return nil
	}
}
