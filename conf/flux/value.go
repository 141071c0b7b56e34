package flux

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/conf"
)

type shape int

const (
	null shape = iota
	scalar
	list
	mapping
)

// Value is a piece of a file that knows its line. Asked for what it is not, it reports the mistake
// to its File and returns a zero value. So does one that is absent or null, but without a report.
type Value struct {
	doc   *document
	line  int
	key   string // in the mapping that holds it
	name  string // for messages
	shape shape
	size  int // of the whole tree, in values

	text    string
	written string // text with its placeholders, which is all that messages show
	literal any
	items   []Value
}

// Scalar types text from outside a file: a JSON number, true or false, and otherwise the text itself.
// No digit is lost or changed.
func Scalar(text string) any {
	if text == "true" || text == "false" {
		return text == "true"
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil && json.Valid([]byte(text)) {
		return json.Number(text)
	}
	return text
}

func (v *Value) add(item Value) {
	v.items = append(v.items, item)
	v.size += item.size
}

func (v Value) named(name string) Value {
	v.name = name
	return v
}

// IsSet reports whether the file gives a value other than null.
func (v Value) IsSet() bool { return v.shape != null }

// IsMapping reports whether the value has keys of its own.
func (v Value) IsMapping() bool { return v.shape == mapping }

// IsEmpty reports whether the value is absent, null or empty text.
func (v Value) IsEmpty() bool { return v.shape <= scalar && v.text == "" }

// Errorf reports a mistake at the value's line. Sensitive values in its arguments are concealed.
func (v Value) Errorf(format string, args ...any) {
	source := conf.Source{Values: v.doc.values, Plain: v.doc.plain}
	v.doc.report(v.line, "%s", source.Conceal(fmt.Sprintf(format, args...)))
}

// ErrorfAt is Errorf for a place within the value's text, counted from 1. It names that line of the file, and the column there. Line 0 is the whole value.
func (v Value) ErrorfAt(line, column int, format string, args ...any) {
	if lines := strings.Split(v.text, "\n"); line > 0 && line <= len(lines) {
		rest := []rune(lines[line-1])
		if at, before, found := v.doc.find(v.line, line-1, lines[line-1]); found {
			v.line, format = at, fmt.Sprintf("column %d: %s", before+column, format)
		} else { // YAML has folded or unescaped it
			format, args = "at %.30q: "+format, append([]any{string(rest[min(column-1, len(rest)):])}, args...)
		}
	}
	v.Errorf(format, args...)
}

func (v Value) wrong(want string) {
	got := map[shape]string{scalar: strconv.Quote(v.written), list: "a list", mapping: "a mapping"}[v.shape]
	v.doc.report(v.line, "%s must be %s, not %s", v.name, want, got)
}

func (v Value) is(s shape, want string) bool {
	if v.IsSet() && v.shape != s {
		v.wrong(want)
	}
	return v.shape == s
}

// Text returns a scalar as it is spelled.
func (v Value) Text() string {
	v.is(scalar, "text")
	return v.text
}

// Count returns a whole number of at least 1.
func (v Value) Count() int { return v.count("a whole number of at least 1") }

func (v Value) count(want string) int {
	if !v.is(scalar, want) {
		return 0
	}
	n, err := strconv.ParseInt(strings.TrimSpace(v.text), 10, 32)
	if err != nil || n < 1 {
		v.wrong(want)
		return 0
	}
	return int(n)
}

// Bool returns true or false. It also takes the yes, no, on and off of Storm's YAML 1.1.
func (v Value) Bool() bool {
	if !v.is(scalar, "true or false") {
		return false
	}
	switch strings.ToLower(strings.TrimSpace(v.text)) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		v.wrong("true or false")
	}
	return false
}

// Choice returns the one of choices that the value spells, in either letter case and with - or _.
func (v Value) Choice(choices ...string) string {
	if !v.is(scalar, "one of "+strings.Join(choices, ", ")) {
		return ""
	}
	choice := normal(v.text)
	if !slices.Contains(choices, choice) {
		v.doc.report(v.line, "unknown %s %q; %s", v.name, v.written, conf.Suggest(normal(v.written), choices))
		return ""
	}
	return choice
}

func normal(word string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(word)), "_", "-")
}

// Texts returns a list of scalars. A single one counts as a list of one.
func (v Value) Texts() []string {
	if v.shape == mapping {
		v.wrong("a list")
		return nil
	}
	var texts []string
	for _, item := range v.oneOrMany() {
		if item.IsEmpty() {
			v.doc.report(item.line, "%s has an empty item", v.name)
		}
		texts = append(texts, item.Text())
	}
	return texts
}

func (v Value) oneOrMany() []Value {
	if v.IsSet() && v.shape != list {
		return []Value{v}
	}
	return v.List("each item of " + v.name)
}

// List returns the items of a list. Messages call each by a name.
func (v Value) List(itemName string) []Value {
	if !v.is(list, "a list") {
		return nil
	}
	items := slices.Clone(v.items)
	for i := range items {
		items[i].name = itemName
	}
	return items
}

// Entries yields a mapping's keys and values, as they are written.
func (v Value) Entries() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, item := range v.entries() {
			if !yield(item.key, item) {
				return
			}
		}
	}
}

func (v Value) entries() []Value {
	if !v.is(mapping, "a mapping of keys to values") {
		return nil
	}
	return v.items
}

// Get returns a mapping's value for key. One that is absent has the mapping's line.
func (v Value) Get(key string) Value {
	if i := slices.IndexFunc(v.items, func(item Value) bool { return item.key == key }); i >= 0 && v.shape == mapping {
		return v.items[i]
	}
	return Value{doc: v.doc, line: v.line, key: key, name: key}
}

// Only reports the keys of a mapping that are not among known, and whether there were none.
// what names such a key in messages.
func (v Value) Only(what string, known ...string) bool {
	before := len(v.doc.mistakes)
	for _, item := range v.entries() {
		if !slices.Contains(known, item.key) {
			v.doc.report(item.line, "unknown %s %q; %s", what, item.name, conf.Suggest(item.name, known))
		}
	}
	return len(v.doc.mistakes) == before
}

// among returns a mapping's values that are set, of those for keys.
func (v Value) among(keys ...string) []Value {
	return v.without(func(item Value) bool { return !item.IsSet() || !slices.Contains(keys, item.key) }).items
}

// without returns a mapping less the keys that drop accepts.
func (v Value) without(drop func(item Value) bool) Value {
	if v.shape == mapping {
		v.items = slices.DeleteFunc(slices.Clone(v.items), drop)
	}
	return v
}

// plain returns the value as JSON would hold it.
func (v Value) plain() any {
	switch v.shape {
	case list:
		items := make([]any, len(v.items))
		for i, item := range v.items {
			items[i] = item.plain()
		}
		return items
	case mapping:
		return map[string]any(v.Config())
	}
	return v.literal
}

// Config returns a mapping as JSON would hold it.
func (v Value) Config() conf.Config {
	config := conf.Config{}
	for _, item := range v.entries() {
		config[item.key] = item.plain()
	}
	return config
}
