package conf

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// leastConcealed is the length below which text occurs anywhere. Only a declared secret is concealed at that length, and only as a whole word.
const leastConcealed = 4

// EscapeInURL returns a value in the form that is safe in any part of a URL.
func EscapeInURL(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// Concealer puts placeholders back in text that may show their values: as they are, quoted, or inside a URL.
// Output is trimmed and logged by the line, so each line of a value is concealed by itself too.
type Concealer struct {
	// forms is keyed by first byte. The longest come first.
	forms map[byte][]form
}

// form is one way to write a value. If whole, it does not count as part of a longer word or number.
type form struct {
	text, placeholder string
	whole             bool
}

// NewConcealer takes sets of values, each by the name of its placeholder.
func NewConcealer(sets ...map[string]string) *Concealer {
	c := &Concealer{forms: map[byte][]form{}}
	for _, values := range sets {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			c.note(name, values[name])
		}
	}
	for _, forms := range c.forms {
		slices.SortStableFunc(forms, func(a, b form) int { return len(b.text) - len(a.text) })
	}
	return c
}

func (c *Concealer) note(name, value string) {
	placeholder, declared := "${"+name+"}", strings.HasPrefix(name, SecretPrefix)
	add := func(f form) {
		if !slices.Contains(c.forms[f.text[0]], f) {
			c.forms[f.text[0]] = append(c.forms[f.text[0]], f)
		}
	}
	add(form{text: placeholder, placeholder: placeholder}) // so that text can be concealed twice
	for _, part := range append(strings.Split(value, "\n"), value) {
		for _, text := range []string{part, strings.TrimSpace(part)} {
			short := len(text) < leastConcealed
			if text == "" || short && (!declared || part != value) {
				continue
			}
			whole := short || !declared && strings.Trim(text, "0123456789") == ""
			for _, spelling := range spellings(text) {
				add(form{spelling, placeholder, whole})
			}
		}
	}
}

// Replace returns text with placeholders in place of their values.
func (c *Concealer) Replace(text string) string {
	if len(c.forms) == 0 {
		return text
	}
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); i++ {
		for _, f := range c.forms[text[i]] {
			if end := i + len(f.text); strings.HasPrefix(text[i:], f.text) && (!f.whole || standsAlone(text, i, end)) {
				out.WriteString(text[copied:i])
				out.WriteString(f.placeholder)
				copied, i = end, end-1
				break
			}
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// escapeEnd matches an escape or a terminal's colour, whose last letter or digit is no part of the word that follows.
var escapeEnd = regexp.MustCompile(`(\\[a-z]|\\x[[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}|\[[\d;]*m|(^|\s)-[a-zA-Z])$`)

// standsAlone reports whether text[from:to] is not the middle, start or end of a run of letters or of digits.
func standsAlone(text string, from, to int) bool {
	joined := func(at int) bool {
		left, _ := utf8.DecodeLastRuneInString(text[:at])
		right, _ := utf8.DecodeRuneInString(text[at:])
		return unicode.IsLetter(left) && unicode.IsLetter(right) || unicode.IsDigit(left) && unicode.IsDigit(right)
	}
	return !joined(to) && (!joined(from) || escapeEnd.MatchString(text[max(0, from-16):from]))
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
