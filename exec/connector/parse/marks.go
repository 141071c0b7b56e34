package parse

import "github.com/gale/gale/exec/tuple"

// marks gives the decimal mark of each column of a table.
type marks struct {
	// points and commas have a bit for each of the first 64 columns whose own numbers show that mark.
	points, commas uint64
	// others is the mark of the columns that show none.
	others tuple.DecimalMark
}

func marksOf(separator rune, rows []sampled) (m marks) {
	var point, comma bool
	for _, r := range rows {
		for column, cell := range r.cells {
			if mark := tuple.MarkOf(cell); mark == tuple.Point {
				point, m.points = true, m.points|1<<column
			} else if mark == tuple.Comma {
				comma, m.commas = true, m.commas|1<<column
			}
		}
	}
	// Spreadsheets write semicolons where the decimal mark is a comma. A point in another column may then be that of 14.30 o'clock or of a version.
	switch {
	case comma && !point && separator != ',':
		m.others = tuple.Comma
	case separator == ';' || comma && (!point || separator != ','):
		m.others = tuple.EitherMark
	case point && !comma:
		m.others = tuple.Point
	}
	return m
}

func (m marks) of(column int) tuple.DecimalMark {
	switch point, comma := m.points>>column&1 == 1, m.commas>>column&1 == 1; {
	case point && comma:
		return tuple.EitherMark
	case point:
		return tuple.Point
	case comma:
		return tuple.Comma
	}
	return m.others
}

// mayGroupThousands reports whether text has a point or comma between a digit and exactly three more, which is when the decimal mark matters.
func mayGroupThousands(text string) bool {
	isDigit := func(i int) bool { return i < len(text) && text[i]-'0' <= 9 }
	for i := 1; i+3 < len(text); i++ {
		if (text[i] == '.' || text[i] == ',') && isDigit(i-1) && isDigit(i+1) && isDigit(i+2) && isDigit(i+3) && !isDigit(i+4) {
			return true
		}
	}
	return false
}
