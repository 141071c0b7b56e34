package parse

import (
	"encoding/json"
	"strings"
)

// betweenObjects is what may stand between the objects of a file that holds an array of them.
const betweenObjects = " \t\r\n,[]"

// isDocument reports whether a file's first text is an array of objects, or an object of several lines.
// JSON lines are cut at line ends, so that a line which was cut short takes no other with it.
func isDocument(start string) bool {
	if rest, isArray := strings.CutPrefix(start, "["); isArray {
		rest = strings.TrimSpace(rest)
		return rest == "" || rest[0] == '{' || rest[0] == ']'
	}
	line := lineLength(start)
	if !strings.HasPrefix(start, "{") || line == 0 {
		return start == "{"
	}
	end := new(objectScanner).end(start)
	return strings.TrimSpace(start[:line]) == "{" || end > line && json.Valid([]byte(start[:end]))
}

// objectScanner finds where an object ends, in text that comes piece by piece.
type objectScanner struct {
	depth                    int
	started, quoted, escaped bool
}

// end returns the end within text, or -1. What is no object ends with its line or where one starts, and so does an object with a line end in a string.
func (s *objectScanner) end(text string) int {
	for i := range len(text) {
		switch c := text[i]; {
		case (c == '\n' || c == '\r') && s.started && (s.quoted || s.depth == 0):
			return i + 1
		case s.escaped:
			s.escaped = false
		case s.quoted:
			s.quoted, s.escaped = c != '"', c == '\\'
		case c == '{' && s.started && s.depth == 0:
			return i
		case c == '{':
			s.depth, s.started = s.depth+1, true
		case c == '}' && s.depth == 1:
			return i + 1
		case c == '}':
			s.depth, s.started = max(s.depth-1, 0), true
		case s.started || strings.IndexByte(betweenObjects, c) < 0:
			s.started, s.quoted = true, c == '"'
		}
	}
	return -1
}

func cutObject(text string, end Ending) int {
	start := markLength(text)
	if length := new(objectScanner).end(text[start:]); length >= 0 {
		return start + length
	} else if end == Final || strings.Trim(text, betweenObjects) == "" {
		return len(text)
	}
	return 0
}
