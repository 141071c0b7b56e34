package tapfilter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/expr"
)

// short is a condition whose value needs no quotes, as in user=whale or path~/api.
type short struct {
	field, operator, value string
	// text means that the value was in quotes, and so is no number.
	text bool
}

var (
	shortForm  = regexp.MustCompile(`(?s)^([^=!<>~]+)(==|!=|<=|>=|!~|=|<|>|~)(.*)$`)
	identifier = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)
	// joins matches a value that goes on to another condition.
	joins  = regexp.MustCompile(`(?i)\|\||&&|\s(and|or|[&|])(\s|$)|\s\w+\s*[=!<>~]`)
	day    = regexp.MustCompile(`^\d{4}-\d\d\b`)
	number = regexp.MustCompile(`^[-+]?(0|[1-9]\d*)?(\.\d+)?([eE][-+]?\d+)?$`)
)

// splitTerms cuts a condition at each && that is not in quotes.
func splitTerms(condition string) (terms []string) {
	var quote byte
	start := 0
	for i := 0; i < len(condition); i++ {
		switch c := condition[i]; {
		case quote != 0 && c == '\\':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case strings.HasPrefix(condition[i:], "&&"):
			terms, start = append(terms, condition[start:i]), i+2
			i++
		}
	}
	return append(terms, condition[start:])
}

// parseShort leaves a term to the language wherever that has a meaning for it, but for a date, which it would take for a subtraction.
func parseShort(term string, s *conf.Stream) (_ short, ok bool) {
	parts := shortForm.FindStringSubmatch(strings.TrimSpace(term))
	if parts == nil {
		return short{}, false
	}
	c := short{field: strings.TrimSpace(parts[1]), operator: parts[2], value: strings.TrimSpace(parts[3])}
	if !slices.Contains(s.Fields, c.field) && !identifier.MatchString(c.field) {
		return c, false
	}
	ownOperator := c.operator == "=" || strings.HasSuffix(c.operator, "~")
	if c.value, c.text = unquoted(c.value); c.text {
		return c, ownOperator || !identifier.MatchString(c.field)
	} else if joins.MatchString(c.value) || strings.IndexAny(c.value, `"'=<>~`) == 0 {
		return c, false
	} else if ownOperator || day.MatchString(c.value) {
		return c, true
	}
	// A word after a space is more likely a misspelt field than text.
	bare := c.value == parts[3] && !strings.ContainsAny(c.value, `"'()[] `)
	return c, bare && expr.CheckCondition(term, s.Fields, s.Types) != nil
}

func unquoted(value string) (_ string, wasQuoted bool) {
	if len(value) >= 2 && value[0] == '\'' && strings.IndexByte(value[1:], '\'') == len(value)-2 {
		return value[1 : len(value)-1], true
	} else if text, err := strconv.Unquote(value); err == nil {
		return text, true
	}
	return value, false
}

func (c short) isNumber() bool {
	_, notFloat := strconv.ParseFloat(c.value, 64)
	_, notInt := strconv.ParseInt(c.value, 10, 64)
	return !c.text && notFloat == nil && number.MatchString(c.value) && (notInt == nil || strings.ContainsAny(c.value, ".eE"))
}

func (c short) expression() string {
	field, operator, value := c.field, c.operator, strconv.Quote(c.value)
	if !identifier.MatchString(field) || slices.Contains(keywords, field) {
		field = fmt.Sprintf("$env[%q]", field)
	}
	if operator == "=" {
		operator = "=="
	}
	switch {
	case operator == "~":
		return fmt.Sprintf("string(%s) contains %s", field, value)
	case operator == "!~":
		return fmt.Sprintf("not (string(%s) contains %s)", field, value)
	case c.isNumber():
		value = strings.TrimPrefix(c.value, "+")
	case !c.text && c.value == "null":
		value = "nil"
	case c.value == "true" || c.value == "false":
		field = "string(" + field + ")"
	}
	return field + " " + operator + " " + value
}

var keywords = []string{"in", "not", "and", "or", "let", "if", "else", "nil", "true", "false", "matches", "contains", "startsWith", "endsWith"}
