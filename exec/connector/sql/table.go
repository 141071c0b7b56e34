package sql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// table writes tuples as rows. Names reach SQL only quoted, and values only as arguments.
type table struct {
	db      *database
	name    string
	key     []string
	columns []string // the fields of every input
	exists  bool
}

// row is a tuple with its values ready to bind.
type row struct {
	tuple     tuple.Tuple
	arguments []any
}

func (t *table) rowOf(in tuple.Tuple) (row, error) {
	r := row{in, make([]any, 0, len(in.Fields()))}
	for name, value := range in.All() {
		argument, err := argumentOf(value)
		if err != nil {
			return r, fmt.Errorf("field %q: %w", name, err)
		}
		if argument == nil && slices.Contains(t.key, name) {
			return r, fmt.Errorf("key field %q is null, and SQL cannot upsert on null", name)
		}
		r.arguments = append(r.arguments, argument)
	}
	return r, nil
}

// write stores rows in order and calls done for each run of them, once it is durable or, with the cause, for
// a row that the database refuses. After an error, the rows that done has not had are not stored.
func (t *table) write(ctx context.Context, rows []row, done func(count int, refusal error)) error {
	err := t.insert(ctx, rows)
	switch {
	case err == nil:
		done(len(rows), nil)
	case !refusesRow(err):
		t.exists = false // it may have been dropped
		return fmt.Errorf("write to table %s of %s: %w", quote(t.name), t.db.path, t.explain(err))
	case len(rows) == 1:
		done(1, err)
	default:
		// A refusal can come at commit, or undo the whole transaction, so halving is the sure way to its row.
		half := len(rows) / 2
		if err := t.write(ctx, rows[:half], done); err != nil {
			return err
		}
		return t.write(ctx, rows[half:], done)
	}
	return nil
}

func (t *table) create(ctx context.Context, first []row) (err error) {
	if t.exists {
		return nil
	}
	if _, err = t.db.ExecContext(ctx, t.createStatement(first)); err == nil {
		err = t.checkRequired(ctx)
	}
	t.exists = err == nil
	return err
}

// checkRequired fails if the table needs a column that no field fills. SQLite would blame each row in turn.
func (t *table) checkRequired(ctx context.Context) error {
	rows, err := t.db.QueryContext(ctx, `SELECT name FROM pragma_table_info(?)
		WHERE "notnull" AND dflt_value IS NULL AND NOT (pk AND type LIKE 'integer')`, t.name)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return err
		}
		if !slices.ContainsFunc(t.columns, func(field string) bool { return strings.EqualFold(field, name) }) {
			return fmt.Errorf("its column %s is NOT NULL with no default, and no field has that name", quote(name))
		}
	}
	return rows.Err()
}

// explain says what to do about an error that SQLite puts in terms of a statement which the user never saw.
func (t *table) explain(err error) error {
	if strings.Contains(err.Error(), "ON CONFLICT clause does not match") {
		return fmt.Errorf("it has no unique index on the key; make one with CREATE UNIQUE INDEX %s ON %s (%s)",
			quote(t.name+"_key"), quote(t.name), quoteAll(t.key))
	}
	return err
}

func (t *table) insert(ctx context.Context, rows []row) error {
	if err := t.db.checkInPlace(ctx); err != nil {
		return err
	}
	if err := t.create(ctx, rows); err != nil {
		return err
	}
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	var statement *sql.Stmt
	var fields []string
	// The driver starts a goroutine for each statement that can be cancelled; the transaction already can be.
	uncancelled := context.WithoutCancel(ctx)
	for _, r := range rows {
		if statement == nil || !slices.Equal(fields, r.tuple.Fields()) {
			fields = r.tuple.Fields()
			if statement, err = tx.PrepareContext(ctx, t.insertStatement(fields)); err != nil {
				return err
			}
		}
		if _, err := statement.ExecContext(uncancelled, r.arguments...); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// createStatement types each column by its values in rows. One that has none yet, or several types, gets no
// declared type: SQLite then keeps each value as it is, where a wrong guess would convert it.
func (t *table) createStatement(rows []row) string {
	types := map[string]string{}
	for _, r := range rows {
		for name, value := range r.tuple.All() {
			if value.Kind() == tuple.Nil {
				continue
			}
			if earlier, seen := types[name]; !seen {
				types[name] = typeOf(value.Kind())
			} else if earlier != typeOf(value.Kind()) {
				types[name] = ""
			}
		}
	}
	var definitions []string
	for _, name := range t.columns {
		definitions = append(definitions, strings.TrimSpace(quote(name)+" "+types[name]))
	}
	if len(t.key) > 0 {
		definitions = append(definitions, "UNIQUE ("+quoteAll(t.key)+")")
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", quote(t.name), strings.Join(definitions, ", "))
}

func (t *table) insertStatement(fields []string) string {
	statement := fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s)", quote(t.name), quoteAll(fields), strings.Repeat(", ?", len(fields)-1))
	if len(t.key) == 0 {
		return statement
	}
	var updates []string
	for _, name := range fields {
		if !slices.Contains(t.key, name) {
			updates = append(updates, quote(name)+" = excluded."+quote(name))
		}
	}
	statement += " ON CONFLICT (" + quoteAll(t.key) + ") DO "
	if len(updates) == 0 {
		return statement + "NOTHING"
	}
	return statement + "UPDATE SET " + strings.Join(updates, ", ")
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
