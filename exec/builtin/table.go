package builtin

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/connector/sql"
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

var types = slices.Concat(plainTypes, requestTypes, textTypes, statefulTypes)

var plainTypes = []componentType{
	{
		kind: conf.Spout, name: "file",
		summary: "Reads files line by line, and replays the lines that fail.",
		options: []option{
			{name: "paths", kind: texts, doc: "file names or globs, in which `**` crosses folders"},
			{name: "follow", kind: boolean, doc: "wait for more lines and more files", unset: "`false` under `gale run`, `true` on a cluster"},
			{name: "start", choices: []string{"beginning", "end"}, doc: "where to start in the files that are there at the very first start", unset: "`beginning`"},
			{name: "record_start", doc: "a regular expression for the first line of a record, such as `^\\S`; other lines join the one before", unset: "each line is a record"},
		},
		emits: "`line`, `file`, `offset`, `host`",
		add: func(d *declaration) (added, error) {
			options := file.SpoutOptions{Paths: d.With.Get("paths").Texts(), FromEnd: d.choice("start") == "end", RecordStart: d.text("record_start")}
			if follow := d.With.Get("follow"); follow.IsSet() {
				options.Follow = new(follow.Bool())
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
	{
		kind: conf.Bolt, name: "file",
		summary: "Appends one JSON object a tuple and line to a file, exactly once.",
		options: []option{{name: "path", doc: "the file; it and its folders are made if missing"}},
		add: func(d *declaration) (added, error) {
			return configureBolt(d, file.AddSink(d.topology, d.ID, d.Parallelism, d.text("path"))), nil
		},
	},
	{
		kind: conf.Bolt, name: "sql",
		summary: "Stores each tuple as a row, exactly once.",
		options: []option{
			{name: "url", doc: "`sqlite:PATH`; the file and its folders are made if missing"},
			{name: "table", doc: "made if missing, with one column a field"},
			{name: "key", kind: texts, doc: "fields on which a tuple replaces an earlier row", unset: "every tuple adds a row"},
			{name: "append", kind: boolean, doc: "with no key, let a start from empty add to a table that this topology has filled before", unset: "`false`"},
			{name: "report", doc: "a query, printed as a table on standard output once input has ended", unset: "none"},
		},
		add: func(d *declaration) (added, error) {
			key := d.With.Get("key").Texts()
			c, err := sql.Add(d.topology, d.ID, d.Parallelism, sql.Options{URL: d.text("url"), Table: d.text("table"), Key: key, Report: d.text("report"),
				Append: d.With.Get("append").Bool()})
			return boltUnless(err, d, c)
		},
	},
}
