package sql

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// columnsNamed returns each field's column, in order.
func (d *database) columnsNamed(ctx context.Context, table string, fields []string) (columns []column, _ error) {
	existing, err := d.columns(ctx, d, table)
	if err != nil {
		return nil, err
	} else if len(existing) == 0 {
		return nil, errors.New("there is no such table")
	}
	if my, ok := d.dialect.(*mySQL); ok {
		if err := my.findJSON(ctx, d, table, existing); err != nil {
			return nil, err
		}
	}
	byField, err := columnsFor(fields, existing)
	for _, field := range fields {
		columns = append(columns, byField[field])
	}
	return columns, err
}

func (d *database) selecting(table string, columns []column) string {
	return fmt.Sprintf("SELECT %s FROM %s", d.selectedAll(columns), d.quoteTable(table))
}

func (d *database) selectedAll(columns []column) string {
	var wanted []string
	for _, c := range columns {
		wanted = append(wanted, d.selected(c))
	}
	return strings.Join(wanted, ", ")
}

// read runs a query from selecting, and gives each row's values as a tuple takes them, for the length of the call.
func (d *database) read(ctx context.Context, query statement, columns []column, row func(values []any) error) error {
	return each(ctx, d, query, func(values []any) error {
		for i, c := range columns {
			values[i] = d.value(values[i], c)
		}
		return row(values)
	})
}

// readBoolean is for databases whose booleans are integers, and may be any.
func readBoolean(value any) any {
	if n, ok := value.(int64); ok && (n == 0 || n == 1) {
		return n == 1
	}
	return value
}
