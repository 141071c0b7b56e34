package sql

import (
	"context"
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

// check refuses a tuple that no table could take.
func (t *table) check(in tuple.Tuple) error {
	for name, value := range in.All() {
		if kind := value.Kind(); kind == tuple.String || kind == tuple.Time {
			continue
		}
		argument, err := argumentOf(value)
		if err != nil {
			return fmt.Errorf("field %q: %w", name, err)
		}
		if argument == nil && slices.Contains(t.key, name) {
			return fmt.Errorf("key field %q is null, and SQL cannot upsert on null", name)
		}
	}
	return nil
}

func (t *table) create(ctx context.Context, first []tuple.Tuple) (err error) {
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

// createStatement types each column by its values in rows. One that has none yet, or several types, gets no
// declared type: SQLite then keeps each value as it is, where a wrong guess would convert it.
func (t *table) createStatement(rows []tuple.Tuple) string {
	types := map[string]string{}
	for _, r := range rows {
		for name, value := range r.All() {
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
