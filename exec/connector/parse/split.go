package parse

import (
	"strings"

	"github.com/gale/gale/exec/topology"
)

// Word is what a split bolt emits.
type Word struct{ Word string }

// AddSplit adds a bolt that splits the text in a field, or in the first if field is "", at white space.
func AddSplit(t *topology.Topology, id string, parallelism int, field string,
	inputs ...topology.Input[topology.Tuple],
) *topology.Component[topology.Tuple, Word] {
	return topology.AddFunc(t, id, parallelism, func(in topology.Tuple, out *topology.Out[Word]) error {
		text, _, err := textOf(in, field)
		for word := range strings.FieldsSeq(text) {
			out.Emit(Word{word})
		}
		return topology.Reject(err)
	}, inputs...)
}
