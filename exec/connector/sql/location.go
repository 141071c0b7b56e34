package sql

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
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
		if l.server, err = url.Parse(address); err != nil || l.server.Opaque != "" || l.server.Fragment != "" || strings.Contains(l.server.Path, "@") {
			return l, fmt.Errorf("url must be like %s://USER:PASSWORD@HOST:PORT/DATABASE, with any / ? # or %% in the password percent-encoded", scheme)
		} else if l.isPostgres() {
			return l, checkPostgresOptions(l.server.Query())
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

// isLocal tells the hosts whose traffic never leaves this machine. Any other name could be made to lead anywhere.
func isLocal(host string) bool {
	ip := net.ParseIP(host)
	return host == "" || strings.HasPrefix(host, "/") || strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

// advising says what to add to a URL whose server fails the TLS that it gets by default.
type advising struct{ driver.Connector }

func (a advising) Connect(ctx context.Context) (driver.Conn, error) {
	const why = "a server on another machine must have verified TLS"
	conn, err := a.Connector.Connect(ctx)
	if _, answered := errors.AsType[*pgconn.PgError](err); answered { // a local server was tried without TLS too, and that is the cause
		return nil, err
	} else if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("%s; add sslrootcert=FILE to the url to trust its authority, or sslmode=require to encrypt without verifying: %w", why, unverified)
	} else if errors.Is(err, mysql.ErrNoTLS) || err != nil && strings.Contains(err.Error(), "server refused TLS") { // pgx has no value for it
		return nil, errors.New(why + ", and this one has none; add sslmode=disable to the url to connect without it")
	}
	return conn, err
}
