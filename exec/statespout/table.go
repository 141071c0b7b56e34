package statespout

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // registers its driver

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

// listTime bounds one reading of a table, so that a server which has stopped answering is an outage.
const listTime = 5 * time.Minute

// TableOptions say which table a state spout follows, and how often it is read.
type TableOptions struct {
	Columns
	URL, Table string
	Every      time.Duration
}

// AddTable adds a state spout that follows a table or a view of SQLite or PostgreSQL. Only what has changed is sent on.
func AddTable(t *topology.Topology, id string, options TableOptions) (*Rows, error) {
	open, path, err := opener(options.URL)
	if err != nil {
		return nil, &conf.Problem{Component: id, Key: "url", Message: err.Error()}
	}
	c := topology.AddStateSpout(t, id, 1, func() *table { return &table{TableOptions: options, open: open} }).Outputs(options.all()...).Stateless()
	if path != "" {
		c.Reads(path)
	}
	return c, nil
}

// opener never repeats the address in an error, since it may hold a password.
func opener(address string) (open func() (*sql.DB, error), path string, _ error) {
	if path, ok := strings.CutPrefix(address, "sqlite:"); ok && path != "" {
		return func() (*sql.DB, error) {
			whole, err := filepath.Abs(path)
			if err != nil {
				return nil, err
			}
			return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: whole, RawQuery: "mode=ro&_pragma=busy_timeout(5000)"}).String())
		}, path, nil
	}
	config, err := pgx.ParseConfig(address)
	if err != nil || !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://") {
		return nil, "", errors.New("the url must be sqlite:PATH or postgres://USER:PASSWORD@HOST/DATABASE")
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return func() (*sql.DB, error) { return stdlib.OpenDB(*config), nil }, "", nil
}

type table struct {
	TableOptions
	open func() (*sql.DB, error)
}

// query qualifies each column, or SQLite would take a missing one's quoted name for text.
func (t *table) query() string {
	var columns []string
	for _, name := range t.all() {
		columns = append(columns, pgx.Identifier{"t", name}.Sanitize())
	}
	return fmt.Sprintf("SELECT %s FROM %s t", strings.Join(columns, ", "), pgx.Identifier(strings.SplitN(t.Table, ".", 2)).Sanitize())
}

func (t *table) List(ctx context.Context, out *topology.StateOut[topology.Tuple]) error {
	ctx, cancel := context.WithTimeout(ctx, listTime)
	defer cancel()
	if err := t.read(ctx, adder(t.Key, out.AddValues)); err != nil {
		return topology.Unavailable(fmt.Errorf("read table %q: %w", t.Table, err))
	}
	return nil
}

// read connects each time, and so follows a database's file that was replaced.
func (t *table) read(ctx context.Context, each func([]any) error) error {
	db, err := t.open()
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, t.query())
	if err != nil {
		return err
	}
	defer rows.Close()
	values, targets := make([]any, len(t.all())), []any{}
	for i := range values {
		targets = append(targets, &values[i])
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		} else if err := each(values); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (t *table) Poll(ctx context.Context, _ *topology.StateOut[topology.Tuple]) error {
	_ = sleep(ctx, t.Every) // the spout stops if ctx has ended
	return topology.ErrRelist
}
