package main

import (
	"database/sql"
	"errors"

	_ "modernc.org/sqlite"

	"github.com/gale/gale/exec/topology"
)

// pool is a worker hook. It opens before any task, and closes after the last.
type pool struct{ db *sql.DB }

func (p *pool) Start(w *topology.Worker) (err error) {
	path := w.Config().String("database")
	if path == "" {
		return errors.New("give it a file for SQLite, with -c database=FILE")
	}
	if p.db, err = sql.Open("sqlite", path+"?_pragma=busy_timeout(5000)"); err != nil {
		return err
	}
	p.db.SetMaxOpenConns(2)
	if _, err := p.db.ExecContext(w.Context(), "CREATE TABLE IF NOT EXISTS squares (n INTEGER PRIMARY KEY, square INTEGER)"); err != nil {
		return errors.Join(err, p.db.Close())
	}
	w.SetResource("pool", p.db)
	return nil
}

func (p *pool) Shutdown() error { return p.db.Close() }
