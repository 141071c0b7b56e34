package sql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// column is what matters of a table's column.
type column struct {
	name string
	// declared is the whole type in lower case, such as "decimal(10,2) unsigned". Typ and size are its "decimal unsigned" and "10,2".
	declared, typ, size string
	// required means that a row cannot leave it out, and nullable that a null is stored as a null.
	required, nullable bool
}

func newColumn(name, declared string) column {
	c := column{name: name, declared: declared, typ: declared}
	if from, to := strings.Index(declared, "("), strings.LastIndex(declared, ")"); 0 <= from && from < to {
		c.typ, c.size = declared[:from]+declared[to+1:], declared[from+1:to]
	}
	return c
}

// base is the type's first word.
func (c column) base() string {
	word, _, _ := strings.Cut(c.typ, " ")
	return word
}

func (c column) holdsText() bool {
	return strings.Contains(c.typ, "char") || strings.HasSuffix(c.base(), "text")
}

func (c column) holdsDecimals() bool { return c.base() == "decimal" || c.base() == "numeric" }

// places returns the number of digits after the point, if the type gives one.
func (c column) places() (n int, ok bool) {
	n, err := strconv.Atoi(strings.TrimSpace(c.size[strings.Index(c.size, ",")+1:]))
	return n, err == nil
}

// querier is a pool, a connection or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, arguments ...any) (*sql.Rows, error)
}

// each runs a query, and gives each row's values as the driver has them.
func each(ctx context.Context, q querier, query statement, row func(values []any) error) error {
	rows, err := q.QueryContext(ctx, query.text, query.arguments...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	for values := make([]any, len(names)); err == nil && rows.Next(); {
		if err = scan(rows, values); err == nil {
			err = row(values)
		}
	}
	if err != nil {
		return err
	}
	return rows.Err()
}

func scan(rows *sql.Rows, values []any) error {
	targets := make([]any, len(values))
	for i := range values {
		targets[i] = &values[i]
	}
	return rows.Scan(targets...)
}

// columns returns none if there is no such table.
func (d *database) columns(ctx context.Context, q querier, table string) (columns []column, _ error) {
	ctx, cancel := d.bounded(ctx)
	defer cancel()
	query := d.columnsQuery(table)
	rows, err := q.QueryContext(ctx, query.text, query.arguments...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name, declared string
		var required, nullable bool
		if err := rows.Scan(&name, &declared, &required, &nullable); err != nil {
			return nil, err
		}
		c := newColumn(name, declared)
		c.required, c.nullable = required, nullable
		columns = append(columns, c)
	}
	return columns, rows.Err()
}

// columnsFor finds each field's column, in another letter case if need be.
func columnsFor(fields []string, existing []column) (map[string]column, error) {
	columns := map[string]column{}
	for _, field := range fields {
		for _, c := range existing {
			if c.name == field || columns[field].name == "" && strings.EqualFold(c.name, field) {
				columns[field] = c
			}
		}
		if columns[field].name == "" {
			return nil, fmt.Errorf("it has no column for the field %q", field)
		}
	}
	return columns, nil
}

// asText spells a value for a server. A time is in UTC, and cut to microseconds.
func asText(v tuple.Value, timeLayout string) string {
	if text, ok := v.Text(); ok {
		return text
	} else if at, ok := v.Time(); ok {
		return at.UTC().Truncate(time.Microsecond).Format(timeLayout)
	} else if v.Kind() == tuple.Float {
		return strings.Trim(v.String(), `"`) // JSON quotes NaN and the infinities
	}
	return v.String()
}

var secondsFraction = regexp.MustCompile(`:\d\d\.\d+`)

// cutTime drops the digits of a time that its column has no room for. A server would round them, perhaps into the next year.
func cutTime(text string, places int) string {
	return secondsFraction.ReplaceAllStringFunc(text, func(seconds string) string {
		return strings.TrimSuffix(seconds[:min(len(seconds), len(":00.")+places)], ".")
	})
}
