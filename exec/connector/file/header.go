package file

import (
	"strings"

	"github.com/gale/gale/exec/topology"
)

// HeadedLine is a Line with its file's header, or "" if that has none.
type HeadedLine struct {
	Line, File   string
	Offset       int64
	Host, Header string
}

// AddHeadedSpout is AddSpout for files that may have a header among their first lines. Each tuple carries it,
// since a bolt's task may never see that line: it can go to another task, or come before a restart.
func AddHeadedSpout(t *topology.Topology, id string, parallelism int, options SpoutOptions, isHeader func(line string) bool) (*topology.Component[topology.None, HeadedLine], error) {
	return addSpout(t, id, parallelism, options, isHeader, func(l Line, header string) HeadedLine {
		return HeadedLine{l.Line, l.File, l.Offset, l.Host, header}
	})
}

// headerLines is how many of a file's first lines may be its header.
const headerLines = 10

// findHeader looks in the text that has been read, in this run or an earlier one.
func (p *partition) findHeader(isHeader func(string) bool) {
	if p.headerKnown {
		return
	}
	head := make([]byte, min(p.read.Offset, readSize))
	n, _ := p.reader.text.ReadAt(head, 0) // after a short read it looks again
	seen := 0
	for raw := range (framing{}).records(string(head[:n])) {
		if text := strings.TrimPrefix(withoutLineEnd(raw), byteOrderMark); isHeader(text) {
			p.header = strings.Clone(text)
			break
		} else if seen++; seen == headerLines {
			break
		}
	}
	p.headerKnown = p.header != "" || seen == headerLines || n == readSize
}
