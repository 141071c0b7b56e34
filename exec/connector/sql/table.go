package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// table writes tuples as rows. Names reach SQL only quoted, and values only as arguments or as the data of a COPY.
type table struct {
	db     *database
	name   string
	key    []string
	fields []string // of every input
	// columns has each field's, once the table is known to fit. Marked means that the marks have their table.
	columns map[string]column
	marked  bool
	// guessed has the fields whose columns' types gale chose, each with a profile that gives that type.
	guessed map[string]profile
	// ours means that gale made the table, and indexed that it has tried to index it for revisions.
	ours, indexed bool
	log           *slog.Logger
}

// check refuses a tuple that no table could take.
func (t *table) check(in tuple.Tuple) error {
	if _, ok := t.db.dialect.(postgres); ok { // it has a type for every value
		return nil
	}
	for name, value := range in.All() {
		if kind := value.Kind(); kind == tuple.Float || kind == tuple.Int && t.db.file != nil {
			if _, err := t.db.argument(value, column{typ: "double"}); err != nil {
				return fmt.Errorf("field %q: %w", name, err)
			}
		}
	}
	return nil
}

// create makes the table if it is missing, and fails if no row could be stored in it.
func (t *table) create(ctx context.Context, first []tuple.Tuple) (err error) {
	if t.columns != nil {
		return nil
	}
	my, isMySQL := t.db.dialect.(*mySQL)
	existing, err := t.db.columns(ctx, t.db, t.name)
	if err == nil && isMySQL {
		err = my.learn(ctx, t.db)
	}
	if err == nil && len(existing) == 0 {
		err = t.make(ctx, first)
	}
	if err == nil {
		err = t.describe(ctx, t.db)
	}
	if err == nil && isMySQL && len(t.key) > 0 {
		err = my.checkKey(ctx, t.db, t.name, t.key)
	}
	return err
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
		p := profile{}.with(name, rows)
		definitions = append(definitions, strings.TrimSpace(quote(name)+" "+t.typeFor(name, p)))
		if p.kinds == 0 && t.db.file == nil {
			constraints = append(constraints, fmt.Sprintf("CONSTRAINT %s CHECK (%s IS NULL)", emptyCheck(t.name, name), quote(name)))
		}
	}
	definitions = append(definitions, constraints...)
	if len(t.key) > 0 {
		definitions = append(definitions, "UNIQUE ("+quoteAll(t.key)+")")
	}
	return t.db.exec(ctx, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", t.db.quoteTable(t.name), strings.Join(definitions, ", ")))
}

// quoteColumn allows for output that an earlier version prepared, which may have other fields.
func (t *table) quoteColumn(field string) string { return quote(cmp.Or(t.columns[field].name, field)) }

// heading names the table and some fields' columns, as INSERT and COPY take them.
func (t *table) heading(fields []string) string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = t.quoteColumn(field)
	}
	return t.db.quoteTable(t.name) + " (" + strings.Join(names, ", ") + ")"
}

// upsertClause ends an INSERT of those fields.
func (t *table) upsertClause(fields []string) string {
	var key, updated []string
	for _, field := range fields {
		if slices.Contains(t.key, field) {
			key = append(key, t.quoteColumn(field))
		} else {
			updated = append(updated, t.quoteColumn(field))
		}
	}
	if len(key) == 0 {
		return ""
	}
	return t.db.onConflict(key, updated)
}

func (t *table) insertStatement(fields []string, rows int) string {
	row := "(?" + strings.Repeat(", ?", len(fields)-1) + ")"
	return "INSERT INTO " + t.heading(fields) + " VALUES " + t.db.bind(row+strings.Repeat(", "+row, rows-1))
}

func (t *table) upsertStatement(fields []string, rows int) string {
	return t.insertStatement(fields, rows) + t.upsertClause(fields)
}
