package sql

import (
	"database/sql"
	"strings"
)

// scan reads a row. Drivers give bytes for text too, so only a binary column's stay bytes.
func scan(rows *sql.Rows, values []any) error {
	targets := make([]any, len(values))
	for i := range values {
		targets[i] = &values[i]
	}
	types, err := rows.ColumnTypes()
	if err == nil {
		err = rows.Scan(targets...)
	}
	for i := 0; err == nil && i < len(values); i++ {
		typ := types[i].DatabaseTypeName()
		binary := typ == "" || typ == "BYTEA" || strings.HasSuffix(typ, "BLOB") || strings.HasSuffix(typ, "BINARY")
		if raw, ok := values[i].([]byte); ok && !binary {
			values[i] = string(raw)
		}
	}
	return err
}
