package builtin

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/file"
)

// componentType is one value of `type`. The options that a file may give, and docs/components.md, come from it.
type componentType struct {
	kind    conf.Kind
	name    string
	summary string
	options []option
	emits   string
	// emitsDirect means that it can name the task that gets a tuple.
	emitsDirect bool
	add         func(*declaration) (added, error)
}

var types = slices.Concat(plainTypes, requestTypes, textTypes, serverTypes, statefulTypes, patternTypes, queryTypes, subscriptionTypes)

var plainTypes = []componentType{
	{
		kind: conf.Spout, name: "file",
		summary: "Reads files line by line, and replays the lines that fail.",
		options: []option{
			{name: "paths", kind: texts, doc: "file names or globs, in which `**` crosses folders"},
			{name: "follow", kind: boolean, doc: "wait for more lines and more files", unset: "`false` under `gale run`, `true` on a cluster"},
			{name: "start", choices: []string{"beginning", "end"}, doc: "where to start in the files that are there at the very first start", unset: "`beginning`"},
			{name: "record_start", doc: "a regular expression for the first line of a record, such as `^\\S`; other lines join the one before", unset: "each line is a record, unless `parse` knows better"},
			{name: "encoding", doc: "that of files with no byte order mark, such as `windows-1252`", unset: "UTF-8"},
		},
		emits: "`line`, `file`, `offset`, `host`",
		add: func(d *declaration) (added, error) {
			options := file.SpoutOptions{Paths: d.With.Get("paths").Texts(), FromEnd: d.choice("start") == "end", RecordStart: d.text("record_start")}
			options.Follow = d.optionalBool("follow")
			options.Encoding, options.Formats = d.text("encoding"), d.parserFormats
			if slices.ContainsFunc(d.parsers, func(parser *declaration) bool { return parser.headed }) {
				c, err := file.AddHeadedSpout(d.topology, d.ID, d.Parallelism, options)
				return spoutUnless(err, d, c)
			}
			c, err := file.AddSpout(d.topology, d.ID, d.Parallelism, options)
			return spoutUnless(err, d, c)
		},
	},
	{
		kind: conf.Bolt, name: "print",
		summary: "Writes one JSON object a tuple and line to standard output, which on a cluster is the worker's log.",
		add: func(d *declaration) (added, error) {
			return configureBolt(d, file.AddPrint(d.topology, d.ID, d.Parallelism)), nil
		},
	},
	fileBolt,
}
