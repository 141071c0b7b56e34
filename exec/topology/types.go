package topology

import (
	"errors"
	"maps"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// Decimal is an exact number. tuple.ParseDecimal and tuple.NewDecimal make one.
type Decimal = tuple.Decimal

// Typed gives the types of the fields of a component that emits Tuples, from those of each of its inputs. A struct's are known already.
// Infer is called when the topology is described, and its error is a mistake in the topology. It leaves out the types that it does not know.
func (c *Component[I, O]) Typed(infer func(inputs []conf.Types) (conf.Types, error)) *Component[I, O] {
	c.node.infer = infer
	return c
}

// Passes is Typed for a component that emits these fields as it got them, and others with the types given.
func (c *Component[I, O]) Passes(fields []string, others conf.Types) *Component[I, O] {
	return c.Typed(func(inputs []conf.Types) (conf.Types, error) {
		types := conf.CommonTypes(inputs)
		maps.DeleteFunc(types, func(field string, _ conf.Type) bool { return !slices.Contains(fields, field) })
		maps.Copy(types, others)
		return types, nil
	})
}

// TypesOf returns the types of a stream. Within Typed, those of the component's inputs are known.
func (t *Topology) TypesOf(component, stream string) conf.Types {
	for _, n := range t.nodes {
		if c := &n.description; c.ID == component && c.Stream(stream) != nil {
			return c.Stream(stream).Types
		}
	}
	return nil
}

// MatchesKeys makes text one key with the number, time or boolean that it reads as, for a bolt with managed state. Its keys are then all text.
func (c *Component[I, O]) MatchesKeys() *Component[I, O] {
	c.node.description.MatchesKeys = true
	return c
}

// inferTypes goes from the spouts down. A stream that closes a cycle has no known types.
func (t *Topology) inferTypes() (errs []error) {
	waiting := map[string]*node{}
	for _, n := range t.nodes {
		if s := n.description.Stream(conf.DefaultStream); s != nil && n.infer != nil {
			s.Types = nil
		}
		waiting[n.description.ID] = n
	}
	var visit func(n *node)
	visit = func(n *node) {
		if n == nil || n.infer == nil {
			return
		}
		delete(waiting, n.description.ID)
		inputs := make([]conf.Types, len(n.description.Inputs))
		for i, in := range n.description.Inputs {
			visit(waiting[in.From])
			inputs[i] = t.TypesOf(in.From, in.Stream)
		}
		types, err := n.infer(inputs)
		maps.DeleteFunc(types, func(_ string, t conf.Type) bool { return t == "" })
		if s := n.description.Stream(conf.DefaultStream); s != nil && len(types) > 0 {
			s.Types = types
		}
		if err != nil {
			located := n.problem(nil, err)
			if p, ok := errors.AsType[*conf.Problem](err); ok {
				located.Key = p.Key
			}
			errs = append(errs, located)
		}
	}
	for _, n := range t.nodes {
		visit(waiting[n.description.ID])
	}
	return errs
}
