package parse

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// Logfmt returns the format of key=value pairs. Values are untyped text; one that is missing or empty is nil. Of two with one key, the last counts.
// It takes what writers write and strict decoders refuse: = and quotes within a bare value, Go's escapes, quoted keys, and words between pairs.
func Logfmt(fields ...string) Format {
	return &logfmtFormat{fields: fields, found: make([]pair, len(fields))}
}

type logfmtFormat struct {
	fields []string
	found  []pair // for each field
}

type pair struct{ key, value string }

func (f *logfmtFormat) Fields() []string  { return f.fields }
func (f *logfmtFormat) types() conf.Types { return allUntyped(f.fields) }

func (f *logfmtFormat) Parse(text string, row *tuple.Row) error {
	clear(f.found)
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimLeft(text, spaces) {
		var p pair
		var err error
		if p.key, text, err = cutWord(text, "="+spaces); err != nil {
			return err
		} else if !strings.HasPrefix(text, "=") { // a bare word may be prose
			continue
		} else if p.value, text, err = cutWord(text[1:], spaces); err != nil {
			return err
		}
		for i, field := range f.fields {
			if p.key == field || f.found[i].key != field && strings.EqualFold(p.key, field) {
				f.found[i] = p
			}
		}
	}
	if !slices.ContainsFunc(f.found, func(p pair) bool { return p.key != "" }) {
		return noneOf(f.fields)
	}
	for _, p := range f.found {
		if p.value == "" {
			row.Nil()
		} else {
			row.Untyped(p.value)
		}
	}
	return nil
}

const spaces = " \t\r\n"

// cutWord takes quoted text, or else all up to one of the ends.
func cutWord(text, ends string) (word, rest string, _ error) {
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexAny(text, ends)
		if end < 0 {
			end = len(text)
		}
		return text[:end], text[end:], nil
	}
	end := closingQuote(text)
	if end < 0 {
		return "", "", errors.New("not logfmt: a quoted value is unterminated")
	}
	return unescaped(text[:end+1]), text[end+1:], nil
}

// unescaped reads Go's escapes or else JSON's. Text with others, such as a Windows path, keeps its backslashes.
func unescaped(quoted string) (text string) {
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1]
	} else if text, err := strconv.Unquote(quoted); err == nil {
		return text
	} else if json.Unmarshal([]byte(quoted), &text) == nil {
		return text
	}
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// closingQuote returns the place of the quote that closes the one with which text starts, past any that a backslash escapes, or -1.
func closingQuote(text string) int {
	for end := 0; ; {
		next := strings.IndexByte(text[end+1:], '"')
		if next < 0 {
			return -1
		}
		end += next + 1
		if text[end-1] != '\\' {
			return end
		} else if backslashes := end - len(strings.TrimRight(text[:end], `\`)); backslashes%2 == 0 {
			return end
		}
	}
}
