package column

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gale/gale/exec/tuple"
)

// repeater makes output i of a text by repeating that i+2 times.
func repeater() *Maker {
	return &Maker{Wanted: make([]atomic.Bool, 2), Make: func(inputs, outputs []*tuple.Column, rows int) {
		for i, c := range outputs {
			for row := 0; c != nil && row < rows; row++ {
				c.SetText(row, tuple.TextCell, strings.Repeat(inputs[0].Text(row), i+2))
			}
		}
	}}
}

// repeated returns a batch of one row, whose vectors are a maker's outputs.
func repeated(m *Maker, text string) *Batch {
	source := &Source{Maker: m, Inputs: []*tuple.Column{{}}}
	source.Inputs[0].Resize(1)
	source.Inputs[0].SetText(0, tuple.TextCell, text)
	b := &Batch{Frame: Frame{Sizes: []int32{1}}, Selection: []int32{0}}
	for i := range 2 {
		v := &Vector{Source: source, Output: i}
		v.Fill = func() {
			v.Resize(1)
			v.SetText(0, tuple.TextCell, strings.Repeat(text, i+2))
			v.Fill = nil
		}
		b.Vectors = append(b.Vectors, v)
	}
	return b
}

func TestAColumnLeavesUnfilledUntilItIsRead(t *testing.T) {
	m := repeater()
	from := repeated(m, "a")
	to := from.Empty().(*Batch)
	to.Take(from, []int32{0})
	if from.Vectors[0].Fill == nil || from.Vectors[1].Fill == nil {
		t.Error("a copy filled the columns")
	}
	if got := to.Vector(1).Read().Text(0); got != "aaa" || m.Wanted[0].Load() || !m.Wanted[1].Load() {
		t.Errorf("got %q, and the outputs that are wanted are %v and %v", got, m.Wanted[0].Load(), m.Wanted[1].Load())
	}
}

func TestUnfilledColumnsSurviveAnyCopies(t *testing.T) {
	random, makers := rand.New(rand.NewPCG(1, 0)), []*Maker{repeater(), repeater()}
	first := repeated(makers[0], "").Empty().(*Batch)
	second := first.Empty().(*Batch)
	for round := range 500 {
		var want, got []string
		first.Truncate(0)
		second.Truncate(0)
		for n := range 1 + random.IntN(5) {
			text := fmt.Sprint(round, "-", n, " ")
			from := repeated(makers[random.IntN(8)/7], text)
			if random.IntN(4) == 0 {
				from.Vector(random.IntN(2)).Read()
			}
			first.Take(from, []int32{0})
			second.Take(first, []int32{int32(n)})
			if random.IntN(8) == 0 {
				first.Vector(random.IntN(2)).Read()
			}
			want = append(want, strings.Repeat(text, 2), strings.Repeat(text, 3))
		}
		for row := range second.Len() {
			got = append(got, second.Vector(0).Read().Text(row), second.Vector(1).Read().Text(row))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}
