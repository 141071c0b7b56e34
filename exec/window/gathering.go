package window

import (
	"fmt"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// gathering is what windows by time and sessions have in common.
type gathering[I, A, O any] struct {
	Aggregate[I, A, O]
	history[string]
	inputs keptInputs[I, A]
	codec  tuple.Codec[A]
	// keepsClosed is false by time of arrival, where no tuple is late. Revises is then false too, unless windows are emitted early.
	keepsClosed, revises bool
	exact                bool
}

func newGathering[I, A, O any](spec *Spec, aggregate Aggregate[I, A, O]) gathering[I, A, O] {
	g := gathering[I, A, O]{Aggregate: aggregate, history: newHistory[string](), keepsClosed: spec.Time != Arrival, revises: spec.revising() != "",
		exact: spec.Exact && aggregate.Exactly != nil}
	g.codec, _ = tuple.NewCodec[A]() // its state reports a type that cannot travel
	g.inputs = keptInputs[I, A]{archive: g.archive, add: aggregate.Add, remove: aggregate.Remove}
	g.inputs.codec, _ = tuple.NewCodec[I]() // it has come in a tuple
	return g
}

func (g *gathering[I, A, O]) keepsInputs(out *topology.Out[O]) bool {
	return g.exact || out.InputRevises()
}

// exactly returns an empty value to make a result again from, if that is wanted.
func (g *gathering[I, A, O]) exactly(a A) (empty A, wanted bool) {
	if g.exact {
		return g.Exactly(a)
	}
	return empty, false
}

// decode cannot fail but for damage, since the shape of A is checked with that of the open windows.
func (g *gathering[I, A, O]) decode(encoded string, into *A) {
	if err := g.codec.Decode(encoded, into); err != nil {
		panic(fmt.Errorf("read a closed window: %w", err))
	}
}

func (g *gathering[I, A, O]) publishResult(r topology.Result, earlier topology.Published, emit func() error, out *topology.Out[O]) (topology.Published, error) {
	if g.revises {
		return out.Publish(r, earlier, emit)
	} else if emit == nil {
		return "", nil
	}
	return "", emit()
}
