package window

import (
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// AddCount adds a bolt that emits, for each input, the fields of by and then count: how many tuples have had those values.
// A row that is replaced counts once, and one that is revoked lowers its total.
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
		Outputs(append(slices.Clone(by), "count")...).Passes(by, conf.Types{"count": conf.IntType}).Key(by...).Keeps(total).Stateless().TakesRevisions().
		Combined(func([]string) column.Combiner { return new(partialCounts) })
}

type counter struct {
	total *topology.Value[int64]
	by    []string
	row   topology.Row
}

// add returns the key's total with that many more.
func (c *counter) add(tuples int64, out *topology.Out[topology.Tuple]) int64 {
	count := c.total.Edit(out)
	*count += tuples
	out.Merged(tuples)
	return *count
}

func (c *counter) Process(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	var count int64
	switch change := out.Change(); {
	case change.Kind == topology.Revoked:
		if count, _ = c.total.Get(out); count == 0 { // it has expired
			return nil
		}
		count--
		c.total.Set(out, count)
	case change.Retracts(): // a replacement with another key comes as two tuples
		return nil
	default:
		partial, _ := in.At(len(in.Fields())).Int()
		count = c.add(max(partial, 1), out)
	}
	c.row.Reset()
	for _, field := range c.by {
		c.row.Value(in.Field(field))
	}
	out.EmitRow(c.row.Int(count))
	return nil
}

// Loop lets the bolt take an input by column.
func (c *counter) Loop(fields []string, out *topology.Out[topology.Tuple]) column.Loop {
	return &countLoop{counter: c, fields: fields, out: out}
}

type countLoop struct {
	*counter
	fields   []string
	out      *topology.Out[topology.Tuple]
	partials *tuple.Column
	counts   column.Vector
	vectors  []*column.Vector
}

func (l *countLoop) Begin(in *column.Batch) column.Frame {
	l.counts.Resize(len(in.Sizes))
	l.partials, l.vectors = in.Vector(len(l.fields)).Read(), l.vectors[:0]
	for _, field := range l.by {
		l.vectors = append(l.vectors, in.Vector(slices.Index(l.fields, field)))
	}
	l.vectors = append(l.vectors, &l.counts)
	return column.Frame{Vectors: l.vectors, Sizes: in.Sizes}
}

func (l *countLoop) Row(row int) column.Outcome {
	tuples := int64(1)
	if l.partials.Cells[row] == tuple.IntCell {
		tuples = l.partials.Int(row)
	}
	l.counts.SetInt(row, l.add(tuples, l.out))
	return column.Selected
}

// partialCounts has how many tuples each group of a sender's has had.
type partialCounts []int64

func (p *partialCounts) Add(_ *column.Batch, groups []int32, count int) {
	counts := append(*p, make([]int64, count-len(*p))...)
	for _, group := range groups {
		counts[group]++
	}
	*p = counts
}

func (p *partialCounts) Append(row *tuple.Row, group int) { row.Int((*p)[group]) }
func (p *partialCounts) Reset()                           { *p = (*p)[:0] }
