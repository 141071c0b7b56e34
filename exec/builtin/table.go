package builtin

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/connector/parse"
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

var fieldOption = option{name: "field", kind: fieldName, doc: "the field that holds the text", unset: "the first"}

var types = slices.Concat(plainTypes, statefulTypes)

var plainTypes = []componentType{
	{
		kind: conf.Spout, name: "file",
		summary: "Reads files line by line, and replays the lines that fail.",
		options: []option{
			{name: "paths", kind: texts, doc: "file names or globs, in which `**` crosses folders"},
			{name: "follow", kind: boolean, doc: "wait for more lines and more files", unset: "`false` under `gale run`, `true` on a cluster"},
			{name: "start", choices: []string{"beginning", "end"}, doc: "where to start in the files that are there at the very first start", unset: "`beginning`"},
		},
		emits: "`line`, `file`, `offset`, `host`",
		add: func(d *declaration) (added, error) {
			options := file.SpoutOptions{Paths: d.With.Get("paths").Texts(), FromEnd: d.choice("start") == "end"}
			if follow := d.With.Get("follow"); follow.IsSet() {
				options.Follow = new(follow.Bool())
			}
			c, err := file.AddSpout(d.topology, d.ID, d.Parallelism, options)
			if err != nil {
				return added{}, err
			}
			return configure(d, c), nil
		},
	},
	{
		kind: conf.Bolt, name: "split",
		summary: "Splits text at white space.",
		options: []option{fieldOption},
		emits:   "`word`",
		add: func(d *declaration) (added, error) {
			return configureBolt(d, parse.AddSplit(d.topology, d.ID, d.Parallelism, d.text("field"))), nil
		},
	},
	{
		kind: conf.Bolt, name: "parse",
		summary: "Turns text into fields, and rejects text that does not parse. Blank text is passed over.",
		options: []option{
			fieldOption,
			{name: "format", choices: []string{"combined", "regex"}, doc: "a web server's access log, or a pattern"},
			{name: "pattern", doc: "for `regex`: a [Go regular expression](https://pkg.go.dev/regexp/syntax) with named groups", unset: "none"},
		},
		emits: "the format's fields, then the input's other fields unless a parsed one has their name",
		add:   addParse,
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
			if err != nil {
				return added{}, err
			}
			return configureBolt(d, c), nil
		},
	},
}

func addParse(d *declaration) (added, error) {
	options := parse.Options{Field: d.text("field"), NewFormat: parse.Combined}
	switch isRegex, pattern := d.choice("format") == "regex", d.With.Get("pattern"); {
	case isRegex && !pattern.IsSet():
		return added{}, &conf.Problem{Key: "format", Message: "format regex needs a pattern"}
	case isRegex:
		format, err := parse.Regex(pattern.Text())
		if err != nil {
			return added{}, &conf.Problem{Key: "pattern", Message: err.Error()}
		}
		options.NewFormat = func() parse.Format { return format }
	case pattern.IsSet():
		return added{}, &conf.Problem{Key: "pattern", Message: "only format regex takes a pattern"}
	}
	for _, fields := range d.inputFields {
		parsed := max(0, slices.Index(fields, options.Field))
		options.Keep = slices.Concat(options.Keep, fields[:parsed], fields[parsed+1:])
	}
	return configureBolt(d, parse.Add(d.topology, d.ID, d.Parallelism, options)), nil
}
