package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/gale/gale/conf"
)

// maxReportRows is the most rows that a report prints.
const maxReportRows = 1000

var syntaxErrorPattern = regexp.MustCompile(`near .*: syntax error|incomplete input|unrecognized token: .*"`)

// checkSyntax finds a typing mistake now, and not after all the input has been read. Names it cannot check.
func checkSyntax(query string) error {
	// EXPLAIN would not keep a second statement from running.
	if query = strings.TrimRight(query, "; \t\n"); query == "" || strings.Contains(query, ";") {
		return nil
	}
	db, err := sql.Open("sqlite", "file::memory:")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec("EXPLAIN " + query); err != nil {
		if cause := syntaxErrorPattern.FindString(err.Error()); cause != "" {
			return errors.New(cause)
		}
	}
	return nil
}

// report prints a query's result as a table. Its connection cannot write.
func report(ctx context.Context, w io.Writer, at location, query string) error {
	db, err := at.openToRead()
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has changed nothing
	rows, err := tx.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	values := make([]any, len(types))
	for i, typ := range types {
		values[i] = typ.Name()
	}
	printRow(table, values)
	for count := 0; rows.Next(); count++ {
		if count == maxReportRows {
			fmt.Fprintf(table, "(only the first %d rows are shown)\n", maxReportRows)
			break
		}
		if err := scan(rows, values); err != nil {
			return err
		}
		printRow(table, readable(values, types))
	}
	if err := rows.Err(); err != nil {
		return err
	}
	_ = table.Flush() // into memory
	_, err = io.WriteString(w, text.String())
	return err
}

// readable leaves only a binary column's values as bytes. Drivers give bytes for text too.
func readable(values []any, types []*sql.ColumnType) []any {
	for i, value := range values {
		typ := types[i].DatabaseTypeName()
		binary := typ == "" || typ == "BYTEA" || strings.HasSuffix(typ, "BLOB") || strings.HasSuffix(typ, "BINARY")
		if raw, ok := value.([]byte); ok && !binary {
			values[i] = string(raw)
		}
	}
	return values
}

func printRow(w io.Writer, values []any) {
	cells := make([]string, len(values))
	for i, value := range values {
		switch value := value.(type) {
		case nil:
			cells[i] = "NULL"
		case []byte:
			cells[i] = fmt.Sprintf("x'%x'", value)
		case float64:
			cells[i] = strconv.FormatFloat(value, 'f', -1, 64)
		default:
			cells[i] = conf.Printable(fmt.Sprint(value))
		}
	}
	fmt.Fprintln(w, strings.Join(cells, "\t"))
}
