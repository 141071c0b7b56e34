package parse

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// jsonPath is a field's name, and that with dots in place of brackets.
type jsonPath struct{ name, dotted string }

var bracketed = regexp.MustCompile(`\[(\d+)\]`)

func pathsOf(fields []string) (paths []jsonPath) {
	for _, name := range fields {
		paths = append(paths, jsonPath{name, bracketed.ReplaceAllString(name, ".$1")})
	}
	return paths
}

// find returns "" if the object has no such value. It prefers the exact name, then a path, then the one of those that differs only in letter case.
func (o *jsonObject) find(path jsonPath) (rawJSON, error) {
	if value := lastNamed(o.members, path.name); value != "" {
		return value, nil
	}
	for _, anyCase := range []bool{false, true} {
		o.found = o.found[:0]
		if o.follow(o.members, false, path.dotted, anyCase); anyCase && len(o.found) > 1 {
			return "", fmt.Errorf("%d of its keys differ from %q only in letter case", len(o.found), path.dotted)
		} else if len(o.found) > 0 {
			return o.found[0], nil
		}
	}
	return "", nil
}

// lastNamed returns the value that counts of a name that comes twice.
func lastNamed(members []member, name string) rawJSON {
	for i := len(members) - 1; i >= 0; i-- {
		if members[i].name == name {
			return members[i].value
		}
	}
	return ""
}

// follow adds the values that a path leads to, by the longest key first.
func (o *jsonObject) follow(members []member, isList bool, path string, anyCase bool) {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		switch key, rest := path[:end], path[end:]; {
		case isList && key[0]-'0' <= 9:
			if i, err := strconv.ParseUint(key, 10, 31); err == nil && int(i) < len(members) {
				o.enter(members[i].value, rest, anyCase)
			}
		case isList:
		case anyCase:
			o.followAnyCase(members, key, rest)
		default:
			o.enter(lastNamed(members, key), rest, false)
		}
	}
}

func (o *jsonObject) followAnyCase(members []member, key, rest string) {
	seen := map[string]bool{}
	for _, m := range slices.Backward(members) {
		if strings.EqualFold(m.name, key) && !seen[m.name] {
			seen[m.name] = true
			o.enter(m.value, rest, true)
		}
	}
}

// enter follows the rest of a path, which is empty or begins with a dot.
func (o *jsonObject) enter(value rawJSON, rest string, anyCase bool) {
	switch {
	case value == "":
	case rest == "":
		o.found = append(o.found, value)
	case value[0] == '{' || value[0] == '[':
		outer := len(o.inner)
		o.inner = value.appendMembers(o.inner)
		o.follow(o.inner[outer:], value[0] == '[', rest[1:], anyCase)
		o.inner = o.inner[:outer]
	}
}
