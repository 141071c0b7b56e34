package builtin

import (
	"slices"

	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/connector/parse"
)

// headerField is what a file spout adds for the CSV parsers that read its lines.
const headerField = "header"

// pairHeaders introduces each CSV parser to the file spouts whose lines reach it, through any filters and maps.
func (b *builder) pairHeaders() {
	for _, parser := range b.declared {
		if parser.of.name != "parse" || parser.choice("format") != "csv" {
			continue
		}
		upstream := []*declaration{parser}
		for i := 0; i < len(upstream); i++ {
			for _, in := range upstream[i].Inputs {
				switch from := b.declared[in.From]; {
				case from.of.name == "file":
					from.csvParsers, parser.headed = append(from.csvParsers, parser), true
				case (from.of.name == "filter" || from.of.name == "map") && !slices.Contains(upstream, from):
					upstream = append(upstream, from)
				}
			}
		}
	}
}

// headerTest accepts the header of any parser that the spout feeds.
func (d *declaration) headerTest() file.HeaderTest {
	var formats []parse.Format
	for _, parser := range d.csvParsers {
		if format, err := parser.untypedFormat("csv", nil); err == nil {
			formats = append(formats, format)
		}
	}
	return func(line string, top bool) bool {
		return slices.ContainsFunc(formats, func(format parse.Format) bool { return parse.IsHeader(format, line, top) })
	}
}
