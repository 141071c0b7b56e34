package parse

import (
	"errors"
	"strings"

	"github.com/gale/gale/conf/bom"
)

var (
	errOpenQuote  = errors.New("not a CSV record: a quoted cell is not closed")
	errAfterQuote = errors.New(`not a CSV record: text follows a cell's closing quote; a quote within a quoted cell is written ""`)
	errManyRows   = errors.New("the text has several CSV records")
)

// scanCells reads the CSV record at the start of text, and returns where its line end is. Cell, unless nil, gets each cell.
// Space round a cell is no part of it, and a quote within an unquoted cell is an ordinary character.
// Package csv cannot serve, since it does not say which cells were quoted, nor where a record ends in text that is still growing.
func scanCells(text, separator string, cell func(string)) (end int, _ error) {
	padding := strings.ReplaceAll(" \t", separator, "")
	for at := 0; ; at += len(separator) {
		at = len(text) - len(strings.TrimLeft(text[at:], padding))
		start, quoted := at, strings.HasPrefix(text[at:], `"`)
		if quoted {
			if at = afterQuotes(text, at); at < 0 {
				return len(text), errOpenQuote
			}
		}
		closed := at
		for at < len(text) && text[at] != '\n' && text[at] != '\r' && (text[at] != separator[0] || !strings.HasPrefix(text[at:], separator)) {
			at++
		}
		switch {
		case quoted && strings.TrimSpace(text[closed:at]) != "":
			return at, errAfterQuote
		case cell == nil:
		case quoted:
			cell(strings.ReplaceAll(text[start+1:closed-1], `""`, `"`))
		default:
			cell(strings.TrimSpace(text[start:at]))
		}
		if !strings.HasPrefix(text[at:], separator) {
			return at, nil
		}
	}
}

// afterQuotes returns the end of the quoted text that opens at start, or -1.
func afterQuotes(text string, start int) int {
	for at := start + 1; ; at++ {
		next := strings.IndexByte(text[at:], '"')
		if next < 0 {
			return -1
		}
		at += next + 1
		if !strings.HasPrefix(text[at:], `"`) {
			return at
		}
	}
}

// splitCells appends the cells of a text that is one record.
func splitCells(cells []string, text string, separator rune) ([]string, error) {
	end, err := scanCells(text, string(separator), func(cell string) { cells = append(cells, cell) })
	if err == nil && strings.TrimSpace(text[end:]) != "" {
		err = errManyRows
	}
	return cells, err
}

// filled returns the cells up to the last that is not empty.
func filled(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// lineLength returns the length of text's first line with its line end, or 0 if that has none.
func lineLength(text string) int {
	end := strings.IndexAny(text, "\r\n")
	if end >= 0 && strings.HasPrefix(text[end:], "\r\n") {
		end++
	}
	return end + 1
}

// markLength returns the length of the byte order mark with which text starts.
func markLength(text string) int {
	if head := text[:min(len(text), 3)]; bom.Decode(head) == "" {
		return len(head)
	}
	return 0
}

// rowsAfterStray is how many lines must look like rows to show that a quote above them was a stray one.
const rowsAfterStray = 8

// cutCSV returns the length of the first record of a table of that width, or 0 if more text is needed to tell.
//
// A quote that is never closed rightly is either a stray one or the start of a cell that was cut short. If the lines below it are rows,
// its line alone is the bad record. Otherwise all the lines that it spans are, so that no line of a cell passes for a row.
func cutCSV(text string, separator rune, width int, end Ending) int {
	line := lineLength(text)
	if line > 0 && !strings.Contains(text[:line], `"`) {
		return line
	}
	start := markLength(text)
	length, err := scanCells(text[start:], string(separator), nil)
	length += start
	rest := lineLength(text[length:])
	switch {
	case rest == 0 && (end == Growing || end == Quiet && strings.Count(text, "\n") <= rowsAfterStray):
		return 0
	case err != nil && line > 0 && line <= length && areRows(text[line:], separator, width):
		return line
	case rest > 0:
		return length + rest
	case end == Final:
		return len(text)
	}
	return 0
}

func areRows(text string, separator rune, width int) bool {
	for seen := 0; seen < rowsAfterStray && strings.TrimSpace(text) != ""; {
		var cells []string
		end, err := scanCells(text, string(separator), func(cell string) { cells = append(cells, cell) })
		if text = text[end+lineLength(text[end:]):]; err != nil {
			return seen > 0
		} else if len(filled(cells)) == 0 {
			continue
		} else if len(cells) < width || len(filled(cells)) > width {
			return false
		}
		seen++
	}
	return true
}

// skipQuoted returns a function that finds, piece by piece, the end of a record that is too long to hold.
func skipQuoted() func(string) int {
	inside := false
	return func(text string) int {
		for i := range len(text) {
			if text[i] == '"' {
				inside = !inside
			} else if !inside && (text[i] == '\n' || text[i] == '\r') {
				return i + lineLength(text[i:])
			}
		}
		return -1
	}
}
