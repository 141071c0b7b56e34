// Package sql has bolts that write tuples to a table, and look them up in one, in SQLite, PostgreSQL or MySQL.
package sql

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

// Options say where a bolt writes.
type Options struct {
	// URL is sqlite:PATH, postgres://… or mysql://…. A file and its folders are made if they are missing.
	URL string
	// Table is made if it is missing, with one column a field.
	Table string
	// Key, when set, lists the fields on which a tuple replaces an earlier row.
	Key []string
	// Append lets a topology that starts from empty add to a table with no key that it has filled before.
	Append bool
	// Report, when set, is a query whose result is printed once input has ended.
	Report string
}

// Add adds a committer that stores each tuple as a row.
func Add(t *topology.Topology, id string, parallelism int, options Options,
	inputs ...topology.Input[topology.Tuple],
) (*topology.Component[topology.Tuple, topology.None], error) {
	at, err := locate(options.URL)
	if err != nil {
		return nil, &conf.Problem{Component: id, Key: "url", Message: err.Error()}
	}
	if options.Table == "" || strings.Contains(options.Table, "\x00") || strings.HasPrefix(strings.ToLower(options.Table), "sqlite_") ||
		strings.EqualFold(options.Table, marksTable) {
		return nil, &conf.Problem{Component: id, Key: "table", Message: fmt.Sprintf("a table cannot be named %q", options.Table)}
	}
	if err := checkSyntax(options.Report); err != nil && at.server == nil {
		return nil, &conf.Problem{Component: id, Key: "report", Message: "the report is not valid SQL: " + err.Error()}
	}
	unended := new(atomic.Int32)
	c := topology.AddBolt(t, id, parallelism, func() *sink { return &sink{options: options, at: at, unended: unended} }, inputs...)
	if at.server == nil {
		c.Writes(at.path)
	}
	if len(options.Key) == 0 {
		return c.Stateless().ReplacesRevisions(), nil
	}
	return c.Key(options.Key...).Stateless().KeepsLast().UpsertsRevisions(), nil
}

type sink struct {
	options Options
	at      location
	// unended counts the component's tasks in this process that are open and have not seen input end.
	unended *atomic.Int32
	ended   bool

	task  *topology.Task
	ctx   context.Context
	table table
	mark  mark
	// unchecked means that it starts from empty, and has yet to see that it would not fill the table again.
	unchecked bool
	gathered  topology.Bundle
	// resume is where a write that is tried again goes on. Under the acker it stands in for the mark.
	resume struct {
		of   topology.Transaction
		done int
	}
}

func (s *sink) Open(task *topology.Task) error {
	columns, err := columnsOf(task.Topology(), task.Component())
	if err != nil {
		return err
	}
	db, err := s.at.open()
	if err != nil {
		return err
	}
	s.mark = mark{topology: task.Topology().Name, table: s.options.Table, component: task.Component(), run: task.Run()}
	s.task, s.ctx, s.table = task, task.Context(), table{db: db, name: s.options.Table, key: s.options.Key, fields: columns, log: task.Log()}
	s.unchecked = task.StartsFromEmpty() && len(s.options.Key) == 0 && !s.options.Append
	if err := s.checkAtOpen(); err != nil {
		return errors.Join(err, db.release())
	}
	s.unended.Add(1)
	return nil
}

// checkAtOpen does not fail for a server's outage, which only delays.
func (s *sink) checkAtOpen() error {
	db := s.table.db
	if db.file != nil {
		if err := db.check(s.ctx); err != nil {
			return err
		}
		return s.checkFresh(s.ctx)
	}
	s.task.Probe(db.PingContext)
	ctx, cancel := context.WithTimeout(s.ctx, 3*time.Second)
	defer cancel()
	if err := s.checkFresh(ctx); errors.Is(err, errRefilled) {
		return err
	}
	return nil
}

func (s *sink) checkFresh(ctx context.Context) (err error) {
	if s.unchecked {
		err = s.mark.checkFresh(ctx, s.table.db)
		s.unchecked = err != nil
	}
	return err
}

// columnsOf returns the fields of all of a bolt's inputs.
func columnsOf(t *conf.Topology, bolt string) (columns []string, err error) {
	for _, in := range t.Component(bolt).Inputs {
		fields := t.Component(in.From).Stream(in.Stream).Fields
		if len(fields) == 0 {
			return nil, fmt.Errorf("%s has no fields to store", in.Source())
		}
		for _, field := range fields {
			if i := slices.IndexFunc(columns, func(c string) bool { return strings.EqualFold(c, field) }); i < 0 {
				columns = append(columns, field)
			} else if columns[i] != field {
				return nil, fmt.Errorf("the fields %q and %q would be one column, because SQL ignores letter case", columns[i], field)
			}
		}
	}
	return columns, nil
}

func (s *sink) Process(in topology.Tuple, out *topology.Out[topology.None]) error {
	if err := s.table.check(in); err != nil {
		return topology.Reject(err)
	}
	s.gathered.Add(in.WithChange(out.Change()))
	return nil
}

func (s *sink) Prepare() ([]byte, error) { return s.gathered.Take(), nil }

func (s *sink) Commit(txn topology.Transaction, prepared []byte) error {
	rows, err := topology.UnbundleInPlace(prepared)
	if err == nil {
		err = s.checkFresh(s.ctx)
	}
	if err != nil {
		return err
	}
	w := &write{table: &s.table, mark: s.mark, rows: rows, refuse: func(refusals []topology.Refusal) error { return s.task.Refuse(txn, refusals...) }}
	w.mark.run, w.mark.part, w.mark.number = txn.Run, txn.Part, txn.Number
	if txn.Run == "" { // under the acker a call that lasts counts as a hang, and one that waits does not
		w.pause = time.Now().Add(serverTime / 2)
	}
	if txn == s.resume.of {
		w.done = s.resume.done
	}
	err = w.all(s.ctx)
	s.resume.of, s.resume.done = txn, w.done
	return err
}

func (s *sink) Flush(reason topology.FlushReason, _ *topology.Out[topology.None]) error {
	if reason != topology.FlushEnded || !s.leave() {
		return nil
	}
	// A server's columns need types, which only tuples can give.
	if s.at.server == nil {
		if err := s.table.create(s.ctx, nil); err != nil {
			return fmt.Errorf("make the table: %w", err)
		}
	}
	if s.options.Report == "" {
		return nil
	}
	if err := report(s.ctx, os.Stdout, s.at, s.options.Report); err != nil {
		return fmt.Errorf("the report failed: %w", err)
	}
	return nil
}

// leave reports, once, whether this task was the last that had not seen input end.
func (s *sink) leave() (last bool) {
	if s.ended {
		return false
	}
	s.ended = true
	return s.unended.Add(-1) == 0
}

func (s *sink) Close() error {
	s.leave()
	return s.table.db.release()
}
