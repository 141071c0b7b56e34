// Package sql has a bolt that writes tuples to a table of an embedded SQLite database.
package sql

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

// Limits on one transaction.
const (
	maxBatchRows  = 5000
	maxBatchBytes = 8 << 20
)

// Options say where a bolt writes.
type Options struct {
	// URL is sqlite:PATH. The file and its folders are made if they are missing.
	URL string
	// Table is made if it is missing, with one column a field.
	Table string
	// Key, when set, lists the fields on which a tuple replaces an earlier row.
	Key []string
	// Report, when set, is a query whose result is printed once input has ended.
	Report string
}

// Add adds a bolt that stores each tuple as a row, and acks it once that is committed.
func Add(t *topology.Topology, id string, parallelism int, options Options,
	inputs ...topology.Input[topology.Tuple],
) (*topology.Component[topology.Tuple, topology.None], error) {
	path, err := sqlitePath(options.URL)
	if err != nil {
		return nil, &conf.Problem{Component: id, Key: "url", Message: err.Error()}
	}
	if options.Table == "" || strings.Contains(options.Table, "\x00") || strings.HasPrefix(strings.ToLower(options.Table), "sqlite_") {
		return nil, &conf.Problem{Component: id, Key: "table", Message: fmt.Sprintf("SQLite cannot have a table named %q", options.Table)}
	}
	if err := checkSyntax(options.Report); err != nil {
		return nil, &conf.Problem{Component: id, Key: "report", Message: "the report is not valid SQL: " + err.Error()}
	}
	unended := new(atomic.Int32)
	return topology.AddBolt(t, id, parallelism, func() *sink { return &sink{options: options, path: path, unended: unended} }, inputs...).
		Key(options.Key...).Writes(path).Stateless(), nil
}

type sink struct {
	options Options
	path    string
	// unended counts the component's tasks in this process that are open and have not seen input end.
	unended *atomic.Int32
	ended   bool

	ctx   context.Context
	table table
	rows  []row
	held  []topology.Held // one a row
	bytes int
}

func (s *sink) Open(task *topology.Task) error {
	columns, err := columnsOf(task.Topology(), task.Component())
	if err != nil {
		return err
	}
	db, err := openDatabase(s.path)
	if err != nil {
		return err
	}
	if err := db.check(task.Context()); err != nil {
		return errors.Join(err, db.release())
	}
	s.ctx, s.table = task.Context(), table{db: db, name: s.options.Table, key: s.options.Key, columns: columns}
	s.unended.Add(1)
	return nil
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

// Process makes room before it takes the tuple, so that it can be called again while the database is unavailable.
func (s *sink) Process(in topology.Tuple, out *topology.Out[topology.None]) error {
	if len(s.rows) >= maxBatchRows || s.bytes >= maxBatchBytes {
		if err := s.write(out); err != nil {
			return err
		}
	}
	r, err := s.table.rowOf(in)
	if err != nil {
		return topology.Reject(err)
	}
	s.rows, s.held, s.bytes = append(s.rows, r), append(s.held, out.Hold()), s.bytes+len(in.Encoded())
	return nil
}

func (s *sink) Flush(reason topology.FlushReason, out *topology.Out[topology.None]) error {
	if err := s.write(out); err != nil || reason != topology.FlushEnded || !s.leave() {
		return err
	}
	if err := s.table.create(s.ctx, nil); err != nil {
		return fmt.Errorf("make the table: %w", err)
	}
	if s.options.Report == "" {
		return nil
	}
	if err := report(s.ctx, os.Stdout, s.table.db.path, s.options.Report); err != nil {
		return fmt.Errorf("the report failed: %w", err)
	}
	return nil
}

func (s *sink) write(out *topology.Out[topology.None]) error {
	if len(s.rows) == 0 {
		return nil
	}
	settled := 0
	err := s.table.write(s.ctx, s.rows, func(count int, refusal error) {
		out.Settle(topology.Reject(refusal), s.held[settled:settled+count]...)
		settled += count
	})
	if s.rows, s.held = slices.Delete(s.rows, 0, settled), slices.Delete(s.held, 0, settled); err == nil {
		s.bytes = 0
	}
	return topology.Unavailable(err)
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
