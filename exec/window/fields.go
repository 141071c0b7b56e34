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

// fieldList is the aggregates of one bolt. Its totals are nil until it has taken a tuple.
type fieldList []Field

// newFieldList returns the list, and the names of the bolt's fields, which begin with some others. First and last go by a time field, or for "" by arrival.
func newFieldList(others []string, fields []Field, timeField string) (list fieldList, names []string, _ error) {
	names = slices.Clone(others)
	for _, f := range fields {
		if f.byOrder() {
			f.timeField = timeField
		}
		f.verdictField = "\x00" + f.Name
		if slices.Contains(names, f.Name) {
			return nil, nil, &conf.Problem{Key: "fields", Message: fmt.Sprintf("the result already has a field %q", f.Name)}
		}
		list, names = append(list, f), append(names, f.Name)
	}
	return list, names, nil
}

func (l fieldList) meaning() string {
	var meanings []string
	for _, f := range l {
		meanings = append(meanings, fmt.Sprintf("%s(%s)%s", f.function, f.Of, f.Where.Text))
	}
	return strings.Join(meanings, " ")
}

func (l fieldList) mayApproximate() bool {
	return slices.ContainsFunc(l, func(f Field) bool { return f.function == "distinct" || f.function == "percentile" })
}

func (l fieldList) made(totals *[]total) []total {
	if len(*totals) == 0 {
		*totals = make([]total, len(l))
	}
	return *totals
}

func (l fieldList) add(into *[]total, in topology.Tuple) error {
	var room [8]operand
	values := room[:0]
	for i := range l {
		value, err := l[i].read(in)
		if err != nil {
			return err
		}
		values = append(values, value)
	}
	for i, totals := 0, l.made(into); i < len(l); i++ {
		l[i].add(&totals[i], values[i])
	}
	return nil
}

func (l fieldList) remove(from *[]total, in topology.Tuple) bool {
	for i, totals := 0, l.made(from); i < len(l); i++ {
		if value, err := l[i].read(in); err != nil || !l[i].remove(&totals[i], value) {
			return false
		}
	}
	return true
}

func (l fieldList) merge(into *[]total, later []total) {
	for i, totals := 0, l.made(into); i < len(l); i++ {
		l[i].merge(&totals[i], later[i])
	}
}

func (l fieldList) exactly(totals []total) (empty []total, approximate bool) {
	if !slices.ContainsFunc(totals, func(t total) bool { return t.approximate() }) {
		return nil, false
	}
	for range l {
		empty = append(empty, total{Distinct: &Distinct{unbounded: true}, Percentiles: &Percentiles{unbounded: true}})
	}
	return empty, true
}

// emit adds the key and the results to what a row has.
func (l fieldList) emit(row *topology.Row, totals []total, out *tupleOut) {
	for _, value := range out.KeyTuple().All() {
		row.Value(value)
	}
	for i := range l {
		if l[i].put(row, totals[i]); totals[i].approximate() {
			out.SetNote(fmt.Sprintf("%q has had too many values to be exact, and is within about 1%%; `exact: true` keeps it exact", l[i].Name))
		}
	}
	out.EmitRow(row)
}

// AddFields adds a window bolt that emits start, end, the fields of spec.By, and then these.
func AddFields(t *topology.Topology, id string, parallelism int, spec Spec, fields []Field, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	timeField := spec.Time
	if timeField == Arrival {
		timeField = ""
	}
	list, names, err := newFieldList(slices.Concat([]string{"start", "end"}, spec.By), fields, timeField)
	if err != nil {
		return nil, err
	}
	spec.Exact = spec.Exact && list.mayApproximate()
	aggregate := Aggregate[topology.Tuple, []total, topology.Tuple]{
		Meaning: list.meaning(), Add: list.add, Remove: list.remove, Merge: list.merge, Exactly: list.exactly,
		Emit: func(w Window, totals []total, out *tupleOut) error {
			list.emit(new(topology.Row).Time(w.Start).Time(w.End), totals, out)
			return nil
		},
	}
	if !spec.Exact {
		aggregate.fields = list
	}
	c, err := Add(t, id, parallelism, spec, aggregate, inputs...)
	if err != nil {
		return nil, err
	}
	return c.Outputs(names...).Typed(func(inputs []conf.Types) (conf.Types, error) { return resultTypes(inputs, spec.By, list) }), nil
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
