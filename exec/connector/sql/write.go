package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/exec/topology"
)

// write is the storing of one transaction's rows, in order.
type write struct {
	table *table
	mark  mark
	rows  []topology.Tuple
	// rows[:done] are stored or set aside. Refused are the next ones, which are set aside before the mark passes them.
	done    int
	refused []topology.Refusal
	refuse  func([]topology.Refusal) error
	// pause, if set, is when it stops between two database transactions, to be called again.
	pause time.Time
}

func (w *write) all(ctx context.Context) error {
	var err error
	if w.done < len(w.rows) {
		err = w.span(ctx, w.done, len(w.rows))
	}
	return errors.Join(err, w.setAside())
}

func (w *write) setAside() error {
	if len(w.refused) == 0 {
		return nil
	}
	err := w.refuse(w.refused)
	if err == nil {
		w.done, w.refused = w.done+len(w.refused), nil
	}
	return err
}

func (w *write) span(ctx context.Context, from, to int) error {
	err := w.insert(ctx, from, to)
	for again := 0; again < 5 && (errors.Is(err, errRetyped) || w.table.db.conflicted(err)); again++ { // another task was in the way
		w.table.columns = nil
		err = w.insert(ctx, from, to)
	}
	switch {
	case err == nil:
		w.done = to
	case !errors.As(err, new(refusal)):
		t := w.table
		t.columns, t.marked = nil, false // they may have been changed
		t.db.redial()
		return fmt.Errorf("write to table %s of %s: %w", quote(t.name), t.db.name, t.explain(err))
	case to-from == 1:
		w.refused = append(w.refused, topology.Refusal{Index: from, Input: w.rows[from], Cause: err})
	default:
		// A refusal can come at commit, or undo the whole transaction, so halving is the sure way to its row.
		if err := w.span(ctx, from, (from+to)/2); err != nil {
			return err
		}
		if !w.pause.IsZero() && time.Now().After(w.pause) {
			return fmt.Errorf("the database is slow: %d tuples wait for it", len(w.rows)-w.done)
		}
		return w.span(ctx, (from+to)/2, to)
	}
	return nil
}

func (w *write) insert(ctx context.Context, from, to int) error {
	t := w.table
	if err := t.db.checkInPlace(ctx); err != nil {
		return err
	}
	if err := t.create(ctx, w.rows); err != nil {
		return err
	}
	if err := t.widen(ctx, w.rows[from:to]); err != nil {
		return err
	}
	if err := t.createMarks(ctx, w.mark); err != nil {
		return err
	}
	t.index(ctx, w.rows[from:to])
	// A transaction lasts as long as its context, so each exchange renews a timer in place of a deadline.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	renew := func() {}
	if t.db.file == nil {
		silence := time.AfterFunc(serverTime, func() { cancel(errSilent) })
		defer silence.Stop()
		renew = func() { silence.Reset(serverTime) }
	}
	err := w.transact(ctx, from, to, renew)
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		return errSilent
	}
	return err
}

var errSilent = fmt.Errorf("the server has not answered for %s", serverTime)

func (w *write) transact(ctx context.Context, from, to int, renew func()) error {
	t := w.table
	tx, err := t.db.BeginTx(ctx, &sql.TxOptions{Isolation: t.db.isolation()})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	done, err := w.mark.advance(ctx, t.db, tx, to)
	if err != nil {
		return fmt.Errorf("%s: %w", marksTable, err)
	}
	if err := t.holdTypes(ctx, tx); err != nil {
		return err
	}
	if err := t.storeRows(ctx, tx, w.rows[max(from, done):to], renew); err != nil {
		return t.blame(err)
	}
	if err := w.setAside(); err != nil {
		return err
	}
	return t.blame(tx.Commit())
}

// refusal is an error that the values of some row caused.
type refusal struct{ error }

func (t *table) blame(err error) error {
	if err != nil && t.db.refuses(err) {
		return refusal{err}
	}
	return err
}

func (t *table) insertRows(ctx context.Context, tx *sql.Tx, rows []topology.Tuple, renew func()) (err error) {
	if t.db.file != nil {
		ctx = context.WithoutCancel(ctx) // the driver starts a goroutine for each statement that can be cancelled
	}
	if lock := t.db.lockNullKeys(t.db.quoteTable(t.name)); lock != "" && slices.ContainsFunc(rows, t.hasNullKey) {
		if _, err := tx.ExecContext(ctx, lock); err != nil {
			return err
		}
	}
	var statement *sql.Stmt
	var fields []string
	var arguments []any
	for len(rows) > 0 {
		batch := rows[:t.batchSize(rows)]
		rows = rows[len(batch):]
		if _, ok := t.db.dialect.(postgres); ok {
			batch = lastOfEachKey(batch, t.key)
		}
		if batch, err = t.takeNullKeys(ctx, tx, batch, renew); err != nil {
			return err
		} else if len(batch) == 0 {
			continue
		}
		if arguments, err = t.appendArguments(arguments[:0], batch); err != nil {
			return err
		}
		if renew(); t.db.file == nil {
			_, err = tx.ExecContext(ctx, t.insertStatement(batch[0].Fields(), len(batch)), arguments...)
		} else if statement == nil || !slices.Equal(fields, batch[0].Fields()) {
			fields = batch[0].Fields()
			statement, err = tx.PrepareContext(ctx, t.insertStatement(fields, 1))
		}
		if err == nil && statement != nil {
			_, err = statement.ExecContext(ctx, arguments...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Limits on one statement to a server. SQLite has no round trips to save, and takes a row at a time.
const (
	mostArguments      = 10_000
	mostStatementBytes = 1 << 20
)

// batchSize returns how many of the first rows go in one statement.
func (t *table) batchSize(rows []topology.Tuple) int {
	n, fields, size := 1, rows[0].Fields(), len(rows[0].Encoded())
	for ; t.db.file == nil && n < len(rows) && (n+1)*len(fields) <= mostArguments && slices.Equal(rows[n].Fields(), fields); n++ {
		if size += len(rows[n].Encoded()); size > mostStatementBytes {
			break
		}
	}
	return n
}

// lastOfEachKey leaves out the rows that a later one would replace. PostgreSQL updates a row only once in a statement.
func lastOfEachKey(rows []topology.Tuple, key []string) (last []topology.Tuple) {
	if len(key) == 0 {
		return rows
	}
	seen := map[string]bool{}
	for _, row := range slices.Backward(rows) {
		var id string
		for _, field := range key {
			id += row.Field(field).Canonical()
		}
		if !seen[id] {
			seen[id], last = true, append(last, row)
		}
	}
	slices.Reverse(last)
	return last
}
