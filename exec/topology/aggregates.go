package topology

import (
	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/state"
)

// Aggregates says that a state's values hold a list with a total for each of some aggregates, of which a later version may add and remove some.
// Uncovered ends the sentence that tells of one which is added. Before a task uses the state, placed is told where each total is, in a list of what length.
// A list that is shorter was begun by an earlier version.
func Aggregates(s State, aggregates []conf.Aggregate, uncovered string, placed func(positions []int, length int)) {
	d := s.declared()
	d.description.Aggregates, d.description.Uncovered = aggregates, uncovered
	open := d.code.Open
	d.code.Open = func(scope *state.Scope, slot conf.Slot) any {
		positions, places := slot.Place(aggregates)
		placed(positions, len(places))
		return open(scope, slot)
	}
}
