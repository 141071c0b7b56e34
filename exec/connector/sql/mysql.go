package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/gale/gale/exec/tuple"
)

// mySQL has what differs between MySQL and MariaDB, once learn has been called.
type mySQL struct {
	// collation tells "a" from "A" and "a ", whose rows a key would otherwise merge.
	collation string
	isMariaDB bool
}

// mySQLDigits is how many a decimal may have, of which mostPlaces may follow its point.
const mySQLDigits = 65

func (m *mySQL) mostPlaces() int {
	if m.isMariaDB {
		return 38
	}
	return 30
}

func (m *mySQL) learn(ctx context.Context, db *database) error {
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	return db.QueryRowContext(ctx, `SELECT coalesce(max(collation_name), 'utf8mb4_bin'), version() LIKE '%MariaDB%'
		FROM information_schema.collations WHERE collation_name IN ('utf8mb4_0900_bin', 'utf8mb4_nopad_bin')`).Scan(&m.collation, &m.isMariaDB)
}

// An index holds 3,072 bytes.
func (m *mySQL) columnType(p profile, keys int) string {
	switch kind := p.kind(); {
	case kind == tuple.Bool:
		return "BOOLEAN"
	case kind == tuple.Int:
		return "BIGINT"
	case kind == tuple.Float:
		return "DOUBLE"
	case kind == tuple.Time:
		return "DATETIME(6)"
	case kind == tuple.DecimalKind && p.places <= m.mostPlaces() && p.whole+p.places <= mySQLDigits:
		return fmt.Sprintf("DECIMAL(%d,%d)", mySQLDigits, p.places)
	case keys == 0 && kind == tuple.Bytes:
		return "LONGBLOB"
	case keys == 0:
		return "LONGTEXT CHARACTER SET utf8mb4"
	case kind == tuple.Bytes:
		return fmt.Sprintf("VARBINARY(%d)", 3072/keys)
	}
	return fmt.Sprintf("VARCHAR(%d) CHARACTER SET utf8mb4 COLLATE %s", 768/keys, m.collation)
}

func (*mySQL) profileOf(c column, inKey bool) (p profile, ok bool) {
	switch {
	case c.declared == "tinyint(1)":
		return profileOfKinds(tuple.Bool), true
	case c.typ == "bigint":
		return profileOfKinds(tuple.Int), true
	case c.declared == "double":
		return profileOfKinds(tuple.Float), true
	case c.declared == "datetime(6)":
		return profileOfKinds(tuple.Time), true
	case c.typ == "decimal" && strings.HasPrefix(c.size, fmt.Sprint(mySQLDigits, ",")):
		p = profileOfKinds(tuple.DecimalKind)
		p.places, ok = c.places()
	case c.typ == "longtext", c.typ == "varchar" && inKey, c.declared == halfWidened:
		return profileOfKinds(tuple.String), true
	}
	return p, ok // bytes hold any value, so such a column needs no watching
}

const mySQLTable = `table_schema = coalesce(?, database()) AND table_name = ?`

func mySQLName(table string) []any {
	if schema, name, ok := strings.Cut(table, "."); ok {
		return []any{schema, name}
	}
	return []any{nil, table}
}

// halfWidened is the comment, and stands for the type, of a column whose booleans are text but may still be 0 and 1.
const halfWidened = "gale_spelling_booleans"

func (*mySQL) columnsQuery(table string) statement {
	return statement{`SELECT column_name, CASE WHEN column_comment = '` + halfWidened + `' THEN column_comment
		WHEN data_type IN ('enum', 'set') THEN column_type ELSE lower(column_type) END,
		is_nullable = 'NO' AND column_default IS NULL AND extra = '', is_nullable = 'YES' AND extra NOT LIKE '%auto_increment%'
		FROM information_schema.columns WHERE ` + mySQLTable + ` ORDER BY ordinal_position`, mySQLName(table)}
}

func (*mySQL) checksQuery(table string) statement {
	return statement{`SELECT constraint_name FROM information_schema.table_constraints WHERE ` + mySQLTable + ` AND constraint_type = 'CHECK'`, mySQLName(table)}
}

func (*mySQL) lockOut(table string) (lock []string, unlock string) {
	return []string{"LOCK TABLES " + table + " WRITE"}, "UNLOCK TABLES"
}

func (*mySQL) lockTypes(table string) string {
	return "SELECT 1 FROM " + table + " WHERE 1 = 0 FOR UPDATE"
}

// At this level an UPDATE that finds no row locks the gap where it would be, so a null key needs no other lock.
func (*mySQL) isolation() sql.IsolationLevel { return sql.LevelRepeatableRead }
func (*mySQL) lockNullKeys(string) string    { return "" }

