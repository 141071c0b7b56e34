package lifecycle

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

// decideRestarts settles which spouts begin anew at a changed start. Running is empty if nothing runs.
func (d *deployment) decideRestarts(kept fsm.Kept, running *conf.Topology, drop, keep bool) (err error) {
	// An older gale recorded no starts, but a topology file that it runs has been described again.
	if d.restarts, err = kept.Starts.For(running).Restarts(&d.Topology, kept.Positions, drop, keep); err != nil {
		return failure(Conflict, "%v", err)
	}
	return nil
}

// notes is stateNotes, with what becomes of the spouts that begin anew.
func (d *deployment) notes(kept fsm.Kept, old *conf.Topology) []string {
	kept.Positions = maps.Clone(kept.Positions)
	maps.DeleteFunc(kept.Positions, func(id string, _ conf.Positions) bool { return slices.Contains(d.restarts, id) })
	notes := stateNotes(kept, old, &d.Topology)
	for _, id := range d.restarts {
		notes = append(notes, fmt.Sprintf("The positions of %q are dropped, and it reads from its new start. What it reads a second time counts a second time.", id))
	}
	return notes
}
