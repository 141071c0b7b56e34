package sql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// sqlitePath returns the file that a URL names. Its errors never quote the URL, which may hold a password.
func sqlitePath(address string) (string, error) {
	path := strings.TrimPrefix(strings.TrimPrefix(address, "sqlite:"), "//")
	switch {
	case path == "" || path == ":memory:":
		return "", errors.New("url must name a file, as in sqlite:out.db")
	case strings.Contains(path, "?"):
		return "", errors.New("a sqlite: url is only a path, with no ?options")
	}
	return path, nil
}

// sqliteFile is one file. The tasks of a process share it and take turns on its one connection,
// which is fairer and quicker than SQLite's own polling for the lock.
type sqliteFile struct {
	standardUpsert
	path  string
	users int
	// open is what the connection has open. It belongs to whoever holds the connection.
	open os.FileInfo
}

var databases = struct {
	sync.Mutex
	byPath map[string]*database
}{byPath: map[string]*database{}}

func openSQLite(path string) (*database, error) {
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
		file := &sqliteFile{path: path}
		d = &database{DB: db, dialect: file, name: path, file: file}
		databases.byPath[path] = d
	}
	d.file.users++
	return d, nil
}

func (d *database) releaseFile() error {
	databases.Lock()
	defer databases.Unlock()
	if d.file.users--; d.file.users > 0 {
		return nil
	}
	delete(databases.byPath, d.file.path)
	return d.Close()
}

// check fails if the file cannot be used as a database. Another's lock will pass, so it is no failure.
func (d *database) check(ctx context.Context) error {
	_, err := d.ExecContext(ctx, "SELECT count(*) FROM sqlite_schema")
	if err == nil {
		err = d.checkInPlace(ctx)
	}
	if err != nil && codeOf(err) != sqlite3.SQLITE_BUSY {
		return fmt.Errorf("%s: %w", d.file.path, err)
	}
	return nil
}

// checkInPlace fails once, and drops the connection, if the open file is no longer the one at the path.
// SQLite would go on committing to it, and every row would be acked and lost.
func (d *database) checkInPlace(ctx context.Context) error {
	if d.file == nil {
		return nil
	}
	conn, err := d.Conn(ctx)
	if err != nil {
		return errors.Join(err, os.MkdirAll(filepath.Dir(d.file.path), 0o755)) // the folder may be gone too
	}
	defer conn.Close()
	info, err := os.Stat(d.file.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && (d.file.open == nil || os.SameFile(d.file.open, info)) {
		d.file.open = info
		return nil
	}
	d.file.open = nil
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

// An expression of the table's that fails on a value has no code of its own.
func (*sqliteFile) refuses(err error) bool {
	code := codeOf(err)
	return code == sqlite3.SQLITE_CONSTRAINT || code == sqlite3.SQLITE_MISMATCH || code == sqlite3.SQLITE_TOOBIG ||
		code == sqlite3.SQLITE_ERROR && (strings.Contains(err.Error(), "malformed JSON") || strings.Contains(err.Error(), "integer overflow"))
}

func (*sqliteFile) conflicted(error) bool { return false }

func (*sqliteFile) placeholder(int) string { return "?" }

func (*sqliteFile) equals(c column, _ int) string { return quote(c.name) + " = ?" }
