package sql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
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
	db           *database
	keys, fields []column
	// prepared is when the table was last known to fit.
	prepared time.Time
}

// columnsLast is how long the types of columns are trusted, since they may be altered or widened.
const columnsLast = time.Second

// search is one key as the driver takes it, and where its answer goes.
type search struct {
	arguments []any
	answer    *lookup.Answer
}

func (f *finder) Find(ctx context.Context, keys [][]tuple.Value) []lookup.Answer {
	answers := make([]lookup.Answer, len(keys))
	err := f.prepare(ctx)
	if err == nil {
		err = f.find(ctx, f.searches(keys, answers))
	}
	if err != nil {
		f.prepared = time.Time{}
		f.db.redial()
		return slices.Repeat([]lookup.Answer{{Err: topology.Unavailable(fmt.Errorf("read table %s of %s: %w", quote(f.Table), f.db.name, err))}}, len(keys))
	}
	return answers
}

func (f *finder) prepare(ctx context.Context) error {
	if time.Since(f.prepared) <= columnsLast {
		return nil
	}
	columns, err := f.db.columnsNamed(ctx, f.Table, slices.Concat(f.Key, f.Fields))
	if err == nil {
		f.keys, f.fields, f.prepared = columns[:len(f.Key)], columns[len(f.Key):], time.Now()
	}
	return err
}

// searches leaves out the keys that need no query, and rejects those that their columns cannot take.
func (f *finder) searches(keys [][]tuple.Value, answers []lookup.Answer) (searches []search) {
	for i, key := range keys {
		if arguments, err := f.arguments(key); err != nil {
			answers[i].Err = topology.Reject(err)
		} else if arguments != nil {
			searches = append(searches, search{arguments, &answers[i]})
		}
	}
	return searches
}

// arguments returns nil for a key that no row can have.
func (f *finder) arguments(key []tuple.Value) (arguments []any, err error) {
	arguments = make([]any, len(key))
	for i, value := range key {
		if arguments[i], err = f.db.argumentFor(value, f.keys[i]); err != nil || f.db.file == nil && hasMorePlaces(arguments[i], f.keys[i]) {
			return nil, err
		}
	}
	return arguments, nil
}

// find halves a query that fails, until a key that the server refuses is alone. An error that is no key's own ends it.
func (f *finder) find(ctx context.Context, searches []search) error {
	if len(searches) == 0 {
		return nil
	}
	err := f.read(ctx, searches)
	switch half := len(searches) / 2; {
	case err == nil, ctx.Err() != nil:
		return err
	case half > 0 && f.db.refuses(err):
		if err := f.find(ctx, searches[:half]); err != nil {
			return err
		}
		return f.find(ctx, searches[half:])
	case f.db.refuses(err):
		*searches[0].answer = lookup.Answer{Err: topology.Reject(err)}
		return nil
	}
	return err
}

func (f *finder) read(ctx context.Context, searches []search) error {
	for _, s := range searches {
		*s.answer = lookup.Answer{}
	}
	return each(ctx, f.db, f.query(searches), func(row []any) error {
		index, err := strconv.Atoi(fmt.Sprint(f.db.value(row[0], newColumn("", "integer"))))
		if err != nil {
			return err
		}
		answer := searches[index].answer
		if answer.Value != nil {
			answer.Err = topology.Reject(fmt.Errorf("more than one row of %s has its key", quote(f.Table)))
		}
		answer.Value = make([]any, len(f.fields))
		for i, c := range f.fields {
			answer.Value[i] = f.db.value(row[i+1], c)
		}
		return nil
	})
}

// query has a SELECT for each key, whose rows start with its index. With IN or a join, the database would compare
// in other ways than for one key, or leave it to gale to say which key a row is for, under a collation that only it knows.
func (f *finder) query(searches []search) (query statement) {
	selects, wanted := make([]string, len(searches)), f.db.selectedAll(f.fields)
	for i, s := range searches {
		equal := make([]string, len(f.keys))
		for k, c := range f.keys {
			query.arguments = append(query.arguments, s.arguments[k])
			equal[k] = f.db.equals(c, len(query.arguments))
		}
		selects[i] = fmt.Sprintf("SELECT %d, %s FROM %s WHERE %s LIMIT 2", i, wanted, f.db.quoteTable(f.Table), strings.Join(equal, " AND "))
	}
	switch {
	case len(selects) == 1:
		query.text = selects[0]
	case f.db.file != nil:
		query.text = "SELECT * FROM (" + strings.Join(selects, ") UNION ALL SELECT * FROM (") + ")"
	default:
		query.text = "(" + strings.Join(selects, ") UNION ALL (") + ")"
	}
	return query
}

// hasMorePlaces tells a key that no row can have, but that might find one once it is rounded.
func hasMorePlaces(argument any, c column) bool {
	text, _ := argument.(string)
	d, err := tuple.ParseDecimal(text)
	places, limited := c.places()
	return err == nil && c.holdsDecimals() && limited && d.Trim().Places() > max(places, 0)
}

func (f *finder) Close() error { return f.db.Close() }
