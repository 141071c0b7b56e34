package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// marksTable says how far each task has come. A row of it changes in the same database transaction as the data.
const marksTable = "gale_marks"

const createMarks = `CREATE TABLE IF NOT EXISTS ` + marksTable + ` (
	topology TEXT NOT NULL, target TEXT NOT NULL COLLATE NOCASE, component TEXT NOT NULL, run TEXT NOT NULL, part INTEGER NOT NULL,
	number INTEGER NOT NULL, rows_done INTEGER NOT NULL, PRIMARY KEY (topology, target, component, run, part))`

// mark names the transaction that is being written. Its run is empty under the acker, where nothing is kept.
type mark struct {
	topology, table, component, run string
	part                            int
	number                          uint64
}

// advance moves the mark to the end of a transaction's first rows, and returns how many of those were done already.
// The database transaction holds the write lock, so nobody else can move it in between.
func (m mark) advance(ctx context.Context, tx *sql.Tx, rows int) (done int, err error) {
	if m.run == "" {
		return 0, nil
	}
	if _, err := tx.ExecContext(ctx, createMarks); err != nil {
		return 0, err
	}
	var number uint64
	err = tx.QueryRowContext(ctx, `SELECT number, rows_done FROM `+marksTable+` WHERE (topology, target, component, run, part) = (?, ?, ?, ?, ?)`,
		m.topology, m.table, m.component, m.run, m.part).Scan(&number, &done)
	switch {
	case err != nil && !errors.Is(err, sql.ErrNoRows):
		return 0, err
	case number > m.number || number == m.number && done >= rows:
		return rows, nil
	case number < m.number:
		done = 0
	}
	_, err = tx.ExecContext(ctx, `INSERT OR REPLACE INTO `+marksTable+` VALUES (?, ?, ?, ?, ?, ?, ?)`,
		m.topology, m.table, m.component, m.run, m.part, m.number, rows)
	return done, err
}

// checkFresh refuses to start from empty into a table that the topology has filled before, since each row would come twice.
func (m mark) checkFresh(ctx context.Context, db *database) error {
	var tables int
	err := db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND (name = ? OR name = ? COLLATE NOCASE)`,
		marksTable, m.table).Scan(&tables)
	if err != nil || tables < 2 {
		return err
	}
	var refilled bool
	err = db.QueryRowContext(ctx, `SELECT count(*) > 0 AND NOT total(run = ?) AND EXISTS (SELECT 1 FROM `+quote(m.table)+`)
		FROM `+marksTable+` WHERE topology = ? AND target = ?`, m.run, m.topology, m.table).Scan(&refilled)
	if err == nil && refilled {
		err = fmt.Errorf("topology %q has filled table %s of %s before and is now starting from empty, so its rows would be added again; "+
			"empty the table, give it a key, or set append: true (and to carry on from one `gale run` to the next, give --data-dir)",
			m.topology, quote(m.table), db.path)
	}
	return err
}
