// Package query adds bolts that keep the result of a SQL query up to date, with PostgreSQL's meaning. docs/sql.md has the language.
//
//	hits, err := query.Add(t, "hits", 4, query.Options{SQL: "SELECT status, count(*) AS n FROM log GROUP BY status"}, log)
package query

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/plan"
	"github.com/gale/gale/exec/topology"
)

// Options are a query and what it needs.
type Options struct {
	SQL string
	// Time names the field of event time of some inputs.
	Time map[string]string
	// Lag is how far out of order times may be. With it, windows and joins that are bound in time follow the watermark, and forget what that has passed.
	// Without it every result is revised as rows come.
	Lag *time.Duration
	// Idle is as in a window.Spec.
	Idle time.Duration
	// Functions adds to gale's own, or replaces them.
	Functions map[string]Function
}

// Function is one that a query can call. It gets and gives values as Tuple.Get does, and its error rejects the row.
// Its result must depend on its arguments alone, since a row is taken back by working it out again. Several tasks call it at once.
type Function func(arguments ...any) (any, error)

// Error is a mistake in a query, with its line and column there.
type Error = plan.Error

// Query is the bolts of one. It stands for the last, which has its id and emits its columns.
type Query struct {
	*topology.Component[topology.Tuple, topology.Tuple]
	// Bolts has them all.
	Bolts []*topology.Component[topology.Tuple, topology.Tuple]
}

// Add adds a query. Each input is a table with its component's id as its name, or COMPONENT.STREAM. One may be a state spout.
func Add(t *topology.Topology, id string, parallelism int, options Options, inputs ...topology.Streamer) (Query, error) {
	planned := plan.Options{Topology: t, ID: id, Parallelism: parallelism, Lag: options.Lag, Idle: options.Idle, Functions: map[string]datum.Function{}}
	for name, f := range options.Functions {
		planned.Functions[strings.ToLower(name)] = adapted(name, f)
	}
	_, _ = t.Describe() // for the types that it infers; its mistakes are reported when the topology is whole
	var names []string
	for _, in := range inputs {
		table, err := tableOf(t, topology.As[topology.Tuple](in), options)
		if err != nil {
			return Query{}, err
		}
		planned.Tables, names = append(planned.Tables, table), append(names, table.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(options.Time)) {
		if !slices.Contains(names, name) {
			return Query{}, &conf.Problem{Key: "time", Message: fmt.Sprintf("time names %q, which is none of its inputs; %s", name, conf.Suggest(name, names))}
		}
	}
	bolts, err := plan.Add(options.SQL, planned)
	if err != nil {
		return Query{}, err
	}
	return Query{bolts[len(bolts)-1], bolts}, nil
}

func tableOf(t *topology.Topology, s topology.Stream[topology.Tuple], options Options) (*plan.Table, error) {
	source := s.Source()
	table := &plan.Table{Name: source.Component, Stream: s, Types: t.TypesOf(source.Component, source.Stream)}
	if source.Stream != conf.DefaultStream {
		table.Name += "." + source.Stream
	}
	switch table.Time = options.Time[table.Name]; {
	case len(s.FieldNames()) == 0:
		return nil, fmt.Errorf("its input %s has no fields", table.Name)
	case table.Time != "" && !slices.Contains(s.FieldNames(), table.Time):
		return nil, &conf.Problem{Key: "time", Message: conf.NoSuchField(table.Name, table.Time, s.FieldNames())}
	case table.Time != "" && options.Lag == nil:
		return nil, errors.New("a time needs a lag: how far out of order it may be, such as 30s, or 0s")
	}
	return table, nil
}

func adapted(name string, f Function) datum.Function {
	return datum.Function{Takes: "?+", Call: func(arguments []datum.Datum) datum.Datum {
		values := make([]any, len(arguments))
		for i, a := range arguments {
			values[i] = a.Value().Any()
		}
		result, err := f(values...)
		if err != nil {
			datum.Fail("%s: %w", name, err)
		}
		return datum.OfAny(result)
	}}
}
