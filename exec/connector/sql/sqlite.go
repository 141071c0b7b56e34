package sql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/gale/gale/exec/tuple"
)

// sqlitePath returns the file that a URL names. Its errors never quote the URL, which may hold a password.
func sqlitePath(address string) (string, error) {
	path, ok := strings.CutPrefix(address, "sqlite:")
	switch path = strings.TrimPrefix(path, "//"); {
	case !ok:
		return "", errors.New("url must be sqlite:PATH; this version has no other database")
	case path == "" || path == ":memory:":
		return "", errors.New("url must name a file, as in sqlite:out.db")
	case strings.Contains(path, "?"):
		return "", errors.New("a sqlite: url is only a path, with no ?options")
	}
	return path, nil
}

// database is one SQLite file. The tasks of a process share it and take turns on its one connection,
// which is fairer and quicker than SQLite's own polling for the lock.
type database struct {
	*sql.DB
	path  string
	users int
	// file is what the connection has open. It belongs to whoever holds the connection.
	file os.FileInfo
}

var databases = struct {
	sync.Mutex
	byPath map[string]*database
}{byPath: map[string]*database{}}

func openDatabase(path string) (*database, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	databases.Lock()
	defer databases.Unlock()
	d := databases.byPath[path]
	if d == nil {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return nil, err
		}
		// The write-ahead log lets others read meanwhile; only FULL syncs it at each commit.
		address := url.URL{Scheme: "file", Path: path,
			RawQuery: "_txlock=immediate&_pragma=busy_timeout(2000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
		db, err := sql.Open("sqlite", address.String())
		if err != nil {
			return nil, err
		}
		db.SetMaxOpenConns(1)
		d = &database{DB: db, path: path}
		databases.byPath[path] = d
	}
	d.users++
	return d, nil
}

func (d *database) release() error {
	databases.Lock()
	defer databases.Unlock()
	if d.users--; d.users > 0 {
		return nil
	}
	delete(databases.byPath, d.path)
	return d.Close()
}

// check fails if the file cannot be used as a database. Another's lock will pass, so it is no failure.
func (d *database) check(ctx context.Context) error {
	_, err := d.ExecContext(ctx, "SELECT count(*) FROM sqlite_schema")
	if err == nil {
		err = d.checkInPlace(ctx)
	}
	if err != nil && codeOf(err) != sqlite3.SQLITE_BUSY {
		return fmt.Errorf("%s: %w", d.path, err)
	}
	return nil
}

// checkInPlace fails once, and drops the connection, if the open file is no longer the one at the path.
// SQLite would go on committing to it, and every row would be acked and lost.
func (d *database) checkInPlace(ctx context.Context) error {
	conn, err := d.Conn(ctx)
	if err != nil {
		return errors.Join(err, os.MkdirAll(filepath.Dir(d.path), 0o755)) // the folder may be gone too
	}
	defer conn.Close()
	info, err := os.Stat(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && (d.file == nil || os.SameFile(d.file, info)) {
		d.file = info
		return nil
	}
	d.file = nil
	// A renamed file has left its log behind, with its latest rows.
	_, err = conn.ExecContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // it returns that error
	return errors.Join(errors.New("the file was removed or renamed, so it is opened anew"), err)
}

func codeOf(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// refusesRow tells an error that one row's values cause from one that any row would meet.
func refusesRow(err error) bool {
	code := codeOf(err)
	return code == sqlite3.SQLITE_CONSTRAINT || code == sqlite3.SQLITE_MISMATCH || code == sqlite3.SQLITE_TOOBIG
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func typeOf(kind tuple.Kind) string {
	switch kind {
	case tuple.Bool:
		return "BOOLEAN"
	case tuple.Int:
		return "INTEGER"
	case tuple.Float:
		return "REAL"
	case tuple.Bytes:
		return "BLOB"
	default:
		return "TEXT"
	}
}

// argumentOf returns a value as SQLite stores it, or an error if SQLite would change it.
func argumentOf(v tuple.Value) (any, error) {
	switch v.Kind() {
	case tuple.Nil:
		return nil, nil
	case tuple.Bool:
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
	case tuple.Bytes:
		b, _ := v.Bytes()
		return b, nil
	case tuple.Time:
		t, _ := v.Time()
		return t.UTC().Format(time.RFC3339Nano), nil
	default:
		return v.String(), nil
	}
}
