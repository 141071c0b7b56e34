package sql

import (
	"context"
	"errors"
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
	rows, err := db.QueryContext(ctx, db.selecting(l.table, l.columns, columns))
	if err != nil {
		return err
	}
	defer rows.Close()
	for values := make([]any, len(l.columns)); rows.Next(); {
		if err := scan(rows, values); err != nil {
			return err
		} else if err := each(values); err != nil {
			return err
		}
	}
	return rows.Err()
}

// columnsNamed returns each field's column.
func (d *database) columnsNamed(ctx context.Context, table string, fields []string) (map[string]column, error) {
	existing, err := d.columns(ctx, d, table)
	if err != nil {
		return nil, err
	} else if len(existing) == 0 {
		return nil, errors.New("there is no such table")
	}
	return columnsFor(fields, existing)
}

func (d *database) selecting(table string, fields []string, columns map[string]column) string {
	var wanted []string
	for _, field := range fields {
		wanted = append(wanted, columns[field].name)
	}
	return fmt.Sprintf("SELECT %s FROM %s", quoteAll(wanted), d.quoteTable(table))
}
