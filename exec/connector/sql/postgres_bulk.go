package sql

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/gale/gale/exec/tuple"
)

// leastBulkRows is how many rows repay a bulk statement's look at the catalog. It must be above 1: see suspect.
const leastBulkRows = 16

// bulkInsert stores rows that have the same fields, and no key twice.
type bulkInsert func(ctx context.Context, tx transaction, targets []target, rows []tuple.Tuple) error

// postgresBulk returns the fastest statement that does to the table just what INSERT … VALUES would, or nil if that is the only one.
func (t *table) postgresBulk(ctx context.Context, tx transaction, targets []target) (bulkInsert, error) {
	if len(t.key) == 0 {
		if ok, err := t.takesCopy(ctx, tx, targets); err != nil {
			return nil, suspect(err)
		} else if ok {
			return t.copyRows, nil
		}
	}
	if slices.ContainsFunc(targets, func(c target) bool { return !slices.Contains(unnestedTypes, c.typ) }) {
		return nil, nil
	}
	return t.unnestRows, nil
}

// suspect takes any lasting error of a bulk statement for a refusal. The rows are then halved until they go by a plain INSERT,
// so only that ever rejects a row or makes the bolt wait, and a server that lacks a bulk statement still gets its rows.
func suspect(err error) error {
	if e, _ := answerOf(err); e != nil {
		return refusal{err}
	}
	return err
}

// takesCopy rules out views and row-level security, which COPY refuses, and rules and GENERATED ALWAYS, which it would ignore.
func (t *table) takesCopy(ctx context.Context, tx transaction, targets []target) (ok bool, err error) {
	var names []string
	for _, c := range targets {
		names = append(names, c.name)
	}
	err = tx.QueryRowContext(ctx, `SELECT count(*) > 0 FROM pg_class c WHERE oid = to_regclass($1) AND relkind IN ('r', 'p') AND NOT relhasrules AND NOT relrowsecurity
		AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attidentity = 'a' AND attname::text = ANY($2::text[]))`, quoteQualified(t.name), names).Scan(&ok)
	return ok, err
}

// onPostgres lends the transaction's connection, as the driver has it.
func (tx transaction) onPostgres(use func(*pgconn.PgConn) error) error {
	return tx.conn.Raw(func(conn any) error { return use(conn.(*stdlib.Conn).Conn().PgConn()) })
}

func (t *table) copyRows(ctx context.Context, tx transaction, targets []target, rows []tuple.Tuple) error {
	text := &copyText{db: t.db, targets: targets, rows: rows}
	err := tx.onPostgres(func(conn *pgconn.PgConn) error {
		_, err := conn.CopyFrom(ctx, text, "COPY "+t.heading(rows[0].Fields())+" FROM STDIN")
		return err
	})
	// Only once the server has answered is the driver sure to have stopped reading.
	if _, answered := errors.AsType[*pgconn.PgError](err); answered && text.err != nil {
		return text.err
	}
	return suspect(err)
}

// copyText spells rows as they are read, so that the server works on the first while the rest are spelt.
type copyText struct {
	db      *database
	targets []target
	rows    []tuple.Tuple
	spelt   bytes.Buffer
	err     error
}

func (c *copyText) Read(p []byte) (int, error) {
	for ; len(c.rows) > 0 && c.spelt.Len() < len(p); c.rows = c.rows[1:] {
		line, i := c.spelt.AvailableBuffer(), 0
		for _, value := range c.rows[0].All() {
			var null bool
			if line, null, c.err = c.targets[i].appendPostgres(line, c.db, value, appendEscaped); c.err != nil {
				return 0, c.err
			} else if null {
				line = append(line, `\N`...)
			}
			line, i = append(line, '\t'), i+1
		}
		line[len(line)-1] = '\n'
		c.spelt.Write(line)
	}
	return c.spelt.Read(p)
}

