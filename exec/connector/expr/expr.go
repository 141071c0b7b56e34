// Package expr has bolts that filter and reshape tuples by expressions, in the language of expr-lang.org.
package expr

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/vm"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

// Bolt is a filter or a map.
type Bolt = topology.Component[topology.Tuple, topology.Tuple]

// FilterOptions say which tuples pass.
type FilterOptions struct {
	// Input lists the fields of the inputs, which are also those emitted.
	Input []string
	Where string
}

// AddFilter adds a bolt that emits the tuples for which an expression is true. It rejects those for which it fails.
func AddFilter(t *topology.Topology, id string, parallelism int, options FilterOptions, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	where, err := compile(options.Where, options.Input)
	if err != nil {
		return nil, &conf.Problem{Component: id, Key: "where", Message: err.Error()}
	}
	c := topology.AddBolt(t, id, parallelism, func() *bolt { return newBolt(options.Input, where, nil, options.Input) }, inputs...)
	return c.PassesRevisions().Forwards(options.Input...).Outputs(options.Input...).Stateless().Typed(func(inputs []conf.Types) (conf.Types, error) {
		types := conf.CommonTypes(inputs)
		return types, problem("where", where.checkTruth(types))
	}), nil
}

// Field is a name and the expression that gives its value.
type Field struct{ Name, Expression string }

// MapOptions say what becomes of each tuple.
type MapOptions struct {
	// Input lists the fields of the inputs.
	Input  []string
	Fields []Field
	// Keep emits the input's fields after Fields, unless one of those has the same name.
	Keep bool
}

// AddMap adds a bolt that emits computed fields. It rejects the tuples for which an expression fails.
func AddMap(t *topology.Topology, id string, parallelism int, options MapOptions, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	if len(options.Fields) == 0 {
		return nil, &conf.Problem{Component: id, Key: "fields", Message: "fields must name at least one"}
	}
	var names []string
	var computed []*expression
	for _, field := range options.Fields {
		e, err := compile(field.Expression, options.Input)
		if err != nil {
			return nil, &conf.Problem{Component: id, Key: "fields", Message: err.Error()}
		}
		names, computed = append(names, field.Name), append(computed, e)
	}
	for _, name := range options.Input {
		if options.Keep && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	c := topology.AddBolt(t, id, parallelism, func() *bolt { return newBolt(options.Input, nil, computed, names[len(computed):]) }, inputs...)
	return c.PassesRevisions().Forwards(forwarded(names, computed)...).Outputs(names...).Stateless().Typed(func(inputs []conf.Types) (_ conf.Types, first error) {
		known, types := conf.CommonTypes(inputs), conf.Types{}
		for i, name := range names {
			var err error
			if types[name] = known[name]; i < len(computed) {
				types[name], err = computed[i].resultType(known)
			}
			first = cmp.Or(first, err)
		}
		return types, problem("fields", first)
	}), nil
}

func problem(option string, err error) error {
	if err == nil {
		return nil
	}
	return &conf.Problem{Key: option, Message: err.Error()}
}

type bolt struct {
	where    *expression
	computed []*expression
	kept     []string
	// used has the fields that an expression may name. Only they are unpacked.
	used    []string
	values  map[string]any
	machine vm.VM
	row     topology.Row
}

func newBolt(input []string, where *expression, computed []*expression, kept []string) *bolt {
	b := &bolt{where: where, computed: computed, kept: kept, values: map[string]any{}}
	for _, field := range input {
		names := func(e *expression) bool { return e.copies == "" && e.mentions(field) }
		if where != nil && where.mentions(field) || slices.ContainsFunc(computed, names) {
			b.used = append(b.used, field)
		}
	}
	return b
}

// passes unpacks the fields that are used, and reports whether the condition holds, if there is one.
func (b *bolt) passes(in topology.Tuple) (bool, error) {
	for _, field := range b.used {
		b.values[field] = unpacked(in.Field(field))
	}
	if b.where == nil {
		return true, nil
	}
	return b.holds()
}

// holds evaluates the condition for the values that have been unpacked.
func (b *bolt) holds() (bool, error) {
	result, err := b.evaluate(b.where)
	passes, ok := truthOf(result).(bool)
	if err == nil && !ok {
		err = topology.Reject(fmt.Errorf("`%s` gives %.40q, not true or false", b.where.source, fmt.Sprint(result)))
	}
	return passes, err
}

func (b *bolt) Process(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	if passes, err := b.passes(in); !passes {
		return err
	}
	b.row.Reset()
	for _, e := range b.computed {
		if e.copies != "" {
			b.row.Value(in.Field(e.copies))
			continue
		}
		result, err := b.evaluate(e)
		if err != nil {
			return err
		}
		b.row.Any(result)
	}
	for _, field := range b.kept {
		b.row.Value(in.Field(field))
	}
	out.EmitRow(&b.row)
	return nil
}

func (b *bolt) evaluate(e *expression) (any, error) {
	result, err := b.machine.Run(e.program, b.values)
	if err != nil {
		return nil, topology.Reject(e.explain(err))
	}
	return result, nil
}

// forwarded returns the fields of a map that are as its input had them.
func forwarded(names []string, computed []*expression) (fields []string) {
	for i, name := range names {
		if i >= len(computed) || computed[i].copies == name {
			fields = append(fields, name)
		}
	}
	return fields
}
