package parse

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// CRI returns the format of the logs that container runtimes keep: containerd's and CRI-O's lines, and Docker's JSON.
// Runtimes write a long line in parts, which a file spout joins.
func CRI() Format { return criFormat{} }

type criFormat struct{}

func (criFormat) Fields() []string { return []string{"log", "time", "stream"} }

func (criFormat) types() conf.Types {
	return conf.Types{"log": conf.TextType, "time": conf.TimeType, "stream": conf.TextType}
}

func (criFormat) Parse(text string, row *tuple.Row) error {
	p, ok := partOf(text)
	if !ok {
		return errors.New("not a container's log line: it needs a time, stdout or stderr, and P or F")
	} else if p.partial {
		return errors.New("it is only a part of a long line: the rest is missing, or it did not come from a file spout, which joins the parts")
	}
	at, err := time.ParseInLocation(time.RFC3339, p.Time, time.UTC)
	row.Text(p.Log).Time(at).Text(p.Stream)
	return err
}

// part is one line of a container's log. Partial means that the next part of its stream continues it.
type part struct {
	Log, Stream, Time string
	partial           bool
}

func partOf(line string) (p part, ok bool) {
	if strings.HasPrefix(line, `{"log":`) {
		ok = json.Unmarshal([]byte(line), &p) == nil
		whole := strings.HasSuffix(p.Log, "\n")
		p.Log, p.partial = strings.TrimSuffix(p.Log, "\n"), !whole
		if whole { // a terminal's line end
			p.Log = strings.TrimSuffix(p.Log, "\r")
		}
	} else {
		var tags string
		p.Time, line, _ = strings.Cut(line, " ")
		p.Stream, line, _ = strings.Cut(line, " ")
		tags, p.Log, _ = strings.Cut(line, " ")
		tag, _, _ := strings.Cut(tags, ":")
		p.partial, ok = tag == "P", tag == "P" || tag == "F"
	}
	return p, ok && (p.Stream == "stdout" || p.Stream == "stderr") && len(p.Time) >= len("2006-01-02T15:04:05Z") && p.Time[10] == 'T'
}

// firstLogLine returns a line's length and its text. Runtimes end lines in LF alone, and leave a program's CRs within them.
func firstLogLine(text string) (length int, line string) {
	line, _, ended := strings.Cut(text, "\n")
	if length = len(line); ended {
		length++
	}
	return length, strings.TrimSuffix(line, "\r")
}

// maxPart is more than any runtime writes in one line: they cut at 16 KiB, and JSON may take six bytes for one.
const maxPart = 128 << 10

// partScanner finds where neither stream has a line open, in text that comes piece by piece. A record ends there, so that a position never falls between parts.
type partScanner struct {
	stdout, stderr bool
	// begun is the start of a line that the last piece left unfinished.
	begun string
}

// end returns the end within text, or -1.
func (s *partScanner) end(text string) int {
	for at := 0; at < len(text); {
		length, line := firstLogLine(text[at:])
		if at += length; s.begun != "" {
			line = s.begun + line[:min(len(line), maxPart-len(s.begun))]
		}
		if text[at-1] != '\n' {
			s.begun = line[:min(len(line), maxPart)]
			break
		}
		if p, ok := partOf(line); ok && p.Stream == "stdout" {
			s.stdout = p.partial
		} else if ok {
			s.stderr = p.partial
		}
		if s.begun = ""; !s.stdout && !s.stderr {
			return at
		}
	}
	return -1
}

func cutParts(text string, end Ending) int {
	length := new(partScanner).end(text)
	if length < 0 && end == Final {
		return len(text)
	}
	return max(length, 0)
}

// appendJoined gives each line once its last part has come, with the time and offset of its first, and then any that are still open.
func appendJoined(records []Record, raw string, start Record, clean func(string) string) []Record {
	type openLine struct {
		Record
		part
		pieces []string
	}
	var open []*openLine
	finish := func(l *openLine, tag string) {
		l.Text = l.Time + " " + l.Stream + tag + strings.Join(l.pieces, "")
		records = append(records, l.Record)
	}
	for r := start; raw != ""; {
		length, line := firstLogLine(raw)
		p, ok := partOf(line)
		i := slices.IndexFunc(open, func(l *openLine) bool { return l.Stream == p.Stream })
		if ok && p.partial && i < 0 {
			i, open = len(open), append(open, &openLine{Record: r, part: p})
		}
		if !ok || i < 0 {
			r.Text = clean(raw[:length])
			records = append(records, r)
		} else if open[i].pieces = append(open[i].pieces, p.Log); !p.partial {
			finish(open[i], " F ")
			open = slices.Delete(open, i, i+1)
		}
		raw, r.Offset = raw[length:], r.Offset+int64(length)
	}
	for _, l := range open {
		finish(l, " P ")
	}
	return records
}
