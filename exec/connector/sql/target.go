package sql

import (
	"fmt"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// target is a field's column, looked up once for many rows.
type target struct {
	column
	field string
	// usual is the kind of value that the column takes with no check or conversion, or Nil if there is none. Layout spells a time.
	usual  tuple.Kind
	layout string
}

func (t *table) targets(fields []string) []target {
	targets := make([]target, len(fields))
	for i, field := range fields {
		c := target{column: t.columns[field], field: field}
		switch {
		case c.typ == "text", c.typ == "longtext", c.typ == "varchar", c.typ == "character varying":
			c.usual = tuple.String
		case c.typ == "bigint", c.typ == "integer", c.typ == "int", c.typ == "smallint":
			c.usual = tuple.Int
		case t.db.file != nil:
		case c.declared == "timestamp with time zone":
			c.usual, c.layout = tuple.Time, "2006-01-02T15:04:05.999999Z"
		case c.declared == "datetime(6)":
			c.usual, c.layout = tuple.Time, mySQLTime
		}
		targets[i] = c
	}
	return targets
}

// argument is argumentFor, with a short way for the usual kind. Its error is a refusal.
func (c *target) argument(db *database, v tuple.Value) (any, error) {
	switch kind := v.Kind(); {
	case kind == tuple.Nil:
		return nil, nil
	case kind != c.usual:
	case kind == tuple.String:
		text, _ := v.Text()
		return text, nil
	case kind == tuple.Time:
		return utc(v).Format(c.layout), nil
	default:
		if n, fits := v.Int(); fits {
			return n, nil
		}
	}
	argument, err := db.argumentFor(v, c.column)
	if err != nil {
		return nil, refusal{fmt.Errorf("field %q: %w", c.field, err)}
	}
	return argument, nil
}

func utc(v tuple.Value) time.Time {
	at, _ := v.Time()
	return at.UTC()
}

// appendArguments takes rows whose fields are those of the targets.
func (t *table) appendArguments(arguments []any, targets []target, rows []tuple.Tuple) ([]any, error) {
	for _, row := range rows {
		i := 0
		for _, value := range row.All() {
			argument, err := targets[i].argument(t.db, value)
			if err != nil {
				return nil, err
			}
			arguments, i = append(arguments, argument), i+1
		}
	}
	return arguments, nil
}
