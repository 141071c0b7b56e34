package sql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/gale/gale/exec/connector/internal/sqlclient"
)

// location is a parsed URL: a SQLite file's path, or a server's address.
type location struct {
	path   string
	server *url.URL
}

// locate reads no file, since those that a URL names are the worker's. Its errors never quote the URL, which may hold a password.
func locate(address string) (l location, err error) {
	switch scheme, _, _ := strings.Cut(address, ":"); scheme {
	case "sqlite":
		l.path, err = sqlitePath(address)
		return l, err
	case "postgres", "postgresql", "mysql", "mariadb":
		if l.server, err = sqlclient.ParseURL(address); err != nil {
			return l, err
		} else if l.isPostgres() {
			return l, sqlclient.CheckPostgresOptions(l.server.Query())
		}
		return l, checkMySQLOptions(l.server.Query())
	}
	return l, errors.New("url must start with sqlite:, postgres:// or mysql://")
}

func (l location) isPostgres() bool { return strings.HasPrefix(l.server.Scheme, "postgres") }

// open connects to no server yet.
func (l location) open() (*database, error) {
	if l.server == nil {
		return openSQLite(l.path)
	}
	return l.openServer(true)
}

// openToRead makes no file, and shares no connection with a writer.
func (l location) openToRead() (*database, error) {
	if l.server != nil {
		return l.openServer(false)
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

func (l location) openServer(writes bool) (d *database, err error) {
	var connector driver.Connector
	if d = (&database{name: l.server.Host + l.server.Path}); l.isPostgres() {
		d.dialect = postgres{}
		connector, err = connectPostgres(l.server, writes)
	} else {
		d.dialect = &mySQL{}
		connector, err = connectMySQL(l.server)
	}
	if err != nil {
		return nil, err
	}
	if l.server.Query().Get("sslmode") == "" {
		connector = advising{connector}
	}
	d.DB = sql.OpenDB(connector)
	return d, nil
}

func connectPostgres(address *url.URL, writes bool) (driver.Connector, error) {
	config, err := sqlclient.PostgresConfig(address, writes)
	if err != nil {
		return nil, err
	}
	return stdlib.GetConnector(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		return conn.PgConn().Exec(ctx, sqlclient.PostgresSession).Close()
	})), nil
}

// advising says what to add to a URL whose server fails the TLS that it gets by default.
type advising struct{ driver.Connector }

func (a advising) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := a.Connector.Connect(ctx)
	if errors.Is(err, mysql.ErrNoTLS) {
		return nil, sqlclient.ErrNoTLS
	}
	return conn, sqlclient.Advised(err)
}
