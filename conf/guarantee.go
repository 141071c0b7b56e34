package conf

import (
	"fmt"
	"slices"
)

// Guarantee says how often each tuple's effects may happen.
type Guarantee string

// The guarantees.
const (
	AtMostOnce  Guarantee = "at-most-once"
	AtLeastOnce Guarantee = "at-least-once"
	ExactlyOnce Guarantee = "exactly-once"
)

func (t *Topology) first(test func(*Component) bool) *Component {
	for i := range t.Components {
		if test(&t.Components[i]) {
			return &t.Components[i]
		}
	}
	return nil
}

func (c *Component) needsTransactions() bool { return len(c.States) > 0 || c.Finishes || c.Rolls }

// cannotRewind leaves out a state spout, and a function that feeds no committer: a request that is repeated writes nothing twice.
func (t *Topology) cannotRewind(c *Component) bool {
	if c.Function != "" {
		return t.first(func(sink *Component) bool { return sink.Commits && t.Upstream(sink.ID)[c.ID] }) != nil
	}
	return c.Kind == Spout && !c.Rewinds && !c.Syncs
}

// firstLoopingData returns a bolt in a cycle that is not there for requests, or nil.
func (t *Topology) firstLoopingData() *Component {
	inCycle := t.inCycle()
	return t.first(func(c *Component) bool { return inCycle(c) && t.functionFeeding(c) == nil })
}

// Transactional reports whether the topology runs in transactions. Committers alone call for them
// only where that gives exactly once: otherwise the acker does as well, with less delay.
func (t *Topology) Transactional() bool {
	s := t.Settings()
	if s.Asked == ExactlyOnce || t.first((*Component).needsTransactions) != nil {
		return true
	}
	return s.Asked == "" && s.Acking && t.first(func(c *Component) bool { return c.Commits }) != nil &&
		t.first(t.cannotRewind) == nil && t.first(t.inCycle()) == nil
}

// Guarantee returns what the topology really gets and, if something holds it down, what that is.
func (t *Topology) Guarantee() (guarantee Guarantee, limit string) {
	guarantee, limit = t.processing()
	if c := t.first(func(c *Component) bool { return c.Repeats }); c != nil && guarantee == ExactlyOnce {
		if results := c.Stream(DefaultStream); results != nil && len(results.Fields) > 0 { // it emits the answers
			return AtLeastOnce, fmt.Sprintf("bolt %q sends its requests before the commit and may repeat them, though state and other sinks are exactly once", c.ID)
		}
		return AtLeastOnce, fmt.Sprintf("bolt %q may repeat a write, though it gets only what has committed exactly once", c.ID)
	}
	return guarantee, limit
}

// OutsideGuarantee lists the bolts whose own memory transactions do not cover: a rollback or a restart empties it,
// and only what had not committed is replayed. A committer's memory lasts only until Prepare, so it is covered.
func (t *Topology) OutsideGuarantee() (ids []string) {
	if !t.Transactional() {
		return nil
	}
	for _, c := range t.Components {
		if c.Kind == Bolt && !c.Stateless && !c.Commits {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// processing is the guarantee short of sinks that repeat, which is what a topology can ask for.
func (t *Topology) processing() (guarantee Guarantee, limit string) {
	transactional := t.Transactional()
	if !transactional && !t.Settings().Acking {
		return AtMostOnce, "acking is off"
	}
	if c := t.first(func(c *Component) bool { return c.Unreliable && (!transactional || !c.Rewinds) }); c != nil {
		return AtMostOnce, fmt.Sprintf("spout %q does not replay", c.ID)
	}
	if !transactional && t.first(func(c *Component) bool { return c.Commits }) == nil {
		return AtLeastOnce, ""
	}
	if c := t.first(t.cannotRewind); c != nil {
		return AtLeastOnce, fmt.Sprintf("spout %q cannot rewind", c.ID)
	}
	if c := t.first(t.inCycle()); c != nil && !transactional {
		return AtLeastOnce, fmt.Sprintf("bolt %q is in a cycle", c.ID)
	}
	if !transactional {
		return AtLeastOnce, ""
	}
	return ExactlyOnce, ""
}

// guaranteeProblem refuses a topology that cannot get what it asks for or needs. Its wiring must be valid.
func (t *Topology) guaranteeProblem() error {
	if c := t.firstLoopingData(); c != nil && t.Transactional() {
		reason := KeyGuarantee + " is " + string(ExactlyOnce)
		if needy := t.first((*Component).needsTransactions); needy != nil {
			reason = fmt.Sprintf("bolt %q needs them", needy.ID)
		}
		return &Problem{Component: c.ID, Message: fmt.Sprintf("bolt %q is in a cycle, which cannot run in transactions, and %s", c.ID, reason)}
	}
	order := []Guarantee{"", AtMostOnce, AtLeastOnce, ExactlyOnce}
	asked := t.Settings().Asked
	if got, limit := t.processing(); slices.Index(order, got) < slices.Index(order, asked) {
		return &Problem{Key: KeyGuarantee, Message: fmt.Sprintf("%s is %s, but the topology can only get %s: %s",
			KeyGuarantee, asked, got, limit)}
	}
	return nil
}
