// Package statespout has the built-in state spouts, and the bolt that looks their records up.
package statespout

import (
	"cmp"
	"context"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Knob is a record whose id is its key.
type Knob struct{ Key, Value string }

// AddKnobs adds a state spout with a record for each of these keys. Its value is the default until `gale set` gives another of the same type.
func AddKnobs(t *topology.Topology, id string, defaults map[string]string) *topology.Component[topology.None, Knob] {
	var declared []conf.Knob
	for key, value := range defaults {
		declared = append(declared, conf.Knob{Key: key, Default: value})
	}
	return AddDeclaredKnobs(t, id, declared...)
}

// AddDeclaredKnobs is AddKnobs for knobs with types and ranges of their own. One whose default is empty may be empty.
func AddDeclaredKnobs(t *topology.Topology, id string, declared ...conf.Knob) *topology.Component[topology.None, Knob] {
	declared = slices.SortedFunc(slices.Values(declared), func(a, b conf.Knob) int { return cmp.Compare(a.Key, b.Key) })
	defaults := map[string]string{}
	for i, k := range declared {
		defaults[k.Key], declared[i].Empty = k.Default, k.Empty || k.Default == ""
	}
	return topology.AddStateSpout(t, id, 1, func() *knobs { return &knobs{defaults: defaults} }).
		DeclaresKnobs(declared...).Stateless().Passes(nil, conf.Types{"key": conf.TextType, "value": conf.UntypedType})
}

type knobs struct {
	defaults map[string]string
	task     *topology.Task
	changed  <-chan struct{}
}

func (k *knobs) Open(task *topology.Task) error {
	k.task = task
	return nil
}

func (k *knobs) List(_ context.Context, out *topology.StateOut[Knob]) error {
	var set map[string]string
	set, k.changed = k.task.Knobs()
	for key, value := range k.defaults {
		if turned, ok := set[key]; ok {
			value = turned
		}
		out.AddValues(key, key, tuple.Untyped(value))
	}
	return nil
}

func (k *knobs) Poll(ctx context.Context, _ *topology.StateOut[Knob]) error {
	select {
	case <-k.changed:
	case <-ctx.Done():
	}
	return topology.ErrRelist
}
