package topology

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// Component is a spout or bolt that has been added to a topology. It stands for its default stream too.
// Its methods set options, and return it.
type Component[I, O any] struct {
	Stream[O]
}

// Emitter is any Component.
type Emitter interface{ emitter() *node }

func (c *Component[I, O]) emitter() *node { return c.node }

func newComponent[I, O any](t *Topology, id string, kind conf.Kind, parallelism int) *Component[I, O] {
	n := t.add(id, kind, parallelism)
	if out := reflect.TypeFor[O](); out != reflect.TypeFor[None]() && out != reflect.TypeFor[Tuple]() {
		declare[O](n, conf.DefaultStream, nil)
	}
	return &Component[I, O]{Stream[O]{node: n, name: conf.DefaultStream}}
}

// declare adds a stream of Ts to a component, unless it has it. The fields are for a stream of Tuples.
func declare[T any](n *node, name string, fields []string) {
	var types conf.Types
	if reflect.TypeFor[T]() != reflect.TypeFor[Tuple]() {
		encoder, err := tuple.NewEncoder[T]()
		if err == nil && len(fields) > 0 {
			err = fmt.Errorf("its fields are those of %s, and cannot be listed", reflect.TypeFor[T]())
		}
		if err != nil {
			n.report(fmt.Errorf("stream %q: %w", name, err))
			return
		}
		fields, types = encoder.Fields(), encoder.Types()
	}
	known := n.description.Stream(name)
	if known == nil {
		n.description.Streams = append(n.description.Streams, conf.Stream{Name: name, Fields: fields, Types: types})
	} else if len(fields) > 0 && !reflect.DeepEqual(known.Fields, fields) {
		n.report(fmt.Errorf("stream %q is declared with the fields %q and with %q", name, known.Fields, fields))
	}
}

// Outputs names the fields of the default stream of a component that emits Tuples.
func (c *Component[I, O]) Outputs(fields ...string) *Component[I, O] {
	declare[O](c.node, conf.DefaultStream, fields)
	return c
}

// From subscribes a bolt to more streams. Those of bolts added later make cycles.
func (c *Component[I, O]) From(inputs ...Input[I]) *Component[I, O] {
	for _, in := range inputs {
		in.subscribe(c.node)
	}
	return c
}

// Tasks sets the number of instances, which the component's executors share. The default is one each.
func (c *Component[I, O]) Tasks(n int) *Component[I, O] {
	c.node.description.Tasks = n
	return c
}

// Set sets a config key for this component alone.
func (c *Component[I, O]) Set(key string, value any) *Component[I, O] {
	c.node.description.Config = c.node.description.Config.With(conf.Config{key: value})
	return c
}

// TickEvery sets how often a bolt's Tick is called.
func (c *Component[I, O]) TickEvery(period time.Duration) *Component[I, O] {
	if !c.node.ticks {
		c.node.report(errors.New("TickEvery needs a bolt with a Tick method"))
	}
	return c.Set(conf.KeyTick, period.Seconds())
}

// Key says that tuples with equal values of these fields must all reach one task.
// A grouping that could split them is then refused.
func (c *Component[I, O]) Key(fields ...string) *Component[I, O] {
	c.node.description.Key = fields
	return c
}

// Stateless says that the component keeps nothing in plain memory which a new instance would miss,
// so the cluster may move it whenever that helps. A bolt from AddFunc is stateless already.
func (c *Component[I, O]) Stateless() *Component[I, O] {
	c.node.description.Stateless = true
	return c
}

// StartsAt names where a spout has been told to begin while it has no positions. A version with another name for it is
// refused, unless the positions are to be kept or dropped. After a drop, Seek gets only the partition conf.Restarted.
func (c *Component[I, O]) StartsAt(where string) *Component[I, O] {
	c.node.description.Start = where
	return c
}

// Converts says that a bolt emits for every input but those with no data, such as blank lines and headers.
// `gale run` then fails if the bolt rejects some tuples and emits none.
func (c *Component[I, O]) Converts() *Component[I, O] {
	c.node.description.Converts = true
	return c
}

// Does says, for `gale check`, what the component does.
func (c *Component[I, O]) Does(lines ...string) *Component[I, O] {
	c.node.description.Does = lines
	return c
}

// On says which nodes the component may run on.
func (c *Component[I, O]) On(placement conf.Placement) *Component[I, O] {
	c.node.description.On = placement
	return c
}

// Reads declares files that the component reads on its node. Its tasks then stay on one node.
func (c *Component[I, O]) Reads(paths ...string) *Component[I, O] { return c.local(paths, false) }

// Writes declares files that the component writes on its node. Its tasks then stay on one node.
func (c *Component[I, O]) Writes(paths ...string) *Component[I, O] { return c.local(paths, true) }

func (c *Component[I, O]) local(paths []string, written bool) *Component[I, O] {
	for _, path := range paths {
		c.node.description.LocalPaths = append(c.node.description.LocalPaths, conf.LocalPath{Path: path, Written: written})
	}
	return c
}
