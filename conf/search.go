package conf

import (
	"slices"
	"strings"
)

// Search returns a test of whether text has what a person looks for. It ignores case, and also finds that where quotes or other characters are escaped.
func Search(wanted string) (found func(text string) bool) {
	if wanted == "" {
		return func(string) bool { return true }
	}
	var forms []string
	for _, form := range slices.Concat(spellings(wanted), spellings(strings.ToLower(wanted))) {
		if form = strings.ToLower(form); !slices.Contains(forms, form) {
			forms = append(forms, form)
		}
	}
	return func(text string) bool {
		text = strings.ToLower(text)
		return slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(text, form) })
	}
}
