package parse

import (
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// AddFlatten adds a bolt that emits these fields once for each item of the list in one of them, with the item in its place.
// A null gives none, and any other value is rejected.
func AddFlatten(t *topology.Topology, id string, parallelism int, field string, fields []string,
	inputs ...topology.Input[topology.Tuple],
) *topology.Component[topology.Tuple, topology.Tuple] {
	return topology.AddFunc(t, id, parallelism, func(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
		list := in.Field(field)
		if kind := list.Kind(); kind != tuple.List && kind != tuple.Nil {
			return topology.Reject(fmt.Errorf("the field %q is not a list, but %.40s", field, list.AppendJSON(nil)))
		}
		var row topology.Row
		for _, item := range list.Items() {
			row.Reset()
			for _, name := range fields {
				if name == field {
					row.Value(item)
				} else {
					row.Value(in.Field(name))
				}
			}
			out.EmitRow(&row)
		}
		return nil
	}, inputs...).Outputs(fields...).Typed(func(inputs []conf.Types) (conf.Types, error) {
		types := conf.CommonTypes(inputs)
		if of := types[field]; !slices.Contains([]conf.Type{"", conf.ListType}, of) {
			return types, &conf.Problem{Key: "field", Message: fmt.Sprintf("%q is of type %s, and not a list", field, of)}
		}
		delete(types, field)
		return types, nil
	})
}
