package lifecycle

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

// replays reports whether a spout emits again what it has emitted since a savepoint.
func replays(c *conf.Component, kept fsm.Kept) bool {
	return c.Kind == conf.Spout && (c.Rewinds || len(kept.Positions[c.ID]) > 0)
}

// emitsOnce reports whether a spout's tuples do not come again.
func emitsOnce(c *conf.Component, kept fsm.Kept) bool {
	return c.Kind == conf.Spout && !replays(c, kept) && !c.Syncs
}

// fedBy reports whether a component, or any upstream of it, passes a test.
func fedBy(t *conf.Topology, id string, kept fsm.Kept, test func(*conf.Component, fsm.Kept) bool) bool {
	upstream := t.Upstream(id)
	return slices.ContainsFunc(t.Components, func(c conf.Component) bool { return (c.ID == id || upstream[c.ID]) && test(&c, kept) })
}

// effectsOf says what a rewind does to each sink, and to each other component that does not simply go back to the savepoint.
func effectsOf(t *conf.Topology, kept fsm.Kept, p fsm.Savepoint) []api.Effect {
	effects, consumed, slots := []api.Effect{}, consumedIn(t), p.Ledger.For(t).Slots
	revising := t.Revising()
	for i := range t.Components {
		c := &t.Components[i]
		e, writes := api.Effect{Component: c.ID}, c.Commits || c.Repeats
		isNew := func(s conf.Slot) bool { return s.Component == c.ID && !s.Incidental() && s.ID > p.Ledger.LastSlot }
		switch {
		case emitsOnce(c, kept) && c.Function == "":
			e.Effect = "cannot go back: what it has emitted since does not come again, and is missing from the state"
		case c.CatchesUp:
			e.Effect, e.Duplicates = "cannot go back, so it emits how its source has changed since the savepoint. "+
				"A sink keeps what it has written since for a row that is now as it was then, or that has come and gone", staleSinks(t) != ""
		case c.Kind == conf.Spout && len(p.Positions[c.ID]) == 0 && len(kept.Positions[c.ID]) > 0:
			e.Effect = "has no position in the savepoint, so it starts as it would in a new topology"
		case c.Kind == conf.Spout:
		case writes && !fedBy(t, c.ID, kept, replays):
			e.Effect = "keeps what it has written, and none of its input comes again"
		case writes && c.Revisions.Takes == conf.Upserts:
			e.Effect = "writes each key again as the replay reaches it; until then, and for keys that do not come again, today's rows stay"
		case writes && len(c.States) > 0 && c.RevisedInputs(revising) != nil:
			e.Effect, e.Duplicates = "finds rows by their old values: what it has written or revised since stays for good, beside the rows of the replay. "+
				"With a key it would replace them", true
		case writes:
			e.Effect, e.Duplicates = "only appends: what it has written since stays, and is written a second time", true
		case slices.ContainsFunc(slots, isNew):
			e.Effect = "has state that the savepoint lacks or that it cannot read, and starts that from empty"
		case !consumed[c.ID] && !c.KeepsState():
			e.Effect = "gets its input again; whatever it prints or writes by itself is repeated"
		}
		if e.Effect != "" {
			effects = append(effects, e)
		}
	}
	return effects
}
