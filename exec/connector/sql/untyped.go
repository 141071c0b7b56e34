package sql

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/tuple"
)

// retyper is a dialect whose columns must have a type. One that has seen only nulls is made as text, with a
// constraint that keeps it empty. Its first values type it and drop the constraint in one statement, which only one task can win.
type retyper interface {
	// retype is the clause of ALTER TABLE that gives an empty, quoted column a type.
	retype(name, typ string) string
}

// untypedCheck names a field's constraint. MySQL wants the name to be unique among all tables.
func (t *table) untypedCheck(field string) string {
	return fmt.Sprintf("gale_untyped_%x", xxh3.HashString(t.name+"\x00"+field))
}

func hasValue(field string, rows []tuple.Tuple) bool {
	return slices.ContainsFunc(rows, func(row tuple.Tuple) bool { return row.Field(field).Kind() != tuple.Nil })
}

// typeColumns types the untyped columns for which rows have values, and notes the rest.
func (t *table) typeColumns(ctx context.Context, rows []tuple.Tuple) error {
	d, ok := t.db.dialect.(retyper)
	if !ok {
		return nil
	}
	checks, err := t.db.checks(ctx, t.db, t.name)
	if err != nil {
		return err
	}
	t.untyped = nil
	for _, field := range t.fields {
		if !slices.Contains(checks, column{name: t.untypedCheck(field)}) {
			continue
		}
		if !hasValue(field, rows) {
			t.untyped = append(t.untyped, field)
			continue
		}
		typ, err := t.db.columnType(ctx, t.db, kindOf(field, rows), 0)
		if err == nil {
			err = t.db.exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %s, %s", t.db.quoteTable(t.name), t.untypedCheck(field), d.retype(quote(field), typ)))
		}
		if err != nil {
			return fmt.Errorf("give the column %s the type of its first values: %w", quote(field), err)
		}
	}
	return nil
}
