package sql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gale/gale/exec/tuple"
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

// readDecimal gives NaN and the infinities as floats, and a number with more digits than a decimal may have as text.
func readDecimal(text string) any {
	if d, err := tuple.ParseDecimal(text); err == nil {
		return d
	} else if f, err := strconv.ParseFloat(text, 64); err == nil && !strings.ContainsAny(text, "0123456789") {
		return f
	}
	return text
}

// decodeJSON leaves numbers as they are written.
func decodeJSON(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	ok = json.Valid([]byte(text)) && decoder.Decode(&value) == nil
	return value, ok
}

// readJSON gives text that is no JSON as it is. Only PostgreSQL rules that out.
func readJSON(text string) any {
	if value, ok := decodeJSON(text); ok {
		return tuple.FromExactJSON(value)
	}
	return text
}

// readSingle gives a float of 32 bits as the one of 64 that is written the same, so that 0.1 stays 0.1.
func readSingle(f float32) float64 {
	wide, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'e', -1, 32), 64) // it reads all that FormatFloat writes
	return wide
}

// readBoolean is for databases whose booleans are integers, and may be any.
func readBoolean(value any) any {
	if n, ok := value.(int64); ok && (n == 0 || n == 1) {
		return n == 1
	}
	return value
}
