package sql

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// widening is a change of one column's type.
type widening struct {
	table  string // quoted
	column column
	// from is the kind that the column has, and to the one that it gets with typ.
	from, to tuple.Kind
	typ      string
	// check is the constraint to drop, if the column is empty.
	check string
}

// outgrown returns the profile of a field's column and of more rows, and whether that needs another type than the column has.
func (t *table) outgrown(field string, rows []tuple.Tuple) (p profile, _ bool) {
	held, guessed := t.guessed[field]
	if !guessed {
		return p, false
	}
	p = held.with(field, rows)
	if held.kinds == 0 {
		return p, p.kinds != 0
	}
	return p, t.typeFor(field, p) != t.typeFor(field, held) || t.columns[field].declared == halfWidened
}

// doubtful returns the fields that may have outgrown their columns. It reads each row once, where outgrown does so for each field.
func (t *table) doubtful(rows []tuple.Tuple) (doubtful []string) {
	if len(t.guessed) == 0 {
		return nil
	}
	var fields []string
	var seen []*profile
	profiles := map[string]*profile{}
	for _, row := range rows {
		if !slices.Equal(fields, row.Fields()) {
			fields, seen = row.Fields(), nil
			for _, field := range fields {
				profiles[field] = cmp.Or(profiles[field], new(profile))
				seen = append(seen, profiles[field])
			}
		}
		i := 0
		for _, value := range row.All() {
			seen[i].add(value)
			i++
		}
	}
	for _, field := range t.fields {
		p, held := cmp.Or(profiles[field], new(profile)), t.guessed[field]
		if p.kinds&^held.kinds != 0 || p.large || held.kind() == tuple.DecimalKind || t.columns[field].declared == halfWidened {
			doubtful = append(doubtful, field)
		}
	}
	return doubtful
}

func (t *table) typeFor(field string, p profile) string {
	if slices.Contains(t.key, field) {
		return t.db.columnType(p, len(t.key))
	}
	return t.db.columnType(p, 0)
}

// widen gives the columns that gale guessed the types that rows need. It has a connection of its own, since MySQL commits
// at any DDL, and no time limit, since the table is rewritten. It decides under a lock that keeps all other tasks out.
func (t *table) widen(ctx context.Context, rows []tuple.Tuple) error {
	fields := slices.DeleteFunc(t.doubtful(rows), func(field string) bool {
		_, needed := t.outgrown(field, rows)
		return !needed
	})
	if len(fields) == 0 {
		return nil
	}
	conn, err := t.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = t.widenOn(ctx, conn, rows); err == nil {
		return nil
	}
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // it returns that error; closing gives up the lock
	t.columns = nil
	err = fmt.Errorf("change the type of the column %s to fit its values: %w", quoteAll(fields), err)
	// An empty column would have every later value refused.
	if t.db.cannotWiden(err) && !slices.ContainsFunc(fields, func(field string) bool { return t.guessed[field].kinds == 0 }) {
		return refusal{err}
	}
	return err
}

func (t *table) widenOn(ctx context.Context, conn *sql.Conn, rows []tuple.Tuple) error {
	lock, unlock := t.db.lockOut(t.db.quoteTable(t.name))
	if err := execAll(ctx, conn, lock...); err != nil {
		return err
	}
	if err := t.describe(ctx, conn); err != nil {
		return err
	}
	for _, field := range t.fields {
		p, needed := t.outgrown(field, rows)
		if !needed {
			continue
		}
		if err := t.survey(ctx, conn, field, &p); err != nil {
			return err
		}
		p = p.withDigits(field, rows) // only the survey may have shown that they matter
		w := widening{table: t.db.quoteTable(t.name), column: t.columns[field], from: t.guessed[field].kind(), to: p.kind(), typ: t.typeFor(field, p)}
		if w.from == tuple.Nil {
			w.check = emptyCheck(t.name, field)
		}
		if err := t.db.widen(ctx, conn, t.name, w); err != nil {
			return err
		}
		t.log.Info("a column has a new type, to fit its values", "table", t.name, "column", w.column.name, "type", w.typ)
	}
	if err := t.describe(ctx, conn); err != nil {
		return err
	}
	return execAll(ctx, conn, unlock)
}

// survey adds the numbers that a column already has to its profile, where they may change which type of number it gets.
func (t *table) survey(ctx context.Context, conn *sql.Conn, field string, p *profile) error {
	c, from := t.columns[field], t.guessed[field].kind()
	if to := p.kind(); from == tuple.Nil || to != tuple.Float && to != tuple.DecimalKind {
		return nil
	}
	query := "SELECT min(%[1]s), max(%[1]s) FROM %[2]s"
	if from == tuple.Float { // any of them may have the most places
		query = "SELECT %[1]s FROM %[2]s"
	}
	var row tuple.Row
	return each(ctx, conn, statement{text: fmt.Sprintf(query, quote(c.name), t.db.quoteTable(t.name))}, func(values []any) error {
		for _, value := range values {
			encoded, err := row.Reset().Any(t.db.value(value, c)).Encoded()
			if err != nil {
				return err
			}
			p.add(tuple.FieldOf(encoded, 0))
			p.addDigits(tuple.FieldOf(encoded, 0))
		}
		return nil
	})
}

var errRetyped = errors.New("a column's type changed meanwhile")

// holdTypes keeps the guessed types as they are until a transaction ends, and fails if another task has changed one.
func (t *table) holdTypes(ctx context.Context, tx *sql.Tx) error {
	if len(t.guessed) == 0 {
		return nil
	}
	if lock := t.db.lockTypes(t.db.quoteTable(t.name)); lock != "" {
		if _, err := tx.ExecContext(ctx, lock); err != nil {
			return err
		}
	}
	return t.checkTypes(ctx, tx)
}

func (t *table) checkTypes(ctx context.Context, tx *sql.Tx) error {
	existing, err := t.db.columns(ctx, tx, t.name)
	for _, c := range t.columns {
		if err == nil && !slices.Contains(existing, c) {
			return errRetyped
		}
	}
	return err
}

// describe reads the columns, and which of them have a type that gale guessed. One that a user has altered is the user's.
func (t *table) describe(ctx context.Context, q querier) (err error) {
	t.columns = nil
	existing, err := t.db.columns(ctx, q, t.name)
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
	ctx, cancel := t.db.bounded(ctx)
	defer cancel()
	var checks string
	if err = each(ctx, q, t.db.checksQuery(t.name), func(values []any) error {
		checks += fmt.Sprintf("%s\n", values[0])
		return nil
	}); err != nil {
		return err
	}
	t.columns, t.guessed, t.ours = columns, map[string]profile{}, strings.Contains(checks, guessedPrefix)
	for field, c := range columns {
		if strings.Contains(checks, emptyCheck(t.name, field)+"\n") {
			t.guessed[field] = profile{}
		} else if p, ok := t.db.profileOf(c, slices.Contains(t.key, field)); ok && c.nullable && t.ours {
			t.guessed[field] = p
		}
	}
	return nil
}

func execAll(ctx context.Context, conn *sql.Conn, statements ...string) error {
	for _, text := range statements {
		if _, err := conn.ExecContext(ctx, text); err != nil {
			return err
		}
	}
	return nil
}
