package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gale/gale/exec/connector/internal/sqlclient"
	"github.com/gale/gale/exec/tuple"
)

var sqliteTypes = map[tuple.Kind]string{tuple.Bool: "BOOLEAN", tuple.Int: "INTEGER", tuple.Float: "REAL", tuple.DecimalKind: "NUMERIC",
	tuple.Bytes: "BLOB", tuple.String: "TEXT"}

// A column with no declared type keeps each value as it is, where any other would convert some.
func (*sqliteFile) columnType(p profile, _ int) string {
	switch kind := p.kind(); {
	case kind != tuple.Nil && p.only(tuple.String, tuple.Time, tuple.Map):
		return "TEXT"
	case kind == tuple.String, kind == tuple.Bytes && !p.only(kind), kind == tuple.DecimalKind && p.long:
		return ""
	default:
		return sqliteTypes[kind]
	}
}

func (*sqliteFile) profileOf(c column, _ bool) (profile, bool) {
	return profileAmong(sqliteTypes, c.declared)
}

// A null in a table's only INTEGER PRIMARY KEY is replaced by a number.
func (*sqliteFile) columnsQuery(table string) statement {
	return statement{`SELECT name, lower(type), "notnull" AND dflt_value IS NULL AND NOT numbered AND NOT hidden, NOT "notnull" AND NOT numbered
		FROM (SELECT *, pk AND type LIKE 'integer' AND max(pk) OVER () = 1 AS numbered FROM pragma_table_xinfo(?) WHERE hidden <> 1) ORDER BY cid`, []any{table}}
}

const sqliteTable = ` WHERE type = 'table' AND name = ? COLLATE NOCASE`

// SQLite lists no constraints, so the table's whole definition stands for their names.
func (*sqliteFile) checksQuery(table string) statement {
	return statement{"SELECT sql FROM sqlite_schema" + sqliteTable, []any{table}}
}

// Every transaction that writes has the whole file to itself.
func (*sqliteFile) lockOut(string) (lock []string, unlock string) {
	return []string{"BEGIN IMMEDIATE"}, "COMMIT"
}
func (*sqliteFile) lockTypes(string) string       { return "" }
func (*sqliteFile) lockNullKeys(string) string    { return "" }
func (*sqliteFile) isolation() sql.IsolationLevel { return sql.LevelDefault }

var errRedefined = errors.New("the table's definition is not the one that gale wrote")

// SQLite has no statement that changes a type. A wider one changes no stored value, so its manual's way is
// to edit the definition, which also keeps the table's indexes, triggers and views.
func (*sqliteFile) widen(ctx context.Context, conn *sql.Conn, table string, w widening) error {
	var definition string
	var version int
	if err := conn.QueryRowContext(ctx, "SELECT sql, schema_version FROM sqlite_schema, pragma_schema_version"+sqliteTable, table).Scan(&definition, &version); err != nil {
		return err
	}
	name := quote(w.column.name)
	old := name + " " + strings.ToUpper(w.column.declared) + ","
	if strings.Count(definition, "("+old)+strings.Count(definition, ", "+old) != 1 {
		return errRedefined
	}
	wide := strings.TrimSpace(name+" "+w.typ) + ","
	definition = strings.NewReplacer("("+old, "("+wide, ", "+old, ", "+wide).Replace(definition)
	if err := execAll(ctx, conn, "PRAGMA writable_schema = ON"); err != nil {
		return err
	}
	if _, err := conn.ExecContext(ctx, "UPDATE sqlite_schema SET sql = ?"+sqliteTable, definition, table); err != nil {
		return err
	}
	return execAll(ctx, conn, fmt.Sprint("PRAGMA schema_version = ", version+1), "PRAGMA writable_schema = RESET")
}

func (*sqliteFile) cannotWiden(err error) bool { return errors.Is(err, errRedefined) }

// sqliteTime has one width, so that times sort as text.
const sqliteTime = "2006-01-02T15:04:05.000000000Z"

func (*sqliteFile) argument(v tuple.Value, c column) (any, error) {
	switch v.Kind() {
	case tuple.Nil:
		return nil, nil
	case tuple.Bool:
		if c.holdsText() {
			return v.String(), nil
		}
		b, _ := v.Bool()
		return b, nil
	case tuple.Int:
		if n, ok := v.Int(); ok {
			return n, nil
		}
		return nil, fmt.Errorf("%s is too large for SQLite's integers", v)
	case tuple.Float:
		if f, _ := v.Float(); !math.IsNaN(f) {
			return f, nil
		}
		return nil, errors.New("SQLite cannot store NaN")
	case tuple.DecimalKind:
		return sqliteDecimal(v, c)
	case tuple.Bytes:
		b, _ := v.Bytes()
		return b, nil
	case tuple.Time:
		t, _ := v.Time()
		return t.UTC().Format(sqliteTime), nil
	default:
		return v.String(), nil
	}
}

// sqliteDecimal is a number if one holds it exactly, and otherwise its digits as text.
func sqliteDecimal(v tuple.Value, c column) (any, error) {
	d, _ := v.Decimal()
	n, isInt := d.Int()
	floats := strings.Contains(c.typ, "real") || strings.Contains(c.typ, "float") || strings.Contains(c.typ, "double")
	switch {
	case c.holdsText():
		return d.String(), nil
	case isInt:
		return n, nil
	case survivesFloat(d), floats && !math.IsInf(d.Float(), 0):
		return d.Float(), nil
	case c.typ == "" || c.typ == "any" || strings.Contains(c.typ, "blob"):
		return d.Trim().String(), nil
	}
	if places, ok := c.places(); ok && strings.Contains(c.size, ",") && survivesFloat(d.Round(places)) { // as a server would
		return d.Round(places).Float(), nil
	}
	return nil, fmt.Errorf("%.40s has more digits than SQLite keeps in a column of type %s", d, c.typ)
}

func (*sqliteFile) selected(c column) string { return quote(c.name) }

func (*sqliteFile) value(value any, c column) any {
	switch v := value.(type) {
	case int64:
		if c.holdsDecimals() {
			return tuple.NewDecimal(v, 0)
		} else if strings.HasPrefix(c.typ, "bool") || c.declared == "bit" || c.declared == "bit(1)" {
			return readBoolean(v)
		}
	case float64:
		if c.holdsDecimals() {
			return sqlclient.ReadDecimal(strconv.FormatFloat(v, 'f', -1, 64))
		}
	case string:
		if strings.HasPrefix(c.typ, "json") {
			return sqlclient.ReadJSON(v)
		}
	case []byte:
		if c.holdsText() {
			return string(v)
		}
	}
	return value
}
