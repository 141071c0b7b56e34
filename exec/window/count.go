package window

import (
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/topology"
)

// AddCount adds a bolt that emits, for each input, the fields of by and then count: how many tuples have had those values.
func AddCount(t *topology.Topology, id string, parallelism int, by []string, inputs ...topology.Input[topology.Tuple]) *Bolt {
	return AddExpiringCount(t, id, parallelism, by, 0, inputs...)
}

// AddExpiringCount is AddCount for totals that start again once their key has had no tuple for some time, unless that is 0.
func AddExpiringCount(t *topology.Topology, id string, parallelism int, by []string, expiry time.Duration, inputs ...topology.Input[topology.Tuple]) *Bolt {
	total := topology.NewValue[int64]("count")
	if expiry != 0 {
		total.Expiring(expiry)
	}
	return topology.AddBolt(t, id, parallelism, func() *counter { return &counter{total: total, by: by} }, inputs...).
		Outputs(append(slices.Clone(by), "count")...).Passes(by, conf.Types{"count": conf.IntType}).Key(by...).Keeps(total).Stateless()
}

type counter struct {
	total *topology.Value[int64]
	by    []string
	row   topology.Row
}

func (c *counter) Process(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	count := c.total.Edit(out)
	*count++
	c.row.Reset()
	for _, field := range c.by {
		c.row.Value(in.Field(field))
	}
	out.EmitRow(c.row.Int(*count))
	return nil
}

// Loop lets the bolt take an input by column.
func (c *counter) Loop(fields []string, out *topology.Out[topology.Tuple]) column.Loop {
	return &countLoop{counter: c, fields: fields, out: out}
}

type countLoop struct {
	*counter
	fields  []string
	out     *topology.Out[topology.Tuple]
	counts  column.Vector
	vectors []*column.Vector
}

func (l *countLoop) Begin(in *column.Batch) column.Frame {
	l.counts.Resize(len(in.Sizes))
	l.vectors = l.vectors[:0]
	for _, field := range l.by {
		l.vectors = append(l.vectors, in.Vector(slices.Index(l.fields, field)))
	}
	l.vectors = append(l.vectors, &l.counts)
	return column.Frame{Vectors: l.vectors, Sizes: in.Sizes}
}

func (l *countLoop) Row(row int) column.Outcome {
	count := l.total.Edit(l.out)
	*count++
	l.counts.SetInt(row, *count)
	return column.Selected
}
