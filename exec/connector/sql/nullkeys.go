package sql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

func (t *table) hasNullKey(row tuple.Tuple) bool {
	return slices.ContainsFunc(t.key, func(field string) bool { return row.Field(field).Kind() == tuple.Nil })
}

// takeNullKeys stores the rows that have a null in their key, and returns the others.
func (t *table) takeNullKeys(ctx context.Context, tx *sql.Tx, rows []tuple.Tuple, renew func()) ([]tuple.Tuple, error) {
	if !slices.ContainsFunc(rows, t.hasNullKey) {
		return rows, nil
	}
	for _, row := range lastOfEachKey(rows, t.key) {
		if !t.hasNullKey(row) {
			continue
		}
		renew()
		if err := t.updateOrInsert(ctx, tx, row); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), t.hasNullKey), nil
}

// updateOrInsert stores a row that an upsert cannot. A unique index takes no two nulls for equal, so it would not find the earlier row of a key with one.
func (t *table) updateOrInsert(ctx context.Context, tx *sql.Tx, row tuple.Tuple) error {
	arguments, err := t.appendArguments(nil, t.targets(row.Fields()), []tuple.Tuple{row})
	if err != nil {
		return err
	}
	var set, where []string
	for i, field := range row.Fields() {
		set = append(set, t.quoteColumn(field)+" = "+t.db.placeholder(i+1))
	}
	all := slices.Clone(arguments)
	for _, field := range t.key {
		switch c := t.columns[field]; {
		case row.Field(field).Kind() != tuple.Nil:
			all = append(all, arguments[slices.Index(row.Fields(), field)])
			where = append(where, t.db.equals(c, len(all)))
		case c.nullable:
			where = append(where, quote(c.name)+" IS NULL")
		default: // the database might put a number of its own in the null's place
			return refusal{fmt.Errorf("key field %q is null, which its column cannot hold", field)}
		}
	}
	result, err := tx.ExecContext(ctx, fmt.Sprintf("UPDATE %s SET %s WHERE %s", t.db.quoteTable(t.name), strings.Join(set, ", "), strings.Join(where, " AND ")), all...)
	if err != nil {
		return err
	}
	if found, err := result.RowsAffected(); found > 0 || err != nil {
		return err
	}
	insert := t.upsertStatement // it fails if the key has no index
	if _, isMySQL := t.db.dialect.(*mySQL); isMySQL {
		insert = t.insertStatement
	}
	_, err = tx.ExecContext(ctx, insert(row.Fields(), 1), arguments...)
	return err
}
