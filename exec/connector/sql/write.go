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
	deletes := slices.ContainsFunc(w.rows[from:to], t.deletes)
	if deletes {
		t.index(ctx)
	}
	// A transaction lasts as long as its context, so each exchange renews a timer in place of a deadline.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	renew := func() {}
	if t.db.file == nil {
		silence := time.AfterFunc(serverTime, func() { cancel(errSilent) })
		defer silence.Stop()
		renew = func() { silence.Reset(serverTime) }
	}
	err := w.transact(ctx, from, to, deletes, renew)
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		return errSilent
	}
	return err
}

var errSilent = fmt.Errorf("the server has not answered for %s", serverTime)

// transaction comes with its connection, for what only the driver can do.
type transaction struct {
	*sql.Tx
	conn *sql.Conn
}

func (w *write) transact(ctx context.Context, from, to int, deletes bool, renew func()) error {
	t := w.table
	conn, err := t.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: t.db.isolation()})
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
	store := t.insertRows
	if deletes {
		store = t.storeRows
	}
	if err := store(ctx, transaction{tx, conn}, w.rows[max(from, done):to], renew); err != nil {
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
