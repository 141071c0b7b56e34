package conf

import (
	"fmt"
	"slices"
)

// Revisions says what a component has to do with rows that replace or revoke earlier ones.
type Revisions struct {
	// Gives is when its own results change. Those of a component that passes revisions on change with its input's.
	Gives Revising `json:"gives,omitempty"`
	Takes Taking   `json:"takes,omitempty"`
}

// Revising says when a stream's rows are revised. The zero value is never.
type Revising string

const (
	// WhenLate is only for input that comes after its result was emitted.
	WhenLate Revising = "when-late"
	// Always is by the stream's nature.
	Always Revising = "always"
	// AsInput is for a component to say that its results are revised just when its input is.
	AsInput Revising = "as-input"
)

func (r Revising) or(other Revising) Revising {
	if r == Always || other == "" {
		return r
	}
	return other
}

// Taking says what a bolt does with a revision. With the zero value it gets only first rows, and revisions are rejected.
type Taking string

const (
	// Takes is for a bolt that is given each change.
	Takes Taking = "takes"
	// Upserts is Takes for a sink with a key, which is spared the changes that a later row of that key has overtaken.
	Upserts Taking = "upserts"
	// Passes is for a function of one row. Its output is stored, so that it can be taken back even after the function has been edited.
	Passes Taking = "passes"
)

// IdentityField stands, in a worker's groupings, for the value that follows a revised row's fields: a hash of the key that its result is of.
const IdentityField = "__identity"

// Revising returns, for each component whose results can be revised, when that is. It holds for all its streams but those that ResultStream leaves out.
func (t *Topology) Revising() map[string]Revising {
	byID := make(map[string]*Component, len(t.Components))
	for i := range t.Components {
		byID[t.Components[i].ID] = &t.Components[i]
	}
	found, visited := map[string]Revising{}, map[string]bool{}
	var visit func(c *Component)
	visit = func(c *Component) {
		if c == nil || visited[c.ID] {
			return
		}
		visited[c.ID] = true
		when, takes := c.Revisions.Gives, c.Taking()
		if when == AsInput {
			when = ""
		}
		for _, in := range c.Inputs {
			if visit(byID[in.From]); ResultStream(in.Stream) && (takes == Passes || takes == Takes && c.Revisions.Gives != "") {
				when = when.or(found[in.From])
			}
		}
		if when != "" {
			found[c.ID] = when
		}
	}
	for i := range t.Components {
		visit(&t.Components[i])
	}
	return found
}

// ResultStream reports whether a stream has a component's own output, and not inputs that it turned away.
func ResultStream(name string) bool {
	return name != RejectedStream && name != LateStream && name != FailedStream
}

// Taking is what the bolt can do with its inputs as they are grouped. What it remembers must be found again by one task.
func (c *Component) Taking() Taking {
	scattered := func(in Input) bool { return slices.Contains([]Grouping{All, Direct, Custom}, in.Grouping) }
	if c.Revisions.Takes == Passes && slices.ContainsFunc(c.Inputs, scattered) {
		return ""
	}
	return c.Revisions.Takes
}

// RevisedInputs returns, for each of a bolt's inputs, when it is revised, or nil if none is. It takes what Revising returned.
func (c *Component) RevisedInputs(revising map[string]Revising) (inputs []Revising) {
	for i, in := range c.Inputs {
		if when := revising[in.From]; when != "" && ResultStream(in.Stream) {
			inputs = append(inputs, make([]Revising, len(c.Inputs)-len(inputs))...)
			inputs[i] = when
		}
	}
	return inputs
}

// CanRemember reports whether a bolt gets revisions, and is grouped so that each of its tasks can keep state about those that it gets.
func (c *Component) CanRemember(revising map[string]Revising) bool {
	unkeyed := func(in Input) bool { return slices.Contains([]Grouping{All, Direct, Custom, None}, in.Grouping) }
	global := func(in Input) bool { return in.Grouping == Global }
	if c.Taking() == Takes && (slices.ContainsFunc(c.Inputs, unkeyed) ||
		slices.ContainsFunc(c.Inputs, global) && slices.ContainsFunc(c.Inputs, func(in Input) bool { return !global(in) })) {
		return false
	}
	return c.Taking() != "" && c.RevisedInputs(revising) != nil
}

// GroupedForRevisions returns the topology as a worker runs it, with all changes of one result or one key reaching one task, in order.
func (t *Topology) GroupedForRevisions() Topology {
	grouped, revising := *t, t.Revising()
	grouped.Components = slices.Clone(t.Components)
	for i := range grouped.Components {
		c := &grouped.Components[i]
		revised, takes := c.RevisedInputs(revising), c.Taking()
		if revised == nil || takes == "" {
			continue
		}
		c.Inputs = slices.Clone(c.Inputs)
		for j := range c.Inputs {
			in := &c.Inputs[j]
			switch dealt := in.Grouping == Shuffle || in.Grouping == LocalOrShuffle || in.Grouping == PartialKey || in.Grouping == None && takes == Passes; {
			case takes == Upserts && len(c.Key) == 0 && in.Grouping != None:
				in.Grouping, in.Fields = Global, nil
			case takes == Upserts && in.Grouping == Fields:
				in.Fields = c.Key
			case !dealt || len(c.Key) > 0 || c.KeepsState():
			case revised[j] != "":
				in.Grouping, in.Fields = Fields, []string{IdentityField}
			case takes == Passes || len(c.States) > 0: // any key will do, since nothing is kept for these
				fields := t.Component(in.From).Stream(in.Stream).Fields
				in.Grouping, in.Fields = Fields, fields[:min(len(fields), 1)]
			}
		}
	}
	return grouped
}

// revisionProblems refuses a bolt that would reject most of its input, or give wrong results from first rows alone.
func (t *Topology) revisionProblems() (errs []error) {
	revising := t.Revising()
	for i := range t.Components {
		c := &t.Components[i]
		j := slices.Index(c.RevisedInputs(revising), Always)
		if j < 0 || c.Taking() != "" {
			continue
		}
		cure := "a Go bolt says that it does with TakesRevisions or PassesRevisions, a script with `revisions: true`, and a file bolt with `changes: true`"
		if c.Revisions.Takes != "" {
			cure = "group it by fields, or shuffle it, and it will"
		}
		errs = append(errs, &Problem{Component: c.ID, Input: &c.Inputs[j], Message: fmt.Sprintf(
			"bolt %q: %s keeps revising its rows, and this bolt does not take revisions; %s", c.ID, c.Inputs[j].Source(), cure)})
	}
	return errs
}
