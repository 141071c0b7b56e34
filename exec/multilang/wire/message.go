package wire

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// Hello stands as the command of the answer to the handshake, which has none.
const Hello = "pid"

// Message is one message from a child. Its strings share the memory of the text that it was read from.
type Message struct {
	Command string
	// ID is JSON, or "" when there is none.
	ID string

	Stream      string
	Task        int
	NeedTaskIDs bool
	Anchors     []uint64
	Row         tuple.Row
	// Values stands in place of Row for the commands state, read and reread, since what those carry may be larger than a tuple.
	Values []any
	// Unfit says why the value at UnfitAt cannot be carried.
	Unfit   error
	UnfitAt int

	// Text is a log's or error's message, or a metric's name. Level and Params are JSON.
	Text, Level, Params string
	// Pipelines, in a Hello, says that a spout takes commands before it has answered earlier ones.
	Pipelines bool
	// KeepsState, in a Hello, says that a bolt knows the messages of managed state.
	KeepsState bool
	// ReadsEntries, in a Hello, says that it knows those of large values too.
	ReadsEntries bool
	// SortsIndexes, in a Hello, says that the child's maps have their whole-number keys first and sorted, as in JavaScript.
	SortsIndexes bool
	// Decimals, in a Hello, says that the child has a type for them.
	Decimals bool
}

// InputID returns the number of the bolt's input that an id names, or 0.
func InputID(id string) uint64 {
	if len(id) > 2 && id[0] == '"' {
		id = id[1 : len(id)-1]
	}
	if id == "" || id[0] == '-' {
		return 0
	}
	n, _ := strconv.ParseUint(id, 10, 64)
	return n
}

// Whole returns how many bytes at the start of output are whole frames. None ends within output[:from].
func Whole(output []byte, from int) int {
	for end := len(output); ; {
		last := bytes.LastIndexByte(output[from:end], '\n')
		if last < 0 {
			return 0
		}
		end = from + last
		line := bytes.TrimSuffix(output[:end], []byte("\r"))
		if bytes.HasSuffix(line, []byte("\nend")) || string(line) == "end" {
			return end + 1
		}
	}
}

// Cut returns the first of some whole frames, without its line "end", and the others.
func Cut(frames string) (frame, rest string) {
	for at := 0; ; {
		width := strings.IndexByte(frames[at:], '\n')
		if width < 0 {
			return frames, ""
		}
		if line := frames[at : at+width]; line == "end" || line == "end\r" {
			return frames[:at], frames[at+width+1:]
		}
		at += width + 1
	}
}

// Parse reads the message with which a frame ends, and returns what the child printed before it.
// If there is only printed text, Command is "".
func (m *Message) Parse(frame string) (stray string, err error) {
	// Each brace may be the message's first. The budget keeps trying them all linear.
	for at, budget := 0, 16*len(frame); budget > 0; at++ {
		next := strings.IndexByte(frame[at:], '{')
		if next < 0 {
			break
		}
		at += next
		s := scanner{text: frame[at:]}
		if m.parse(&s) {
			return frame[:at], nil
		}
		budget -= s.at - s.skipped
	}
	if m.Command = ""; strings.Contains(frame, `"command"`) {
		return "", fmt.Errorf("it sent a message that is not JSON: %.200q", frame)
	}
	return frame + "end", nil
}

func (m *Message) parse(s *scanner) bool {
	*m = Message{Stream: conf.DefaultStream, NeedTaskIDs: true, Anchors: m.Anchors[:0], Row: *m.Row.Reset()}
	var early string // a tuple that came before its command
	for first := true; s.more(first, '{', '}'); first = false {
		switch s.key() {
		case "command":
			m.Command = s.string()
		case "pid":
			if s.raw(); m.Command == "" {
				m.Command = Hello
			}
		case "tuple":
			start := s.at
			if m.readTuple(s); m.Command == "" {
				early = s.text[start:s.at]
			}
		case "anchors":
			m.readAnchors(s)
		case "need_task_ids":
			m.NeedTaskIDs = s.word() != "false"
		case "id":
			m.ID = s.raw()
		case "stream":
			if name := s.loose(); name != "" {
				m.Stream = name
			}
		case "task":
			m.readTask(s.loose())
		case "msg", "name":
			m.Text = s.loose()
		case "level":
			m.Level = s.raw()
		case "params":
			m.Params = s.raw()
		case "state":
			m.KeepsState = s.raw() == "true"
		case "large":
			m.ReadsEntries = s.raw() == "true"
		case "sorts_indexes":
			m.SortsIndexes = s.raw() == "true"
		case "decimals":
			m.Decimals = s.raw() == "true"
		case "pipelines":
			m.Pipelines = s.raw() == "true"
		default:
			s.raw()
		}
	}
	if early != "" && m.hasValues() {
		m.readTuple(&scanner{text: early})
	}
	m.NeedTaskIDs = m.NeedTaskIDs && m.Task == 0
	return !s.broken && s.peek() == 0 && m.Command != ""
}

// readTask takes what is not a number for a task that does not exist, which fails the emit.
func (m *Message) readTask(text string) {
	var err error
	if m.Task, err = strconv.Atoi(text); err != nil && text != "" {
		m.Task = -1
	}
}

func (m *Message) readAnchors(s *scanner) {
	if s.peek() != '[' {
		m.Anchors = append(m.Anchors, InputID(s.raw()))
		return
	}
	for first := true; s.more(first, '[', ']'); first = false {
		m.Anchors = append(m.Anchors, InputID(s.raw()))
	}
}

func (m *Message) hasValues() bool {
	return m.Command == "state" || m.Command == "read" || m.Command == "reread"
}

func (m *Message) readTuple(s *scanner) {
	if s.unfit = nil; s.peek() != '[' {
		m.Unfit, m.UnfitAt = fmt.Errorf("a tuple is a list of values, not %.40s", s.raw()), -1
		return
	} else if m.hasValues() {
		s.ordered = true
		m.Values, _ = s.value().([]any)
		m.Unfit, m.UnfitAt, s.ordered = s.unfit, -1, false
		return
	}
	for first := true; s.more(first, '[', ']'); first = false {
		if s.peek() == '"' {
			m.Row.Text(s.string())
		} else {
			m.Row.Any(s.value())
		}
		if s.unfit != nil && m.Unfit == nil {
			m.Unfit, m.UnfitAt = s.unfit, m.Row.Len()-1
		}
	}
}
