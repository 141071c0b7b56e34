package sql

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// dialect is all that differs between databases. Each quotes names with double quotes.
type dialect interface {
	typing
	// columnsQuery gives each column's name and type, and whether it is required and nullable.
	columnsQuery(table string) statement
	// argument returns a value as the driver takes it, or an error if the database would change it.
	argument(v tuple.Value, c column) (any, error)
	// selected is the expression that reads a column, and value turns what the driver gives for that into what a tuple takes.
	selected(c column) string
	value(value any, c column) any
	// placeholder stands for the nth argument, from 1, and equals compares a column with that.
	placeholder(n int) string
	equals(c column, n int) string
	// onConflict ends an INSERT so that it updates those columns of the row with the same key. All are quoted.
	onConflict(key, updated []string) string
	// holds is true of a column in which a value was stored. Each call of argument adds the value, and returns its placeholder.
	holds(c column, argument func() string) string
	deleteOne(quotedTable, where string) string
	makeIndex(name, quotedTable string, columns []column) []string
	// A transaction of that isolation, which has run lockNullKeys unless it is "", cannot add a null key that another is adding.
	isolation() sql.IsolationLevel
	lockNullKeys(quotedTable string) string
	// refuses tells an error that one row's values cause from one that any row would meet. Conflicted tells a deadlock.
	refuses(err error) bool
	conflicted(err error) bool
}

// typing is how a database's columns get their types from values.
type typing interface {
	// columnType is told how many columns the key has, if this is one of them.
	columnType(p profile, keys int) string
	// profileOf is the reverse. It fails for a type that gale never gives.
	profileOf(c column, inKey bool) (profile, bool)
	// checksQuery gives the names of a table's check constraints.
	checksQuery(table string) statement
	// lockOut gives one connection the table to itself. In a transaction, lockTypes keeps that from happening, or is "".
	lockOut(quotedTable string) (lock []string, unlock string)
	lockTypes(quotedTable string) string
	// widen runs under lockOut. CannotWiden tells its errors that waiting would not mend.
	widen(ctx context.Context, conn *sql.Conn, table string, w widening) error
	cannotWiden(err error) bool
}

type statement struct {
	text      string
	arguments []any
}

// serverTime bounds each exchange with a server, so that one which has stopped answering is an outage.
const serverTime = 20 * time.Second

// database is a pool of connections, and the way to speak to them.
type database struct {
	*sql.DB
	dialect
	// name is for messages. It has no password.
	name string
	// file is nil for a server.
	file *sqliteFile
}

// redial drops a server's connections. After a failover they lead to a replica, and new ones to the primary.
func (d *database) redial() {
	if d.file == nil {
		d.SetMaxIdleConns(0)
		d.SetMaxIdleConns(2)
	}
}

func (d *database) release() error {
	if d.file != nil {
		return d.releaseFile()
	}
	return d.Close()
}

// bounded returns the context for one exchange. A file has no need of a limit, and a driver pays for each.
func (d *database) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if d.file != nil {
		return context.WithoutCancel(ctx), func() {}
	}
	return context.WithTimeout(ctx, serverTime)
}

func (d *database) exec(ctx context.Context, statement string) error {
	ctx, cancel := d.bounded(ctx)
	defer cancel()
	_, err := d.ExecContext(ctx, statement)
	return err
}

// bind numbers the question marks of a statement that has no name of the user's in it.
func (d *database) bind(statement string) string {
	parts := strings.Split(statement, "?")
	for i := range parts[1:] {
		parts[i] += d.placeholder(i + 1)
	}
	return strings.Join(parts, "")
}

func (d *database) quoteTable(name string) string {
	if d.file != nil {
		return quote(name)
	}
	return quoteQualified(name)
}

// quoteQualified lets a dot end a server's schema.
func quoteQualified(name string) string {
	if schema, table, ok := strings.Cut(name, "."); ok {
		return quote(schema) + "." + quote(table)
	}
	return quote(name)
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteEach(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return quoted
}

func quoteAll(names []string) string { return strings.Join(quoteEach(names), ", ") }

// standardUpsert is onConflict for SQLite and PostgreSQL.
type standardUpsert struct{}

func (standardUpsert) onConflict(key, updated []string) string {
	clause := " ON CONFLICT (" + strings.Join(key, ", ") + ") DO "
	if len(updated) == 0 {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET " + assignments(updated, "excluded.%s")
}

func assignments(columns []string, value string) string {
	set := make([]string, len(columns))
	for i, name := range columns {
		set[i] = name + " = " + fmt.Sprintf(value, name)
	}
	return strings.Join(set, ", ")
}
