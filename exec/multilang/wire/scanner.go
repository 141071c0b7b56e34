package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/gale/gale/exec/tuple"
)

// maxNesting bounds recursion. It is far above what a tuple may have, so that too deep a tuple fails alone.
const maxNesting = 2000

// scanner reads JSON. After a mistake in the syntax it is broken, and at its end.
type scanner struct {
	text   string
	at     int
	depth  int
	broken bool
	// ordered has objects read as Object.
	ordered bool
	// skipped is how much of the text a mistake left unread.
	skipped int
	// unfit is the first well-formed value that a tuple cannot carry.
	unfit error
}

func (s *scanner) fail() { s.broken, s.skipped, s.at = true, s.skipped+len(s.text)-s.at, len(s.text) }

func (s *scanner) refuse(format string, args ...any) {
	if s.unfit == nil {
		s.unfit = fmt.Errorf(format, args...)
	}
}

// peek returns the next byte that is not white space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' {
			return c
		}
	}
	return 0
}

func (s *scanner) expect(c byte) {
	if s.peek() == c {
		s.at++
	} else {
		s.fail()
	}
}

// more steps into a list or object, or past one of its items, and reports whether another follows.
func (s *scanner) more(first bool, opening, closing byte) bool {
	if first {
		s.expect(opening)
	}
	if s.peek() == closing {
		s.at++
		return false
	}
	if !first {
		s.expect(',')
	}
	return !s.broken
}

func (s *scanner) key() string {
	key := s.string()
	s.expect(':')
	return key
}

func (s *scanner) string() string {
	s.expect('"')
	for i := s.at; i < len(s.text); i++ {
		switch s.text[i] {
		case '"':
			text := s.text[s.at:i]
			s.at = i + 1
			return text
		case '\\':
			return s.escaped()
		}
	}
	s.fail()
	return ""
}

func (s *scanner) escaped() string {
	var text []byte
	for s.at < len(s.text) {
		c := s.text[s.at]
		switch {
		case c == '"':
			s.at++
			return string(text)
		case c != '\\':
			text, s.at = append(text, c), s.at+1
		case strings.HasPrefix(s.text[s.at:], `\u`):
			text = s.appendRune(text)
		case s.at+1 < len(s.text) && strings.IndexByte(`"\/bfnrt`, s.text[s.at+1]) >= 0:
			text, s.at = append(text, "\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, s.text[s.at+1])]), s.at+2
		default:
			s.fail()
		}
	}
	s.fail()
	return ""
}

func (s *scanner) appendRune(text []byte) []byte {
	r, ok := unit(s.text[s.at:])
	if !ok {
		s.fail()
		return text
	}
	s.at += 6
	if !utf16.IsSurrogate(r) {
		return utf8.AppendRune(text, r)
	}
	if low, _ := unit(s.text[s.at:]); utf16.DecodeRune(r, low) != utf8.RuneError {
		s.at += 6
		return utf8.AppendRune(text, utf16.DecodeRune(r, low))
	}
	if r < 0xDC80 || r > 0xDCFF {
		s.refuse("its text has half of a surrogate pair, U+%X", r)
	}
	return append(text, byte(r))
}

func unit(text string) (rune, bool) {
	if len(text) < 6 || text[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(n), err == nil
}

// word returns a number, or a name such as true or NaN.
func (s *scanner) word() string {
	s.peek()
	start := s.at
	for s.at < len(s.text) && s.text[s.at] > ' ' && s.text[s.at] != ',' && s.text[s.at] != ']' && s.text[s.at] != '}' {
		s.at++
	}
	return s.text[start:s.at]
}

func (s *scanner) value() any {
	if s.depth++; s.depth > maxNesting {
		s.fail()
	}
	defer func() { s.depth-- }()
	switch s.peek() {
	case '"':
		return s.string()
	case '[':
		list := []any{}
		for first := true; s.more(first, '[', ']'); first = false {
			list = append(list, s.value())
		}
		return list
	case '{':
		return s.object()
	}
	return s.scalar(s.word())
}

func (s *scanner) object() any {
	if s.ordered {
		return s.orderedObject()
	}
	object := map[string]any{}
	var key string
	for first := true; s.more(first, '{', '}'); first = false {
		key = s.key()
		object[key] = s.value()
	}
	if text, ok := object[key].(string); ok && len(object) == 1 && isReserved(key) {
		return s.standIn(key, text)
	}
	return object
}

func (s *scanner) orderedObject() any {
	var object Object
	for first := true; s.more(first, '{', '}'); first = false {
		object.Names = append(object.Names, s.key())
		object.Values = append(object.Values, s.value())
	}
	if len(object.Names) == 1 && isReserved(object.Names[0]) {
		if text, ok := object.Values[0].(string); ok {
			return s.standIn(object.Names[0], text)
		}
	}
	return object
}

// standIn returns what an object with one reserved key stands for.
func (s *scanner) standIn(key, text string) any {
	switch key {
	case bytesKey:
		raw, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			s.refuse("its %s is not base64: %w", bytesKey, err)
		}
		return raw
	case decimalKey:
		d, err := tuple.ParseDecimal(text)
		if err != nil {
			s.refuse("its decimal cannot be carried: %w", err)
		}
		return d
	}
	s.refuse("a tuple cannot carry a value of type %s", text)
	return map[string]any{key: text}
}

func (s *scanner) scalar(word string) any {
	switch word {
	case "null":
		return nil
	case "true", "false":
		return word == "true"
	case "NaN":
		return math.NaN()
	}
	if !strings.ContainsAny(word, ".eEI") {
		n, err := strconv.ParseInt(word, 10, 64)
		if err == nil {
			return n
		} else if n, err := strconv.ParseUint(word, 10, 64); err == nil {
			return n
		}
		if s.refuse("the integer %.40s does not fit in 64 bits", word); !errors.Is(err, strconv.ErrRange) {
			s.fail()
		}
		return nil
	}
	f, err := strconv.ParseFloat(word, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		s.fail()
	}
	return f
}

// raw returns a value as it is written, or "" for null.
func (s *scanner) raw() string {
	quoted, start := s.peek() == '"', s.at
	if quoted {
		s.string()
	} else if s.value(); s.text[start:s.at] == "null" {
		return ""
	}
	return s.text[start:s.at]
}

// loose returns a string's text, and any other value as raw does.
func (s *scanner) loose() string {
	if s.peek() == '"' {
		return s.string()
	}
	return s.raw()
}
