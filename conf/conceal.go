package conf

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// EscapeInURL returns a value in the form that is safe in any part of a URL.
func EscapeInURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// Concealer puts placeholders back in text that may show their values: as they are, quoted, or inside a URL.
// It leaves values of under four bytes, which hide nothing and occur in any text.
func Concealer(values map[string]string) *strings.Replacer {
	longestFirst := slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(len(values[b])-len(values[a]), cmp.Compare(a, b))
	})
	var pairs []string
	for _, name := range longestFirst {
		if value := values[name]; len(value) >= 4 {
			quoted, placeholder := strconv.Quote(value), "${"+name+"}"
			for _, form := range []string{placeholder, quoted[1 : len(quoted)-1], EscapeInURL(value), value} {
				pairs = append(pairs, form, placeholder)
			}
		}
	}
	return strings.NewReplacer(pairs...)
}