// Booleans become text in three steps that each commit. Whoever finds the first done does the rest.
func (*mySQL) widen(ctx context.Context, conn *sql.Conn, _ string, w widening) error {
	name := quote(w.column.name)
	modify := fmt.Sprintf("ALTER TABLE %s MODIFY %s ", w.table, name)
	spell := fmt.Sprintf("UPDATE %s SET %s = if(%[2]s = '1', 'true', 'false') WHERE %[2]s IN ('0', '1')", w.table, name)
	switch {
	case w.from == tuple.Nil:
		return execAll(ctx, conn, modify+w.typ+", DROP CONSTRAINT "+w.check)
	case w.from == tuple.Bool:
		return execAll(ctx, conn, modify+"VARCHAR(5) COMMENT '"+halfWidened+"'", spell, modify+w.typ)
	case w.column.declared == halfWidened:
		return execAll(ctx, conn, spell, modify+w.typ)
	}
	return execAll(ctx, conn, modify+w.typ)
}

// findJSON gives MariaDB's JSON columns, which it lists as text with a check, the type that MySQL's have.
func (m *mySQL) findJSON(ctx context.Context, db *database, table string, columns []column) error {
	if !slices.ContainsFunc(columns, func(c column) bool { return c.typ == "longtext" }) {
		return nil
	} else if err := m.learn(ctx, db); err != nil || !m.isMariaDB {
		return err
	}
	return each(ctx, db, statement{`SELECT check_clause FROM information_schema.check_constraints
		WHERE constraint_schema = coalesce(?, database()) AND table_name = ?`, mySQLName(table)}, func(values []any) error {
		clause := fmt.Sprintf("%s", values[0])
		for i, c := range columns {
			if clause == "json_valid("+quote(c.name)+")" || clause == "json_valid(`"+strings.ReplaceAll(c.name, "`", "``")+"`)" {
				columns[i] = newColumn(c.name, "json")
			}
		}
		return nil
	})
}

// checkKey fails unless a unique index has just the key's columns. With none, MySQL would quietly add rows.
func (*mySQL) checkKey(ctx context.Context, db *database, table string, key []string) error {
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	arguments := append(mySQLName(table), len(key))
	for _, name := range key {
		arguments = append(arguments, name)
	}
	err := db.QueryRowContext(ctx, `SELECT 1 FROM information_schema.statistics WHERE `+mySQLTable+` AND non_unique = 0 GROUP BY index_name
		HAVING count(*) = ? AND count(*) = sum(column_name IN (?`+strings.Repeat(", ?", len(key)-1)+`))`, arguments...).Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return errNoIndex
	}
	return err
}

func (*mySQL) placeholder(int) string { return "?" }

// A decimal and text would be compared as floats.
func (*mySQL) equals(c column, _ int) string {
	if places, ok := c.places(); ok && c.holdsDecimals() {
		return fmt.Sprintf("%s = CAST(? AS DECIMAL(%d,%d))", quote(c.name), mySQLDigits, places)
	}
	return quote(c.name) + " = ?"
}

// MySQL updates whichever row collides, on any unique index. So the first assignment overflows unless that row has the key.
func (*mySQL) onConflict(key, updated []string) string {
	var same []string
	for _, name := range key {
		same = append(same, fmt.Sprintf("%s <=> VALUES(%[1]s)", name))
	}
	clause := fmt.Sprintf(" ON DUPLICATE KEY UPDATE %s = if(18446744073709551615 + (NOT (%s)), %[1]s, NULL)", key[0], strings.Join(same, " AND "))
	return strings.TrimSuffix(clause+", "+assignments(updated, "VALUES(%s)"), ", ")
}

// metOtherRow reports whether an error may be that of onConflict.
func metOtherRow(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && e.Number == 1690
}

// rowErrors are those that one row causes, but that have no class which says so.
var rowErrors = []uint16{
	1118, 1153, 1301, // too large for a page or a packet
	1265, 1300, 1366, 1411, // a wrong or truncated value
	1267, 1270, 1271, 1977, 3854, 3988, // text that its column's character set lacks
	1369, 3819, // a view's or a table's check
	1526, 1591, 1748, // no partition for it
	1172, 1329, 1643, 1644, // a trigger's query, or its SIGNAL
}

// The classes are a subquery with several rows, bad data, and a broken constraint.
func (*mySQL) refuses(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return errors.Is(err, mysql.ErrPktTooLarge)
	}
	class := string(e.SQLState[:2])
	return class == "21" || class == "22" || class == "23" || class == "45" || slices.Contains(rowErrors, e.Number) || strings.Contains(e.Message, "max_allowed_packet")
}

func (*mySQL) conflicted(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && e.Number == 1213
}

// Class 42 has a missing privilege and an index that the new type cannot have. The numbers are a foreign key's.
func (m *mySQL) cannotWiden(err error) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && (string(e.SQLState[:2]) == "42" || slices.Contains([]uint16{1025, 1832, 1833, 3780}, e.Number) || m.refuses(err))
}
