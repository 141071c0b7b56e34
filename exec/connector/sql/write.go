package sql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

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
}

func (w *write) all(ctx context.Context) error {
	if err := w.span(ctx, w.done, len(w.rows)); err != nil {
		return err
	}
	return w.setAside()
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
	switch err := w.insert(ctx, from, to); {
	case err == nil:
		w.done = to
	case !refusesRow(err):
		t := w.table
		t.exists = false // it may have been dropped
		return fmt.Errorf("write to table %s of %s: %w", quote(t.name), t.db.path, t.explain(err))
	case to-from == 1:
		w.refused = append(w.refused, topology.Refusal{Index: from, Input: w.rows[from], Cause: err})
	default:
		// A refusal can come at commit, or undo the whole transaction, so halving is the sure way to its row.
		if err := w.span(ctx, from, (from+to)/2); err != nil {
			return err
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
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	done, err := w.mark.advance(ctx, tx, to)
	if err != nil {
		return err
	}
	if err := t.insertRows(ctx, tx, w.rows[max(from, done):to]); err != nil {
		return err
	}
	if err := w.setAside(); err != nil {
		return err
	}
	return tx.Commit()
}

func (t *table) insertRows(ctx context.Context, tx *sql.Tx, rows []topology.Tuple) (err error) {
	var statement *sql.Stmt
	var fields []string
	var arguments []any
	// The driver starts a goroutine for each statement that can be cancelled; the transaction already can be.
	uncancelled := context.WithoutCancel(ctx)
	for _, row := range rows {
		if statement == nil || !slices.Equal(fields, row.Fields()) {
			fields = row.Fields()
			if statement, err = tx.PrepareContext(ctx, t.insertStatement(fields)); err != nil {
				return err
			}
		}
		arguments = arguments[:0]
		for _, value := range row.All() {
			argument, _ := argumentOf(value) // check has passed it
			arguments = append(arguments, argument)
		}
		if _, err := statement.ExecContext(uncancelled, arguments...); err != nil {
			return err
		}
	}
	return nil
}
