package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// table writes tuples as rows. Names reach SQL only quoted, and values only as arguments.
type table struct {
	db     *database
	name   string
	key    []string
	fields []string // of every input
	// columns has each field's, once the table is known to fit. Marked means that the marks have their table.
	columns map[string]column
	marked  bool
	// untyped are the fields whose columns still wait for a first value.
	untyped []string
	// guessed means that gale chose the columns' types.
	guessed bool
}

// check refuses a tuple that no table could take.
func (t *table) check(in tuple.Tuple) error {
	for name, value := range in.All() {
		if kind := value.Kind(); kind == tuple.Int || kind == tuple.Float {
			if _, err := t.db.argument(value, column{}); err != nil {
				return fmt.Errorf("field %q: %w", name, err)
			}
		} else if kind == tuple.Nil && slices.Contains(t.key, name) {
			return fmt.Errorf("key field %q is null, and SQL cannot upsert on null", name)
		}
	}
	return nil
}

// create makes the table if it is missing, and fails if no row could be stored in it.
func (t *table) create(ctx context.Context, first []tuple.Tuple) error {
	if t.columns != nil && !slices.ContainsFunc(t.untyped, func(field string) bool { return hasValue(field, first) }) {
		return nil
	}
	existing, err := t.db.columns(ctx, t.db, t.name)
	if err == nil && len(existing) == 0 {
		err = t.make(ctx, first)
	}
	if err == nil {
		err = t.typeColumns(ctx, first)
	}
	if err == nil {
		t.guessed, err = t.hasGuessedTypes(ctx)
	}
	if err == nil {
		existing, err = t.db.columns(ctx, t.db, t.name)
	}
	if err != nil {
		return err
	}
	columns, err := columnsFor(t.fields, existing)
	if err != nil {
		return err
	}
	for _, c := range existing {
		// The database would blame each row in turn.
		if c.required && !slices.ContainsFunc(t.fields, func(field string) bool { return columns[field] == c }) {
			return fmt.Errorf("its column %s is NOT NULL with no default, and no field has that name", quote(c.name))
		}
	}
	if my, ok := t.db.dialect.(mySQL); ok && len(t.key) > 0 {
		if err := my.checkKey(ctx, t.db, t.name, t.key); err != nil {
			return err
		}
	}
	t.columns = columns
	return nil
}

// columnsFor finds each field's column, in another letter case if need be.
func columnsFor(fields []string, existing []column) (map[string]column, error) {
	columns := map[string]column{}
	for _, field := range fields {
		for _, c := range existing {
			if c.name == field || columns[field].name == "" && strings.EqualFold(c.name, field) {
				columns[field] = c
			}
		}
		if columns[field].name == "" {
			return nil, fmt.Errorf("it has no column for the field %q", field)
		}
	}
	return columns, nil
}

var errNoIndex = errors.New("it has no unique index on the key")

// explain says what to do about an error that the database puts in terms of a statement which the user never saw.
func (t *table) explain(err error) error {
	if errors.Is(err, errNoIndex) || strings.Contains(err.Error(), "ON CONFLICT clause does not match") || strings.Contains(err.Error(), "SQLSTATE 42P10") {
		return fmt.Errorf("%w; make one with CREATE UNIQUE INDEX %s ON %s (%s)", errNoIndex, quote(t.name+"_key"), t.db.quoteTable(t.name), quoteAll(t.key))
	}
	return err
}

func (t *table) make(ctx context.Context, rows []tuple.Tuple) error {
	var definitions []string
	constraints := []string{guessedCheck()}
	for _, name := range t.fields {
		keys := 0
		if slices.Contains(t.key, name) {
			keys = len(t.key)
		}
		typ, err := t.db.columnType(ctx, t.db, kindOf(name, rows), keys)
		if err != nil {
			return err
		}
		definitions = append(definitions, strings.TrimSpace(quote(name)+" "+typ))
		if _, ok := t.db.dialect.(retyper); ok && !hasValue(name, rows) {
			constraints = append(constraints, fmt.Sprintf("CONSTRAINT %s CHECK (%s IS NULL)", t.untypedCheck(name), quote(name)))
		}
	}
	definitions = append(definitions, constraints...)
	if len(t.key) > 0 {
		definitions = append(definitions, "UNIQUE ("+quoteAll(t.key)+")")
	}
	return t.db.exec(ctx, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", t.db.quoteTable(t.name), strings.Join(definitions, ", ")))
}

// kindOf returns the kind of a field's values, or Nil if it has none or several. Integers among floats count as floats.
func kindOf(field string, rows []tuple.Tuple) (kind tuple.Kind) {
	numeric := func(k tuple.Kind) bool { return k == tuple.Int || k == tuple.Float }
	for _, row := range rows {
		k := row.Field(field).Kind()
		if k == tuple.List {
			k = tuple.Map // both are stored as JSON
		}
		switch {
		case k == tuple.Nil || k == kind:
		case kind == tuple.Nil:
			kind = k
		case numeric(k) && numeric(kind):
			kind = tuple.Float
		default:
			return tuple.Nil
		}
	}
	return kind
}

func (t *table) appendArguments(arguments []any, rows []tuple.Tuple) ([]any, error) {
	for _, row := range rows {
		for name, value := range row.All() {
			c := t.columns[name]
			argument, err := t.db.argument(value, c)
			if err == nil && t.guessed {
				err = survivesGuess(value, c)
			}
			if err != nil {
				return nil, refusal{fmt.Errorf("field %q: %w", name, err)}
			}
			arguments = append(arguments, argument)
		}
	}
	return arguments, nil
}

func (t *table) insertStatement(fields []string, rows int) string {
	var all, key, updated []string
	for _, field := range fields {
		name := field // output that an earlier version prepared may have other fields
		if c, ok := t.columns[field]; ok {
			name = c.name
		}
		if all = append(all, quote(name)); slices.Contains(t.key, field) {
			key = append(key, quote(name))
		} else {
			updated = append(updated, quote(name))
		}
	}
	row := "(?" + strings.Repeat(", ?", len(fields)-1) + ")"
	statement := fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", t.db.quoteTable(t.name), strings.Join(all, ", "), t.db.bind(row+strings.Repeat(", "+row, rows-1)))
	if len(key) > 0 {
		statement += t.db.onConflict(key, updated)
	}
	return statement
}