// copyEscapes has, for each byte that needs a backslash, what follows that.
var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendEscaped(buf []byte, text string) []byte {
	from := 0
	for i := range len(text) {
		if escape := copyEscapes[text[i]]; escape != 0 {
			buf, from = append(append(buf, text[from:i]...), '\\', escape), i+1
		}
	}
	return append(buf, text[from:]...)
}

// unnestedTypes read text in a cast as they would an argument. The cast leaves out the column's size, since it would cut text to fit.
var unnestedTypes = []string{"boolean", "smallint", "integer", "bigint", "numeric", "real", "double precision", "text", "character varying", "bytea",
	"timestamp with time zone", "timestamp without time zone", "date", "json", "jsonb", "uuid", "inet"}

// unnestRows sends an array of text for each column. Unlike COPY it can update rows, with no temporary table.
func (t *table) unnestRows(ctx context.Context, tx transaction, targets []target, rows []tuple.Tuple) error {
	arrays, err := t.textArrays(targets, rows)
	if err != nil {
		return err
	}
	// In FROM, unnest would first store all its items.
	selected := make([]string, len(targets))
	for i, c := range targets {
		selected[i] = fmt.Sprintf("unnest($%d::text[])::%s", i+1, c.typ)
	}
	fields := rows[0].Fields()
	text := "INSERT INTO " + t.heading(fields) + " SELECT " + strings.Join(selected, ", ") + t.upsertClause(fields)
	err = tx.onPostgres(func(conn *pgconn.PgConn) error {
		_, err := conn.ExecParams(ctx, text, arrays, nil, []int16{pgtype.BinaryFormatCode}, nil).Close()
		return err
	})
	// The casts must be to the columns' present types. If gale guessed any, holdTypes has seen to that. Otherwise the INSERT has the first lock.
	if len(t.guessed) == 0 {
		if err == nil {
			return t.checkTypes(ctx, tx.Tx)
		}
		t.columns = nil
	}
	return suspect(err)
}

// textArrays gives each column in the binary form of a text[], which the server reads several times faster than its text.
func (t *table) textArrays(targets []target, rows []tuple.Tuple) ([][]byte, error) {
	const nullLength = math.MaxUint32
	arrays := make([][]byte, len(targets))
	for i := range arrays {
		arrays[i] = make([]byte, 0, len(rows)*(len(rows[0].At(i).Encoded())+16))
		// It has one dimension, may have nulls, and counts its items from 1.
		for _, word := range []uint32{1, 1, pgtype.TextOID, uint32(len(rows)), 1} {
			arrays[i] = binary.BigEndian.AppendUint32(arrays[i], word)
		}
	}
	for _, row := range rows {
		i := 0
		for _, value := range row.All() {
			at := len(arrays[i])
			array, null, err := targets[i].appendPostgres(binary.BigEndian.AppendUint32(arrays[i], nullLength), t.db, value, appendPlain)
			if err != nil {
				return nil, err
			} else if !null {
				binary.BigEndian.PutUint32(array[at:], uint32(len(array)-at-4))
			}
			arrays[i] = array
			i++
		}
	}
	return arrays, nil
}

func appendPlain(buf []byte, text string) []byte { return append(buf, text...) }

// appendPostgres adds a value's argument, which is text or null. For the usual kind it allocates nothing.
func (c *target) appendPostgres(buf []byte, db *database, v tuple.Value, appendText func([]byte, string) []byte) (_ []byte, null bool, _ error) {
	switch kind := v.Kind(); {
	case kind == tuple.Nil, kind != c.usual:
	case kind == tuple.String:
		text, _ := v.Text()
		return appendText(buf, text), false, nil
	case kind == tuple.Time:
		return utc(v).AppendFormat(buf, c.layout), false, nil
	default:
		if n, fits := v.Int(); fits {
			return strconv.AppendInt(buf, n, 10), false, nil
		}
	}
	argument, err := c.argument(db, v)
	text, isText := argument.(string)
	return appendText(buf, text), !isText, err
}
