package expr

import (
	"regexp"
	"slices"
)

var callsNow = regexp.MustCompile(`\bnow\s*\(`)

// revised has a bolt pass revisions on. What reads the clock cannot be worked out again, and is remembered.
func revised(c *Bolt, expressions ...*expression) *Bolt {
	if slices.ContainsFunc(expressions, func(e *expression) bool { return callsNow.MatchString(e.source) }) {
		return c.RemembersRevisions()
	}
	return c.PassesRevisions()
}

// forwarded returns the fields of a map that are as its input had them.
func forwarded(names []string, computed []*expression) (fields []string) {
	for i, name := range names {
		if i >= len(computed) || computed[i].copies == name {
			fields = append(fields, name)
		}
	}
	return fields
}
