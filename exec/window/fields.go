package window

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Bolt is one whose fields are chosen by its options.
type Bolt = topology.Component[topology.Tuple, topology.Tuple]

// Field is one result of a window, such as sum(bytes).
type Field struct {
	Name string
	// Of is the input's field, and is empty for count().
	Of       string
	function string
	percent  float64
}

var callPattern = regexp.MustCompile(`^\s*(\w+)\s*\(\s*([^(),]*?)\s*(?:,\s*([^(),\s]+)\s*)?\)\s*$`)

var functions = []string{"count", "sum", "min", "max", "mean", "distinct", "median", "percentile"}

// ParseField reads count(), or count, sum, min, max, mean, distinct or median of a field, or percentile(field, 99).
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

// total is one field's aggregate. Only the part for its function is set.
type total struct {
	Count       int64        `gale:"n"`
	Sum         *Sum         `gale:"s"`
	Best        any          `gale:"b"`
	Distinct    *Distinct    `gale:"d"`
	Percentiles *Percentiles `gale:"p"`
}

func made[T any](at **T) *T {
	if *at == nil {
		*at = new(T)
	}
	return *at
}

// check refuses a value that add could not take. Null is always passed over.
func (f *Field) check(v tuple.Value) (err error) {
	switch f.function {
	case "sum", "mean", "percentile":
		if _, _, _, ok := numberOf(v); !ok && v.Kind() != tuple.Nil {
			err = fmt.Errorf("%.40q is not a number", v.String())
		}
	case "min", "max":
		_, err = orderedOf(v)
	}
	if err != nil {
		return topology.Reject(fmt.Errorf("%s(%s): %w", f.function, f.Of, err))
	}
	return nil
}

func (f *Field) add(t *total, v tuple.Value) {
	if f.Of != "" && v.Kind() == tuple.Nil {
		return
	}
	switch t.Count++; f.function {
	case "sum", "mean":
		if whole, fraction, isWhole, _ := numberOf(v); isWhole {
			made(&t.Sum).AddInt(whole)
		} else {
			made(&t.Sum).Add(fraction)
		}
	case "percentile":
		_, number, _, _ := numberOf(v)
		made(&t.Percentiles).Add(number)
	case "distinct":
		made(&t.Distinct).Add(v.Canonical())
	case "min", "max":
		value, _ := orderedOf(v)
		f.keepBest(t, value)
	}
}

func (f *Field) keepBest(t *total, value any) {
	if c := compare(value, t.Best); t.Best == nil || c != 0 && c > 0 == (f.function == "max") {
		t.Best = value
	}
}

func (f *Field) merge(t *total, later total) {
	switch t.Count += later.Count; {
	case later.Sum != nil:
		made(&t.Sum).Merge(*later.Sum)
	case later.Percentiles != nil:
		made(&t.Percentiles).Merge(*later.Percentiles)
	case later.Distinct != nil:
		made(&t.Distinct).Merge(*later.Distinct)
	case later.Best != nil:
		f.keepBest(t, later.Best)
	}
}

func (f *Field) put(row *topology.Row, t total) {
	switch {
	case f.function == "count":
		row.Int(t.Count)
	case f.function == "distinct":
		row.Int(made(&t.Distinct).Count())
	case t.Count == 0:
		row.Nil()
	case f.function == "mean":
		row.Float(t.Sum.Mean())
	case f.function == "sum" && t.Sum.Inexact:
		row.Float(t.Sum.Float())
	case f.function == "sum":
		row.Int(t.Sum.Whole)
	case f.function == "percentile":
		row.Float(t.Percentiles.At(f.percent))
	default:
		row.Any(t.Best)
	}
}

// startRow begins a result with its window and key.
func startRow(w Window, out *topology.Out[topology.Tuple]) *topology.Row {
	return putKey(new(topology.Row).Time(w.Start).Time(w.End), out)
}

func putKey(row *topology.Row, out *topology.Out[topology.Tuple]) *topology.Row {
	for _, value := range out.KeyTuple().All() {
		row.Value(value)
	}
	return row
}

// AddFields adds a window bolt that emits start, end, the fields of spec.By, and then these.
func AddFields(t *topology.Topology, id string, parallelism int, spec Spec, fields []Field, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	names := slices.Concat([]string{"start", "end"}, spec.By)
	var meaning []string
	for _, f := range fields {
		if slices.Contains(names, f.Name) {
			return nil, &conf.Problem{Key: "fields", Message: fmt.Sprintf("the window already has a field %q", f.Name)}
		}
		names, meaning = append(names, f.Name), append(meaning, fmt.Sprintf("%s(%s)", f.function, f.Of))
	}
	grown := func(totals *[]total) []total {
		if len(*totals) == 0 {
			*totals = make([]total, len(fields))
		}
		return *totals
	}
	c, err := Add(t, id, parallelism, spec, Aggregate[topology.Tuple, []total, topology.Tuple]{
		Meaning: strings.Join(meaning, " "),
		Add: func(into *[]total, in topology.Tuple) error {
			var room [8]tuple.Value
			values := room[:0]
			for i := range fields {
				values = append(values, in.Field(fields[i].Of))
				if err := fields[i].check(values[i]); err != nil {
					return err
				}
			}
			for i, totals := 0, grown(into); i < len(fields); i++ {
				fields[i].add(&totals[i], values[i])
			}
			return nil
		},
		Merge: func(into *[]total, later []total) {
			for i, totals := 0, grown(into); i < len(fields); i++ {
				fields[i].merge(&totals[i], later[i])
			}
		},
		Emit: func(w Window, totals []total, out *topology.Out[topology.Tuple]) error {
			row := startRow(w, out)
			for i := range fields {
				fields[i].put(row, totals[i])
			}
			out.EmitRow(row)
			return nil
		},
	}, inputs...)
	if err != nil {
		return nil, err
	}
	return c.Outputs(names...), nil
}
