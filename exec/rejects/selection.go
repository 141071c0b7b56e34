package rejects

import (
	"fmt"
	"strings"
)

// Selection picks those rejected tuples that meet all of its conditions. The zero value picks every one.
type Selection struct {
	// IDs, unless nil, lists the tuples.
	IDs []string `json:"ids,omitzero"`
	// Cause is text that a tuple's cause must contain.
	Cause string `json:"cause,omitempty"`
}

// Of returns the tuples that it picks, in their order. An id that none of them has is an error.
func (s Selection) Of(tuples []Record) ([]Record, error) {
	return pick(s, tuples, func(t Record) (id, cause string) { return t.ID, t.Cause })
}

// Among is Of for summaries.
func (s Selection) Among(stored []Summary) ([]Summary, error) {
	return pick(s, stored, func(t Summary) (id, cause string) { return t.ID, t.Cause })
}

func pick[T any](s Selection, tuples []T, describe func(T) (id, cause string)) ([]T, error) {
	found := map[string]bool{}
	for _, id := range s.IDs {
		found[id] = false
	}
	picked := []T{}
	for _, t := range tuples {
		id, cause := describe(t)
		_, listed := found[id]
		if listed {
			found[id] = true
		}
		if (listed || s.IDs == nil) && strings.Contains(cause, s.Cause) {
			picked = append(picked, t)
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
