package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/tuple"
)

// storeRows inserts, replaces and deletes, as the rows' changes say.
func (t *table) storeRows(ctx context.Context, tx transaction, rows []tuple.Tuple, renew func()) error {
	if len(t.key) == 0 {
		return t.replaceByValue(ctx, tx, rows, renew)
	}
	for len(rows) > 0 {
		if t.deletes(rows[0]) {
			if _, err := t.deleteRow(ctx, tx, rows[0], renew); err != nil {
				return err
			}
			rows = rows[1:]
			continue
		}
		count := slices.IndexFunc(rows, t.deletes)
		if count < 0 {
			count = len(rows)
		}
		if err := t.insertRows(ctx, tx, rows[:count], renew); err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

// deletes reports whether a row's change needs a DELETE. With a key, a replacement needs only an upsert.
func (t *table) deletes(row tuple.Tuple) bool {
	_, c := row.CutChange()
	return c.Kind == tuple.Revoked || c.Retracts() && len(t.key) == 0
}

// replaceByValue deletes one row with the old values for each revision. Rows with equal values are alike, so it does not matter which.
// Deletes go first, in case the table has a unique index. Those that find nothing may be of a row that is added here, and go again.
func (t *table) replaceByValue(ctx context.Context, tx transaction, rows []tuple.Tuple, renew func()) error {
	var added, missed []tuple.Tuple
	for _, row := range rows {
		row, c := row.CutChange()
		if c.Kind != tuple.Revoked {
			added = append(added, row)
		}
		if !c.Retracts() {
			continue
		}
		if found, err := t.deleteRow(ctx, tx, c.Previous, renew); err != nil {
			return err
		} else if !found {
			missed = append(missed, c.Previous)
		}
	}
	if err := t.insertRows(ctx, tx, added, renew); err != nil {
		return err
	}
	gone := 0
	for _, row := range missed {
		if found, err := t.deleteRow(ctx, tx, row, renew); err != nil {
			return err
		} else if !found {
			gone++
		}
	}
	if gone > 0 {
		t.log.Warn("revisions found no row to take back: it was rejected, or has been changed or deleted since", "table", t.name, "rows", gone)
	}
	return nil
}

// deleteRow deletes the row with a tuple's key or, if the table has none, one with all its values.
func (t *table) deleteRow(ctx context.Context, tx transaction, row tuple.Tuple, renew func()) (found bool, _ error) {
	var where []string
	var arguments []any
	for field, value := range row.All() {
		c, known := t.columns[field]
		if !known || len(t.key) > 0 && !slices.Contains(t.key, field) {
			continue
		} else if value.Kind() == tuple.Nil {
			where = append(where, quote(c.name)+" IS NULL")
			continue
		}
		argument, err := t.db.argumentFor(value, c)
		if err != nil {
			return false, nil //nolint:nilerr // no row can hold such a value
		}
		where = append(where, t.db.holds(c, func() string {
			arguments = append(arguments, argument)
			return t.db.placeholder(len(arguments))
		}))
	}
	if renew(); len(where) == 0 {
		return false, nil
	}
	table, condition := t.db.quoteTable(t.name), strings.Join(where, " AND ")
	text := fmt.Sprintf("DELETE FROM %s WHERE %s", table, condition)
	if len(t.key) == 0 {
		text = t.db.deleteOne(table, condition)
	}
	result, err := tx.ExecContext(ctx, text, arguments...)
	if err != nil {
		return false, err
	}
	count, err := result.RowsAffected()
	return count > 0, err
}

// indexedFields is how many of the first fields are indexed, as a window's start, end and key are.
const indexedFields = 3

// index lets revisions find their rows in a table with no key, if gale made that. Without it they are only slower.
func (t *table) index(ctx context.Context) {
	if t.indexed || len(t.key) > 0 || !t.ours {
		return
	}
	t.indexed = true
	var columns []column
	for _, field := range t.fields[:min(max(len(t.fields)-1, 1), indexedFields)] {
		columns = append(columns, t.columns[field])
	}
	for _, text := range t.db.makeIndex(fmt.Sprintf("gale_revisions_%x", xxh3.HashString(t.name)), t.db.quoteTable(t.name), columns) {
		if _, err := t.db.ExecContext(ctx, text); err != nil { // it takes as long as the table is large
			t.log.Debug("an index for revisions was not made", "table", t.name, "error", err)
		}
	}
}

func (*sqliteFile) holds(c column, argument func() string) string {
	return quote(c.name) + " = " + argument()
}

func (*sqliteFile) deleteOne(table, where string) string {
	return fmt.Sprintf("DELETE FROM %s WHERE _rowid_ = (SELECT _rowid_ FROM %[1]s WHERE %s LIMIT 1)", table, where)
}

func (*sqliteFile) makeIndex(name, table string, columns []column) []string {
	var names []string
	for _, c := range columns {
		names = append(names, c.name)
	}
	return []string{fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (%s)", name, table, quoteAll(names))}
}

// The cast rounds as storing did. Some types have no equality, and are compared as text.
func (postgres) holds(c column, argument func() string) string {
	if slices.Contains([]string{"json", "json[]", "xml", "point", "polygon", "record"}, c.typ) {
		return fmt.Sprintf("%s::text = %s", quote(c.name), argument())
	}
	return fmt.Sprintf("%s = CAST(%s AS %s)", quote(c.name), argument(), c.declared)
}

func (postgres) deleteOne(table, where string) string {
	return fmt.Sprintf("WITH one AS MATERIALIZED (SELECT tableoid AS o, ctid AS t FROM %s WHERE %s LIMIT 1 FOR UPDATE) "+
		"DELETE FROM %[1]s WHERE ctid = (SELECT t FROM one) AND tableoid = (SELECT o FROM one)", table, where)
}

// Each column has its own, since only a hash takes values of any length.
func (postgres) makeIndex(name, table string, columns []column) (statements []string) {
	for i, c := range columns {
		method := "hash"
		if strings.HasPrefix(c.typ, "timestamp") || c.typ == "bigint" {
			method = "btree"
		}
		statements = append(statements, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s_%d ON %s USING %s (%s)", name, i, table, method, quote(c.name)))
	}
	return statements
}

// A collation may take other text for equal, so the bytes are compared too.
func (m *mySQL) holds(c column, argument func() string) string {
	switch name := quote(c.name); {
	case c.base() == "json" && !m.isMariaDB:
		return fmt.Sprintf("%s = CAST(%s AS JSON)", name, argument())
	case c.holdsText():
		return fmt.Sprintf("%s = %s AND CAST(CONVERT(rtrim(%[1]s) USING utf8mb4) AS BINARY) = CAST(rtrim(%[3]s) AS BINARY)", name, argument(), argument())
	case c.base() == "float":
		return fmt.Sprintf("%s = CAST(%s AS FLOAT)", name, argument())
	}
	argument()
	return m.equals(c, 0)
}

func (*mySQL) deleteOne(table, where string) string {
	return fmt.Sprintf("DELETE FROM %s WHERE %s LIMIT 1", table, where)
}

// It leaves out numbers, whose columns could not widen to text with an index on them.
func (*mySQL) makeIndex(name, table string, columns []column) []string {
	var parts []string
	for _, c := range columns {
		if c.base() == "longtext" {
			parts = append(parts, quote(c.name)+"(64)")
		} else if c.base() == "datetime" {
			parts = append(parts, quote(c.name))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("CREATE INDEX %s ON %s (%s)", name, table, strings.Join(parts, ", "))}
}
