package sql

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// Limits on one statement to a server. SQLite has no round trips to save, and takes a row at a time.
const (
	mostArguments      = 10_000
	mostStatementBytes = 1 << 20
)

func (t *table) insertRows(ctx context.Context, tx transaction, rows []tuple.Tuple, renew func()) error {
	if t.db.file != nil {
		ctx = context.WithoutCancel(ctx) // the driver starts a goroutine for each statement that can be cancelled
	}
	nullKeys := len(t.key) > 0 && slices.ContainsFunc(rows, t.hasNullKey)
	if lock := t.db.lockNullKeys(t.db.quoteTable(t.name)); lock != "" && nullKeys {
		if _, err := tx.ExecContext(ctx, lock); err != nil {
			return err
		}
	}
	for len(rows) > 0 {
		fields := rows[0].Fields()
		count := slices.IndexFunc(rows, func(row tuple.Tuple) bool { return !slices.Equal(row.Fields(), fields) })
		if count < 0 {
			count = len(rows)
		}
		in := inserter{table: t, tx: tx, targets: t.targets(fields), nullKeys: nullKeys, renew: renew}
		if err := in.insert(ctx, rows[:count]); err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

// inserter stores rows that have the same fields.
type inserter struct {
	table    *table
	tx       transaction
	targets  []target
	nullKeys bool
	renew    func()
	// prepared is kept while batches have that many rows, so that the database parses it once.
	prepared     *sql.Stmt
	preparedRows int
	arguments    []any
}

func (in *inserter) insert(ctx context.Context, rows []tuple.Tuple) (err error) {
	defer in.unprepare()
	t := in.table
	_, isPostgres := t.db.dialect.(postgres)
	var bulk bulkInsert
	if isPostgres && len(rows) >= leastBulkRows {
		if bulk, err = t.postgresBulk(ctx, in.tx, in.targets); err != nil {
			return err
		}
	}
	most := mostArguments / len(in.targets)
	if t.db.file != nil {
		most = 1
	} else if bulk != nil {
		most = len(rows)
	}
	for len(rows) > 0 {
		batch := firstBatch(rows, most)
		rows = rows[len(batch):]
		if isPostgres {
			batch = lastOfEachKey(batch, t.key)
		}
		if in.nullKeys {
			if batch, err = t.takeNullKeys(ctx, in.tx.Tx, batch, in.renew); err != nil {
				return err
			}
		}
		in.renew()
		switch {
		case len(batch) == 0:
		case bulk != nil:
			err = bulk(ctx, in.tx, in.targets, batch)
		default: // a pooler may not keep PostgreSQL's prepared statements
			err = in.insertValues(ctx, batch, !isPostgres)
			if len(batch) == 1 && len(t.key) > 0 && metOtherRow(err) { // so that the server names the index
				err = t.updateOrInsert(ctx, in.tx.Tx, batch[0])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *inserter) insertValues(ctx context.Context, rows []tuple.Tuple, prepare bool) (err error) {
	t := in.table
	if in.arguments, err = t.appendArguments(in.arguments[:0], in.targets, rows); err != nil {
		return err
	}
	if !prepare {
		_, err = in.tx.ExecContext(ctx, t.upsertStatement(rows[0].Fields(), len(rows)), in.arguments...)
		return err
	}
	if in.preparedRows != len(rows) {
		in.unprepare()
		if in.prepared, err = in.tx.PrepareContext(ctx, t.upsertStatement(rows[0].Fields(), len(rows))); err != nil {
			return err
		}
		in.preparedRows = len(rows)
	}
	_, err = in.prepared.ExecContext(ctx, in.arguments...)
	return err
}

func (in *inserter) unprepare() {
	if in.prepared != nil {
		_ = in.prepared.Close() // a broken connection fails the next statement too
	}
}

// firstBatch returns the rows that go in one statement, which are at least one.
func firstBatch(rows []tuple.Tuple, most int) []tuple.Tuple {
	size := 0
	for i, row := range rows {
		size += len(row.Encoded())
		if i > 0 && (i >= most || size > mostStatementBytes) {
			return rows[:i]
		}
	}
	return rows
}

// lastOfEachKey leaves out the rows that a later one would replace. PostgreSQL updates a row only once in a statement.
// The rows have the same fields.
func lastOfEachKey(rows []tuple.Tuple, fields []string) []tuple.Tuple {
	if len(fields) == 0 {
		return rows
	}
	key, seen, last := tuple.NewKey(fields, rows[0].Fields()), make(map[string]bool, len(rows)), make([]tuple.Tuple, 0, len(rows))
	for _, row := range slices.Backward(rows) {
		if id := key.Of(row.Encoded()); !seen[id] {
			seen[strings.Clone(id)], last = true, append(last, row)
		}
	}
	slices.Reverse(last)
	return last
}
