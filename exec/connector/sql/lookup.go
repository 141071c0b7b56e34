package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/lookup"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// LookupOptions say where a bolt finds the row for a tuple. Its Key and Fields name columns.
type LookupOptions struct {
	lookup.Options
	URL, Table string
}

// AddLookup adds a bolt that gives each tuple some columns of the row with its key.
func AddLookup(t *topology.Topology, id string, parallelism int, options LookupOptions, inputs ...topology.Input[topology.Tuple]) (*lookup.Bolt, error) {
	at, err := locate(options.URL)
	if err != nil {
		return nil, &conf.Problem{Component: id, Key: "url", Message: err.Error()}
	}
	c, err := lookup.Add(t, id, parallelism, options.Options, func() (lookup.Finder, error) {
		db, err := at.openToRead()
		return &finder{LookupOptions: options, db: db}, err
	}, inputs...)
	if err == nil && at.server == nil {
		c.Reads(at.path)
	}
	return c, err
}

type finder struct {
	LookupOptions
	db *database
	// query is empty until the table is known to fit.
	query   string
	columns map[string]column
}

func (f *finder) Find(ctx context.Context, key []tuple.Value) (values []any, err error) {
	if f.query == "" {
		err = f.prepare(ctx)
	}
	if err == nil {
		values, err = f.find(ctx, key)
	}
	if errors.As(err, new(refusal)) || err != nil && f.query != "" && f.db.refuses(err) {
		return nil, topology.Reject(err)
	} else if err != nil {
		f.query = ""
		return nil, topology.Unavailable(fmt.Errorf("read table %s of %s: %w", quote(f.Table), f.db.name, err))
	}
	return values, nil
}

func (f *finder) prepare(ctx context.Context) (err error) {
	if f.columns, err = f.db.columnsNamed(ctx, f.Table, slices.Concat(f.Key, f.Fields)); err != nil {
		return err
	}
	var equal []string
	for i, field := range f.Key {
		equal = append(equal, quote(f.columns[field].name)+" = "+f.db.placeholder(i+1))
	}
	f.query = fmt.Sprintf("%s WHERE %s LIMIT 2", f.db.selecting(f.Table, f.Fields, f.columns), strings.Join(equal, " AND "))
	return nil
}

func (f *finder) find(ctx context.Context, key []tuple.Value) (values []any, err error) {
	arguments := make([]any, len(key))
	for i, value := range key {
		if arguments[i], err = f.db.argument(value, f.columns[f.Key[i]]); err != nil {
			return nil, refusal{err}
		}
	}
	rows, err := f.db.QueryContext(ctx, f.query, arguments...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		if values != nil {
			return nil, refusal{fmt.Errorf("more than one row of %s has its key", quote(f.Table))}
		}
		values = make([]any, len(f.Fields))
		if err := scan(rows, values); err != nil {
			return nil, err
		}
	}
	return values, rows.Err()
}

func (f *finder) Close() error { return f.db.Close() }
