package rejects

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
)

// Selection picks those rejected tuples that meet all of its conditions. The zero value picks every one.
type Selection struct {
	// IDs, unless nil, lists the tuples.
	IDs []string `json:"ids,omitzero"`
	// Cause is text that a tuple's cause must contain.
	Cause string `json:"cause,omitempty"`
	// Group is the id of a Group.
	Group string `json:"group,omitempty"`
	// Search is text that the cause or the tuple's JSON must contain, in either case.
	Search string `json:"search,omitempty"`
	// Until leaves out those that were rejected later, so that a command acts only on what was listed.
	Until time.Time `json:"until,omitzero"`
}

// All reports whether it has no condition.
func (s Selection) All() bool {
	return s.IDs == nil && s.Cause == "" && s.Group == "" && s.Search == "" && s.Until.IsZero()
}

// Of returns the tuples that it picks, in their order. An id that none of them has is an error.
func (s Selection) Of(tuples []Record) ([]Record, error) {
	picked, err := pick(s, tuples, Record.Summary)
	found := s.Searcher()
	return slices.DeleteFunc(picked, func(t Record) bool { return !found(t) }), err
}

// Among is Of for summaries. It leaves Search to the caller, since that needs the records.
func (s Selection) Among(stored []Summary) ([]Summary, error) {
	return pick(s, stored, func(t Summary) Summary { return t })
}

// Searcher returns the test of Search.
func (s Selection) Searcher() func(Record) bool {
	found := conf.Search(s.Search)
	return func(t Record) bool { return found(t.Cause) || found(string(t.Tuple)) }
}

func pick[T any](s Selection, tuples []T, summary func(T) Summary) ([]T, error) {
	found := map[string]bool{}
	for _, id := range s.IDs {
		found[id] = false
	}
	picked := []T{}
	for _, whole := range tuples {
		t := summary(whole)
		_, listed := found[t.ID]
		if listed {
			found[t.ID] = true
		}
		inTime := s.Until.IsZero() || !t.Time.After(s.Until)
		if (listed || s.IDs == nil) && inTime && strings.Contains(t.Cause, s.Cause) && (s.Group == "" || s.Group == groupID(t.Component, wordsOf(t.Cause))) {
			picked = append(picked, whole)
		}
	}
	for _, id := range s.IDs {
		if !found[id] {
			return nil, fmt.Errorf("no stored tuple has the id %q; one that is resent and rejected again gets a new id", id)
		}
	}
	return picked, nil
}

// IDsOf returns the set of the tuples' ids.
func IDsOf(tuples []Record) map[string]bool {
	ids := make(map[string]bool, len(tuples))
	for _, t := range tuples {
		ids[t.ID] = true
	}
	return ids
}
