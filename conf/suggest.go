package conf

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest words the advice for a name that is not among known: the nearest one if it is close, else all of them.
func Suggest(name string, known []string) string {
	nearest, least := "", min(len(name)/3+1, 3)+1
	for _, candidate := range known {
		if len(name) > len(candidate)+least {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d < least {
			nearest, least = candidate, d
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) == 0:
		return "there are none"
	}
	return "choose from: " + strings.Join(known, ", ")
}
