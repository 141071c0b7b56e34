package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// marksTable says how far each task has come. A row of it changes in the same database transaction as the data.
const marksTable = "gale_marks"

var markKey = []string{"topology", "target", "component", "run", "part"}

// createMarks runs outside the data's transaction, which MySQL would commit.
func (t *table) createMarks(ctx context.Context, m mark) error {
	if t.marked || m.run == "" {
		return nil
	}
	// A user who may not make tables can be given this one ready made.
	columns, err := t.db.columns(ctx, t.db, marksTable)
	if err == nil && len(columns) == 0 {
		text := "TEXT"
		if _, ok := t.db.dialect.(*mySQL); ok {
			text = "VARBINARY(600)"
		}
		err = t.db.exec(ctx, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (topology %[2]s NOT NULL, target %[2]s NOT NULL, component %[2]s NOT NULL,
			run %[2]s NOT NULL, part INTEGER NOT NULL, number BIGINT NOT NULL, rows_done BIGINT NOT NULL, PRIMARY KEY (%s))`, marksTable, text, quoteAll(markKey)))
	}
	t.marked = err == nil
	return err
}

// mark names the transaction that is being written. Its run is empty under the acker, where nothing is kept.
type mark struct {
	topology, table, component, run string
	part                            int
	number                          uint64
}

// advance moves the mark to the end of a transaction's first rows, and returns how many of those were done already.
// Its first statement locks the mark, so nobody else can move it in between.
func (m mark) advance(ctx context.Context, db *database, tx *sql.Tx, rows int) (done int, err error) {
	if m.run == "" {
		return 0, nil
	}
	const where = ` WHERE topology = ? AND target = ? AND component = ? AND run = ? AND part = ?`
	key := []any{m.topology, m.target(db), m.component, m.run, m.part}
	_, err = tx.ExecContext(ctx, db.bind(`INSERT INTO `+marksTable+` VALUES (?, ?, ?, ?, ?, 0, 0)`+db.onConflict(markKey, []string{"part"})), key...)
	if err != nil {
		return 0, err
	}
	var number uint64
	switch err = tx.QueryRowContext(ctx, db.bind(`SELECT number, rows_done FROM `+marksTable+where), key...).Scan(&number, &done); {
	case err != nil:
		return 0, err
	case number > m.number || number == m.number && done >= rows:
		return rows, nil
	case number < m.number:
		done = 0
	}
	_, err = tx.ExecContext(ctx, db.bind(`UPDATE `+marksTable+` SET number = ?, rows_done = ?`+where), append([]any{int64(m.number), rows}, key...)...)
	return done, err
}

// target is one name for a table, though SQLite lets it be spelt in either letter case.
func (m mark) target(db *database) string {
	if db.file != nil {
		return strings.ToLower(m.table)
	}
	return m.table
}

var errRefilled = errors.New("its rows would be added again")

// checkFresh refuses to start from empty into a table that the topology has filled before, since each row would come twice.
func (m mark) checkFresh(ctx context.Context, db *database) error {
	for _, table := range []string{marksTable, m.table} {
		if columns, err := db.columns(ctx, db, table); len(columns) == 0 {
			return err
		}
	}
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	var runs, ours, rows int
	err := db.QueryRowContext(ctx, db.bind(`SELECT count(*), count(CASE WHEN run = ? THEN 1 END) FROM `+marksTable+` WHERE topology = ? AND target = ?`),
		m.run, m.topology, m.target(db)).Scan(&runs, &ours)
	if err == nil && runs > 0 && ours == 0 {
		err = db.QueryRowContext(ctx, `SELECT count(*) FROM (SELECT 1 FROM `+db.quoteTable(m.table)+` LIMIT 1) one`).Scan(&rows)
	}
	if rows > 0 {
		err = fmt.Errorf("topology %q has filled table %s of %s before and is now starting from empty, so %w; "+
			"empty the table, give it a key, or set append: true (and to carry on from one `gale run` to the next, give --data-dir)",
			m.topology, quote(m.table), db.name, errRefilled)
	}
	return err
}
