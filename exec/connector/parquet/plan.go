// Package parquet is the Parquet format, for the sink and the spout of package lake.
package parquet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/tuple"
)

// Format writes and reads Parquet.
type Format struct{}

// Extension is ".parquet".
func (Format) Extension() string { return ".parquet" }

// Size is that of the tuple's values.
func (Format) Size(in tuple.Tuple) int { return len(in.Encoded()) }

const keptFormat = 1

// kept is what all the files of a path agree on.
type kept struct {
	Format    int               `json:"format"`
	Widenings int               `json:"widenings,omitempty"`
	Shapes    map[string]*shape `json:"shapes"`
}

// Plan gives each column the type that it had in earlier files, or a wider one if some value would not fit that.
func (Format) Plan(table lake.Table, rows lake.Rows, before []byte) (plan lake.Plan, _ error) {
	k := kept{Format: keptFormat, Shapes: map[string]*shape{}}
	if before != nil && (json.Unmarshal(before, &k) != nil || k.Format != keptFormat || k.Shapes == nil) {
		return plan, errors.New("it is damaged, or is from a newer gale; without it, the columns' types are chosen anew")
	}
	shapes, were := make([]*shape, len(table.Fields)), map[string]columnType{}
	for i, field := range table.Fields {
		if k.Shapes[field] == nil {
			k.Shapes[field] = new(shape)
		} else {
			were[field] = k.Shapes[field].columnType()
		}
		shapes[i] = k.Shapes[field]
		shapes[i].declare(table.Types[field])
	}
	survey(table.Fields, shapes, rows, false)
	if slices.ContainsFunc(shapes, (*shape).needsDigits) {
		survey(table.Fields, shapes, rows, true)
	}
	types := make([]columnType, len(shapes))
	var changes []string
	for i, field := range table.Fields {
		types[i] = shapes[i].columnType()
		if was, known := were[field]; known && was != types[i] {
			changes = append(changes, fmt.Sprintf("%s from %s to %s", field, was, types[i]))
		}
	}
	if len(changes) > 0 {
		k.Widenings++
		plan.Warning = fmt.Sprintf("new files change the column %s to fit its values; read them and the older ones with union_by_name, and give the field a type",
			strings.Join(changes, ", and "))
	}
	plan.Keep, _ = json.Marshal(k) // plain data cannot fail
	plan.Widenings = k.Widenings
	schema := schemaOf(table.Fields, types)
	plan.Write = func(file io.Writer, rows lake.Rows) error { return write(file, schema, table.Fields, types, rows) }
	return plan, nil
}

func survey(fields []string, shapes []*shape, rows lake.Rows, digits bool) {
	wanted := make([]bool, len(shapes))
	for i, s := range shapes {
		wanted[i] = !digits || s.needsDigits()
	}
	cells := cellReader{columns: fields}
	for in := range rows {
		for i, v := range cells.of(in) {
			if wanted[i] {
				shapes[i].add(v, false, digits)
			}
		}
	}
}

// cellReader puts tuples' values in the order of some columns.
type cellReader struct {
	columns []string
	// places has the column of each of fields.
	fields []string
	places []int
	cells  []tuple.Value
}

// of returns cells that are good until the next call.
func (r *cellReader) of(in tuple.Tuple) []tuple.Value {
	if fields := in.Fields(); len(fields) != len(r.fields) || len(fields) == 0 || &fields[0] != &r.fields[0] {
		r.fields, r.places, r.cells = fields, r.places[:0], make([]tuple.Value, len(r.columns))
		for _, field := range fields {
			r.places = append(r.places, slices.Index(r.columns, field))
		}
	}
	rest := in.Encoded()
	for _, place := range r.places {
		r.cells[place], rest = tuple.Cut(rest)
	}
	return r.cells
}
