package parse

import (
	"errors"
	"regexp"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// Regex returns the format whose fields are the named groups of a pattern in Go's syntax, as untyped text.
// A group that takes no part in the match is nil. Of groups that share a name, the first that took part counts.
func Regex(pattern string) (Format, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	r := &regex{pattern: compiled}
	for group, name := range compiled.SubexpNames() {
		if field := slices.Index(r.fields, name); field >= 0 {
			r.groups[field] = append(r.groups[field], group)
		} else if name != "" {
			r.fields, r.groups = append(r.fields, name), append(r.groups, []int{group})
		}
	}
	if len(r.fields) == 0 {
		return nil, errors.New("the pattern has no named group, so it would give no field; write one as (?P<name>...)")
	}
	return r, nil
}

type regex struct {
	pattern *regexp.Regexp
	fields  []string
	groups  [][]int // of each field
}

var errNoMatch = errors.New("the text does not match the pattern")

func (r *regex) Fields() []string { return r.fields }

func (r *regex) types() conf.Types { return allUntyped(r.fields) }

func (r *regex) Parse(text string, row *tuple.Row) error {
	spans := r.pattern.FindStringSubmatchIndex(text)
	if spans == nil {
		return errNoMatch
	}
	for _, groups := range r.groups {
		if i := slices.IndexFunc(groups, func(group int) bool { return spans[2*group] >= 0 }); i >= 0 {
			row.Untyped(text[spans[2*groups[i]]:spans[2*groups[i]+1]])
		} else {
			row.Nil()
		}
	}
	return nil
}
