package file

import (
	"bytes"
	"iter"
	"regexp"
	"strings"

	"github.com/gale/gale/exec/connector/parse"
)

// framing says where records end. A line ends in LF, CRLF or CR.
type framing struct {
	// start matches the first line of each record. With none, each line is one.
	start *regexp.Regexp
	// framer, if set, cuts records in place of that, and ends then has where each of the last chunk's ends.
	framer *parse.Framer
	ends   []int
	// final means that the file will not grow, and quiet that its last record has had time to be finished.
	final, quiet bool
}

func (f *framing) ending(full, atEnd bool) parse.Ending {
	if full {
		return parse.Full
	} else if atEnd && f.final {
		return parse.Final
	} else if atEnd && f.quiet {
		return parse.Quiet
	}
	return parse.Growing
}

func (f *framing) cut(text string, atEnd bool) (whole int) {
	f.ends = f.ends[:0]
	for whole < len(text) {
		length := f.framer.Cut(text[whole:], f.ending(whole == 0 && len(text) == lineRoom, atEnd))
		if length == 0 {
			break
		}
		whole += length
		f.ends = append(f.ends, whole)
	}
	return whole
}

// whole returns how many of text's first bytes are whole records. One that fills all the room is cut at a line end.
func (f *framing) whole(text []byte, atEnd bool) int {
	if f.framer != nil {
		return f.cut(string(text), atEnd)
	}
	lines := bytes.LastIndexAny(text, "\r\n") + 1
	if atEnd && f.final {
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

// records splits what whole has just measured, leaving each record its line ends.
func (f *framing) records(text string) iter.Seq[string] {
	if f.framer != nil {
		return func(yield func(string) bool) {
			for i, start := 0, 0; i < len(f.ends) && yield(text[start:f.ends[i]]); i++ {
				start = f.ends[i]
			}
		}
	}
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

// skipper returns a function that finds, piece by piece, the end of a record that is too long, or -1. It has been given the start.
func (f *framing) skipper(start []byte) func(piece string) int {
	if f.framer != nil {
		if skip := f.framer.Skipper(string(start)); skip != nil {
			skip(string(start))
			return skip
		}
	}
	return func(piece string) int {
		if line := firstLine(piece); line != withoutLineEnd(line) {
			return len(line)
		}
		return -1
	}
}
