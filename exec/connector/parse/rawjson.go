package parse

import (
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// rawJSON is the text of one value that is known to be valid, so its parts can be found without being decoded.
type rawJSON string

// member is one of an object's, or with no name an item of a list.
type member struct {
	name  string
	value rawJSON
}

// appendMembers appends those of an object or a list.
func (v rawJSON) appendMembers(members []member) []member {
	for at := v.skipBetween(1); at < len(v)-1; {
		var m member
		if v[0] == '{' {
			end := v.endOfString(at)
			m.name, at = v[at:end].text(), v.skipBetween(end)
		}
		end := v.endOfValue(at)
		m.value, at = v[at:end], v.skipBetween(end)
		members = append(members, m)
	}
	return members
}

func (v rawJSON) skipBetween(at int) int {
	for v[at] <= ' ' || v[at] == ',' || v[at] == ':' {
		at++
	}
	return at
}

func (v rawJSON) endOfString(start int) int {
	for end := start + 1; ; end++ {
		end += strings.IndexByte(string(v[end:]), '"')
		escapes := 0
		for v[end-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return end + 1
		}
	}
}

// endOfValue is for one that lies within v.
func (v rawJSON) endOfValue(at int) int {
	if v[at] == '"' {
		return v.endOfString(at)
	}
	for depth := 0; ; at++ {
		switch c := v[at]; {
		case c == '"':
			at = v.endOfString(at) - 1
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return at
		case c == '}' || c == ']':
			depth--
		}
	}
}

// text is for a string.
func (v rawJSON) text() string {
	if strings.IndexByte(string(v), '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	unquoted, _ := jsontext.AppendUnquote(nil, string(v)) // it replaces half a surrogate pair, and reports that
	return string(unquoted)
}

// decoded returns any value, with each number as a json.Number. The empty text is null.
func (v rawJSON) decoded() (value any) {
	decoder := json.NewDecoder(strings.NewReader(string(v)))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}
