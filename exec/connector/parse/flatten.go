package parse

import (
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// AddFlatten adds a bolt that emits these fields once for each item of the list in one of them, with the item in its place.
// A null gives none, and any other value is rejected.
func AddFlatten(t *topology.Topology, id string, parallelism int, field string, fields []string,
	inputs ...topology.Input[topology.Tuple],
) *topology.Component[topology.Tuple, topology.Tuple] {
	others := slices.DeleteFunc(slices.Clone(fields), func(name string) bool { return name == field })
	return topology.AddBolt(t, id, parallelism, func() *flattener { return &flattener{field: field, fields: fields} }, inputs...).
		Stateless().PassesRevisions().Forwards(others...).Outputs(fields...).Typed(func(inputs []conf.Types) (conf.Types, error) {
		types := conf.CommonTypes(inputs)
		if of := types[field]; !slices.Contains([]conf.Type{"", conf.ListType}, of) {
			return types, &conf.Problem{Key: "field", Message: fmt.Sprintf("%q is of type %s, and not a list", field, of)}
		}
		delete(types, field)
		return types, nil
	})
}

type flattener struct {
	field  string
	fields []string
	row    tuple.Row
}

func (f *flattener) Process(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	list := in.Field(f.field)
	if kind := list.Kind(); kind != tuple.List && kind != tuple.Nil {
		return topology.Reject(fmt.Errorf("the field %q is not a list, but %.40s", f.field, list.AppendJSON(nil)))
	}
	f.emit(list, out, func(i int) { f.row.Value(in.Field(f.fields[i])) })
	return nil
}

// emit calls addOther for each field but the list.
func (f *flattener) emit(list tuple.Value, out *topology.Out[topology.Tuple], addOther func(i int)) {
	for _, item := range list.Items() {
		f.row.Reset()
		for i, name := range f.fields {
			if name == f.field {
				f.row.Value(item)
			} else {
				addOther(i)
			}
		}
		out.EmitRow(&f.row)
	}
}

// Loop lets the bolt take an input by column. It emits rows, of which a built-in after it decodes what it reads.
func (f *flattener) Loop(fields []string, out *topology.Out[topology.Tuple]) column.Loop {
	return &flattenLoop{flattener: f, input: fields, out: out}
}

type flattenLoop struct {
	*flattener
	input   []string
	out     *topology.Out[topology.Tuple]
	lists   *tuple.Column
	columns []*tuple.Column
}

func (l *flattenLoop) Begin(in *column.Batch) column.Frame {
	l.lists, l.columns = in.Vector(slices.Index(l.input, l.field)).Read(), l.columns[:0]
	for _, name := range l.fields {
		l.columns = append(l.columns, in.Vector(slices.Index(l.input, name)).Read())
	}
	return column.Frame{}
}

func (l *flattenLoop) Row(row int) column.Outcome {
	list := l.lists.Value(row)
	if list.Kind() != tuple.List {
		return column.Declined
	}
	l.emit(list, l.out, func(i int) { l.row.Cell(l.columns[i], row) })
	return column.Done
}
