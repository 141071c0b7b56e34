package builtin

import (
	"slices"

	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/connector/parse"
)

// headerField is what a file spout adds for the CSV parsers that read its lines.
const headerField = "header"

// pairParsers introduces each parser to the file spouts whose lines reach it, through any filters and maps.
func (b *builder) pairParsers(components []*flux.Component) {
	for _, c := range components {
		parser := b.declared[c.ID]
		if parser.of.name != "parse" {
			continue
		}
		upstream := []*declaration{parser}
		for i := 0; i < len(upstream); i++ {
			for _, in := range upstream[i].Inputs {
				switch from := b.declared[in.From]; {
				case from.of.name == "file":
					from.parsers, parser.headed = append(from.parsers, parser), parser.choice("format") == "csv"
				case (from.of.name == "filter" || from.of.name == "map") && !slices.Contains(upstream, from):
					upstream = append(upstream, from)
				}
			}
		}
	}
}

// parserFormats makes the formats of the parsers that a file spout feeds. One with a mistake reports that itself.
func (d *declaration) parserFormats() (formats []parse.Format) {
	for _, parser := range d.parsers {
		if format, err := parser.format(); err == nil && parse.NeedsFile(format) {
			formats = append(formats, format)
		}
	}
	return formats
}
