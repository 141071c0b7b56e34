package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	query        string
	keys, fields []column
	prepared     time.Time
}

// columnsLast is how long the types of columns are trusted, since they may be altered or widened.
const columnsLast = time.Second

func (f *finder) Find(ctx context.Context, key []tuple.Value) (values []any, err error) {
	if f.query == "" || time.Since(f.prepared) > columnsLast {
		f.query = ""
		err = f.prepare(ctx)
	}
	if err == nil {
		values, err = f.find(ctx, key)
	}
	if errors.As(err, new(refusal)) || err != nil && f.query != "" && f.db.refuses(err) {
		return nil, topology.Reject(err)
	} else if err != nil {
		f.query = ""
		f.db.redial()
		return nil, topology.Unavailable(fmt.Errorf("read table %s of %s: %w", quote(f.Table), f.db.name, err))
	}
	return values, nil
}

func (f *finder) prepare(ctx context.Context) error {
	columns, err := f.db.columnsNamed(ctx, f.Table, slices.Concat(f.Key, f.Fields))
	if err != nil {
		return err
	}
	f.keys, f.fields = columns[:len(f.Key)], columns[len(f.Key):]
	var equal []string
	for i, c := range f.keys {
		equal = append(equal, f.db.equals(c, i+1))
	}
	f.query = fmt.Sprintf("%s WHERE %s LIMIT 2", f.db.selecting(f.Table, f.fields), strings.Join(equal, " AND "))
	f.prepared = time.Now()
	return nil
}

func (f *finder) find(ctx context.Context, key []tuple.Value) (values []any, err error) {
	arguments := make([]any, len(key))
	for i, value := range key {
		if arguments[i], err = f.db.argumentFor(value, f.keys[i]); err != nil {
			return nil, refusal{err}
		} else if f.db.file == nil && hasMorePlaces(arguments[i], f.keys[i]) {
			return nil, nil
		}
	}
	err = f.db.read(ctx, statement{f.query, arguments}, f.fields, func(row []any) error {
		if values != nil {
			return refusal{fmt.Errorf("more than one row of %s has its key", quote(f.Table))}
		}
		values = slices.Clone(row)
		return nil
	})
	return values, err
}

// hasMorePlaces tells a key that no row can have, but that might find one once it is rounded.
func hasMorePlaces(argument any, c column) bool {
	text, _ := argument.(string)
	d, err := tuple.ParseDecimal(text)
	places, limited := c.places()
	return err == nil && c.holdsDecimals() && limited && d.Trim().Places() > max(places, 0)
}

func (f *finder) Close() error { return f.db.Close() }
