package sql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/tuple"
)

type postgres struct{ standardUpsert }

var postgresTypes = map[tuple.Kind]string{tuple.Bool: "BOOLEAN", tuple.Int: "BIGINT", tuple.Float: "DOUBLE PRECISION", tuple.DecimalKind: "NUMERIC",
	tuple.String: "TEXT", tuple.Bytes: "BYTEA", tuple.Time: "TIMESTAMP WITH TIME ZONE", tuple.Map: "JSONB"}

func (postgres) columnType(p profile, _ int) string { return cmp.Or(postgresTypes[p.kind()], "TEXT") }

func (postgres) profileOf(c column, _ bool) (profile, bool) {
	return profileAmong(postgresTypes, c.declared)
}

// A domain is given as its base type, and a composite type as a record.
func (postgres) columnsQuery(table string) statement {
	return statement{`SELECT attname, CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) WHEN 'c' THEN 'record' ELSE format_type(atttypid, atttypmod) END,
		attnotnull AND NOT atthasdef AND attidentity = '', NOT attnotnull FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, []any{quoteQualified(table)}}
}

func (postgres) checksQuery(table string) statement {
	return statement{`SELECT conname::text FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype = 'c'`, []any{quoteQualified(table)}}
}

// Whoever waits for this lock holds up every later reader, so it waits only a little.
func (postgres) lockOut(table string) (lock []string, unlock string) {
	return []string{"BEGIN ISOLATION LEVEL READ COMMITTED", "SET LOCAL lock_timeout = '5s'", "SET LOCAL statement_timeout = 0", "LOCK TABLE " + table}, "COMMIT"
}

func (postgres) lockTypes(table string) string {
	return "LOCK TABLE " + table + " IN ROW EXCLUSIVE MODE"
}

func (postgres) lockNullKeys(table string) string {
	return fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", xxh3.HashString("gale "+table)>>1)
}

func (postgres) isolation() sql.IsolationLevel { return sql.LevelReadCommitted }

// postgresSpellings turn a column's values into the text that asText gives.
var postgresSpellings = map[tuple.Kind]string{
	tuple.Float: `CASE WHEN abs(%[1]s) >= 1e-6 AND abs(%[1]s) < 1e21 THEN %[1]s::text::numeric::text ELSE %[1]s::text END`,
	tuple.Time:  `rtrim(rtrim(to_char(%[1]s AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US'), '0'), '.') || 'Z'`,
}

// Each value goes by way of its text, since a direct cast keeps only 15 digits of a float.
func (postgres) widen(ctx context.Context, conn *sql.Conn, _ string, w widening) error {
	name := quote(w.column.name)
	if w.from == tuple.Nil {
		return execAll(ctx, conn, fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %s, ALTER %s TYPE %s USING NULL", w.table, w.check, name, w.typ))
	}
	text := fmt.Sprintf(cmp.Or(postgresSpellings[w.from], "%s::text"), name)
	using := "(" + text + ")::" + w.typ
	if w.to == tuple.Bytes {
		using = "convert_to(" + text + ", 'UTF8')"
	}
	return execAll(ctx, conn, "SET LOCAL extra_float_digits = 3", fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE %s USING %s", w.table, name, w.typ, using))
}

func (postgres) placeholder(n int) string { return "$" + strconv.Itoa(n) }

func (p postgres) equals(c column, n int) string { return quote(c.name) + " = " + p.placeholder(n) }

// answerOf returns the server's error about a statement, unless it is of a class that passes:
// the connection, a read-only or failed transaction, a deadlock, resources, a lock, an operator's doing, or the disk.
func answerOf(err error) (_ *pgconn.PgError, class string) {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); !ok || connecting {
		return nil, ""
	}
	if class = e.Code[:min(2, len(e.Code))]; slices.Contains([]string{"08", "25", "40", "53", "55", "57", "58"}, class) {
		return nil, ""
	}
	return e, class
}

// badArgument matches the context of an error in reading an argument, in any language. A type may give such an error any code.
var badArgument = regexp.MustCompile(`(?s)(^|\n)[^"\n]* \$\d+( = '.*')?$`)

func (postgres) refuses(err error) bool {
	e, class := answerOf(err)
	switch {
	case e == nil:
		return false
	case e.Routine == "exec_stmt_raise", e.Routine == "ExecWithCheckOptions", badArgument.MatchString(e.Where):
		return true // a trigger's RAISE with any code, or a view's or a policy's check
	}
	// A key twice in one statement, bad data, a broken constraint, a trigger's failure, and a value too large or too deep.
	// Running out of transaction ids has the code of a value too large.
	return slices.Contains([]string{"21", "22", "23", "27", "38", "P0"}, class) || e.Code == "54001" || e.Code == "54000" && !strings.Contains(e.Routine, "GetNew")
}

func (postgres) conflicted(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == "40P01"
}

func (postgres) cannotWiden(err error) bool {
	e, _ := answerOf(err)
	return e != nil
}
