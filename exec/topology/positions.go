package topology

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// quotedName starts the stored name of a partition whose own name JSON would change, or starts like this itself.
const quotedName = "\uFFFD"

func storedName(name string) string {
	if utf8.ValidString(name) && !strings.HasPrefix(name, quotedName) {
		return name
	}
	return quotedName + strconv.Quote(name)
}

func givenName(stored string) string {
	if quoted, ok := strings.CutPrefix(stored, quotedName); ok {
		stored, _ = strconv.Unquote(quoted) // storedName made it
	}
	return stored
}

func renamed(positions Positions, rename func(string) string) Positions {
	under := make(Positions, len(positions))
	for name, position := range positions {
		under[rename(name)] = position
	}
	return under
}
