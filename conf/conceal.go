package conf

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// leastConcealed is the length below which text hides nothing, and occurs anywhere.
const leastConcealed = 4

// EscapeInURL returns a value in the form that is safe in any part of a URL.
func EscapeInURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// Concealer puts placeholders back in text that may show their values: as they are, quoted, or inside a URL.
// Output is trimmed and logged by the line, so each line of a value is concealed by itself too.
func Concealer(sets ...map[string]string) *strings.Replacer {
	placeholders := map[string]string{}
	for _, values := range sets {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			noteForms(placeholders, "${"+name+"}", values[name])
		}
	}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(placeholders), longestFirst) {
		pairs = append(pairs, form, placeholders[form])
	}
	return strings.NewReplacer(pairs...)
}

func noteForms(placeholders map[string]string, placeholder, value string) {
	for _, part := range append(strings.Split(value, "\n"), value) {
		for _, text := range []string{part, strings.TrimSpace(part)} {
			if len(text) < leastConcealed {
				continue
			}
			for _, form := range append(spellings(text), placeholder) {
				placeholders[form] = cmp.Or(placeholders[form], placeholder)
			}
		}
	}
}

var (
	singleQuoter  = strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`)
	htmlUnescaper = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
)

// spellings returns text as Go, Python, JavaScript, JSON and URLs write it.
func spellings(text string) []string {
	unwrap := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	encoded, _ := json.Marshal(text) // any string encodes
	quoted, htmlSafe := unwrap(strconv.Quote(text)), unwrap(string(encoded))
	plain := htmlUnescaper.Replace(htmlSafe)
	return []string{text, quoted, singleQuoter.Replace(quoted), htmlSafe, plain, asciiJSON(plain), EscapeInURL(text)}
}

func asciiJSON(text string) string {
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			ascii.WriteRune(rune(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String()
}
