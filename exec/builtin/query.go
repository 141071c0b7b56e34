package builtin

import (
	"errors"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query"
	"github.com/gale/gale/exec/topology"
)

var queryTypes = []componentType{{
	kind: conf.Bolt, name: "query",
	summary: "Keeps the result of a [SQL query](sql.md) up to date. Each input is a table, named by its component's id.",
	options: []option{
		{name: "sql", doc: "one `SELECT`, with PostgreSQL's meaning"},
		{name: "time", kind: named, doc: "input → its event-time field, so that a join can be bounded in time", unset: "none"},
		{name: "lag", doc: "how far out of order times may be, such as `30s`; windows and bound joins then follow the watermark", unset: "results are revised as rows come"},
		idleOption,
	},
	emits: "the columns that are selected",
	add:   addQuery,
}}

// RegisterFunction lets a query call a function.
func (r *Registry) RegisterFunction(name string, f query.Function) {
	r.claim("function", name, r.functions[name] != nil, f == nil)
	r.functions[name] = f
}

// addQuery subscribes to its inputs itself, since each goes to a bolt of its own.
func addQuery(d *declaration) (added, error) {
	options := query.Options{SQL: d.text("sql"), Time: d.mapping("time"), Idle: d.idle(), Functions: d.functions}
	if !d.With.Get("lag").IsEmpty() {
		options.Lag = new(d.duration("lag"))
	}
	for _, in := range d.Inputs {
		if in.Grouping != "" {
			in.At.Errorf("a query groups its inputs itself, so the stream to %q takes no grouping", d.ID)
		}
	}
	if len(d.sources) < len(d.Inputs) {
		return added{}, errors.New("a query cannot be in a cycle")
	}
	q, err := query.Add(d.topology, d.ID, d.Parallelism, options, d.sources...)
	if mistake, ok := errors.AsType[*query.Error](err); ok {
		d.With.Get("sql").ErrorfAt(mistake.Line, mistake.Column, "bolt %q: %v", d.ID, mistake)
		return added{}, nil
	} else if err != nil {
		return added{}, err
	}
	for _, bolt := range q.Bolts {
		for key, value := range d.Config {
			bolt.Set(key, value)
		}
		if d.At.Get("on").IsSet() {
			bolt.On(d.On)
		}
	}
	return added{emitter: q.Component, subscribe: func(topology.Streamer, conf.Input, newGrouper) {}}, nil
}
