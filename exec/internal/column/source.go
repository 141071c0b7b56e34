package column

import (
	"slices"
	"sync/atomic"

	"github.com/gale/gale/exec/tuple"
)

// Maker can make some columns from others on any goroutine, as a parser does from a column of text.
// So a column that nothing has read leaves for another executor unfilled, and a rejected tuple there is whole all the same.
type Maker struct {
	// Make sets the first so many rows of each output that is not nil.
	Make func(inputs, outputs []*tuple.Column, rows int)
	// Wanted says of each output whether another executor has read it. It should then be filled before it leaves.
	Wanted []atomic.Bool
}

// Source is what a Maker needs for the rows of one frame.
type Source struct {
	Maker  *Maker
	Inputs []*tuple.Column
}

// unfilled is the part of a batch's own vectors that is made only if one of them is read.
type unfilled struct {
	Source
	// outputs has the place of each of the Maker's, or nil.
	outputs []*tuple.Column
	made    bool
	// fills has a Fill for each of the batch's vectors.
	fills []func()
}

// leaveUnfilled makes an empty batch go without the columns that another has not filled, as far as one source can make them.
func (b *Batch) leaveUnfilled(from *Batch) {
	u := &b.unfilled
	var source *Source
	for field, v := range b.Vectors {
		other := from.Vectors[field]
		v.Fill, v.Source, v.Wanted = nil, nil, true
		if other.Fill == nil || other.Source == nil {
			continue
		}
		if source == nil {
			source = other.Source
			b.adopt(source)
		}
		if other.Source == source && u.outputs[other.Output] == nil {
			v.Fill, v.Source, v.Output, u.outputs[other.Output] = u.fills[field], &u.Source, other.Output, &v.Column
		}
	}
	u.made = source == nil
}

func (b *Batch) adopt(source *Source) {
	u := &b.unfilled
	for len(u.Inputs) < len(source.Inputs) {
		u.Inputs = append(u.Inputs, new(tuple.Column))
	}
	for _, v := range b.Vectors[len(u.fills):] {
		u.fills = append(u.fills, func() {
			u.Maker.Wanted[v.Output].Store(true)
			u.make(len(b.Sizes))
			v.Fill = nil
		})
	}
	u.Maker, u.Inputs = source.Maker, u.Inputs[:len(source.Inputs)]
	u.outputs = slices.Grow(u.outputs[:0], len(u.Maker.Wanted))[:len(u.Maker.Wanted)]
	clear(u.outputs)
}

func (u *unfilled) make(rows int) {
	if u.made {
		return
	}
	for _, c := range u.outputs {
		if c != nil {
			c.Resize(rows)
		}
	}
	u.Maker.Make(u.Inputs, u.outputs, rows)
	u.made = true
}

// takeUnfilled gathers what the picked rows of another batch are made from. If that cannot stand for all the columns that this one lacks, it fills those.
func (b *Batch) takeUnfilled(from *Batch, had int) {
	u := &b.unfilled
	var source *Source
	fits := !u.made
	for field, v := range b.Vectors {
		if other := from.Vectors[field]; v.Fill != nil {
			if source == nil {
				source = other.Source
			}
			fits = fits && source != nil && source.Maker == u.Maker && other.Source == source && other.Output == v.Output
		}
	}
	if source != nil && fits {
		for i, input := range u.Inputs {
			input.Gather(had, source.Inputs[i], b.picked)
		}
		return
	}
	u.make(had)
	for _, v := range b.Vectors {
		v.Fill, v.Source = nil, nil
	}
}
