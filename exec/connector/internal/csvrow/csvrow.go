// Package csvrow writes tuples as rows of CSV.
package csvrow

import (
	"bytes"
	"slices"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// Table writes the rows under one header.
type Table struct {
	Fields []string
	// Verbatim leaves text as it is even if a spreadsheet would take it for a formula.
	Verbatim bool
}

// AppendHeader appends the line that names the fields.
func (t Table) AppendHeader(buf []byte) []byte {
	for i, field := range t.Fields {
		buf = t.appendText(separate(buf, i), field)
	}
	return append(buf, '\n')
}

// AppendRow appends a tuple's line. A field that it lacks is null.
func (t Table) AppendRow(buf []byte, in tuple.Tuple) []byte {
	inOrder, rest := slices.Equal(in.Fields(), t.Fields), in.Encoded()
	for i, field := range t.Fields {
		var v tuple.Value
		if inOrder {
			v, rest = tuple.Cut(rest)
		} else {
			v = in.Field(field)
		}
		buf = t.appendValue(separate(buf, i), v)
	}
	return append(buf, '\n')
}

func separate(buf []byte, column int) []byte {
	if column > 0 {
		return append(buf, ',')
	}
	return buf
}

func (t Table) appendValue(buf []byte, v tuple.Value) []byte {
	switch v.Kind() {
	case tuple.Nil:
		return buf
	case tuple.String:
		text, _ := v.Text()
		return t.appendText(buf, text)
	case tuple.List, tuple.Map:
		return t.appendText(buf, v.String())
	case tuple.Bytes:
		return t.appendText(buf, strings.Trim(string(v.AppendJSON(nil)), `"`))
	}
	start := len(buf)
	buf = v.AppendJSON(buf)
	return append(buf[:start], bytes.Trim(buf[start:], `"`)...)
}

// appendText quotes empty text, which tells it from null, and text with any separator that a reader might guess.
func (t Table) appendText(buf []byte, text string) []byte {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !t.Verbatim && isFormula(text) {
		text = "'" + text
	}
	if text != "" && !strings.ContainsAny(text, ",;|\t\"\r\n") && strings.TrimSpace(text) == text {
		return append(buf, text...)
	}
	return append(append(append(buf, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

// isFormula reports whether a spreadsheet would work text out. A signed number, and a lone sign, it only shows.
func isFormula(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	if len(text) < 2 || !strings.Contains("=+-@", text[:1]) {
		return false
	}
	return text[0] == '=' || text[0] == '@' || !tuple.IsAmount(text)
}
