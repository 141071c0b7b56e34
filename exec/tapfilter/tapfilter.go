// Package tapfilter compiles the filter of a tap or a trace, which is in the language of the filter bolt.
//
// Only nodes link it, so that a user's program need not link the language. A worker gets the filter's plan, which decides most tuples,
// and sends the others to the node that was asked.
package tapfilter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/expr"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/exec/tuple"
)

// MaxLength bounds a filter's conditions together, in bytes.
const MaxLength = 4 << 10

// Filter decides the tuples that workers cannot.
type Filter struct {
	// Watch is as workers need it.
	Watch   tracing.Watch
	streams map[[2]string]streamTest
}

type streamTest struct {
	schema *tuple.Schema
	holds  func(tuple.Tuple) (bool, error)
}

// Compile checks a watch against a topology. Its filter covers the streams that it fits, and must fit one.
func Compile(watch tracing.Watch, t *conf.Topology) (*Filter, error) {
	watch.Plans = nil
	where := slices.DeleteFunc(slices.Clone(watch.Where), func(condition string) bool { return strings.TrimSpace(condition) == "" })
	f := &Filter{Watch: watch, streams: map[[2]string]streamTest{}}
	if err := watch.Check(t); err != nil || len(where) == 0 {
		return f, err
	} else if len(strings.Join(where, "")) > MaxLength {
		return nil, fmt.Errorf("a filter may have at most %d bytes", MaxLength)
	}
	var first error
	var all conf.Stream
	for i := range t.Components {
		for c, j := &t.Components[i], 0; j < len(c.Streams); j++ {
			if s := &c.Streams[j]; watch.Covers(c, s) {
				first, all.Fields = cmp.Or(first, f.add(c.ID, s, where)), append(all.Fields, s.Fields...)
			}
		}
	}
	if len(f.streams) > 0 {
		return f, nil
	}
	// The error for all their fields together does not blame a field that only another stream has.
	all.Fields = slices.Compact(slices.Sorted(slices.Values(all.Fields)))
	_, err := expressionFor(&all, where)
	return nil, cmp.Or(err, first)
}

func (f *Filter) add(component string, s *conf.Stream, where []string) error {
	source, err := expressionFor(s, where)
	if err != nil {
		return err
	}
	used := slices.DeleteFunc(slices.Clone(s.Fields), func(field string) bool {
		return !strings.Contains(source, field) && !strings.Contains(source, "$env")
	})
	holds, plan, err := expr.Condition(source, used)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	f.streams[[2]string{component, s.Name}] = streamTest{&tuple.Schema{Fields: used}, holds}
	f.Watch.Plans = append(f.Watch.Plans, tracing.Plan{Component: component, Stream: s.Name, Fields: used, Expr: encoded})
	return nil
}

// expressionFor joins conditions into one expression, with each short form written out.
func expressionFor(s *conf.Stream, where []string) (string, error) {
	types := maps.Clone(s.Types)
	var sources []string
	for _, condition := range where {
		terms := splitTerms(condition)
		for i, term := range terms {
			if short, ok := parseShort(term, s); ok {
				terms[i] = " " + short.expression() + " "
				delete(types, short.field) // its value may be read as any type
			}
		}
		source := strings.TrimSpace(strings.Join(terms, "&&"))
		if err := expr.CheckCondition(source, s.Fields, types); err != nil {
			return "", withAdvice(err)
		}
		sources = append(sources, source)
	}
	if len(sources) == 1 {
		return sources[0], nil
	}
	return "(" + strings.Join(sources, ") && (") + ")", nil
}

func withAdvice(err error) error {
	if strings.Contains(err.Error(), `Operator("=")`) || strings.Contains(err.Error(), "'~'") {
		return fmt.Errorf(`%w; compare as in user == "whale" or path contains "/api"`, err)
	}
	return err
}

// Passes decides a tuple from the values that its worker has sent with it. The error is the one for which a filter bolt would reject it.
func (f *Filter) Passes(t *tracing.Tapped, values []byte) (bool, error) {
	test, covered := f.streams[[2]string{t.Component, t.Stream}]
	if !covered {
		return false, nil
	}
	return test.holds(tuple.New(test.schema, t.Task, string(values)))
}
