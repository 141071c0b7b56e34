package sql

import (
	"context"
	"fmt"
)

// Listing reads some columns of a whole table or view.
type Listing struct {
	at      location
	table   string
	columns []string
}

// NewListing connects to nothing yet. Its error is about the URL, and does not quote it.
func NewListing(url, table string, columns []string) (Listing, error) {
	at, err := locate(url)
	return Listing{at, table, columns}, err
}

// File returns the path of a SQLite database, or "" for a server.
func (l Listing) File() string { return l.at.path }

// Read gives each row's values, for the length of the call. It connects each time, and so follows a file that was replaced.
func (l Listing) Read(ctx context.Context, each func(values []any) error) error {
	db, err := l.at.openToRead()
	if err != nil {
		return err
	}
	defer db.Close()
	if err := l.read(ctx, db, each); err != nil {
		return fmt.Errorf("read table %s of %s: %w", quote(l.table), db.name, err)
	}
	return nil
}

func (l Listing) read(ctx context.Context, db *database, each func([]any) error) error {
	columns, err := db.columnsNamed(ctx, l.table, l.columns)
	if err != nil {
		return err
	}
	return db.read(ctx, statement{text: db.selecting(l.table, columns)}, columns, each)
}
