package conf

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable returns text on one line with its control characters escaped, so that a terminal only shows it.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
