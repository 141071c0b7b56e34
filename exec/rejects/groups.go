package rejects

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
)

// Group is the tuples that one component has rejected with causes that differ only in numbers and quoted values.
type Group struct {
	// ID stays the same as tuples come and go.
	ID        string `json:"id"`
	Component string `json:"component"`
	// Cause is one line, with … for each value in which the tuples differ.
	Cause string    `json:"cause"`
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// word is a piece of a cause. A value is one that may differ within a group.
type word struct {
	text  string
	value bool
}

// wordsOf cuts a cause's headline into pieces. An expression in backquotes and the name of a field are no values.
func wordsOf(cause string) (words []word) {
	line := conf.Headline(cause)
	for at := 0; at < len(line); {
		end := endOfWord(line, at)
		w := word{text: line[at:end]}
		if quote := line[at]; end-at > 1 && (quote == '"' || quote == '\'') {
			w.value = !strings.HasSuffix(line[:at], "field ") && !strings.HasSuffix(line[:at], "column ")
		} else if quote != '`' {
			w.value = strings.ContainsAny(w.text, digits)
		}
		words, at = append(words, w), end
	}
	return words
}

const (
	digits     = "0123456789"
	separators = " \t,;=()[]{}\"`"
)

// endOfWord takes quoted text whole, and otherwise all up to a separator.
func endOfWord(line string, at int) int {
	if quote := line[at]; quote == '"' || quote == '\'' || quote == '`' {
		for i := at + 1; i < len(line); i++ {
			switch line[i] {
			case quote:
				return i + 1
			case '\\':
				i++
			}
		}
	}
	if length := strings.IndexAny(line[at:], separators); length >= 0 {
		return at + max(length, 1)
	}
	return len(line)
}

func groupID(component string, words []word) string {
	pattern := append([]byte(component), 0)
	for _, w := range words {
		if w.value {
			w.text = "\x00"
		}
		pattern = append(pattern, w.text...)
	}
	hash := fnv.New64a()
	hash.Write(pattern)
	return fmt.Sprintf("%012x", hash.Sum64()>>16)
}

// Groups sorts tuples, which are oldest first, into groups. The largest comes first.
func Groups(stored []Summary) []Group {
	groups, common, index := []Group{}, [][]word{}, map[string]int{}
	for _, t := range stored {
		words := wordsOf(t.Cause)
		id := groupID(t.Component, words)
		i, known := index[id]
		if !known {
			i, index[id] = len(groups), len(groups)
			groups, common = append(groups, Group{ID: id, Component: t.Component, First: t.Time}), append(common, words)
		}
		groups[i].Count, groups[i].Last = groups[i].Count+1, t.Time
		for j := range min(len(words), len(common[i])) {
			if common[i][j] != words[j] {
				common[i][j].text = "…"
			}
		}
	}
	for i, words := range common {
		var cause strings.Builder
		for _, w := range words {
			cause.WriteString(w.text)
		}
		groups[i].Cause = cause.String()
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}
