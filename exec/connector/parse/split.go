package parse

import (
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Word is what a split bolt emits.
type Word struct{ Word string }

// AddSplit adds a bolt that splits the text in a field, or in the first if field is "", at white space.
func AddSplit(t *topology.Topology, id string, parallelism int, field string,
	inputs ...topology.Input[topology.Tuple],
) *topology.Component[topology.Tuple, Word] {
	return topology.AddBolt(t, id, parallelism, func() *splitter { return &splitter{field: field} }, inputs...).Stateless().PassesRevisions()
}

type splitter struct {
	field string
	words []string
}

func (s *splitter) Process(in topology.Tuple, out *topology.Out[Word]) error {
	text, _, err := textOf(in, s.field)
	s.emitWords(text, out)
	return topology.Reject(err)
}

// emitWords makes a batch that is one column already.
func (s *splitter) emitWords(text string, out *topology.Out[Word]) {
	s.words = appendWords(s.words[:0], text)
	for _, word := range s.words {
		out.Emit(Word{word})
	}
}

// Loop lets the bolt take an input by column.
func (s *splitter) Loop(fields []string, out *topology.Out[Word]) column.Loop {
	if field := textField(fields, s.field); field >= 0 {
		return &splitLoop{splitter: s, field: field, out: out}
	}
	return nil
}

type splitLoop struct {
	*splitter
	field int
	texts *tuple.Column
	out   *topology.Out[Word]
}

func (l *splitLoop) Begin(in *column.Batch) column.Frame {
	l.texts = in.Vector(l.field).Read()
	return column.Frame{}
}

func (l *splitLoop) Row(row int) column.Outcome {
	text, _, ok := textIn(l.texts, row)
	if !ok {
		return column.Declined
	}
	l.emitWords(text, l.out)
	return column.Done
}
