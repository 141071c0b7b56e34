package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// dialect is all that differs between databases. Each quotes names with double quotes.
type dialect interface {
	// columnType types a new column by the kind of its values, which is Nil if that is not known.
	// Keys is how many columns the key has, if this is one of them.
	columnType(ctx context.Context, db *database, kind tuple.Kind, keys int) (string, error)
	// columns returns none if there is no such table.
	columns(ctx context.Context, db *database, table string) ([]column, error)
	// checks returns the table's check constraints, as columns that have only a name.
	checks(ctx context.Context, db *database, table string) ([]column, error)
	// argument returns a value as the driver takes it, or an error if the database would change it.
	argument(v tuple.Value, c column) (any, error)
	// placeholder stands for the nth argument, from 1.
	placeholder(n int) string
	// onConflict ends an INSERT so that it updates those columns of the row with the same key. All are quoted.
	onConflict(key, updated []string) string
	// refuses tells an error that one row's values cause from one that any row would meet.
	refuses(err error) bool
}

// column is what matters of a table's column. Its type is in lower case.
type column struct {
	name, typ string
	// required means that a row cannot leave it out.
	required bool
}

func (c column) holdsText() bool {
	return strings.Contains(c.typ, "char") || strings.HasSuffix(c.typ, "text")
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

// location is a parsed URL: a SQLite file's path, or a server's address.
type location struct {
	path   string
	server *url.URL
}

// locate's errors never quote the URL, which may hold a password.
func locate(address string) (l location, err error) {
	switch scheme, _, _ := strings.Cut(address, ":"); scheme {
	case "sqlite":
		l.path, err = sqlitePath(address)
		return l, err
	case "postgres", "postgresql", "mysql", "mariadb":
		if l.server, err = url.Parse(address); err != nil || l.server.Opaque != "" || l.server.Fragment != "" || strings.Contains(l.server.Path, "@") {
			return l, fmt.Errorf("url must be like %s://USER:PASSWORD@HOST:PORT/DATABASE, with any / ? # or %% in the password percent-encoded", scheme)
		}
		return l, nil
	}
	return l, errors.New("url must start with sqlite:, postgres:// or mysql://")
}

// open connects to no server yet.
func (l location) open() (*database, error) {
	if l.server == nil {
		return openSQLite(l.path)
	}
	open := openMySQL
	if strings.HasPrefix(l.server.Scheme, "postgres") {
		open = openPostgres
	}
	d, err := open(l.server)
	if err == nil {
		d.name = l.server.Host + l.server.Path
	}
	return d, err
}

// openToRead makes no file, and shares no connection with a writer.
func (l location) openToRead() (*database, error) {
	if l.server != nil {
		return l.open()
	}
	path, err := filepath.Abs(l.path)
	if err != nil {
		return nil, err
	}
	address := url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(5000)"}
	db, err := sql.Open("sqlite", address.String())
	file := &sqliteFile{path: path}
	return &database{DB: db, dialect: file, name: path, file: file}, err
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

// readColumns runs a query that gives each column's name, type, and whether it is required.
func (d *database) readColumns(ctx context.Context, query string, arguments ...any) (columns []column, _ error) {
	ctx, cancel := d.bounded(ctx)
	defer cancel()
	rows, err := d.QueryContext(ctx, query, arguments...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var c column
		if err := rows.Scan(&c.name, &c.typ, &c.required); err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	return columns, rows.Err()
}

// bind numbers the question marks of a statement that has no name of the user's in it.
func (d *database) bind(statement string) string {
	parts := strings.Split(statement, "?")
	for i := range parts[1:] {
		parts[i] += d.placeholder(i + 1)
	}
	return strings.Join(parts, "")
}

// quoteTable lets a dot end a server's schema.
func (d *database) quoteTable(name string) string {
	if schema, table, ok := strings.Cut(name, "."); ok && d.file == nil {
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
