package file

import (
	"strings"

	"github.com/gale/gale/exec/topology"
)

// HeadedLine is a Line with the header that it stands under, or "" if there is none.
type HeadedLine struct {
	Line, File   string
	Offset       int64
	Host, Header string
}

// HeaderTest tells a header from a row. Among a file's first lines, top is true, and it may be more lenient.
type HeaderTest func(line string, top bool) bool

// AddHeadedSpout is AddSpout for files that may have headers. Each tuple carries the one that it stands under,
// since a bolt's task may never see that line: it can go to another task, or come before a restart.
// Each task makes a test of its own.
func AddHeadedSpout(t *topology.Topology, id string, parallelism int, options SpoutOptions, newTest func() HeaderTest) (*topology.Component[topology.None, HeadedLine], error) {
	return addSpout(t, id, parallelism, options, newTest, func(l Line, header string) HeadedLine {
		return HeadedLine{l.Line, l.File, l.Offset, l.Host, header}
	})
}

// headerLines is how many of a file's first lines may be its header.
const headerLines = 10

// findHeader looks in the text that has been read, in this run or an earlier one.
func (p *partition) findHeader(isHeader HeaderTest) {
	if p.headerKnown {
		return
	}
	head := make([]byte, min(p.read.Offset, readSize))
	n, _ := p.reader.text.ReadAt(head, 0) // after a short read it looks again
	seen := 0
	for raw := range (framing{}).records(string(head[:n])) {
		if text := strings.TrimPrefix(withoutLineEnd(raw), byteOrderMark); isHeader(text, true) {
			p.header = strings.Clone(text)
			break
		} else if seen++; seen == headerLines {
			break
		}
	}
	p.headerKnown = p.header != "" || seen == headerLines || n == readSize
}

// follow notes a later header, as files that were joined end to end have.
func (p *partition) follow(l *line, isHeader HeaderTest) {
	if text, _ := l.content(); l.flaw == nil && text != p.header && isHeader(text, false) {
		p.header, p.headerKnown, l.newHeader = strings.Clone(text), true, true
	}
	l.header = p.header
}
