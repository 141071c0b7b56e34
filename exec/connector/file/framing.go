package file

import (
	"bytes"
	"iter"
	"regexp"
	"strings"
)

// framing says where records end. A line ends in LF, CRLF or CR.
type framing struct {
	// start matches the first line of each record. With none, each line is one.
	start *regexp.Regexp
	// final means that the file will not grow, and quiet that its last record has had time to be finished.
	final, quiet bool
}

// whole returns how many of text's first bytes are whole records. One that fills all the room is cut at a line end.
func (f framing) whole(text []byte, atEnd bool) int {
	lines := bytes.LastIndexAny(text, "\r\n") + 1
	if atEnd && f.final && (lines == 0 || f.start != nil) {
		return len(text)
	}
	if f.start == nil || atEnd && f.quiet {
		return lines
	}
	for end := lines; end > 0; {
		line := bytes.TrimSuffix(bytes.TrimSuffix(text[:end], []byte("\n")), []byte("\r"))
		if end = bytes.LastIndexAny(line, "\r\n") + 1; end > 0 && f.start.Match(line[end:]) {
			return end
		}
	}
	if len(text) == lineRoom {
		return lines
	}
	return 0
}

// records splits text, leaving each record its line ends.
func (f framing) records(text string) iter.Seq[string] {
	if f.start == nil && !strings.Contains(text, "\r") {
		return strings.Lines(text)
	}
	return func(yield func(string) bool) {
		for text != "" {
			end := len(firstLine(text))
			for f.start != nil && end < len(text) {
				line := firstLine(text[end:])
				if f.start.MatchString(withoutLineEnd(line)) {
					break
				}
				end += len(line)
			}
			if !yield(text[:end]) {
				return
			}
			text = text[end:]
		}
	}
}

func firstLine(text string) string {
	end := strings.IndexAny(text, "\r\n")
	switch {
	case end < 0:
		return text
	case strings.HasPrefix(text[end:], "\r\n"):
		end++
	}
	return text[:end+1]
}

func withoutLineEnd(raw string) string {
	return strings.TrimSuffix(strings.TrimSuffix(raw, "\n"), "\r")
}

var toLF = strings.NewReplacer("\r\n", "\n", "\r", "\n")
