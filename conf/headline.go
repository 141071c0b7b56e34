package conf

import (
	"regexp"
	"slices"
	"strings"
)

const pythonHeading = "Traceback (most recent call last):"

var (
	pythonFrame = regexp.MustCompile(`^[ |]+File ".*", line \d+`)
	// atFrame is one of JavaScript's or the JVM's, which follow their error.
	atFrame = regexp.MustCompile(`^\s+at \S`)
	goPanic = regexp.MustCompile(`^(panic|fatal error): `)
)

// HasStack reports whether an error's text holds a traceback or a stack.
func HasStack(text string) bool {
	return strings.Contains(text, "\n") && slices.ContainsFunc(strings.Split(text, "\n"), isFrame)
}

func isFrame(line string) bool { return pythonFrame.MatchString(line) || atFrame.MatchString(line) }

// Headline returns the line of an error's text that says what went wrong. For a Python traceback that is its last, and otherwise the first.
// A first line that only introduces what follows is kept in front.
func Headline(text string) string {
	first, rest, more := strings.Cut(strings.TrimSpace(text), "\n")
	if !more {
		return first
	}
	first, lines := strings.TrimSpace(first), strings.Split(rest, "\n")
	if before, ok := strings.CutSuffix(first, pythonHeading); ok {
		return strings.TrimRight(before+causeIn(lines), " ")
	} else if before, cut := strings.CutSuffix(first, "…"); cut && HasStack(text) { // the start of a long traceback is left out
		return before + causeIn(lines)
	} else if strings.HasSuffix(first, ":") || lines[0] == pythonHeading && !strings.HasSuffix(first, causeIn(lines)) {
		return strings.TrimSuffix(first, ":") + ": " + causeIn(lines)
	}
	return first
}

// causeIn finds the line with the error in what a program has printed or reported.
func causeIn(lines []string) string {
	unindented := func(line string) bool { return line != "" && line[0] != ' ' && line[0] != '\t' }
	for i, line := range slices.Backward(lines) {
		if !pythonFrame.MatchString(line) {
			continue
		} else if after := slices.IndexFunc(lines[i:], unindented); after >= 0 { // an exception's own text may have more lines
			return strings.TrimSpace(lines[i+after])
		}
		break
	}
	if i := slices.IndexFunc(lines, goPanic.MatchString); i >= 0 {
		return lines[i]
	} else if i := slices.IndexFunc(lines, atFrame.MatchString); i > 0 {
		return strings.TrimSpace(lines[i-1])
	}
	return strings.TrimSpace(lines[len(lines)-1])
}
