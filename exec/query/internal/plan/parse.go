// Package plan turns a query into operators. It parses the text, binds its names into a tree of relations, and then builds
// bolts from the top down, so that each knows which filters it can take and which columns are used.
package plan

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pgplex/pgparser/nodes"
	"github.com/pgplex/pgparser/parser"
)

// Limits on a query.
const (
	MaxBytes     = 64 << 10
	MaxDepth     = 200
	MaxOperators = 100
)

// Error is a mistake in a query. Line and Column count from 1, in characters, and are 0 if it is at no one place.
type Error struct {
	Line, Column int
	Message      string
}

func (e *Error) Error() string { return e.Message }

// mistake is what the planner panics with. Name points to a name in the tree. If it is nil, word is a keyword or an operator.
type mistake struct {
	name    *string
	word    string
	message string
}

func failAt(name *string, format string, args ...any) {
	panic(mistake{name: name, message: fmt.Sprintf(format, args...)})
}

func failNear(word, format string, args ...any) {
	panic(mistake{word: word, message: fmt.Sprintf(format, args...)})
}

func errorAt(text string, offset int, message string) *Error {
	if offset < 0 {
		return &Error{Message: message}
	}
	before := text[:min(offset, len(text))]
	return &Error{Line: 1 + strings.Count(before, "\n"), Column: 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]), Message: message}
}

func tokensOf(text string) (tokens []parser.Token) {
	lexer := parser.NewLexer(text)
	for t := lexer.NextToken(); t.Type != 0 && len(tokens) <= len(text); t = lexer.NextToken() {
		tokens = append(tokens, t)
	}
	return tokens
}

func parse(text string) (*nodes.SelectStmt, error) {
	if len(text) > MaxBytes {
		return nil, &Error{Message: fmt.Sprintf("the query is longer than the limit of %d KiB", MaxBytes>>10)}
	}
	statements, err := parser.Parse(text)
	if failed, ok := errors.AsType[*parser.ParseError](err); ok {
		return nil, syntaxError(text, failed.Position)
	} else if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	if at := trimWithComma(tokensOf(text)); at >= 0 {
		return nil, errorAt(text, at, "write this as btrim(TEXT, CHARACTERS), or trim(CHARACTERS FROM TEXT)")
	}
	if statements := items(statements); len(statements) == 1 {
		if s, ok := statements[0].(*nodes.SelectStmt); ok {
			return s, nil
		}
	}
	return nil, errorAt(text, 0, "a query is one SELECT; a bolt after it stores its rows")
}

// trimWithComma finds trim(a, b), or returns -1. The parser gives that the same tree as trim(a FROM b), which means the reverse.
func trimWithComma(tokens []parser.Token) int {
	var openers []parser.Token
	for i, t := range tokens {
		switch {
		case t.Type == '(' || t.Type == '[':
			openers = append(openers, tokens[max(i-1, 0)])
		case t.Type == ')' || t.Type == ']':
			openers = openers[:max(len(openers)-1, 0)]
		case t.Type == ',' && len(openers) > 0 && openers[len(openers)-1].Type == parser.TRIM:
			return openers[len(openers)-1].Loc
		}
	}
	return -1
}

// syntaxError takes where the lexer had got to, which is just after the token that does not fit.
func syntaxError(text string, end int) error {
	tokens := slices.DeleteFunc(tokensOf(text), func(t parser.Token) bool { return t.Loc >= end })
	if len(tokens) == 0 {
		return errorAt(text, 0, "syntax error; is a quote or a comment not closed?")
	}
	last := tokens[len(tokens)-1]
	word := strings.TrimSpace(text[last.Loc:min(end, len(text))])
	if _, err := parser.Parse(text[:last.Loc] + `"name"` + text[last.Loc+len(word):]); err == nil && last.Str != "" {
		return errorAt(text, last.Loc, fmt.Sprintf(`syntax error at %s, which is a keyword; as a name it needs double quotes: "%s"`, word, word))
	}
	return errorAt(text, last.Loc, fmt.Sprintf("syntax error at or after %.40q; look for a missing comma, bracket or quote", word))
}

// locate finds a mistake in the text. The tree has no positions, so each token that spells the name is changed in turn, until that changes this name.
func (m mistake) locate(text string, tree nodes.Node) *Error {
	const probe, mostProbes = "gale probe", 50
	place := -1
	if m.name != nil {
		m.word, place = *m.name, slices.Index(namesIn(reflect.ValueOf(tree), nil), m.name)
	}
	first, probes := -1, 0
	for _, t := range tokensOf(text) {
		if m.word == "" || !strings.EqualFold(t.Str, m.word) && !strings.HasPrefix(text[t.Loc:], m.word) || probes == mostProbes {
			continue
		} else if probes++; first < 0 {
			first = t.Loc
		}
		end := t.Loc + len(m.word)
		if text[t.Loc] == '"' {
			end += 2
		}
		if changed, err := parse(text[:t.Loc] + `"` + probe + `"` + text[min(end, len(text)):]); err == nil && place >= 0 {
			if names := namesIn(reflect.ValueOf(changed), nil); place < len(names) && *names[place] == probe {
				return errorAt(text, t.Loc, m.message)
			}
		}
	}
	return errorAt(text, first, m.message)
}

// namesIn lists every string of a tree.
func namesIn(v reflect.Value, names []*string) []*string {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return namesIn(v.Elem(), names)
	case reflect.Struct:
		for i := range v.NumField() {
			names = namesIn(v.Field(i), names)
		}
	case reflect.Slice:
		for i := range v.Len() {
			names = namesIn(v.Index(i), names)
		}
	case reflect.String:
		if name, ok := v.Addr().Interface().(*string); ok {
			return append(names, name)
		}
	}
	return names
}

func items(node nodes.Node) []nodes.Node {
	if list, ok := node.(*nodes.List); ok && list != nil {
		return list.Items
	}
	return nil
}

// lastName returns the end of a qualified name, or nil.
func lastName(list *nodes.List) *string {
	if all := items(list); len(all) > 0 {
		if s, ok := all[len(all)-1].(*nodes.String); ok {
			return &s.Str
		}
	}
	return nil
}
