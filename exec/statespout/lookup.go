package statespout

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/lookup"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// LookupOptions name the record for a tuple: by the text of its one field Key, or else always ID.
type LookupOptions struct {
	lookup.Options
	ID string
}

// AddLookup adds a bolt that gives each tuple some fields of a record. It must subscribe to one state spout.
func AddLookup(t *topology.Topology, id string, parallelism int, options LookupOptions, inputs ...topology.Input[topology.Tuple]) (*lookup.Bolt, error) {
	if len(options.Key) > 1 || len(options.Key) == 1 == (options.ID != "") {
		return nil, &conf.Problem{Component: id, Key: "key", Message: "a lookup needs either one field as its key, or an id"}
	}
	options.Keep = slices.DeleteFunc(slices.Clone(options.Keep), func(name string) bool { return slices.Contains(options.Fields, name) })
	return topology.AddBolt(t, id, parallelism, func() *finder { return &finder{LookupOptions: options} }, inputs...).
		Outputs(slices.Concat(options.Fields, options.Keep)...).Passes(options.Keep, nil).Stateless().PassesRevisions().Forwards(options.Keep...), nil
}

type finder struct {
	LookupOptions
	view *topology.View[topology.Tuple]
	row  topology.Row
}

func (f *finder) Open(task *topology.Task) (err error) {
	subscriptions := task.Topology().Component(task.Component()).Subscriptions
	if len(subscriptions) != 1 {
		return errors.New("a lookup needs a stream from exactly one state spout")
	}
	in := subscriptions[0]
	if in.Grouping != conf.All && task.Count() > 1 {
		return fmt.Errorf("each task of a lookup needs every record, so the grouping of %s must be all", in.Source())
	}
	fields := task.Topology().Component(in.From).Stream(in.Stream).Fields
	for _, name := range f.Fields {
		if !slices.Contains(fields, name) {
			return errors.New(conf.NoSuchField(in.Source(), name, fields))
		}
	}
	f.view, err = topology.Watch[topology.Tuple](task, in.From)
	return err
}

func (f *finder) find(in topology.Tuple) (topology.Tuple, bool) {
	if f.ID != "" {
		return f.view.Get(f.ID)
	} else if key := in.Field(f.Key[0]); key.Kind() != tuple.Nil {
		if record, found := f.view.Get(idOf(key)); found || !key.IsUntyped() {
			return record, found
		} else if number, err := key.Number(); err == nil { // as 603.0 is, beside a table's integers
			record, found = f.view.Get(number.Trim().String())
			_, isNumber := record.At(0).Decimal()
			return record, found && isNumber
		}
	}
	return topology.Tuple{}, false
}

func (f *finder) Process(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	record, found := f.find(in)
	if !found && f.Missing == lookup.Drop {
		return nil
	} else if !found && f.Missing == lookup.Reject {
		return topology.Reject(errors.New("no record has its key"))
	}
	f.row.Reset()
	for _, name := range f.Fields {
		if found {
			f.row.Value(record.Field(name))
		} else {
			f.row.Nil()
		}
	}
	for _, name := range f.Keep {
		f.row.Value(in.Field(name))
	}
	out.EmitRow(&f.row)
	return nil
}
