package window

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/scalar"
	"github.com/gale/gale/exec/topology"
)

// Bolt is one whose fields are chosen by its options.
type Bolt = topology.Component[topology.Tuple, topology.Tuple]

// Field is one result of a window, such as sum(bytes).
type Field struct {
	Name string
	// Of is the input's field, and is empty for count().
	Of string
	// Where, if set, has the aggregate pass over the tuples for which it does not hold.
	Where    Condition
	function string
	percent  float64
	// timeField orders tuples for first and last. With none, their arrival does.
	timeField string
	// verdictField is where a tuple that was made from columns says whether Where holds.
	verdictField string
}

// Condition is a test of a tuple. Text stands for it, so that a version with another is known not to fit the state.
type Condition struct {
	Text  string
	Holds func(topology.Tuple) (bool, error)
	// Plan, which the built-ins set, is the same test in a form that can run on columns.
	Plan *scalar.Expr
}

var callPattern = regexp.MustCompile(`^\s*(\w+)\s*\(\s*([^(),]*?)\s*(?:,\s*([^(),\s]+)\s*)?\)\s*$`)

var functions = []string{"count", "sum", "min", "max", "mean", "distinct", "median", "percentile", "first", "last"}

// ParseField reads count(), or count, sum, min, max, mean, distinct, median, first or last of a field, or percentile(field, 99).
func ParseField(name, call string) (Field, error) {
	parts := callPattern.FindStringSubmatch(call)
	if parts == nil {
		return Field{}, fmt.Errorf("%q is not an aggregate, such as count() or sum(bytes)", call)
	}
	f := Field{Name: name, function: strings.ToLower(parts[1]), Of: parts[2]}
	if f.function == "avg" {
		f.function = "mean"
	} else if f.function == "count" && f.Of == "*" {
		f.Of = ""
	}
	var err error
	switch f.percent, err = strconv.ParseFloat(parts[3], 64); {
	case !slices.Contains(functions, f.function):
		return f, fmt.Errorf("there is no aggregate %q (there are: %s)", parts[1], strings.Join(functions, ", "))
	case f.Of == "" && f.function != "count":
		return f, fmt.Errorf("%s needs a field, as in %[1]s(bytes)", f.function)
	case f.function == "percentile" && (err != nil || !(f.percent >= 1 && f.percent <= 100)):
		return f, fmt.Errorf("percentile needs a percentage from 1 to 100, as in percentile(%s, 99)", f.Of)
	case f.function != "percentile" && parts[3] != "":
		return f, fmt.Errorf("%s takes one field, and nothing more", f.function)
	case f.function == "median":
		f.function, f.percent = "percentile", 50
	}
	return f, nil
}

// AddFields adds a window bolt that emits start, end, the fields of spec.By, and then these.
func AddFields(t *topology.Topology, id string, parallelism int, spec Spec, fields []Field, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	list, names, err := newFieldList(slices.Concat([]string{"start", "end"}, spec.By), fields, eventTimeField(&spec))
	if err != nil {
		return nil, err
	}
	spec.Exact = spec.Exact && list.mayApproximate()
	aggregate := Aggregate[topology.Tuple, []total, topology.Tuple]{
		fields: list, Add: list.add, Remove: list.remove, Merge: list.merge, Exactly: list.exactly,
		Emit: func(w Window, totals []total, out *tupleOut) error {
			list.emit(new(topology.Row).Time(w.Start).Time(w.End), totals, out)
			return nil
		},
	}
	c, err := Add(t, id, parallelism, spec, aggregate, inputs...)
	if err != nil {
		return nil, err
	}
	return c.Outputs(names...).Typed(func(inputs []conf.Types) (conf.Types, error) { return resultTypes(inputs, spec.By, list.all) }), nil
}

func resultTypes(inputs []conf.Types, key []string, fields []Field) (_ conf.Types, err error) {
	in, types := conf.CommonTypes(inputs), conf.Types{"start": conf.TimeType, "end": conf.TimeType}
	for _, name := range key {
		types[name] = in[name]
	}
	for _, f := range fields {
		types[f.Name], err = f.resultType(in[f.Of]), cmp.Or(err, f.check(in[f.Of]))
	}
	return types, err
}
